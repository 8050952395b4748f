# Every release must read each of these lines. Add to them, and change none.
# This is no example: many of the keys rule each other out.

key: [sa.pub, /etc/kubernetes/pki/sa.pub]
distro: kubeadm
kubeconfig: /etc/kubernetes/admin.conf
context: prod
server: https://api.example.com:6443
api-server: ["https://10.0.0.1:6443", "10.0.0.2:6443"]
certificate-authority: ca.crt
no-cluster: true
cluster-name: prod

issuer-url: https://oidc.example.com/prod
jwks-path: openid/v1/jwks
bucket: my-oidc
prefix: prod
public-by: acl
allow-public-policy: yes
encryption: sse-s3
cloudfront: true
cloudfront-certificate: arn:aws:acm:us-east-1:111122223333:certificate/0a1b2c3d
cloudfront-id: E2QWRUHAPOMQZL
s3-endpoint: https://minio.example.com
s3-profile: minio
s3-virtual-hosts: true
web-root: /srv/www/prod
listen: ":443"
tls-cert: tls.crt
tls-key: tls.key
acme: true
acme-email: ops@example.com
acme-directory: https://ca.example.com/directory
plain-http: true

region: eu-west-1
aws-profile: admin
account-id: 012345678901

audience: [sts.amazonaws.com, openshift]
thumbprint: [b9858f36bf47d7fced7aeaf82654255457203cda]
issuer-ca: issuer-ca.crt
no-iam: true
account-role:
  - arn:aws:iam::444455556666:role/irsad
external-id: platform
configmap: kube-system/trust
no-configmap: true

state: secret://kube-system/irsad-state
state-dir: /var/lib/irsad
key-retention: 48h

wait: 30m
no-revive: true
cache-wait: 2h

canary-service-account: irsad/canary
canary-role-arn: arn:aws:iam::111122223333:role/irsad-canary
no-canary: true

interval: 10m
metrics-listen: 127.0.0.1:9090
log-format: text
log-level: debug

service-account: shop/*
role-arn: arn:aws:iam::111122223333:role/shop-api

fleet: true
member: shop/prod
namespace-selector: team=platform
max-per-namespace: 5
provider-quota: 700
fleet-rate: 2
cluster-buckets: true
provider-namespace: capa

aws-default-region: eu-west-1
sts-regional-endpoint: true
token-audience: openshift
token-expiration: 3600
token-mount-path: /var/run/secrets/aws
annotation-prefix: example.com
session-name-from-pod: true
compose-role-arn: true

port: 8443
metrics-port: 0
bind-address: 127.0.0.1
namespace: irsad
watch-config-map: true
scan-interval: 5m
no-scan: true
in-cluster: false
tls-secret: irsad-webhook-ca
service-name: irsad-webhook
tls-host: [webhook.example.com, 10.0.0.3]
webhook-configuration: irsad
ca-lifetime: 720h
tls-min-version: 1.3
tls-cipher-suites: [TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256]
