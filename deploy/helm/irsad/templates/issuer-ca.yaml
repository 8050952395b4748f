{{- with and (ne .Values.mode "none") .Values.issuerCA -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "irsad.metadata" $ | nindent 2 }}
data:
  ca.crt: {{ toJson . }}
{{- end }}
