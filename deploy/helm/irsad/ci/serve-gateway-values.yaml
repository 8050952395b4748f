# Serve through a Gateway's passthrough listener, watched by the Prometheus Operator.
image: {repository: registry.example.com/irsad}
mode: serve
issuerURL: https://oidc.example.com
serve:
  service: {type: ClusterIP}
  gateway:
    enabled: true
    parentRefs: [{name: public, namespace: gateways, sectionName: tls}]
serviceMonitor: {enabled: true}
