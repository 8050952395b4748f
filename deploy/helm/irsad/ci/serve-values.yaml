# Serve behind a load balancer, under irsad's own CA.
image: {repository: registry.example.com/irsad}
mode: serve
issuerURL: https://oidc.example.com/prod
aws: {existingSecret: irsad-aws}
