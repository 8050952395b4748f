# Installs the webhook, and no issuer, in each labelled Cluster of this namespace. Removing the label uninstalls it.
apiVersion: addons.cluster.x-k8s.io/v1alpha1
kind: HelmChartProxy
metadata:
  name: irsad-injection
  namespace: "${NAMESPACE}"
spec:
  clusterSelector:
    matchLabels: {irsad.dev/issuer: enabled}
  repoURL: "${IRSAD_CHART_REPOSITORY}"
  chartName: irsad
  version: "${IRSAD_VERSION}"
  # A cluster that manages itself has the fleet's release, irsad, in the same namespace.
  releaseName: irsad-injection
  namespace: irsad
  options:
    install: {createNamespace: true}
  valuesTemplate: |
    mode: none
    image: {repository: "${IRSAD_IMAGE_REPOSITORY}", tag: "${IRSAD_VERSION}"}
    injection: {region: "${AWS_REGION}"}
    webhook: {enabled: true}
