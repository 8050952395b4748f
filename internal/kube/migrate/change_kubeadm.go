package migrate

import (
	"slices"

	"github.com/irsad/irsad/internal/kube/distro"
)

// This file covers kubeadm and the installers that are built on it. Their extraArgs cannot reliably hold
// several issuers in order, so one issuer goes there, and a patch to the API server's static pod adds the others.

const (
	patchDir  = distro.KubeadmPatchDir
	patchFile = patchDir + "/" + distro.KubeadmPatchName
)

// patchesSetting names the patch directory in the configuration, because `kubeadm init` refuses --patches together with --config.
var patchesSetting = nest("patches", "directory: "+patchDir)

// splitIssuers returns the one issuer for extraArgs, and a JSON patch that adds the others before and after it.
// It chooses an old issuer for extraArgs in both rolls, so that the second roll changes only the patch.
func (w changeWriter) splitIssuers(flags Flags) (inExtraArgs string, patch []string) {
	chosen := max(0, slices.IndexFunc(flags.Issuers, func(issuer string) bool { return issuer != w.newIssuer }))
	addFlag := func(position, issuer string) []string {
		return []string{"- op: add", "  path: /spec/containers/0/command/" + position, "  value: " + quote("--service-account-issuer="+issuer)}
	}
	for _, issuer := range flags.Issuers[:chosen] {
		patch = append(patch, addFlag("1", issuer)...) // Position 1 is right after the program's name.
	}
	for _, issuer := range flags.Issuers[chosen+1:] {
		patch = append(patch, addFlag("-", issuer)...) // Position - is the end of the list.
	}
	if len(patch) == 0 {
		patch = []string{"[]"}
	}
	return flags.Issuers[chosen], patch
}

func (w changeWriter) kubeadm(flags Flags) Change {
	issuer, patch := w.splitIssuers(flags)
	version := "v1beta4"
	args := argsAsList(issuer, flags)
	if w.cluster.Before(firstWithKubeadmV1beta4) {
		version = "v1beta3"
		args = argsAsMap(issuer, flags)
	}
	settings := nest("apiServer.extraArgs", args...)
	if w.isNewCluster {
		return Change{Edits: []Edit{newEdit("the ClusterConfiguration ("+version+") for `kubeadm init --config`", settings)}}
	}
	return Change{
		Edits: []Edit{
			newEdit("the ClusterConfiguration ("+version+"), in each node's kubeadm.yaml and in the ConfigMap kube-system/kubeadm-config", settings),
			newEdit(patchFile+", on each control-plane node", patch),
			newEdit("the InitConfiguration, in each node's kubeadm.yaml", patchesSetting),
		},
		Apply: "kubeadm.yaml must have the node's whole configuration, or kubeadm puts defaults in place of the rest.\n" +
			"Where a node has none, begin with this, and add an InitConfiguration with the node's localAPIEndpoint:\n" +
			"  " + w.kubectl + "-n kube-system get configmap kubeadm-config -o jsonpath='{.data.ClusterConfiguration}' > kubeadm.yaml\n" +
			"Then, on one node at a time, after a look at the same command with --dry-run:\n" +
			"  kubeadm init phase control-plane apiserver --config kubeadm.yaml",
		Notes: []string{
			"The other issuers are in a patch: extraArgs is a map in v1beta3, " +
				"and kubeadm up to 1.34.3 sorts repeated flags, which changes the issuer that signs.",
			"From now on, give every `kubeadm upgrade` and control-plane `kubeadm join` --patches " + patchDir +
				", or it drops the patch's issuers.",
		},
	}
}

func (w changeWriter) kubespray(flags Flags) Change {
	issuer, patch := w.splitIssuers(flags)
	lines := nest("kube_kubeadm_apiserver_extra_args", argsAsMap(issuer, flags)...)
	var notes []string
	if !w.isNewCluster {
		entry := append([]string{"- target: kube-apiserver", "  type: json", "  patch:"}, prefixEach("    ", patch)...)
		lines = append(lines, nest("kubeadm_patches", entry...)...)
		notes = []string{"Keep your other patches. " +
			"Where kubeadm_patches is not a list yet, put the patch in its source_dir as kube-apiserver+json.yaml."}
	}
	return Change{
		Edits: []Edit{newEdit("group_vars/k8s_cluster/k8s-cluster.yml", lines)},
		Apply: "With your inventory, and at the cluster's present version. Kubespray refuses --limit until it has cached every host's facts:\n" +
			"  ansible-playbook playbooks/facts.yml\n" +
			"  ansible-playbook upgrade-cluster.yml --limit 'kube_control_plane:etcd'",
		Notes: notes,
	}
}

func (w changeWriter) kind(flags Flags) Change {
	issuer, patch := w.splitIssuers(flags)
	args := argsAsList(issuer, flags)
	var notes []string
	switch {
	case w.cluster.Before(firstWithKindV1beta4):
		args = argsAsMap(issuer, flags)
	case !w.cluster.Since(firstWithKindV1beta4):
		notes = []string{"For Kubernetes before 1.36, kind writes kubeadm's v1beta3, where extraArgs is a map of names to values."}
	}
	settings := nest("apiServer.extraArgs", args...)
	if w.isNewCluster {
		head := []string{"kind: Cluster", "apiVersion: kind.x-k8s.io/v1alpha4"}
		entry := append([]string{"- |", "  kind: ClusterConfiguration"}, prefixEach("  ", settings)...)
		return Change{
			Edits: []Edit{newEdit("the file for `kind create cluster --config`", head, nest("kubeadmConfigPatches", entry...))},
			Notes: notes,
		}
	}
	return Change{
		Edits: []Edit{
			newEdit("the ClusterConfiguration in /kind/kubeadm.conf, in each control-plane container", settings),
			newEdit(patchFile+", in each control-plane container", patch),
			newEdit("the InitConfiguration in /kind/kubeadm.conf", patchesSetting),
		},
		Apply: "On one node at a time:\n  docker exec NODE kubeadm init phase control-plane apiserver --config /kind/kubeadm.conf",
		Notes: notes,
	}
}

// kubeadmTool is for a tool that writes kubeadm's files itself. irsad knows where each takes flags, but not the form of every release.
func (w changeWriter) kubeadmTool(flags Flags) Change {
	notes := []string{string(w.installer) + " is built on kubeadm, but writes kubeadm's files itself, so its next run undoes an edit there."}
	if len(flags.Issuers) > 1 {
		notes = append(notes, "If that setting cannot repeat a flag in this order, never put the new issuer there alone. "+
			"Use the patch that --distro kubeadm prints, and apply it again after each run of the tool; `irsad status` fails while it is missing.")
	}
	return Change{
		Edits: []Edit{newEdit(w.installer.FlagsSetting()+", as these flags in this order", prefixEach("--", flags.args()))},
		Apply: "Run " + string(w.installer) + " again, so that it restarts the API servers one at a time.",
		Notes: notes,
	}
}
