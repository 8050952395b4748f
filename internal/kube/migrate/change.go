package migrate

import (
	"strconv"
	"strings"

	"github.com/irsad/irsad/internal/kube/distro"
)

// A Change is Flags in an installer's terms.
type Change struct {
	Flags
	Edits []Edit `json:"edits"`
	// Apply says how the edits reach the servers.
	Apply string   `json:"apply"`
	Notes []string `json:"notes,omitempty"`
}

// An Edit is one piece of configuration. It replaces any earlier value of the same flags.
type Edit struct {
	Where   string `json:"where"`
	Content string `json:"content"`
}

// A target is whom a Change is written for.
type target struct {
	installer distro.Name
	ours      string
	isNew     bool
	// argsAreMap is for a kubeadm that has no v1beta4, and argsAreList for one that has no v1beta3.
	argsAreMap, argsAreList bool
	kubectl                 string
}

var writers = map[distro.Name]func(target, Flags) Change{
	distro.Kubeadm: target.kubeadm, distro.ClusterAPI: target.clusterAPI, distro.Kubespray: target.kubespray, distro.Kind: target.kind,
	distro.K3s: target.k3s, distro.RKE2: target.rke2, distro.RKE1: target.rke1, distro.K0s: target.k0s, distro.MicroK8s: target.microK8s,
	distro.Talos: target.talos, distro.KOps: target.kOps, distro.OpenShift: target.openShift, distro.Other: target.other,
}

// change returns nil for flags with no issuer.
func (t target) change(f Flags) (*Change, error) {
	if len(f.Issuers) == 0 {
		return nil, nil
	}
	if err := f.check(); err != nil {
		return nil, err
	}
	change := writers[t.installer](t, f)
	change.Flags = f
	if t.isNew {
		change.Apply = "Then create the cluster, and run `irsad apply` to publish its keys."
	}
	return &change, nil
}

// quote is YAML's and JSON's too, for the text that Flags.check lets pass.
func quote(text string) string { return strconv.Quote(text) }

// nest puts lines of YAML under a dotted path of keys. With no lines it returns none.
func nest(path string, lines ...string) []string {
	if len(lines) == 0 {
		return nil
	}
	key, rest, deeper := strings.Cut(path, ".")
	if deeper {
		lines = nest(rest, lines...)
	}
	return append([]string{key + ":"}, each("  ", lines)...)
}

func each(prefix string, lines []string) (prefixed []string) {
	for _, line := range lines {
		prefixed = append(prefixed, prefix+line)
	}
	return prefixed
}

func items(values []string) (lines []string) {
	for _, value := range values {
		lines = append(lines, "- "+quote(value))
	}
	return lines
}

func edit(where string, lines ...[]string) Edit {
	var content strings.Builder
	for _, part := range lines {
		for _, line := range part {
			content.WriteString(line + "\n")
		}
	}
	return Edit{where, content.String()}
}

// argMap is for the maps of flags that hold one issuer.
func argMap(issuer string, f Flags) []string {
	return append([]string{"service-account-issuer: " + quote(issuer)}, audienceEntry(f)...)
}

func audienceEntry(f Flags) []string {
	if len(f.Audiences) == 0 {
		return nil
	}
	return []string{"api-audiences: " + quote(f.audienceList())}
}
