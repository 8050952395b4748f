package distro

// These describe the kubeadm patch that gives the API server its further issuers, wherever irsad writes one.
const (
	KubeadmPatchDir  = "/etc/kubernetes/patches"
	KubeadmPatchName = "kube-apiserver-irsad+json.yaml"
	// KubeadmPatchPermissions must be set in Cluster API's files, or it cannot render them for Ignition, and no node starts.
	KubeadmPatchPermissions = "0644"
)
