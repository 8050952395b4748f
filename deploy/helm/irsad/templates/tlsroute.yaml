{{- with .Values.serve.gateway }}
{{- if .enabled -}}
apiVersion: {{ .apiVersion }}
kind: TLSRoute
metadata:
  {{- include "irsad.metadata" $ | nindent 2 }}
spec:
  parentRefs:
    {{- toYaml .parentRefs | nindent 4 }}
  hostnames: [{{ include "irsad.host" $ | quote }}]
  rules:
    - backendRefs:
        - {name: {{ include "irsad.name" $ }}, port: 443}
{{- end }}
{{- end }}
