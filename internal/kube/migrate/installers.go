package migrate

import (
	"fmt"
	"slices"

	"github.com/irsad/irsad/internal/shell"
)

func (target) k3s(f Flags) Change  { return rancher("k3s", "k3s", f) }
func (target) rke2(f Flags) Change { return rancher("rke2", "rke2-server", f) }

func rancher(name, unit string, f Flags) Change {
	return Change{
		Edits: []Edit{edit("/etc/rancher/"+name+"/config.yaml, on each server", nest("kube-apiserver-arg", items(f.args())...))},
		Apply: "On one server at a time:\n  systemctl restart " + unit,
		Notes: []string{"Keep the list's other entries. If Rancher provisions the cluster, put the list in its spec.rkeConfig.machineGlobalConfig.",
			"Releases from before mid-2022 keep only the last of a repeated flag, and so would replace the issuer; upgrade first."},
	}
}

// rke1 has the first issuer in extra_args, as only that replaces the default.
func (target) rke1(f Flags) Change {
	args := slices.Concat(nest("extra_args", argMap(f.Issuers[0], f)...), nest("extra_args_array.service-account-issuer", items(f.Issuers[1:])...))
	return Change{
		Edits: []Edit{edit("cluster.yml", nest("services.kube-api", args...))},
		Apply: "Run:\n  rke up", Notes: leftover(f, "extra_args_array"),
	}
}

func (target) k0s(f Flags) Change {
	rest := each("--", Flags{Issuers: f.Issuers[1:]}.args())
	args := slices.Concat(nest("extraArgs", argMap(f.Issuers[0], f)...), nest("rawArgs", items(rest)...))
	return Change{
		Edits: []Edit{edit("/etc/k0s/k0s.yaml on each controller, or spec.k0s.config in k0sctl.yaml", nest("spec.api", args...))},
		Apply: "On one controller at a time:\n  k0s stop && k0s start",
		Notes: append(leftover(f, "rawArgs"), "A k0s without spec.api.rawArgs cannot take two issuers; upgrade it first."),
	}
}

// leftover is for a field that an earlier roll may have filled, and that f leaves out.
func leftover(f Flags, field string) []string {
	if len(f.Issuers) > 1 {
		return nil
	}
	return []string{"Leave no issuer in " + field + "."}
}

func (target) microK8s(f Flags) Change {
	return Change{
		Edits: []Edit{edit("/var/snap/microk8s/current/args/kube-apiserver, on each control-plane node", each("--", f.args()))},
		Apply: "On one node at a time:\n  snap restart microk8s.daemon-kubelite",
	}
}

func (target) talos(f Flags) Change {
	args := argMap(f.Issuers[0], f)
	if len(f.Issuers) > 1 {
		args = append(nest("service-account-issuer", items(f.Issuers)...), audienceEntry(f)...)
	}
	return Change{
		Edits: []Edit{edit("the machine configuration of each control-plane node", nest("cluster.apiServer.extraArgs", args...))},
		Apply: "On one node at a time:\n  talosctl --nodes NODE edit machineconfig",
		Notes: []string{
			"Two issuers need Talos 1.13 or later; upgrade an older one first.",
			"With a KubeServiceAccountConfig document, the first issuer goes in its issuer.issuerURL, the rest in accepted.issuers, and the audiences in accepted.audiences.",
		},
	}
}

func (target) kOps(f Flags) Change {
	fields := slices.Concat([]string{"serviceAccountIssuer: " + quote(f.Issuers[0])},
		nest("additionalServiceAccountIssuers", items(f.Issuers[1:])...), nest("apiAudiences", items(f.Audiences)...))
	return Change{
		Edits: []Edit{edit("the Cluster, by `kops edit cluster`", nest("spec.kubeAPIServer", fields...))},
		Apply: "Run:\n  kops update cluster --yes\n  kops rolling-update cluster --instance-group-roles control-plane --yes",
		Notes: append(leftover(f, "additionalServiceAccountIssuers"), "Two issuers need kOps 1.28.5 or later."),
	}
}

func (t target) openShift(f Flags) Change {
	spec := nest("spec", "serviceAccountIssuer: "+quote(f.Issuers[0]))
	if t.isNew {
		head := []string{"apiVersion: config.openshift.io/v1", "kind: Authentication", "metadata:", "  name: cluster"}
		return Change{Edits: []Edit{edit("manifests/cluster-authentication-02-config.yaml, after `openshift-install create manifests`", head, spec)}}
	}
	patch := fmt.Sprintf(`{"spec":{"serviceAccountIssuer":%s}}`, quote(f.Issuers[0]))
	return Change{
		Edits: []Edit{edit("the Authentication named cluster", spec)},
		Apply: "The operator rolls the servers after:\n  " + t.kubectl + "patch authentications.config.openshift.io cluster --type merge --patch " + shell.Quote(patch),
		Notes: []string{
			"OpenShift has this one setting, and so one roll. While it lasts, a server that is not yet rolled may refuse a new token.",
			"The operator keeps the former issuer accepted for 24 hours. Within those, restart pods that read their token only once.",
		},
	}
}

func (target) other(f Flags) Change {
	return Change{
		Edits: []Edit{edit("the flags of each kube-apiserver, in this order", each("--", f.args()))},
		Apply: "Restart the servers one at a time.",
		Notes: []string{"Set them in your installer's configuration, or its next upgrade undoes them. --distro writes that for the installers that irsad knows."},
	}
}
