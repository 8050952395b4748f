# Serve plain HTTP to an Ingress that ends TLS.
image: {repository: registry.example.com/irsad}
mode: serve
issuerURL: https://oidc.example.com
serve:
  plainHTTP: true
  service: {type: ClusterIP}
  ingress: {enabled: true, className: nginx, tlsSecret: oidc-tls}
