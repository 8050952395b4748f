{{/* These helpers are about the issuer, unless the context has another `component`. */}}
{{- define "irsad.name" -}}
{{- $name := ternary .Release.Name (printf "%s-irsad" .Release.Name) (contains "irsad" .Release.Name) -}}
{{- if eq (.component | default "issuer") "issuer" -}}
{{- trunc 50 $name | trimSuffix "-" -}}
{{- else -}}
{{- printf "%s-%s" (trunc 47 $name | trimSuffix "-") .component -}}
{{- end -}}
{{- end }}

{{/* The components that run as a Deployment. */}}
{{- define "irsad.deployments" -}}
{{- if and (ne .Values.mode "none") (eq .Values.workload "deployment") }}
- issuer
{{- end }}
{{- if .Values.webhook.enabled }}
- webhook
{{- end }}
{{- end }}

{{/* For objects outside the release's namespace, where another release may have the same name. */}}
{{- define "irsad.globalName" -}}
{{- printf "%s:%s" .Release.Namespace (include "irsad.name" .) -}}
{{- end }}

{{- define "irsad.selector" -}}
app.kubernetes.io/name: irsad
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/component: {{ .component | default "issuer" }}
{{- end }}

{{- define "irsad.labels" -}}
{{ include "irsad.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" | trunc 63 }}
{{- end }}

{{- define "irsad.metadata" -}}
name: {{ include "irsad.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "irsad.labels" . | nindent 2 }}
{{- end }}

{{- define "irsad.host" -}}
{{- (urlParse .Values.issuerURL).hostname -}}
{{- end }}

{{/* The value of --state. It is empty if the ledger is stored in the bucket, beside the documents. */}}
{{- define "irsad.state" -}}
{{- if .Values.fleet.state -}}
{{- .Values.fleet.state -}}
{{- else if or (eq .Values.mode "serve") .Values.fleet.clusterBuckets -}}
{{- printf "secret://%s/%s-state" .Release.Namespace (include "irsad.name" .) -}}
{{- end -}}
{{- end }}

{{- define "irsad.audience" -}}
{{- .Values.audiences | default (list "sts.amazonaws.com") | first -}}
{{- end }}

{{- define "irsad.scheme" -}}
{{- ternary "http" "https" .Values.serve.plainHTTP -}}
{{- end }}

{{- define "irsad.servicePort" -}}
{{- .Values.serve.service.port | default (ternary 80 443 .Values.serve.plainHTTP) -}}
{{- end }}

{{/* The namespaces whose pods are never refused, as JSON. The webhook cannot start without them. */}}
{{- define "irsad.neverRequired" -}}
{{- $w := .Values.webhook -}}
{{- $certManager := ternary (list $w.certManager.namespace) (list) $w.certManager.enabled -}}
{{- concat ($w.neverRequired | default list) (list .Release.Namespace) $certManager | uniq | toJson -}}
{{- end }}

{{/* Not empty if the release has the ValidatingAdmissionPolicy. It goes by the version, which `helm template` knows too. */}}
{{- define "irsad.requiresRole" -}}
{{- if and .Values.webhook.enabled .Values.webhook.requireRole (semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version) }}true{{ end -}}
{{- end }}

{{/* The rules that span several values. values.schema.json has the others. */}}
{{- define "irsad.validate" -}}
{{- $v := .Values -}}
{{- $s3 := eq $v.mode "s3" -}}
{{- $serve := eq $v.mode "serve" -}}
{{- $none := eq $v.mode "none" -}}
{{- $w := $v.webhook -}}
{{- $cdn := $v.s3.cloudFront -}}
{{- $f := $v.fleet -}}
{{- $forAWS := or $v.iam.enabled $v.iam.accountRoles -}}
{{- range list
  (list (and $none (not $w.enabled) (not $v.admissionPolicy.enabled)) "mode is none, so there is nothing to install; set webhook.enabled or admissionPolicy.enabled")
  (list (and $w.watchConfigMap (not $w.enabled)) "webhook.watchConfigMap is set, but only the webhook reads the ConfigMap; set webhook.enabled")
  (list (and (include "irsad.requiresRole" .) (regexMatch "(^| )--annotation-prefix" (join " " $w.extraArgs))) "webhook.extraArgs has --annotation-prefix, which webhook.requireRole would not know of; set injection.annotationPrefix instead")
  (list (and $none $v.issuerURL) "issuerURL is set, but mode is none")
  (list (and $w.certManager.enabled $w.tlsSecret) "webhook.certManager and webhook.tlsSecret are two sources of a certificate; choose one")
  (list (ne (empty $w.tlsSecret) (empty $w.caBundle)) "webhook.tlsSecret and webhook.caBundle go together; set both, or neither to use the webhook's own CA")
  (list (contains "PRIVATE KEY" $w.caBundle) "webhook.caBundle holds a private key; give the certificate alone")
  (list (eq (int $w.port) (int $w.metricsPort)) "webhook.port and webhook.metricsPort are the same; change one")
  (list (and (or $w.enabled (not $none)) (not $v.image.repository)) "image.repository is required: the registry path that you pushed irsad's image to")
  (list (and (not $f.enabled) (or $f.namespaceSelector $f.allNamespaces $f.clusterBuckets $f.state)) "fleet.namespaceSelector, fleet.allNamespaces, fleet.clusterBuckets and fleet.state do nothing alone; set fleet.enabled")
  (list (and $f.enabled (not (or $s3 $serve))) "fleet.enabled needs a place for the documents; use mode s3 or serve")
  (list (and $f.enabled (eq $v.workload "job")) "workload is job, but a fleet has to watch its Clusters; use workload deployment")
  (list (and $f.enabled (not (trim $f.namespaceSelector)) (not $f.allNamespaces)) "whoever can create a Cluster would get an OIDC provider in AWS; set fleet.namespaceSelector to the namespaces that may, or set fleet.allNamespaces")
  (list (and $f.namespaceSelector $f.allNamespaces) "fleet.namespaceSelector and fleet.allNamespaces contradict each other; choose one")
  (list (and $f.enabled (or $v.clusterName $v.apiServers)) "in a fleet each cluster's name and keys come from the management cluster; remove clusterName and apiServers")
  (list (and $f.enabled (hasSuffix "ledger.json" $v.jwksPath)) "jwksPath would open the fleet's ledgers too; use another, such as keys.json")
  (list (and $f.clusterBuckets (or $serve $v.s3.bucket $v.s3.prefix $v.s3.publicBy $v.issuerURL $cdn.enabled)) "fleet.clusterBuckets is a way to host of its own; use mode s3, and remove s3.bucket, s3.prefix, s3.publicBy, s3.cloudFront and issuerURL")
  (list (and $f.clusterBuckets (not $v.s3.allowPublicPolicy)) "fleet.clusterBuckets enables ACLs on buckets that hold nodes' secrets; read what that means in the manual, and set s3.allowPublicPolicy")
  (list (and $f.state (not $v.aws.region)) "fleet.state is a bucket, which needs its region; set aws.region")
  (list (and $f.state $serve (not $v.serve.tlsSecret) (not $v.serve.plainHTTP)) "fleet.state is a bucket, where irsad keeps no key of its own CA or of ACME; set serve.tlsSecret or serve.plainHTTP, or remove fleet.state")
  (list (and $s3 (not $v.s3.bucket) (not $f.clusterBuckets)) "s3.bucket is required when mode is s3")
  (list (and $s3 (not $v.aws.region)) "aws.region is required when mode is s3, as it is part of the issuer URL")
  (list (and $s3 (contains "." $v.s3.bucket) (not $v.issuerURL) (not $cdn.enabled)) "s3.bucket has a dot, which S3's certificate does not cover; use a name without dots, or set issuerURL to a host in front of it")
  (list (and (not $s3) (or $v.s3.bucket $v.s3.prefix)) "s3.bucket or s3.prefix is set, but mode is not s3")
  (list (and (not $s3) (or $cdn.enabled $cdn.distributionID $v.s3.encryption)) "s3.cloudFront or s3.encryption is set, but mode is not s3")
  (list (and $cdn.enabled $v.s3.publicBy) "s3.cloudFront.enabled keeps the bucket private, so it takes no s3.publicBy; remove one of them")
  (list (and $cdn.enabled $cdn.distributionID) "s3.cloudFront.enabled creates a distribution, and s3.cloudFront.distributionID names one of yours; choose one")
  (list (and $cdn.distributionID (not $v.issuerURL)) "s3.cloudFront.distributionID needs the distribution's address as issuerURL")
  (list (and $cdn.certificateARN (not (and $cdn.enabled $v.issuerURL))) "s3.cloudFront.certificateARN needs s3.cloudFront.enabled, and your domain as issuerURL")
  (list (and $cdn.enabled $v.issuerURL (ne (trimAll "/" (urlParse $v.issuerURL).path) (trimAll "/" $v.s3.prefix))) "the distribution serves the bucket from its root, so the path of issuerURL must be s3.prefix")
  (list (and $v.iam.externalID (not $v.iam.accountRoles)) "iam.externalID does nothing alone; set iam.accountRoles")
  (list (and (not $s3) (not $none) (not $v.issuerURL)) "issuerURL is required unless mode is s3")
  (list (and $forAWS (regexMatch "^https://[^/]*:" $v.issuerURL)) "issuerURL has a port, but STS fetches from 443 only; remove it")
  (list (and $forAWS (regexMatch "^https://([^./]+|[0-9.]+|kubernetes[.]default|[^/]+[.](localhost|local|internal|svc))(/|$)" $v.issuerURL)) "issuerURL needs a public host name, as STS fetches it from the internet")
  (list (and $s3 (not $v.issuerURL) (not (regexMatch "^[a-z]+(-[a-z]+)+-[0-9]+$" $v.aws.region))) "aws.region must be a region's code, such as eu-west-1")
  (list (regexMatch "(^|/)[.][.]?(/|$)" $v.s3.prefix) "s3.prefix has a . or .. part; remove it")
  (list (and (has "none" $v.iam.thumbprints) (gt (len $v.iam.thumbprints) 1)) "iam.thumbprints is both none and a list; choose one")
  (list (and $serve (eq $v.workload "job")) "workload is job, but a Job cannot serve; use mode s3, or workload deployment")
  (list (and (not $serve) (or $v.serve.tlsSecret $v.serve.ingress.enabled $v.serve.gateway.enabled)) "serve.tlsSecret, serve.ingress or serve.gateway is set, but mode is not serve")
  (list (and (not $serve) (or $v.serve.acme.enabled $v.serve.plainHTTP)) "serve.acme or serve.plainHTTP is set, but mode is not serve")
  (list (gt (len (compact (list $v.serve.tlsSecret $v.serve.acme.enabled $v.serve.plainHTTP))) 1) "serve.tlsSecret, serve.acme and serve.plainHTTP are three ways to get TLS; choose one")
  (list (and (not $v.serve.acme.enabled) (or $v.serve.acme.email $v.serve.acme.directory)) "serve.acme.email and serve.acme.directory do nothing alone; set serve.acme.enabled, which agrees to the CA's terms of service")
  (list (and $v.serve.acme.enabled (regexMatch "^https://([^/]*:|[0-9.]+(/|$))" $v.issuerURL)) "serve.acme needs an issuerURL with a host name and no port")
  (list (and $v.serve.ingress.tlsSecret (not $v.serve.plainHTTP)) "serve.ingress.tlsSecret is set, but TLS passes through the Ingress; set serve.plainHTTP")
  (list (and $v.serve.gateway.enabled (not $v.serve.gateway.parentRefs)) "serve.gateway.parentRefs is required: the Gateway to attach to")
  (list (and $v.aws.roleARN $v.aws.existingSecret) "aws.roleARN and aws.existingSecret are two sources of credentials; choose one")
  (list (and $v.serviceMonitor.enabled (eq $v.workload "job") (not $w.enabled)) "serviceMonitor.enabled is set, but a Job has no metrics")
  (list (and $v.canary.roleARN (or (not $v.canary.enabled) (eq $v.workload "job"))) "canary.roleARN is set, but there is no canary with canary.enabled false, or in a Job")
  (list (contains "PRIVATE KEY" $v.issuerCA) "issuerCA holds a private key; give the certificate alone")
-}}
{{- if first . }}{{ fail (last .) }}{{ end -}}
{{- end -}}
{{- end }}
