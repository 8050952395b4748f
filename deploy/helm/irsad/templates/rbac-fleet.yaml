{{- if .Values.fleet.enabled -}}
{{- /* irsad watches only the metadata of Secrets, but RBAC has no verb for that. Each workload cluster is reached by its own kubeconfig. */ -}}
{{- $roles := list (dict "kind" "ClusterRole" "name" (include "irsad.globalName" .) "rules" (list
  (dict "apiGroups" (list "cluster.x-k8s.io") "resources" (list "clusters") "verbs" (list "get" "list" "watch" "patch"))
  (dict "resources" (list "secrets") "verbs" (list "get" "list" "watch"))
  (dict "resources" (list "namespaces") "verbs" (list "get"))
  (dict "apiGroups" (list "infrastructure.cluster.x-k8s.io") "verbs" (list "get")
    "resources" (list "awsclusters" "awsclustercontrolleridentities" "awsclusterroleidentities" "awsclusterstaticidentities"))
  (dict "resources" (list "events") "verbs" (list "create")))) -}}
{{- if hasPrefix "secret://" (include "irsad.state" .) }}
{{- /* Each member has a Secret, whose name is not known yet. */ -}}
{{- $roles = append $roles (dict "kind" "Role" "name" (include "irsad.name" .) "namespace" .Release.Namespace "rules" (list
  (dict "resources" (list "secrets") "verbs" (list "get" "create" "update")))) }}
{{- end -}}
{{ include "irsad.rbac" (dict "Release" .Release "Chart" .Chart "roles" $roles "annotations" .Values.serviceAccount.annotations) }}
{{- end }}
