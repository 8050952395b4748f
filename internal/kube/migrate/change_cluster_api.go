package migrate

import (
	"path"
	"slices"
	"strings"

	"github.com/irsad/irsad/internal/kube/capi"
	"github.com/irsad/irsad/internal/kube/distro"
	"github.com/irsad/irsad/internal/lists"
)

const clusterAPIRolls = "Cluster API then replaces the control-plane machines, one at a time."

func (w changeWriter) clusterAPI(flags Flags) Change {
	if w.hasClass {
		return w.clusterClass(flags)
	}
	issuer, patch := w.splitIssuers(flags)
	spec := nest("clusterConfiguration.apiServer.extraArgs", argsAsList(issuer, flags)...)
	notes := []string{"In v1beta1, write extraArgs as a map."}
	if !w.isNewCluster {
		head := []string{"- path: " + patchFile, "  permissions: " + quote(distro.KubeadmPatchPermissions), "  content: |"}
		spec = slices.Concat(spec,
			nest("initConfiguration", patchesSetting...),
			nest("joinConfiguration", patchesSetting...),
			nest("files", append(head, prefixEach("    ", patch)...)...))
		notes = append(notes, "The other issuers are in a patch, as Cluster API refuses a repeated name in extraArgs. "+
			"Keep your other files and extraArgs.")
	}
	notes = append(notes,
		"If the Cluster has a ClusterClass, Cluster API reverts this edit; set the Cluster's variable "+capi.RollVariable+" instead.",
		"In a fleet, `irsad render cluster-api` makes either edit in your manifests, with --roll for a running cluster.")
	const where = "the KubeadmControlPlane (v1beta2), in the management cluster"
	return Change{Edits: []Edit{newEdit(where, nest("spec.kubeadmConfigSpec", spec...))}, Apply: clusterAPIRolls, Notes: notes}
}

// clusterClass sets the variables of irsad's patch to the class, because the topology controller reverts an edit of the control plane.
func (w changeWriter) clusterClass(flags Flags) Change {
	const where = "the Cluster, in the management cluster"
	if !slices.Contains(flags.Issuers, w.newIssuer) {
		removal := []string{"# Remove " + capi.RollVariable + " and " + capi.BaseVariable + " from spec.topology.variables."}
		return Change{Edits: []Edit{newEdit(where, removal)}, Apply: clusterAPIRolls}
	}
	roll := Accept
	if flags.Issuers[0] == w.newIssuer {
		roll = Sign
	}
	// Only a fleet's member is known to have a class, and its URL ends in its namespace and name.
	base := "https://" + path.Dir(path.Dir(strings.TrimPrefix(w.newIssuer, "https://")))
	variables := nest("spec.topology.variables",
		"- name: "+capi.RollVariable, "  value: "+string(roll),
		"- name: "+capi.BaseVariable, "  value: "+quote(base))
	notes := []string{"Keep your other variables. The class needs irsad's patch first. " +
		"`irsad render cluster-api --roll " + string(roll) + "` makes both edits in your manifests."}
	hasOwnAudiences := !slices.Equal(lists.SortedUnion(flags.Audiences, []string{w.newIssuer}), lists.SortedUnion(flags.Issuers))
	if len(flags.Issuers) > 2 || hasOwnAudiences {
		notes = append(notes, "That patch only adds the new issuer. The class itself must give the rest of these flags: --"+
			strings.Join(flags.args(), " --"))
	}
	return Change{Edits: []Edit{newEdit(where, variables)}, Apply: clusterAPIRolls, Notes: notes}
}
