{{- with .Values.networkPolicy }}
{{- if and .enabled (ne $.Values.mode "none") -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "irsad.metadata" $ | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "irsad.selector" $ | nindent 6 }}
  policyTypes: [Ingress, Egress]
  {{- if or (eq $.Values.mode "serve") .metricsFrom }}
  ingress:
    {{- if eq $.Values.mode "serve" }}
    # STS has no fixed addresses.
    - ports: [{port: 8443}]
    {{- end }}
    {{- with .metricsFrom }}
    - ports: [{port: 9090}]
      from:
        {{- toYaml . | nindent 8 }}
    {{- end }}
  {{- end }}
  egress:
    - ports:
        - {port: 53, protocol: UDP}
        - {port: 53}
        {{- range .egressPorts }}
        - {port: {{ . }}}
        {{- end }}
        {{- if eq $.Values.mode "serve" }}
        # The read-back of irsad's own Service.
        - {port: 8443}
        {{- end }}
        {{- if $.Values.serve.acme.enabled }}
        # The ACME directory.
        - {port: {{ (urlParse $.Values.serve.acme.directory).host | regexFind ":[0-9]+$" | trimPrefix ":" | default 443 }}}
        {{- end }}
    {{- if not (or $.Values.aws.roleARN $.Values.aws.existingSecret) }}
    # The instance profile.
    - to: [{ipBlock: {cidr: 169.254.169.254/32}}]
      ports: [{port: 80}]
    {{- end }}
{{- end }}
{{- end }}
