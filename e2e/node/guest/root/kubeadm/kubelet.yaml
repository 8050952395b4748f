---
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
clusterDNS: [10.0.2.15]
# Garbage collection would delete images that the guest cannot pull again.
imageGCHighThresholdPercent: 100
# The tests restart the API server by ending it, and should not wait out a growing back-off.
featureGates: {KubeletCrashLoopBackOffMax: true}
crashLoopBackOff: {maxContainerRestartPeriod: 5s}
