{{- if .Values.admissionPolicy.enabled -}}
{{- $i := .Values.injection -}}
{{- $policy := dict "Release" .Release "Chart" .Chart "component" "policy" -}}
{{- $served := ternary "v1" "v1beta1" (.Capabilities.APIVersions.Has "admissionregistration.k8s.io/v1/MutatingAdmissionPolicy") -}}
{{ include "irsad.admissionPolicy" (dict
  "APIVersion" (.Values.admissionPolicy.apiVersion | default $served)
  "Name" (printf "%s.%s" (include "irsad.name" $policy) .Release.Namespace)
  "Labels" (include "irsad.labels" $policy | fromYaml)
  "AnnotationPrefix" $i.annotationPrefix
  "MountPath" $i.tokenMountPath
  "Audience" (first .Values.audiences)
  "Region" ($i.region | default .Values.aws.region)
  "Expiration" (int64 $i.tokenExpiration)
  "RegionalSTS" $i.regionalSTS
  "SessionNameFromPod" $i.sessionNameFromPod) }}
{{- end }}
