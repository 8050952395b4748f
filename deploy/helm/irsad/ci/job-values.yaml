# Bootstrap once, with short-lived credentials from a Secret.
image: {repository: registry.example.com/irsad}
workload: job
s3: {bucket: my-oidc}
aws: {region: eu-west-1, existingSecret: irsad-aws}
