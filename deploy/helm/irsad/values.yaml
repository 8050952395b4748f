image:
  # Required: where you pushed the image.
  repository: ""
  # Defaults to the chart's appVersion. A digest wins over a tag.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# s3: publish to a bucket. serve: answer on 443. register: someone else hosts issuerURL.
# none: no issuer, but only the webhook or the admission policy.
mode: s3
# deployment: follow key changes. job: apply once, and end.
workload: deployment

clusterName: ""
# The URL of each API server. With none, irsad asks those of the kubernetes EndpointSlice.
apiServers: []
# Required unless mode is s3, where it defaults to the bucket's address.
issuerURL: ""
# PEM of the issuer's CA, if that is private and not irsad's own.
issuerCA: ""
# Defaults to sts.amazonaws.com, but an adopted provider keeps its own audiences. Pods get tokens for the first one.
audiences: []
# Below the issuer URL. Defaults to keys.json, but an issuer in a bucket keeps the one that it has.
jwksPath: ""

s3:
  bucket: ""
  prefix: ""
  allowPublicPolicy: false
  # policy, acl, or none behind a CDN of your own. By default, an existing issuer keeps its method and a new one uses policy.
  publicBy: ""
  # sse-s3, or bucket for the bucket's default. Defaults to what keeps the documents readable.
  encryption: ""
  cloudFront:
    # Keep the bucket private, behind a distribution that irsad creates.
    enabled: false
    # For a domain of your own in issuerURL: its ACM certificate, in us-east-1.
    certificateARN: ""
    # Or a distribution of your own, at issuerURL, which irsad only invalidates.
    distributionID: ""

serve:
  # A kubernetes.io/tls Secret. Without tlsSecret, acme or plainHTTP, the replicas share a CA of irsad's own.
  tlsSecret: ""
  acme:
    # true agrees to the CA's terms of service.
    enabled: false
    email: ""
    # Defaults to Let's Encrypt.
    directory: ""
  # Leave TLS to the Ingress, Gateway or load balancer in front.
  plainHTTP: false
  service:
    type: LoadBalancer
    # Defaults to 443, and with plainHTTP to 80.
    port: 0
    annotations: {}
  # TLS passes through both of these, and ends at irsad, unless plainHTTP is set.
  ingress:
    enabled: false
    className: ""
    # With plainHTTP: the Ingress's certificate. The passthrough annotation is then left out.
    tlsSecret: ""
    annotations:
      nginx.ingress.kubernetes.io/ssl-passthrough: "true"
  gateway:
    enabled: false
    # The TLSRoute's. Defaults to gateway.networking.k8s.io/v1, or to v1alpha2 where the cluster serves only that.
    # With plainHTTP, the route is an HTTPRoute of v1.
    apiVersion: ""
    parentRefs: []

# On Cluster API's management cluster: an issuer for each Cluster labelled irsad.dev/issuer=enabled,
# at NAMESPACE/NAME below the bucket's prefix or issuerURL. configMap and canary then apply in each of those.
fleet:
  enabled: false
  # Whoever can create a Cluster in a namespace that irsad serves gets an OIDC provider in AWS, so choose one of these two.
  # Serve the namespaces with these labels, such as "tier in (prod,staging)".
  namespaceSelector: ""
  # Serve every namespace.
  allNamespaces: false
  maxPerNamespace: 20
  # IAM's quota of providers in an account. irsad warns from four fifths of it.
  providerQuota: 100
  # How many routine reconciliations of clusters may start each second.
  rate: 10
  # Publish in each AWSCluster's s3Bucket, by ACL, in place of s3.bucket. It needs s3.allowPublicPolicy.
  clusterBuckets: false
  # The namespace of Cluster API's AWS provider, which holds the Secrets of its static identities.
  providerNamespace: capa-system
  # s3://BUCKET[/PREFIX] for the ledgers. Defaults to s3.bucket, or else to Secrets in the release's namespace.
  # With mode serve, it needs serve.tlsSecret or serve.plainHTTP.
  state: ""

iam:
  # false leaves the provider to someone else.
  enabled: true
  thumbprints: []
  # Also keep a provider in the account of each of these roles, by assuming it.
  accountRoles: []
  externalID: ""

configMap:
  enabled: true
  namespace: default
  name: boilerplate-oidc-trust-policy

# With neither roleARN nor existingSecret, irsad uses the node's instance profile.
aws:
  # Required if mode is s3.
  region: ""
  # Quote the ID, or YAML reads it as a number.
  accountID: ""
  # A role that irsad assumes through IRSA itself.
  roleARN: ""
  # A Secret with AWS's files under the keys `credentials` or `config`. Changes need no restart.
  existingSecret: ""

# Each pass gets a token for irsad's ServiceAccount, and verifies it from the public URL.
canary:
  enabled: true
  # A role that trusts that ServiceAccount, and needs no permission. The token is then exchanged at STS too.
  roleARN: ""

# What pods get, from the webhook or the admission policy, where no annotation says otherwise.
injection:
  # Defaults to aws.region.
  region: ""
  regionalSTS: true
  tokenExpiration: 86400
  tokenMountPath: /var/run/secrets/eks.amazonaws.com/serviceaccount
  annotationPrefix: eks.amazonaws.com
  sessionNameFromPod: false

# A Deployment of its own, with no AWS credentials, that gives pods their ServiceAccount's role.
webhook:
  enabled: false
  replicas: 2
  # Also take roles from the ConfigMap pod-identity-webhook in the release's namespace.
  watchConfigMap: false
  # Look for running pods that lack their role.
  scan: true
  timeoutSeconds: 5
  # Expressions that limit the namespaces served, as in a label selector's matchExpressions.
  namespaceExpressions: []
  # Refuse a pod that would start without its ServiceAccount's role, as while the webhook is down. Its controller then tries again.
  # This is a ValidatingAdmissionPolicy, so it is left out before Kubernetes 1.30.
  requireRole: true
  # Pods in these namespaces, and in the release's, get their roles but are never refused, so that a cluster can start without the webhook.
  neverRequired: [kube-system]
  # Give the webhook's reads a level of their own in API Priority and Fairness, so that they do not queue behind the pods
  # that wait for them. It is left out before Kubernetes 1.29.
  priorityLevel: true
  port: 8443
  metricsPort: 9999
  # For an API server outside the pod network: the nodes' network, or https://HOST[:PORT] of the Service.
  hostNetwork: false
  url: ""
  service:
    type: ClusterIP
    annotations: {}
  # With neither certManager nor tlsSecret, the replicas share a CA of their own and keep the caBundle.
  certManager:
    enabled: false
    # Where cert-manager runs. Its pods are never refused, as the webhook needs its certificate first.
    namespace: cert-manager
    # Defaults to a self-signed CA, which the chart adds.
    issuerRef: {}
  # A kubernetes.io/tls Secret, and the PEM of its CA.
  tlsSecret: ""
  caBundle: ""
  extraArgs: []
  # The chart sets GOMEMLIMIT to 3/4 of the memory limit.
  resources:
    requests: {cpu: 10m, memory: 48Mi}
    limits: {memory: 256Mi}
  podAnnotations: {}
  podLabels: {}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}

# Injection within the API server, with no webhook. It needs MutatingAdmissionPolicy.
admissionPolicy:
  enabled: false
  # v1 or v1beta1. Defaults to v1 from Kubernetes 1.36.
  apiVersion: ""

job:
  wait: 10m
  backoffLimit: 2

# The remaining values apply to the issuer's pods. logLevel, podDisruptionBudget, networkPolicy and serviceMonitor also apply to the webhook.
replicas: 2
interval: 5m
keyRetention: 25h
logLevel: info
extraArgs: []
extraEnv: []
# As in a pod's spec, such as for a proxy's CA.
extraVolumes: []
extraVolumeMounts: []

serviceAccount:
  annotations: {}
podDisruptionBudget:
  enabled: true
networkPolicy:
  enabled: false
  # Peers that may reach /metrics. With none, no pod may.
  metricsFrom: []
  # Ports that irsad may reach beside DNS: the API server's, AWS's and a proxy's.
  egressPorts: [443, 6443]
serviceMonitor:
  enabled: false
  labels: {}

# The chart sets GOMEMLIMIT to 5/8 of the memory limit, or to 3/4 for a fleet, unless extraEnv sets it.
resources:
  requests: {cpu: 10m, memory: 48Mi}
  limits: {memory: 128Mi}
podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
