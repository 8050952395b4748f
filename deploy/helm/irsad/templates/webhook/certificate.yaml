{{- if .Values.webhook.enabled -}}
{{- with dict "Values" .Values "Release" .Release "Chart" .Chart "Capabilities" .Capabilities "component" "webhook" -}}
{{- $w := .Values.webhook -}}
{{- $name := include "irsad.name" . -}}
{{- if $w.certManager.enabled -}}
{{- $host := (urlParse $w.url).hostname -}}
{{- $isIP := regexMatch "^[0-9.]+$|:" $host -}}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "irsad.metadata" . | nindent 2 }}
spec:
  secretName: {{ $name }}-tls
  dnsNames: {{ list (printf "%s.%s.svc" $name .Release.Namespace) (ternary "" $host $isIP) | compact | toJson }}
  {{- if $isIP }}
  ipAddresses: [{{ quote $host }}]
  {{- end }}
  issuerRef: {{ $w.certManager.issuerRef | default (dict "kind" "Issuer" "name" $name) | toJson }}
{{- if not $w.certManager.issuerRef }}
---
# A CA in between, so that a renewal of the certificate leaves the caBundle as it is.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "irsad.metadata" . | nindent 2 }}
spec:
  ca: {secretName: {{ $name }}-root}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: {{ $name }}-root
  namespace: {{ .Release.Namespace | quote }}
spec:
  isCA: true
  commonName: {{ $name }}
  secretName: {{ $name }}-root
  duration: 87600h
  privateKey: {rotationPolicy: Never}
  issuerRef: {kind: Issuer, name: {{ $name }}-root}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: {{ $name }}-root
  namespace: {{ .Release.Namespace | quote }}
spec:
  selfSigned: {}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
