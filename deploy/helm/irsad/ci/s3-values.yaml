# Publish to S3, with credentials from a Secret.
image: {repository: registry.example.com/irsad}
clusterName: prod
s3: {bucket: my-oidc, prefix: prod}
aws: {region: eu-west-1, existingSecret: irsad-aws}
networkPolicy: {enabled: true}
