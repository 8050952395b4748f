# The same from one server on 443, with the ledgers in Secrets.
image: {repository: registry.example.com/irsad}
mode: serve
issuerURL: https://oidc.example.com
fleet: {enabled: true, allNamespaces: true}
aws: {existingSecret: irsad-aws}
resources:
  limits: {memory: 256Mi}
