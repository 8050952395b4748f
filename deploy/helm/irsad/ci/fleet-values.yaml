# An issuer for each of Cluster API's labelled Clusters, all in one bucket.
image: {repository: registry.example.com/irsad}
fleet: {enabled: true, namespaceSelector: irsad.dev/tenant=true}
s3: {bucket: my-oidc, prefix: clusters}
aws: {region: eu-west-1, existingSecret: irsad-aws}
resources:
  limits: {memory: 256Mi}
