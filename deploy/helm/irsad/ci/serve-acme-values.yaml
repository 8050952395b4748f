# Serve behind a load balancer, with a certificate from Let's Encrypt.
image: {repository: registry.example.com/irsad}
mode: serve
issuerURL: https://oidc.example.com
serve:
  acme: {enabled: true, email: ops@example.com}
networkPolicy: {enabled: true}
