package distro

import "testing"

func TestRecognise(t *testing.T) {
	const kubeadm = "certificatesDir: /etc/kubernetes/pki"
	machine := []string{"cluster.x-k8s.io/machine"}
	for _, test := range []struct {
		want Name
		Signs
	}{
		{Other, Signs{Version: "v1.34.3"}},
		{Kubeadm, Signs{KubeadmConfig: kubeadm}},
		{Kubespray, Signs{KubeadmConfig: "certificatesDir: /etc/kubernetes/ssl"}},
		{Kind, Signs{KubeadmConfig: kubeadm, ProviderID: "kind://docker/kind/node"}},
		{ClusterAPI, Signs{KubeadmConfig: kubeadm, NodeKeys: machine}},
		{ClusterAPI, Signs{KubeadmConfig: kubeadm, NodeKeys: machine, Version: "v1.33.1-eks-1a2b3c"}},
		{RKE2, Signs{Version: "v1.33.1+rke2r1", NodeKeys: machine}},
		{K3s, Signs{Version: "v1.33.1+k3s1"}},
		{K0s, Signs{Version: "v1.33.1+k0s"}},
		{RKE1, Signs{NodeKeys: []string{"rke.cattle.io/internal-ip"}}},
		{Talos, Signs{OSImage: "Talos (v1.13.2)", NodeKeys: machine}},
		{MicroK8s, Signs{NodeKeys: []string{"microk8s.io/cluster"}}},
		{KOps, Signs{NodeKeys: []string{"kops.k8s.io/instancegroup"}}},
		{OpenShift, Signs{APIGroups: []string{"apps", "config.openshift.io"}}},
		{Managed, Signs{Version: "v1.33.1-eks-1a2b3c"}},
		{Managed, Signs{Version: "v1.33.1-gke.100"}},
		{Managed, Signs{KubeadmConfig: kubeadm, NodeKeys: []string{"lke.linode.com/pool-id"}}},
	} {
		if got := test.Recognise(); got != test.want {
			t.Errorf("%+v: got %s, want %s", test.Signs, got, test.want)
		}
	}
}
