{{- if and .Values.podDisruptionBudget.enabled (eq .Values.workload "deployment") -}}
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
