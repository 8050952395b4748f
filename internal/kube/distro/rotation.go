package distro

import "fmt"

// RotationSteps say how to change an installer's signing key with no failed token. Each is text for people.
// They call the next key's files next/sa.key and next/sa.pub, as `irsad keys generate --dir next` does.
type RotationSteps struct {
	// Verify makes every API server accept the next key as well as the old one, which still signs.
	Verify string
	// Sign makes the next key sign, while the old one stays accepted.
	Sign string
	// Remove takes the old key away.
	Remove string
}

const restartStaticPods = "crictl stop $(crictl ps --quiet --name 'kube-apiserver|kube-controller-manager')"

// RotationSteps returns the installer's own steps.
func (n Name) RotationSteps() RotationSteps {
	switch n {
	case Kubeadm, KubeOne, KubeKey, Sealos, KURL:
		return keyPairSteps("control-plane node", "/etc/kubernetes/pki", restartStaticPods)
	case Kind:
		return keyPairSteps("control-plane container", "/etc/kubernetes/pki", restartStaticPods)
	case Kubespray:
		return keyPairSteps("control-plane node", "/etc/kubernetes/ssl", restartStaticPods)
	case Minikube:
		return keyPairSteps("control-plane node (`minikube ssh`)", "/var/lib/minikube/certs", restartStaticPods)
	case K0s:
		return keyPairSteps("controller", "/var/lib/k0s/pki", "k0s stop && k0s start")
	case K3s:
		return rancherSteps("k3s", "k3s")
	case RKE2:
		return rancherSteps("rke2", "rke2-server")
	case MicroK8s:
		return privateKeyListSteps("/var/snap/microk8s/current/certs/serviceaccount.key, on each control-plane node,",
			"Then, on one node at a time:\n  snap restart microk8s.daemon-kubelite")
	case ClusterAPI:
		return clusterAPISteps
	case RKE1:
		return rke1Steps
	case Talos:
		return talosSteps
	case KOps:
		return kOpsSteps
	case OpenShift:
		return openShiftSteps
	case Hosted:
		return flagSteps.withNote("The control plane is hosted, so these files are in a Secret of the cluster that runs it.\n" +
			"With Kamaji, they are sa.pub and sa.key in the TenantControlPlane's Secret NAME-sa-certificate.")
	case Managed:
		const text = "The cloud provider holds the signing key, and rotates it by itself. End this rotation with --abort."
		return RotationSteps{text, text, text}
	}
	return flagSteps
}

func (s RotationSteps) withNote(note string) RotationSteps {
	return RotationSteps{Verify: s.Verify + "\n" + note, Sign: s.Sign + "\n" + note, Remove: s.Remove + "\n" + note}
}

var flagSteps = RotationSteps{
	Verify: "On each API server, add the next public key to the file in --service-account-key-file,\n" +
		"beside the old one, and restart the servers one at a time. Keep the signing key as it is.",
	Sign: "On each API server, replace the file in --service-account-signing-key-file\n" +
		"with the next private key, and restart the servers one at a time. Keep both\n" +
		"public keys. Give kube-controller-manager the same key as --service-account-private-key-file.",
	Remove: "Leave only the next public key in the file in --service-account-key-file on every node,\n" +
		"and restart the API servers one at a time.",
}

// keyPairSteps is for an installer that keeps sa.key and sa.pub in one folder, and leaves them alone once they exist.
// The commands write into the files, which keeps the owner and the mode that the installer gave them.
// On a machine that lacks the next key they change nothing, whereas the shell's > would empty the key in use.
func keyPairSteps(machine, dir, restart string) RotationSteps {
	step := func(aim, file, command string) string {
		return fmt.Sprintf("%s\nOn one %s at a time, with a copy of %s, change the key and restart what reads it:\n  %s &&\n  %s",
			aim, machine, file, command, restart)
	}
	return RotationSteps{
		Verify: step("Add the next public key to the old one, and keep the signing key as it is.",
			"next/sa.pub", "cat next/sa.pub >> "+dir+"/sa.pub"),
		Sign:   step("Replace the signing key, and keep both public keys.", "next/sa.key", "cp next/sa.key "+dir+"/sa.key"),
		Remove: step("Leave only the next public key.", "next/sa.pub", "cp next/sa.pub "+dir+"/sa.pub"),
	}
}

// privateKeyListSteps is for an installer that has one file of private keys. It accepts them all, and signs with the first.
func privateKeyListSteps(file, apply string) RotationSteps {
	step := func(content string) string { return "Let " + file + " hold " + content + ".\n" + apply }
	return RotationSteps{
		Verify: step("the old private key first, and then next/sa.key. The first key signs"),
		Sign:   step("next/sa.key first, and then the old private key. The first key signs"),
		Remove: step("next/sa.key alone"),
	}
}

// rancherSteps stages the file elsewhere, because k3s and RKE2 keep the key in their datastore, and refuse to start with a newer file.
func rancherSteps(program, unit string) RotationSteps {
	staging := "/opt/" + program + "/server"
	return privateKeyListSteps("a new file "+staging+"/tls/service.key, on one server,", fmt.Sprintf(
		"The keys in use are in /var/lib/rancher/%[1]s/server/tls/service.key; do not edit that file. Load the new one:\n"+
			"  %[1]s certificate rotate-ca --path=%[2]s\n"+
			"Then delete the new file, and on one server at a time:\n  systemctl restart %[3]s", program, staging, unit))
}

var clusterAPISteps = RotationSteps{
	Verify: "In the management cluster, add next/sa.pub to tls.crt of the Secret CLUSTER-sa, beside the old key.",
	Sign:   "In the management cluster, put next/sa.key in tls.key of the Secret CLUSTER-sa. Keep both keys in tls.crt.",
	Remove: "In the management cluster, leave only next/sa.pub in tls.crt of the Secret CLUSTER-sa.",
}.withNote("Then have the control-plane machines replaced:\n  clusterctl alpha rollout restart kubeadmcontrolplane/NAME")

var rke1Steps = RotationSteps{
	Verify: "Copy next/sa.key to /etc/kubernetes/ssl/next-sa.key on each control-plane node. In cluster.yml, list that file\n" +
		"under services.kube-api.extra_args_array.service-account-key-file.",
	Sign: "In cluster.yml, name /etc/kubernetes/ssl/next-sa.key as service-account-signing-key-file in\n" +
		"services.kube-api.extra_args, and as service-account-private-key-file in services.kube-controller.extra_args.",
	Remove: "In cluster.yml, move service-account-key-file from services.kube-api.extra_args_array to extra_args,\n" +
		"where it replaces RKE's own key.",
}.withNote("Then run:\n  rke up")

var talosSteps = RotationSteps{
	Verify: "In the KubeServiceAccountConfig document, add next/sa.pub to accepted.publicKeys. That takes Talos 1.14:\n" +
		"an older one accepts a single key, so a change would invalidate every token.",
	Sign:   "In the KubeServiceAccountConfig document, put next/sa.key in issuer.privateKey, and the old public key in accepted.publicKeys.",
	Remove: "In the KubeServiceAccountConfig document, take the old key out of accepted.publicKeys.",
}.withNote("On one control-plane node at a time:\n  talosctl --nodes NODE edit machineconfig")

var kOpsSteps = RotationSteps{
	Verify: "Add the next key to the keyset, where it does not sign yet:\n  kops create keypair service-account --key next/sa.key",
	Sign:   "Make the next key the primary one:\n  kops promote keypair service-account",
	Remove: "Distrust the keys that are older than the primary one:\n  kops distrust keypair service-account",
}.withNote("  kops update cluster --yes\n  kops rolling-update cluster --instance-group-roles control-plane --yes")

var openShiftSteps = RotationSteps{
	Verify: "Put next/sa.key and next/sa.pub in the Secret openshift-kube-apiserver-operator/next-bound-service-account-signing-key,\n" +
		"as service-account.key and service-account.pub. The operator has every server accept the key, and then sign with it.",
	Sign: "Wait for the operator, which has the next key sign once every server accepts it:\n  oc get clusteroperator kube-apiserver",
	Remove: "Delete the old key's entry from the ConfigMap openshift-kube-apiserver/bound-sa-token-signing-certs.\n" +
		"The operator then rolls the servers.",
}
