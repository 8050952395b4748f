package distro

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// ClusterInfo holds the traces that an installer leaves in a cluster. A field that could not be read is empty.
type ClusterInfo struct {
	// Version is the API server's version, such as v1.34.3+k3s1.
	Version   string
	APIGroups []string
	// NodeKeys are the names of one node's labels and annotations.
	NodeKeys            []string
	OSImage, ProviderID string
	// KubeadmConfig is the ClusterConfiguration in the ConfigMap kubeadm-config.
	KubeadmConfig string
}

var minorVersion = regexp.MustCompile(`^v1\.(\d+)`)

// Before reports whether Kubernetes is known to be older than 1.minor.
func (s ClusterInfo) Before(minor int) bool {
	found, isKnown := s.minor()
	return isKnown && found < minor
}

// Since reports whether Kubernetes is known to be 1.minor or newer.
func (s ClusterInfo) Since(minor int) bool {
	found, isKnown := s.minor()
	return isKnown && found >= minor
}

func (s ClusterInfo) minor() (_ int, isKnown bool) {
	match := minorVersion.FindStringSubmatch(s.Version)
	if match == nil {
		return 0, false
	}
	found, err := strconv.Atoi(match[1])
	return found, err == nil
}

// Recognise returns the cluster's installer, or Other. The order of the rules matters, because some installers build on others.
func (s ClusterInfo) Recognise() Name {
	usesKubeadm := s.KubeadmConfig != ""
	for _, rule := range []struct {
		name    Name
		matches bool
	}{
		{OpenShift, slices.Contains(s.APIGroups, "config.openshift.io")},
		{Managed, s.nodeHasKey("kubernetes.azure.com/cluster", "doks.digitalocean.com/", "lke.linode.com/", "k8s.scaleway.com/")},
		// Amazon's and Google's builds also run on premises, under kubeadm.
		{Managed, !usesKubeadm && !s.nodeHasKey("kops.k8s.io/") && s.versionHas("-eks-", "-gke.", "+IKS")},
		{K3s, s.versionHas("+k3s")},
		{RKE2, s.versionHas("+rke2")},
		{K0s, s.versionHas("+k0s")},
		{Talos, strings.HasPrefix(s.OSImage, "Talos")},
		{MicroK8s, s.nodeHasKey("microk8s.io/")},
		{KOps, s.nodeHasKey("kops.k8s.io/")},
		{RKE1, s.nodeHasKey("rke.cattle.io/internal-ip", "rke.cattle.io/external-ip")},
		{Kind, strings.HasPrefix(s.ProviderID, "kind://")},
		{ClusterAPI, usesKubeadm && s.nodeHasKey("cluster.x-k8s.io/machine")},
		{Kubespray, strings.Contains(s.KubeadmConfig, "certificatesDir: /etc/kubernetes/ssl")},
		{Kubeadm, usesKubeadm},
	} {
		if rule.matches {
			return rule.name
		}
	}
	return Other
}

func (s ClusterInfo) versionHas(substrings ...string) bool {
	return slices.ContainsFunc(substrings, func(substring string) bool { return strings.Contains(s.Version, substring) })
}

func (s ClusterInfo) nodeHasKey(prefixes ...string) bool {
	return slices.ContainsFunc(s.NodeKeys, func(key string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
	})
}
