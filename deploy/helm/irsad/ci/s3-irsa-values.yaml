# Keep an issuer current that was bootstrapped by hand, through a role of that issuer.
image: {repository: registry.example.com/irsad}
s3: {bucket: my-oidc}
aws: {region: eu-west-1, roleARN: "arn:aws:iam::111122223333:role/irsad"}
