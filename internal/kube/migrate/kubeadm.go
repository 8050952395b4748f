package migrate

import "slices"

const (
	patchDir  = "/etc/kubernetes/patches"
	patchFile = patchDir + "/kube-apiserver-irsad+json.yaml"
	whyPatch  = "The other issuers are in a patch: extraArgs is a map in v1beta3, and kubeadm up to 1.34.3 sorts repeated flags, which changes who signs."
)

// usePatches is needed as kubeadm init refuses --patches beside --config.
var usePatches = nest("patches", "directory: "+patchDir)

// split returns the one issuer for extraArgs, and a JSON patch that puts the rest around it.
// That one is an old issuer in both rolls, so each roll is a change to the patch alone.
func (t target) split(f Flags) (anchor string, patch []string) {
	at := max(0, slices.IndexFunc(f.Issuers, func(issuer string) bool { return issuer != t.ours }))
	for i, issuer := range f.Issuers {
		place := "-"
		if i < at {
			place = "1" // right after the program's name
		}
		if i != at {
			patch = append(patch, "- op: add", "  path: /spec/containers/0/command/"+place, "  value: "+quote("--service-account-issuer="+issuer))
		}
	}
	if len(patch) == 0 {
		patch = []string{"[]"}
	}
	return f.Issuers[at], patch
}

func argList(issuer string, f Flags) []string {
	lines := []string{"- name: service-account-issuer", "  value: " + quote(issuer)}
	if len(f.Audiences) > 0 {
		lines = append(lines, "- name: api-audiences", "  value: "+quote(f.audienceList()))
	}
	return lines
}

func (t target) kubeadm(f Flags) Change {
	anchor, patch := t.split(f)
	args, version := argList(anchor, f), "v1beta4"
	if t.argsAreMap {
		args, version = argMap(anchor, f), "v1beta3"
	}
	settings := nest("apiServer.extraArgs", args...)
	if t.isNew {
		return Change{Edits: []Edit{edit("the ClusterConfiguration ("+version+") for `kubeadm init --config`", settings)}}
	}
	return Change{
		Edits: []Edit{
			edit("the ClusterConfiguration ("+version+"), in each node's kubeadm.yaml and in the ConfigMap kube-system/kubeadm-config", settings),
			edit(patchFile+", on each control-plane node", patch),
			edit("the InitConfiguration, in each node's kubeadm.yaml", usePatches),
		},
		Apply: "kubeadm.yaml must have the node's whole configuration, or kubeadm puts defaults in place of the rest.\n" +
			"Where a node has none, begin with this, and add an InitConfiguration with the node's localAPIEndpoint:\n" +
			"  " + t.kubectl + "-n kube-system get configmap kubeadm-config -o jsonpath='{.data.ClusterConfiguration}' > kubeadm.yaml\n" +
			"Then, on one node at a time, after a look at the same command with --dry-run:\n  kubeadm init phase control-plane apiserver --config kubeadm.yaml",
		Notes: []string{whyPatch, "From now on, give every `kubeadm upgrade` and control-plane `kubeadm join` --patches " + patchDir + ", or it drops the patch's issuers."},
	}
}

func (t target) clusterAPI(f Flags) Change {
	anchor, patch := t.split(f)
	spec := nest("clusterConfiguration.apiServer.extraArgs", argList(anchor, f)...)
	notes := []string{"In v1beta1, write extraArgs as a map."}
	if !t.isNew {
		spec = slices.Concat(spec,
			nest("initConfiguration", usePatches...), nest("joinConfiguration", usePatches...),
			nest("files", append([]string{"- path: " + patchFile, "  content: |"}, each("    ", patch)...)...))
		notes = append(notes, "The other issuers are in a patch, as Cluster API refuses a repeated name in extraArgs. Keep your other files and extraArgs.")
	}
	return Change{
		Edits: []Edit{edit("the KubeadmControlPlane (v1beta2), or its ClusterClass, in the management cluster", nest("spec.kubeadmConfigSpec", spec...))},
		Apply: "Cluster API then replaces the control-plane machines, one at a time.", Notes: notes,
	}
}

func (t target) kubespray(f Flags) Change {
	anchor, patch := t.split(f)
	lines := nest("kube_kubeadm_apiserver_extra_args", argMap(anchor, f)...)
	var notes []string
	if !t.isNew {
		lines = append(lines, nest("kubeadm_patches", append([]string{"- target: kube-apiserver", "  type: json", "  patch:"}, each("    ", patch)...)...)...)
		notes = []string{"Keep your other patches. Where kubeadm_patches is not a list yet, put the patch in its source_dir as kube-apiserver+json.yaml."}
	}
	return Change{
		Edits: []Edit{edit("group_vars/k8s_cluster/k8s-cluster.yml", lines)},
		Apply: "Run upgrade-cluster.yml at the cluster's present version, with --limit kube_control_plane.", Notes: notes,
	}
}

func (t target) kind(f Flags) Change {
	anchor, patch := t.split(f)
	settings := nest("apiServer.extraArgs", argMap(anchor, f)...)
	notes := []string{"Where kind writes kubeadm's v1beta4, extraArgs is a list of name and value."}
	if t.argsAreList {
		settings, notes = nest("apiServer.extraArgs", argList(anchor, f)...), nil
	}
	if t.isNew {
		entry := append([]string{"- |", "  kind: ClusterConfiguration"}, each("  ", settings)...)
		head := []string{"kind: Cluster", "apiVersion: kind.x-k8s.io/v1alpha4"}
		return Change{Edits: []Edit{edit("the file for `kind create cluster --config`", head, nest("kubeadmConfigPatches", entry...))}, Notes: notes}
	}
	return Change{
		Edits: []Edit{
			edit("the ClusterConfiguration in /kind/kubeadm.conf, in each control-plane container", settings),
			edit(patchFile+", in each control-plane container", patch),
			edit("the InitConfiguration in /kind/kubeadm.conf", usePatches),
		},
		Apply: "On one node at a time:\n  docker exec NODE kubeadm init phase control-plane apiserver --config /kind/kubeadm.conf",
		Notes: notes,
	}
}
