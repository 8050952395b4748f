# A private bucket behind CloudFront, under your own domain, with a provider in a second account.
image: {repository: registry.example.com/irsad}
issuerURL: https://oidc.example.com/prod
s3:
  bucket: my-oidc
  prefix: prod
  cloudFront: {enabled: true, certificateARN: "arn:aws:acm:us-east-1:111122223333:certificate/ID"}
iam:
  accountRoles: ["arn:aws:iam::444455556666:role/irsad"]
  externalID: platform
aws: {region: eu-west-1, existingSecret: irsad-aws}
