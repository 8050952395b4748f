# A new cluster whose nodes boot by Ignition. Add the AWSCluster with its s3Bucket, the AWSMachineTemplate and workers.
# `clusterctl init` needs EXP_KUBEADM_BOOTSTRAP_FORMAT_IGNITION=true and EXP_BOOTSTRAP_FORMAT_IGNITION=true for it.
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: "${CLUSTER_NAME}"
  namespace: "${NAMESPACE}"
  labels:
    irsad.dev/issuer: enabled
spec:
  controlPlaneRef: {apiGroup: controlplane.cluster.x-k8s.io, kind: KubeadmControlPlane, name: "${CLUSTER_NAME}-control-plane"}
  infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: AWSCluster, name: "${CLUSTER_NAME}"}
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlane
metadata:
  name: "${CLUSTER_NAME}-control-plane"
  namespace: "${NAMESPACE}"
spec:
  replicas: 3
  version: "${KUBERNETES_VERSION}"
  machineTemplate:
    spec:
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: AWSMachineTemplate, name: "${CLUSTER_NAME}-control-plane"}
  kubeadmConfigSpec:
    format: ignition
    files:
      # This puts irsad's issuer first, so that it signs, and kubeadm's stays accepted. extraArgs takes a name only once.
      - path: /etc/kubernetes/patches/kube-apiserver-irsad+json.yaml
        permissions: "0644"
        content: |
          - op: add
            path: /spec/containers/0/command/1
            value: --service-account-issuer=${IRSAD_ISSUER_BASE}/${NAMESPACE}/${CLUSTER_NAME}
    initConfiguration:
      patches: {directory: /etc/kubernetes/patches}
      nodeRegistration:
        name: "name-set-at-boot"
        kubeletExtraArgs: [{name: cloud-provider, value: external}]
    joinConfiguration:
      patches: {directory: /etc/kubernetes/patches}
      nodeRegistration:
        name: "name-set-at-boot"
        kubeletExtraArgs: [{name: cloud-provider, value: external}]
    clusterConfiguration:
      controllerManager:
        extraArgs: [{name: cloud-provider, value: external}]
    # Ignition has no templates, so the node's name comes from Flatcar's metadata agent.
    preKubeadmCommands:
      - sed -i "s/name-set-at-boot/$(sed -n 's/^COREOS_EC2_HOSTNAME=//p' /run/metadata/*)/" /etc/kubeadm.yml
    ignition:
      containerLinuxConfig:
        additionalConfig: |
          systemd:
            units:
              - name: kubeadm.service
                enabled: true
                dropins:
                  - name: 10-order.conf
                    contents: |
                      [Unit]
                      Requires=coreos-metadata.service
                      After=coreos-metadata.service containerd.service
