apiVersion: v2
name: irsad
description: IAM Roles for Service Accounts, for any Kubernetes cluster
type: application
# `make dist` sets both.
version: 0.0.0
appVersion: "0.0.0"
keywords: [aws, iam, irsa, oidc]
annotations:
  artifacthub.io/license: Apache-2.0
