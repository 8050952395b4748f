{{- if .Values.webhook.enabled -}}
{{- with dict "Values" .Values "Release" .Release "Chart" .Chart "Capabilities" .Capabilities "component" "webhook" -}}
{{- $w := .Values.webhook -}}
{{- $name := include "irsad.name" . -}}
{{- $everywhere := list (dict "resources" (list "serviceaccounts") "verbs" (list "get" "list" "watch")) }}
{{- $own := list }}
{{- if $w.scan }}
{{- $everywhere = concat $everywhere (list (dict "resources" (list "pods") "verbs" (list "list")) (dict "resources" (list "events") "verbs" (list "create"))) }}
{{- else if $w.watchConfigMap }}
{{- $own = append $own (dict "resources" (list "events") "verbs" (list "create")) }}
{{- end }}
{{- if $w.watchConfigMap }}
{{- $own = append $own (dict "resources" (list "configmaps") "resourceNames" (list "pod-identity-webhook") "verbs" (list "list" "watch")) }}
{{- end }}
{{- if not (or $w.tlsSecret $w.certManager.enabled) }}
{{- $everywhere = append $everywhere (dict "apiGroups" (list "admissionregistration.k8s.io") "resources" (list "mutatingwebhookconfigurations")
  "resourceNames" (list (printf "%s.%s" $name .Release.Namespace)) "verbs" (list "get" "list" "watch" "patch")) }}
{{- $own = concat $own (list
  (dict "resources" (list "secrets") "resourceNames" (list (printf "%s-ca" $name)) "verbs" (list "get" "update"))
  (dict "resources" (list "secrets") "verbs" (list "create"))) }}
{{- end }}
{{- $roles := list (dict "kind" "ClusterRole" "name" (include "irsad.globalName" .) "rules" $everywhere) }}
{{- if $own }}
{{- $roles = append $roles (dict "kind" "Role" "name" $name "namespace" .Release.Namespace "rules" $own) }}
{{- end -}}
{{ include "irsad.rbac" (set . "roles" $roles) }}
{{- end }}
{{- end }}
