# Serve your own certificate, through an Ingress that passes TLS on.
image: {repository: registry.example.com/irsad}
mode: serve
issuerURL: https://oidc.example.com
serve:
  tlsSecret: oidc-tls
  service: {type: ClusterIP}
  ingress: {enabled: true, className: nginx}
networkPolicy:
  enabled: true
  metricsFrom:
    - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}
