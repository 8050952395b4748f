{{- with .Values.serve.gateway }}
{{- if .enabled -}}
apiVersion: {{ ternary "gateway.networking.k8s.io/v1" .apiVersion $.Values.serve.plainHTTP }}
kind: {{ ternary "HTTPRoute" "TLSRoute" $.Values.serve.plainHTTP }}
metadata:
  {{- include "irsad.metadata" $ | nindent 2 }}
spec:
  parentRefs:
    {{- toYaml .parentRefs | nindent 4 }}
  hostnames: [{{ include "irsad.host" $ | quote }}]
  rules:
    - backendRefs:
        - {name: {{ include "irsad.name" $ }}, port: {{ include "irsad.servicePort" $ }}}
{{- end }}
{{- end }}
