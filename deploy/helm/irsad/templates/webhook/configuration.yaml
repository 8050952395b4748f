{{- if .Values.webhook.enabled -}}
{{- with dict "Values" .Values "Release" .Release "Chart" .Chart "Capabilities" .Capabilities "component" "webhook" -}}
{{- $w := .Values.webhook -}}
{{- $name := include "irsad.name" . -}}
{{- $required := dict "key" "irsad.dev/required" "operator" "In" "values" (list "true") }}
{{- $notSkipped := dict "key" "eks.amazonaws.com/skip-pod-identity-webhook" "operator" "DoesNotExist" }}
{{- $mayFail := append ($w.namespaceExpressions | default list) (dict "key" "kubernetes.io/metadata.name" "operator" "NotIn" "values" (append ($w.neverRequired | default list) .Release.Namespace | uniq)) }}
{{- $namespace := .Release.Namespace -}}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ $name }}.{{ $namespace }}
  labels:
    {{- include "irsad.labels" . | nindent 4 }}
  {{- if $w.certManager.enabled }}
  annotations:
    cert-manager.io/inject-ca-from: {{ $namespace }}/{{ $name }}
  {{- end }}
# The last hook takes every pod, so that one which is exempt from failing is served all the same.
webhooks:
  {{- range list
    (dict "name" "required-namespace" "fails" true "namespaces" (append $mayFail $required) "pods" (list $notSkipped))
    (dict "name" "required-pod" "fails" true "namespaces" $mayFail "pods" (list $notSkipped $required))
    (dict "name" "best-effort" "fails" false "namespaces" $w.namespaceExpressions "pods" (list $notSkipped))
  }}
  {{- $path := ternary "/mutate/required" "/mutate" .fails }}
  - name: {{ .name }}.irsad.dev
    clientConfig:
      {{- if $w.url }}
      url: {{ print $w.url $path | quote }}
      {{- else }}
      service: {namespace: {{ $namespace | quote }}, name: {{ $name }}, path: {{ $path }}, port: 443}
      {{- end }}
      {{- with $w.caBundle }}
      caBundle: {{ b64enc . }}
      {{- end }}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods], scope: Namespaced}
      {{- if not .fails }}
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods/ephemeralcontainers], scope: Namespaced}
      {{- end }}
    {{- with .namespaces }}
    namespaceSelector:
      matchExpressions: {{ toJson . }}
    {{- end }}
    objectSelector:
      matchExpressions: {{ toJson .pods }}
    failurePolicy: {{ ternary "Fail" "Ignore" .fails }}
    reinvocationPolicy: IfNeeded
    sideEffects: None
    timeoutSeconds: {{ $w.timeoutSeconds }}
    admissionReviewVersions: [v1, v1beta1]
  {{- end }}
{{- end }}
{{- end }}
