//go:build node && linux

package node

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/irsad/irsad/e2e/lab"
)

const (
	settingsFile = "/etc/irsad/irsad.yaml"
	keyFile      = "/etc/kubernetes/pki/sa.pub"
)

// installPackage follows the manual as far as the credentials, and starts nothing.
func (n *node) installPackage() {
	n.Helper()
	n.copyFromRelease("irsad_" + version + "_amd64.deb")
	n.run(n.example("tasks/systemd.md", "apt install"))
	n.put(settingsFile, []byte(n.example("tasks/systemd.md", "bucket:")))
	n.put("/etc/irsad/aws-credentials", lab.CredentialsFile(lab.SecretKey))
	n.run("cp /etc/lab/ca.crt /etc/irsad/lab-ca.crt; echo IRSAD_ISSUER_CA=/etc/irsad/lab-ca.crt >>/etc/irsad/environment")
}

func (n *node) property(unit, name string) string {
	n.Helper()
	return n.run("systemctl show --value --property " + name + " " + unit)
}

// awaitStatus waits for a text in the status line of `systemctl status irsad`.
func (n *node) awaitStatus(text string) {
	n.Helper()
	n.await(fmt.Sprintf("the status says %q", text), func() bool { return strings.Contains(n.property("irsad", "StatusText"), text) })
}

// visibleFiles returns those of paths that exist in the daemon's view of the machine.
func (n *node) visibleFiles(paths ...string) []string {
	n.Helper()
	script := "for path in %s; do if [ -e /proc/%s/root$path ]; then echo $path; fi; done"
	return strings.Fields(n.run(fmt.Sprintf(script, strings.Join(paths, " "), n.property("irsad", "MainPID"))))
}

func TestServiceFromInstallationToPurge(t *testing.T) {
	n := newNode(t)
	n.installPackage()

	t.Log("The service starts before the installer has written its files, and takes them up without a restart.")
	n.run("mv " + keyFile + " /etc/kubernetes/admin.conf /root")
	n.run(n.example("tasks/systemd.md", "enable --now irsad\n"))
	n.awaitStatus("waiting for a control plane's key")
	firstPID := n.property("irsad", "MainPID")
	n.run("mv /root/sa.pub " + keyFile + "; mv /root/admin.conf /etc/kubernetes")
	n.awaitStatus(n.bucketIssuer + " is up to date")
	n.awaitKeys(n.account.Web, n.bucketIssuer, n.keyID)
	n.wantRegistered(n.bucketIssuer)
	contains(t, n.run(n.example("tasks/systemd.md", "irsad status")), "with the right keys")

	t.Log("The sandbox shows only what it lists, whatever is created or replaced later.")
	n.run("useradd someone; mkdir /data; touch /data/secret")
	visible := n.visibleFiles(keyFile, "/etc/kubernetes/pki/ca.key", "/etc/kubernetes/pki/sa.key", "/etc/kubernetes/super-admin.conf",
		"/etc/shadow", "/etc/ssh", "/var/lib/etcd", "/var/lib/kubelet", "/run/containerd", "/root/kubeadm.yaml", "/data/secret")
	equal(t, "the files that the daemon sees", visible, []string{keyFile})

	t.Log("The key file is followed when it is replaced, and when it is written in place.")
	second, third := theLab.NewECKey(), theLab.NewECKey()
	n.put(keyFile, []byte(n.run("cat "+keyFile)+"\n"+string(second.PublicPEM)))
	n.awaitKeys(n.account.Web, n.bucketIssuer, n.keyID, second.ID)
	n.run("echo " + shellQuote(string(third.PublicPEM)) + " >>" + keyFile)
	n.awaitKeys(n.account.Web, n.bucketIssuer, n.keyID, second.ID, third.ID)

	t.Log("A reload refuses a bad file, and takes a good one.")
	settings := n.example("tasks/systemd.md", "bucket:")
	n.put(settingsFile, []byte(settings+"audiance: vault\n"))
	n.run("systemctl reload irsad")
	n.awaitStatus(`unknown key "audiance"`)
	n.put(settingsFile, []byte(settings+"audience: [sts.amazonaws.com, vault]\n"))
	n.run("systemctl reload irsad")
	n.await("the ConfigMap has the new audience", func() bool {
		return strings.Contains(n.onWorkstation("kubectl get configmap boilerplate-oidc-trust-policy -o yaml"), "vault")
	})
	equal(t, "the daemon's process", n.property("irsad", "MainPID"), firstPID)

	t.Log("An upgrade restarts the daemon, and keeps its settings.")
	n.copyFromRelease("irsad_" + nextVersion + "_amd64.deb")
	n.run(strings.ReplaceAll(n.example("tasks/systemd.md", "apt install"), version, nextVersion))
	n.awaitStatus(n.bucketIssuer + " is up to date")
	contains(t, n.run("/proc/"+n.property("irsad", "MainPID")+"/exe version"), nextVersion)
	contains(t, n.run("cat "+settingsFile), "vault")

	t.Log("A purge leaves no unit and no mount, and changes nothing in AWS.")
	n.account.TakeCalls()
	n.run("apt purge --yes irsad")
	equal(t, "active units", n.run("systemctl list-units --no-legend --state active,activating 'irsad*'"), "")
	equal(t, "mounts", n.try("grep irsad /proc/1/mounts").Stdout, "")
	equal(t, "enabled units", n.run("find /etc/systemd -name 'irsad*'"), "")
	equal(t, "writes to AWS", n.account.TakeWrites(), nil)
	n.awaitKeys(n.account.Web, n.bucketIssuer, n.keyID, second.ID, third.ID)
}

func TestServiceUnderTheTimer(t *testing.T) {
	n := newNode(t)
	n.installPackage()
	n.run("systemctl enable --now irsad-apply.timer")
	n.awaitKeys(n.account.Web, n.bucketIssuer, n.keyID)
	n.await("the pass has ended", func() bool { return n.property("irsad-apply", "ActiveState") != "activating" })
	equal(t, "the pass's result", n.property("irsad-apply", "Result"), "success")
	n.wantRegistered(n.bucketIssuer)
	equal(t, "the timer's state", n.property("irsad-apply.timer", "SubState"), "waiting")
	n.await("the sandbox is taken down", func() bool { return n.property("irsad-sandbox", "ActiveState") == "inactive" })

	n.put(settingsFile, []byte("buckett: typo\n"))
	equal(t, "the exit status with a bad file", n.try("systemctl start irsad-apply").Code, 1)
}

func TestServiceWithFilesOutsideItsSandbox(t *testing.T) {
	n := newNode(t)
	n.installPackage()

	t.Log("A certificate's key in /etc/ssl/private is hidden until it is listed, and the error says so.")
	certificate, key := theLab.CA.IssueFiles("oidc.example.com")
	n.put("/etc/irsad/oidc.crt", must(os.ReadFile(certificate)))
	n.run(`mkdir /run/secrets; mv /etc/irsad/aws-credentials /run/secrets
		echo AWS_SHARED_CREDENTIALS_FILE=/run/secrets/aws-credentials >>/etc/irsad/environment`)
	n.put("/etc/ssl/private/oidc.key", must(os.ReadFile(key)))
	n.put(settingsFile, []byte(n.example("tasks/systemd.md", "listen:")+"tls-cert: /etc/irsad/oidc.crt\ntls-key: /etc/ssl/private/oidc.key\n"))
	equal(t, "the exit status of the first start", n.try(n.example("tasks/systemd.md", "enable irsad.socket")).Code, 1)
	n.awaitStatus("SANDBOX_FILES")
	n.await("the socket has stopped too", func() bool { return n.property("irsad.socket", "ActiveState") == "inactive" })
	n.run(n.example("tasks/systemd.md", "SANDBOX_FILES"))
	n.awaitKeys(n.account.Web, servedIssuer, n.keyID)
	n.awaitStatus(servedIssuer + " is up to date") // That takes the credentials, which a variable names under /run.

	t.Log("A web root is refused until the manual's drop-in is there.")
	n.run("systemctl disable --now irsad.socket irsad")
	n.put(settingsFile, []byte("distro: auto\nweb-root: /srv/www/prod\nissuer-url: https://www.example.com/prod\n"+
		"state: secret://kube-system/www\nstate-dir: /var/lib/irsad/www\nconfigmap: default/www\n"))
	n.try("systemctl start irsad")
	n.awaitStatus("sandbox")
	n.run(n.example("tasks/systemd.md", "BindPaths="))
	readAsWebServer := "sudo --user www-data cat /srv/www/prod/.well-known/openid-configuration >/dev/null; " +
		"sudo --user www-data cat /srv/www/prod/keys.json"
	n.await("a web server can read the documents", func() bool { return n.try(readAsWebServer).Code == 0 })
	equal(t, "the keys in the web root", keyIDs(n.run(readAsWebServer)), []string{n.keyID})
}

func TestServiceBehindItsSocket(t *testing.T) {
	n := newNode(t)
	n.installPackage()
	n.run(n.example("tasks/systemd.md", "enable --now irsad\n"))
	n.awaitStatus(n.bucketIssuer + " is up to date")

	t.Log("The running service switches from the bucket to port 443.")
	n.put(settingsFile, []byte(n.example("tasks/systemd.md", "listen:")+"configmap: default/trust-new\n"))
	n.run(n.example("tasks/systemd.md", "enable irsad.socket"))
	n.awaitStatus(servedIssuer + " is up to date")
	client := n.clientTrustingSecret("kube-system")
	n.awaitKeys(client, servedIssuer, n.keyID)

	t.Log("Restarts fail no request.")
	requests := n.startStream(300*time.Millisecond, func() error { return fetchKeys(client) })
	for range 5 {
		n.run("systemctl restart irsad")
		requests.awaitMore(5)
	}
	equal(t, "failed requests", requests.stop(), nil)

	t.Log("After a reboot with the API server down, the node serves its copy under the same CA.")
	n.run("mv /etc/kubernetes/manifests/kube-apiserver.yaml /root")
	n.reboot()
	n.awaitKeys(client, servedIssuer, n.keyID)
	n.awaitStatus("cannot reach the API server")
	n.run("mv /root/kube-apiserver.yaml /etc/kubernetes/manifests")
	n.awaitStatus(servedIssuer + " is up to date")

	n.run("systemctl stop irsad.socket irsad")
	if fetchKeys(client) == nil {
		t.Error("a request succeeded after the socket was stopped")
	}
}
