{{- with .Values.serve.ingress }}
{{- if .enabled -}}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "irsad.metadata" $ | nindent 2 }}
  annotations:
    {{- ternary (omit .annotations "nginx.ingress.kubernetes.io/ssl-passthrough") .annotations $.Values.serve.plainHTTP | toYaml | nindent 4 }}
spec:
  {{- with .className }}
  ingressClassName: {{ . | quote }}
  {{- end }}
  {{- if $.Values.serve.plainHTTP }}
  tls:
    - hosts: [{{ include "irsad.host" $ | quote }}]
      {{- with .tlsSecret }}
      secretName: {{ . | quote }}
      {{- end }}
  {{- end }}
  rules:
    - host: {{ include "irsad.host" $ | quote }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: {{ include "irsad.name" $ }}, port: {number: {{ include "irsad.servicePort" $ }}}}
{{- end }}
{{- end }}
