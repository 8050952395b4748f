{{- include "irsad.validate" . -}}
{{- if ne .Values.mode "none" -}}
{{- $pod := include "irsad.pod" . -}}
{{- if eq .Values.workload "job" -}}
apiVersion: batch/v1
kind: Job
metadata:
  {{- /* A Job's pod cannot be changed, so new settings make a new Job. */}}
  name: {{ include "irsad.name" . }}-{{ sha256sum $pod | trunc 8 }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "irsad.labels" . | nindent 4 }}
spec:
  backoffLimit: {{ .Values.job.backoffLimit }}
{{- else -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "irsad.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      {{- include "irsad.selector" . | nindent 6 }}
{{- end }}
  template:
    {{- $pod | nindent 4 }}
{{- end }}
