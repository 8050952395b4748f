{{/* A ServiceAccount with `annotations`, and each of `roles` with its binding. */}}
{{- define "irsad.rbac" -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "irsad.metadata" . | nindent 2 }}
  {{- with .annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- range .roles }}
{{- $metadata := merge (pick . "name" "namespace") (dict "labels" (include "irsad.labels" $ | fromYaml)) | toYaml }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ .kind }}
metadata:
  {{- $metadata | nindent 2 }}
rules:
  {{- range .rules }}
  - apiGroups: {{ .apiGroups | default (list "") | toJson }}
    {{- range $field, $values := omit . "apiGroups" }}
    {{ $field }}: {{ toJson $values }}
    {{- end }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ .kind }}Binding
metadata:
  {{- $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ .kind }}, name: {{ .name | quote }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "irsad.name" $ }}, namespace: {{ $.Release.Namespace | quote }}}
{{- end }}
{{- end }}
