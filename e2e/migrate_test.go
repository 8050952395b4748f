package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/irsad/irsad/e2e/lab"
)

type migrationChange struct {
	Issuers, Audiences []string
	Edits              []struct{ Where, Content string }
}

type migrationGuide struct {
	Step, Distro    string
	Unsafe, Pending []string
	Change          migrationChange
	WayBack         migrationChange `json:"way_back"`
}

func (s *scenario) migrationGuide(args ...string) migrationGuide {
	s.Helper()
	return decode[migrationGuide](s.T, s.irsad(append([]string{"migrate", "-o", "json"}, args...)...).succeeds().Stdout)
}

// kubeadmFlags has the real kubeadm write the API server's manifest, offline and into a scratch folder, and returns its
// service-account flags.
func kubeadmFlags(t *testing.T, settings, initSettings string) (flags []string) {
	t.Helper()
	config := theLab.File("kubeadm.yaml", []byte(`apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint: {advertiseAddress: 192.0.2.1}
nodeRegistration: {name: node, criSocket: "unix://`+filepath.Join(theLab.Dir(), "none.sock")+`"}
`+initSettings+`---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: v1.34.3
`+settings))
	args := []string{"init", "phase", "control-plane", "apiserver", "--dry-run", "--config", config}
	scratch := theLab.Dir()
	outcome{lab.Run(append(theLab.Env(), "KUBEADM_INIT_DRYRUN_DIR="+scratch), "kubeadm", args...), t}.succeeds()

	var pod struct {
		Spec struct{ Containers []struct{ Command []string } }
	}
	manifests := slices.Concat(must(filepath.Glob(scratch+"/kube-apiserver.yaml")), must(filepath.Glob(scratch+"/*/kube-apiserver.yaml")))
	if err := yaml.Unmarshal(must(os.ReadFile(manifests[0])), &pod); err != nil {
		t.Fatal(err)
	}
	command := pod.Spec.Containers[0].Command
	equal(t, "the program", command[0], "kube-apiserver")
	for _, prefix := range []string{"--service-account-issuer=", "--api-audiences=", "--service-account-key-file="} {
		flags = append(flags, slices.DeleteFunc(slices.Clone(command), func(flag string) bool { return !strings.HasPrefix(flag, prefix) })...)
	}
	return flags
}

func checkKubeadmFlags(t *testing.T, change migrationChange, issuers ...string) {
	t.Helper()
	equal(t, "the old audience", change.Audiences[0], lab.DefaultIssuer)
	var want []string
	for _, issuer := range issuers {
		want = append(want, "--service-account-issuer="+issuer)
	}
	want = append(want, "--api-audiences="+strings.Join(change.Audiences, ","), "--service-account-key-file=/etc/kubernetes/pki/sa.pub")
	path, _, _ := strings.Cut(change.Edits[1].Where, ",")
	scratch := theLab.File(filepath.Base(path), []byte(change.Edits[1].Content))
	initSettings := strings.ReplaceAll(change.Edits[2].Content, filepath.Dir(path), filepath.Dir(scratch))
	equal(t, "kubeadm's flags", kubeadmFlags(t, change.Edits[0].Content, initSettings), want)
}

func createObject(server *lab.Cluster, format string, args ...any) {
	server.MustKubectl("create", "-f", theLab.File("object.yaml", fmt.Appendf([]byte("---\n"), format, args...)))
}

func createPodWithToken(server *lab.Cluster, name, audience string) {
	createObject(server, `{apiVersion: v1, kind: Pod, metadata: {name: %s}, spec: {containers: [{name: c, image: i}],
  volumes: [{name: t, projected: {sources: [{serviceAccountToken: {path: t, audience: %q}}]}}]}}`, name, audience)
}

func TestMigrateWritesTheFirstRollForKubeadm(t *testing.T) {
	s := newScenario(t, append(kubernetes, "kubeadm")...).inBucket()
	apiProxy := s.withCluster(sharedCluster())
	s.with("--canary-service-account", s.name+"/probe", "--distro", "kubeadm")
	s.irsad("migrate").fails("there is no ServiceAccount " + s.name + "/probe")
	sharedCluster().CreateServiceAccount(s.name, "probe")

	guide := s.migrationGuide()
	checkKubeadmFlags(t, guide.Change, lab.DefaultIssuer, s.issuer)
	checkKubeadmFlags(t, guide.WayBack, lab.DefaultIssuer)
	s.irsad("migrate").succeeds("next  1.", "a server behind "+apiProxy.URL, "STS could not verify").neverShows("eyJ")
	s.wroteNothing()
}

func TestMigrateGatesTheSecondRoll(t *testing.T) {
	s := newScenario(t, append(kubernetes, "kubeadm")...).inBucket()
	server := theLab.NewCluster(theLab.NewECKey(), lab.DefaultIssuer, s.issuer)
	t.Cleanup(func() { server.Kill() })
	s.with("--kubeconfig", server.Kubeconfig)
	server.CreateServiceAccount("default", "default")
	server.MustKubectl("create", "configmap", "-n", "kube-system", "kubeadm-config",
		"--from-literal", "ClusterConfiguration=kind: ClusterConfiguration")
	createObject(server, "{apiVersion: v1, kind: Node, metadata: {name: one}}")
	s.irsad("migrate").succeeds("The control plane is hosted", "TenantControlPlane").neverSays("kubeadm upgrade")
	server.MustCall(http.MethodPatch, "/api/v1/nodes/one", `{"metadata":{"labels":{"node-role.kubernetes.io/control-plane":""}}}`)
	createPodWithToken(server, "secrets", "vault\x1b[2J")
	createPodWithToken(server, "uploader", "sts.amazonaws.com")

	text := s.irsad("migrate").succeeds("next  1.", "any server that was not reached", "default/secrets", "pods hold tokens for AWS already")
	text.neverShows("\x1b")
	text.neverShows("uploader")
	s.irsad("migrate", "--assume-rolled").succeeds("next  2.")
	s.with("--api-server", server.URL)
	s.irsad("migrate").succeeds("next  2.", "Run `irsad apply`").neverSays("service-account-issuer")
	s.irsad("apply").succeeds("irsad migrate --")

	guide := s.migrationGuide()
	equal(t, "the step", []string{guide.Step, guide.Distro}, []string{"sign", "kubeadm"})
	checkKubeadmFlags(t, guide.Change, s.issuer, lab.DefaultIssuer)
	checkKubeadmFlags(t, guide.WayBack, lab.DefaultIssuer, s.issuer)
	forgotten := kubeadmFlags(t, guide.Change.Edits[0].Content, "")
	equal(t, "without the patch", forgotten[:2],
		[]string{"--service-account-issuer=" + lab.DefaultIssuer, "--api-audiences=" + lab.DefaultIssuer + "," + s.issuer})

	createObject(server,
		`{apiVersion: v1, kind: Pod, metadata: {name: kube-apiserver-down, namespace: kube-system, annotations: {kubernetes.io/config.mirror: x}},
  spec: {nodeName: down, containers: [{name: c, image: i, command: [kube-apiserver, "--service-account-issuer=%s"]}]}}`, lab.DefaultIssuer)
	s.irsad("migrate").succeeds("next  1.", "pod kube-system/kube-apiserver-down")
	s.irsad("migrate", "--old-issuer", "https://api.example.com").
		fails("1 server refuses tokens of https://api.example.com", "--service-account-issuer=https://api.example.com")
	s.irsad("migrate", "--kubeconfig", theLab.Kubeconfig(server.URL, "token: "+lab.LimitedToken)).
		fails("system:service-account-issuer-discovery")
}

func TestMigrateForANewCluster(t *testing.T) {
	s := newScenario(t, "moto_server", "kubeadm").inBucket()
	guide := s.migrationGuide("--distro", "kubeadm")
	equal(t, "kubeadm's flags", kubeadmFlags(t, guide.Change.Edits[0].Content, ""),
		[]string{"--service-account-issuer=" + s.issuer, "--service-account-key-file=/etc/kubernetes/pki/sa.pub"})
	s.irsad("migrate", "--distro", "talos", "--no-cluster").succeeds("only for a cluster that has never run", s.issuer)

	s.irsad("migrate").fails("found no cluster")
	s.irsad("migrate", "--no-cluster").fails("pass --distro")
	s.irsad("migrate", "--no-cluster", "--distro", "k3s", "--context", "prod").fails("remove one of them")
	file := newConfigPath()
	s.irsad("init", "--no-cluster", "--file", file).succeeds("--no-cluster --distro NAME")
	equal(t, "init has ruled out the cluster for good", strings.Contains(string(read(file)), "no-cluster"), false)
	s.irsad("migrate", "--distro", "kubernetes").fails("--distro", "openshift")
	// A cluster that is set up but out of reach may well be running.
	for _, kubeconfig := range []string{theLab.Kubeconfig("https://"+lab.FreeAddress(), "token: t"), theLab.File("empty", nil)} {
		s.irsad("migrate", "--distro", "k3s", "--kubeconfig", kubeconfig).fails().neverSays("service-account-issuer")
	}
}

func TestAfterTheMigration(t *testing.T) {
	s := newScenario(t, kubernetes...).inBucket()
	cluster, _ := s.ownCluster(theLab.NewECKey())
	cluster.CreateServiceAccount("default", "default")
	createPodWithToken(cluster, "uploader", "sts.amazonaws.com")
	s.irsad("apply").succeeds()
	s.irsad("status").succeeds("Ready.")
	done := s.irsad("migrate", "--api-server", cluster.URL).succeeds()
	equal(t, "the first word", strings.Fields(done.Stdout)[0], "Done:")
	done.neverSays("before the second roll")

	cluster.Issuers = []string{lab.DefaultIssuer} // The running server keeps its flags, and only the replica gets these.
	upgraded := cluster.NewReplica(lab.FreeAddress(), cluster.Key)
	t.Cleanup(upgraded.Kill)
	s.irsad("status", "--kubeconfig", upgraded.Kubeconfig).fails("An upgrade may have dropped --service-account-issuer")

	s.irsad("destroy", "--yes").succeeds()
	s.irsad("migrate", "--api-server", cluster.URL).succeeds("Done: the issuer was destroyed").neverSays("irsad apply")
}
