{{- if eq .Values.mode "serve" -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "irsad.metadata" . | nindent 2 }}
  {{- with .Values.serve.service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.serve.service.type }}
  selector:
    {{- include "irsad.selector" . | nindent 4 }}
  ports:
    - {name: {{ include "irsad.scheme" . }}, port: {{ include "irsad.servicePort" . }}, targetPort: {{ include "irsad.scheme" . }}}
{{- end }}
