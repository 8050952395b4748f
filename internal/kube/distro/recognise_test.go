package distro

import "testing"

func TestRecognise(t *testing.T) {
	const kubeadm = "certificatesDir: /etc/kubernetes/pki"
	machine := []string{"cluster.x-k8s.io/machine"}
	for _, test := range []struct {
		want Name
		ClusterInfo
	}{
		{Other, ClusterInfo{Version: "v1.34.3"}},
		{Kubeadm, ClusterInfo{KubeadmConfig: kubeadm}},
		{Kubespray, ClusterInfo{KubeadmConfig: "certificatesDir: /etc/kubernetes/ssl"}},
		{Kind, ClusterInfo{KubeadmConfig: kubeadm, ProviderID: "kind://docker/kind/node"}},
		{ClusterAPI, ClusterInfo{KubeadmConfig: kubeadm, NodeKeys: machine}},
		{ClusterAPI, ClusterInfo{KubeadmConfig: kubeadm, NodeKeys: machine, Version: "v1.33.1-eks-1a2b3c"}},
		{RKE2, ClusterInfo{Version: "v1.33.1+rke2r1", NodeKeys: machine}},
		{K3s, ClusterInfo{Version: "v1.33.1+k3s1"}},
		{K0s, ClusterInfo{Version: "v1.33.1+k0s"}},
		{RKE1, ClusterInfo{NodeKeys: []string{"rke.cattle.io/internal-ip"}}},
		{Talos, ClusterInfo{OSImage: "Talos (v1.13.2)", NodeKeys: machine}},
		{MicroK8s, ClusterInfo{NodeKeys: []string{"microk8s.io/cluster"}}},
		{KOps, ClusterInfo{NodeKeys: []string{"kops.k8s.io/instancegroup"}}},
		{OpenShift, ClusterInfo{APIGroups: []string{"apps", "config.openshift.io"}}},
		{Managed, ClusterInfo{Version: "v1.33.1-eks-1a2b3c"}},
		{Managed, ClusterInfo{Version: "v1.33.1-gke.100"}},
		{Managed, ClusterInfo{KubeadmConfig: kubeadm, NodeKeys: []string{"lke.linode.com/pool-id"}}},
	} {
		if got := test.Recognise(); got != test.want {
			t.Errorf("%+v: got %s, want %s", test.ClusterInfo, got, test.want)
		}
	}
}
