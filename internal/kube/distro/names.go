package distro

import (
	"fmt"
	"slices"
	"strings"
)

// The installers whose configuration irsad can write.
const (
	Kubeadm    Name = "kubeadm"
	ClusterAPI Name = "cluster-api"
	K3s        Name = "k3s"
	RKE2       Name = "rke2"
	RKE1       Name = "rke1"
	K0s        Name = "k0s"
	MicroK8s   Name = "microk8s"
	Talos      Name = "talos"
	KOps       Name = "kops"
	Kubespray  Name = "kubespray"
	Kind       Name = "kind"
	OpenShift  Name = "openshift"
)

const (
	// Other is any installer that lets its user set the API server's flags.
	Other Name = "other"
	// Managed is a provider's control plane, whose flags its user cannot set.
	Managed Name = "managed"
)

// Installers returns all that Recognise may answer.
func Installers() []Name {
	return []Name{Kubeadm, ClusterAPI, K3s, RKE2, RKE1, K0s, MicroK8s, Talos, KOps, Kubespray, Kind, OpenShift, Other, Managed}
}

// ParseInstaller returns "" for Auto and for no text, which leave it to Recognise.
func ParseInstaller(text string) (Name, error) {
	switch name := Name(strings.ToLower(strings.TrimSpace(text))); {
	case name == "" || name == Auto:
		return "", nil
	case slices.Contains(Installers(), name):
		return name, nil
	}
	return "", fmt.Errorf("--distro: %.40q must be auto or one of %s", text, Installers())
}
