{{- if and (ne .Values.mode "none") (not .Values.fleet.enabled) -}}
{{- /* The JWKS needs no rule: Kubernetes lets every ServiceAccount read it. */ -}}
{{- $name := include "irsad.name" . -}}
{{- $roles := list (dict "kind" "ClusterRole" "name" (include "irsad.globalName" .) "rules" (list
  (dict "resources" (list "namespaces") "resourceNames" (list "kube-system") "verbs" (list "get")))) -}}
{{- if not .Values.apiServers }}
{{- $roles = append $roles (dict "kind" "Role" "name" (printf "%s:replicas" (include "irsad.globalName" .)) "namespace" "default" "rules" (list
  (dict "apiGroups" (list "discovery.k8s.io") "resources" (list "endpointslices") "resourceNames" (list "kubernetes") "verbs" (list "get")))) }}
{{- end }}
{{- /* RBAC cannot limit `create` to a name. */ -}}
{{- with .Values.configMap }}
{{- if .enabled }}
{{- $roles = append $roles (dict "kind" "Role" "name" (include "irsad.globalName" $) "namespace" .namespace "rules" (list
  (dict "resources" (list "configmaps") "resourceNames" (list .name) "verbs" (list "get" "update"))
  (dict "resources" (list "configmaps") "verbs" (list "create")))) }}
{{- end }}
{{- end }}
{{- $secrets := list }}
{{- if eq .Values.mode "register" }}
{{- /* That is irsad's default in a pod. Each issuer has a key of its own in it. */ -}}
{{- $secrets = list "irsad-state" }}
{{- else if eq .Values.mode "serve" }}
{{- $secrets = list (printf "%s-state" $name) }}
{{- if .Values.serve.acme.enabled }}{{ $secrets = append $secrets (printf "%s-state-acme" $name) }}
{{- else if not (or .Values.serve.tlsSecret .Values.serve.plainHTTP) }}{{ $secrets = append $secrets (printf "%s-state-ca" $name) }}{{ end }}
{{- end }}
{{- $own := list }}
{{- if $secrets }}
{{- $own = list
  (dict "resources" (list "secrets") "resourceNames" $secrets "verbs" (list "get" "update"))
  (dict "resources" (list "secrets") "verbs" (list "create")) }}
{{- end }}
{{- if eq .Values.workload "deployment" }}
{{- $own = append $own (dict "resources" (list "events") "verbs" (list "create")) }}
{{- if .Values.canary.enabled }}
{{- $own = append $own (dict "resources" (list "serviceaccounts/token") "resourceNames" (list $name) "verbs" (list "create")) }}
{{- end }}
{{- end }}
{{- if $own }}
{{- $roles = append $roles (dict "kind" "Role" "name" $name "namespace" .Release.Namespace "rules" $own) }}
{{- end -}}
{{ include "irsad.rbac" (dict "Release" .Release "Chart" .Chart "roles" $roles "annotations" .Values.serviceAccount.annotations) }}
{{- end }}
