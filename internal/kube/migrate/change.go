package migrate

import (
	"slices"
	"strings"

	"github.com/irsad/irsad/internal/kube/distro"
)

// A Change is a set of Flags, written as the configuration of one installer.
type Change struct {
	Flags
	Edits []Edit `json:"edits"`
	// Apply says how to make the servers use the edits.
	Apply string   `json:"apply"`
	Notes []string `json:"notes,omitempty"`
}

// An Edit is one piece of configuration. It replaces any earlier value of the same flags.
type Edit struct {
	// Where names the file or the object that Content goes into.
	Where   string `json:"where"`
	Content string `json:"content"`
}

func newEdit(where string, lines ...[]string) Edit {
	var content strings.Builder
	for _, line := range slices.Concat(lines...) {
		content.WriteString(line + "\n")
	}
	return Edit{Where: where, Content: content.String()}
}

// A changeWriter turns Flags into a Change for one cluster. It has a method for each installer.
type changeWriter struct {
	installer    distro.Name
	newIssuer    string
	isNewCluster bool
	hasClass     bool
	// cluster has the versions, which decide the form of some settings. It is zero for a new cluster.
	cluster distro.ClusterInfo
	// kubectl is the prefix of printed kubectl commands.
	kubectl string
}

// installerMethods has an entry for each of distro.Installers but Managed, whose flags cannot be set.
var installerMethods = map[distro.Name]func(changeWriter, Flags) Change{
	distro.Kubeadm:    changeWriter.kubeadm,
	distro.ClusterAPI: changeWriter.clusterAPI,
	distro.Kubespray:  changeWriter.kubespray,
	distro.Kind:       changeWriter.kind,
	distro.K3s:        changeWriter.k3s,
	distro.RKE2:       changeWriter.rke2,
	distro.RKE1:       changeWriter.rke1,
	distro.K0s:        changeWriter.k0s,
	distro.MicroK8s:   changeWriter.microK8s,
	distro.Talos:      changeWriter.talos,
	distro.KOps:       changeWriter.kOps,
	distro.OpenShift:  changeWriter.openShift,
	distro.KubeOne:    changeWriter.kubeadmTool,
	distro.KubeKey:    changeWriter.kubeadmTool,
	distro.Minikube:   changeWriter.kubeadmTool,
	distro.Sealos:     changeWriter.kubeadmTool,
	distro.KURL:       changeWriter.kubeadmTool,
	distro.Hosted:     changeWriter.hosted,
	distro.Other:      changeWriter.other,
}

// write returns nil for flags with no issuer, which stand for no change.
func (w changeWriter) write(flags Flags) (*Change, error) {
	if len(flags.Issuers) == 0 {
		return nil, nil
	}
	if err := flags.validate(); err != nil {
		return nil, err
	}
	change := installerMethods[w.installer](w, flags)
	change.Flags = flags
	if w.isNewCluster {
		change.Apply = "Then create the cluster, and run `irsad apply` to publish its keys."
	}
	return &change, nil
}
