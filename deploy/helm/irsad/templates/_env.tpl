{{/* Settings are variables, so that a change rolls the pods and kustomize can patch each by name. */}}
{{- define "irsad.env" -}}
{{- $v := .Values -}}
{{- $env := dict
  "IRSAD_CLUSTER_NAME" $v.clusterName
  "IRSAD_API_SERVER" (join "," $v.apiServers)
  "IRSAD_ISSUER_URL" $v.issuerURL
  "IRSAD_AUDIENCE" (join "," $v.audiences)
  "IRSAD_JWKS_PATH" $v.jwksPath
  "IRSAD_ACCOUNT_ROLE" (join "," $v.iam.accountRoles)
  "IRSAD_EXTERNAL_ID" $v.iam.externalID
  "IRSAD_THUMBPRINT" (join "," $v.iam.thumbprints)
  "IRSAD_KEY_RETENTION" $v.keyRetention
  "IRSAD_REGION" $v.aws.region
  "IRSAD_ACCOUNT_ID" $v.aws.accountID
  "IRSAD_NO_IAM" (not $v.iam.enabled)
  "IRSAD_NO_CONFIGMAP" (not $v.configMap.enabled)
-}}
{{- if $v.configMap.enabled }}
  {{- $_ := set $env "IRSAD_CONFIGMAP" (printf "%s/%s" $v.configMap.namespace $v.configMap.name) }}
{{- end }}
{{- if eq $v.workload "job" }}
  {{- $_ := set $env "IRSAD_WAIT" $v.job.wait }}
{{- else }}
  {{- $_ := merge $env (dict "IRSAD_INTERVAL" $v.interval "IRSAD_LOG_LEVEL" $v.logLevel "IRSAD_METRICS_LISTEN" ":9090") }}
  {{- $_ := merge $env (dict "IRSAD_NO_CANARY" (not $v.canary.enabled) "IRSAD_CANARY_ROLE_ARN" $v.canary.roleARN) }}
{{- end }}
{{- if eq $v.mode "s3" }}
  {{- $_ := merge $env (dict "IRSAD_BUCKET" $v.s3.bucket "IRSAD_PREFIX" $v.s3.prefix "IRSAD_PUBLIC_BY" $v.s3.publicBy "IRSAD_ALLOW_PUBLIC_POLICY" $v.s3.allowPublicPolicy "IRSAD_ENCRYPTION" $v.s3.encryption) }}
  {{- $cdn := $v.s3.cloudFront }}
  {{- $_ := merge $env (dict "IRSAD_CLOUDFRONT" $cdn.enabled "IRSAD_CLOUDFRONT_CERTIFICATE" $cdn.certificateARN "IRSAD_CLOUDFRONT_ID" $cdn.distributionID) }}
{{- end }}
{{- if eq $v.mode "serve" }}
  {{- $_ := set $env "IRSAD_LISTEN" ":8443" }}
{{- end }}
{{- $_ := set $env "IRSAD_STATE" (include "irsad.state" .) }}
{{- if $v.fleet.enabled }}
  {{- $f := $v.fleet }}
  {{- $_ := merge $env (dict "IRSAD_FLEET" true "IRSAD_NAMESPACE_SELECTOR" $f.namespaceSelector "IRSAD_CLUSTER_BUCKETS" $f.clusterBuckets "IRSAD_PROVIDER_NAMESPACE" $f.providerNamespace) }}
  {{- $_ := merge $env (dict "IRSAD_MAX_PER_NAMESPACE" (int $f.maxPerNamespace) "IRSAD_PROVIDER_QUOTA" (int $f.providerQuota) "IRSAD_FLEET_RATE" (int $f.rate)) }}
{{- end }}
{{- if $v.serve.tlsSecret }}
  {{- $_ := merge $env (dict "IRSAD_TLS_CERT" "/etc/irsad/tls/tls.crt" "IRSAD_TLS_KEY" "/etc/irsad/tls/tls.key") }}
{{- end }}
{{- $_ := merge $env (dict "IRSAD_ACME" $v.serve.acme.enabled "IRSAD_ACME_EMAIL" $v.serve.acme.email "IRSAD_ACME_DIRECTORY" $v.serve.acme.directory "IRSAD_PLAIN_HTTP" $v.serve.plainHTTP) }}
{{- if $v.issuerCA }}
  {{- $_ := set $env "IRSAD_ISSUER_CA" "/etc/irsad/issuer-ca/ca.crt" }}
{{- end }}
{{- if $v.aws.existingSecret }}
  {{- $_ := merge $env (dict "AWS_CONFIG_FILE" "/etc/irsad/aws/config" "AWS_SHARED_CREDENTIALS_FILE" "/etc/irsad/aws/credentials") }}
{{- end }}
{{- if $v.aws.roleARN }}
  {{- $_ := merge $env (dict "AWS_ROLE_ARN" $v.aws.roleARN "AWS_ROLE_SESSION_NAME" "irsad" "AWS_WEB_IDENTITY_TOKEN_FILE" "/etc/irsad/aws-token/token") }}
{{- end }}
{{- /* The binary takes a larger share of a single issuer's small limit than of a fleet's. */}}
{{- $_ := set $env "GOMEMLIMIT" (include "irsad.goMemoryLimit" (dict "resources" $v.resources "fraction" (ternary 0.75 0.625 $v.fleet.enabled))) }}
{{- /* Server-side apply refuses a variable that is listed twice. */}}
{{- range $v.extraEnv }}
  {{- if eq .name "GOMEMLIMIT" }}{{ $_ := unset $env .name }}{{ end }}
{{- end }}
{{- include "irsad.variables" $env }}
{{- with $v.extraEnv }}
{{ toYaml . }}
{{- end }}
{{- end }}
