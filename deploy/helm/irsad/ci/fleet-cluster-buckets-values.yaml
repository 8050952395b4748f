# Each issuer in its AWSCluster's own bucket, with the ledgers in Secrets.
image: {repository: registry.example.com/irsad}
fleet: {enabled: true, allNamespaces: true, clusterBuckets: true}
s3: {allowPublicPolicy: true}
aws: {region: eu-west-1, existingSecret: irsad-aws}
resources:
  limits: {memory: 256Mi}
