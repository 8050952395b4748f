{{- if .Values.podDisruptionBudget.enabled -}}
{{- range include "irsad.deployments" . | fromYamlArray }}
{{- with dict "Values" $.Values "Release" $.Release "Chart" $.Chart "component" . }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "irsad.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "irsad.selector" . | nindent 6 }}
{{- end }}
{{- end }}
{{- end }}
