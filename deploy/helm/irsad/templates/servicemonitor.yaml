{{- if .Values.serviceMonitor.enabled -}}
{{- range include "irsad.deployments" . | fromYamlArray }}
{{- with dict "Values" $.Values "Release" $.Release "Chart" $.Chart "component" . }}
---
# A Service of its own, so that no load balancer ever carries the metrics.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "irsad.name" . }}-metrics
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "irsad.labels" . | nindent 4 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "irsad.selector" . | nindent 4 }}
  ports:
    - {name: metrics, port: 9090, targetPort: metrics}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "irsad.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (include "irsad.labels" . | fromYaml) .Values.serviceMonitor.labels | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "irsad.selector" . | nindent 6 }}
  endpoints:
    - port: metrics
{{- end }}
{{- end }}
{{- end }}
