//go:build long

package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/irsad/irsad/e2e/lab"
)

const (
	defaultTemplate = "cluster-template.yaml"
	flatcarTemplate = "cluster-template-flatcar.yaml"
	classTemplate   = "cluster-template-simple-clusterclass.yaml"
)

func TestAWSProvidersTemplatesGetIRSA(t *testing.T) {
	if !withRealControllers(t) {
		return
	}
	f := newRealFleet(t)
	const image = "registry.example.com/irsad:1.2.3"
	cases := []*struct {
		*realMember
		template, deletes      string
		manifests, role, token string
	}{
		{realMember: f.newMember("default", "prod"), template: defaultTemplate, deletes: "cluster"},
		{realMember: f.newMember("flatcar", "prod"), template: flatcarTemplate, deletes: "namespace"},
		{realMember: f.newMember("class", "prod"), template: classTemplate, deletes: "namespace"},
	}
	// The clusters take each stage together, because Cluster API needs half a minute to notice that an API server has started.
	for _, c := range cases {
		c.manifests = f.filter(c.generate(c.template), "--image", image).succeeds("is new").Stdout
		equal(t, "a second run on "+c.template, f.filter(c.manifests, "--image", image).succeeds().Stdout, c.manifests)
		c.apply(c.manifests).succeeds()
		c.provision()
	}
	for _, c := range cases {
		c.awaitState(f.daemon, "published")
		equal(t, "the issuers of "+c.template, c.boot(), []string{c.issuer, lab.DefaultIssuer})
		c.role, c.token = c.roleAndToken()
		equal(t, "the refusal of its token", fmt.Sprint(c.exchange(c.STS, c.role, c.token)), "<nil>")
	}
	contains(t, fmt.Sprint(f.exchange(f.STS, cases[0].role, cases[1].token)), "Not authorized")

	for _, c := range cases {
		c.joinNode()
		c.awaitState(f.daemon, "ready")
	}
	for _, c := range cases {
		c.await("the add-on is installed", func() bool {
			return c.inWorkload("get", "validatingadmissionpolicybinding", "irsad-webhook.irsad").Code == 0
		})
		// No kubelet is there to start the webhook.
		equal(t, "the status of "+c.template, fleetRow(f.irsad("status").succeeds().Stdout, c.id()), "ready yes yes yes down yes")
		c.irsad("migrate").succeeds("Done")
		c.checkRollsNothing(c.manifests)
	}

	nameOf := map[string]func(*realMember) string{
		"cluster":   func(m *realMember) string { return m.cluster },
		"namespace": func(m *realMember) string { return m.namespace },
	}
	for _, c := range cases {
		c.kubectl("delete", "--wait=false", c.deletes, nameOf[c.deletes](c.realMember)).succeeds()
	}
	for _, c := range cases {
		c.checkNoLongerTrusted(c.role, c.token)
		c.await("the "+c.deletes+" is gone", func() bool { return c.kubectl("get", c.deletes, nameOf[c.deletes](c.realMember)).Code != 0 })
	}
	f.irsad("status").succeeds("No Cluster has the label")
}

// checkRollsNothing applies the manifests again in both ways. A control plane rolls only after a change of its spec.
func (m *realMember) checkRollsNothing(manifests string) {
	m.Helper()
	spec, machine := m.get("kcp", ".spec"), m.get("machine", ".metadata.uid")
	// The conflicts are in the provider's own references, to which Cluster API adds a namespace when it converts from v1beta1.
	for _, mode := range []string{"--server-side=false", "--server-side --force-conflicts"} {
		m.apply(manifests, strings.Fields(mode)...).succeeds()
		m.awaitObserved("clusterclass", "cluster")
		equal(m.T, "the control plane after "+mode, m.get("kcp", ".spec"), spec)
		equal(m.T, "its machines", m.get("machine", ".metadata.uid"), machine)
		m.awaitCondition("machine", "UpToDate", "True")
	}
}

func (m *realMember) awaitPatch(text string) {
	m.Helper()
	m.await("the control plane's files have "+text, func() bool {
		return strings.Contains(m.get("kcp", ".spec.kubeadmConfigSpec.files[*].content"), text)
	})
}

func patchAt(position, issuer string) string {
	return "/command/" + position + "\n  value: --service-account-issuer=" + issuer + "\n"
}

func TestRunningClusterOfAClassTakesBothRolls(t *testing.T) {
	if !withRealControllers(t) {
		return
	}
	f := newRealFleet(t)
	m, bystander := f.newMember("a", "prod"), f.newMember("a", "bystander")
	original, others := m.generate(classTemplate), bystander.generate(classTemplate)
	for each, manifests := range map[*realMember]string{m: original, bystander: others} {
		each.apply(manifests).succeeds()
		each.provision()
	}
	equal(t, "the issuers at first", m.boot(), []string{lab.DefaultIssuer})
	untouched := bystander.awaitValue("kcp", ".spec")

	t.Log("The class's patch changes no cluster, and migrate names the variables that do.")
	live := m.kubectl("get", "clusterclass,kubeadmcontrolplanetemplate", "-o", "yaml").Stdout
	f.filter(live).fails("has a uid", "--roll accept")
	f.filter(live, "--roll", "accept").succeeds("irsadIssuerBase")
	optedOut := strings.Replace(others, "cni: bystander-crs-0", "irsad.dev/issuer: disabled", 1)
	bystander.apply(f.filter(optedOut).succeeds().Stdout).succeeds()
	m.awaitObserved("clusterclass", "cluster")
	m.irsad("migrate").succeeds("- name: irsadIssuer\n", "value: accept", fmt.Sprintf("value: %q", f.issuer)).
		neverShows("kubeadmConfigSpec")

	m.apply(f.filter(original, "--roll", "accept").succeeds("--roll sign").Stdout).succeeds()
	m.awaitPatch(patchAt("-", m.issuer))
	m.awaitCondition("machine", "UpToDate", "False")
	m.awaitState(f.daemon, "ready")
	equal(t, "its status", fleetRow(f.irsad("status").succeeds("irsad migrate").Stdout, m.id()), "ready yes yes no no no")
	signing := f.filter(original, "--roll", "sign").succeeds().Stdout
	m.apply(signing).succeeds()
	m.awaitPatch(patchAt("1", m.issuer))

	t.Log("Other settings neither move the Cluster's issuer, nor change the class.")
	f.filter(signing, "--roll", "sign", "--prefix", "moved").fails("would drop its issuer")
	bystander.apply(f.filter(optedOut, "--prefix", "moved").succeeds().Stdout).succeeds()
	m.apply(signing).succeeds()
	m.awaitObserved("clusterclass", "cluster")
	m.awaitPatch(patchAt("1", m.issuer))

	t.Log("A Cluster that sets only one variable is told so, and does not roll.")
	setVariables := func(target *realMember, patch string) outcome {
		return target.kubectl("patch", "cluster", target.cluster, "--type=json", "-p", patch)
	}
	setVariables(bystander, `[{"op":"add","path":"/spec/topology/variables/0","value":{"name":"irsadIssuer","value":"sign"}}]`).succeeds()
	bystander.awaitCondition("cluster", "TopologyReconciled", "set both variables")
	setVariables(bystander, `[{"op":"remove","path":"/spec/topology/variables/0"}]`).succeeds()

	t.Log("The class's own manifest undoes the patch. A Cluster that did not opt in goes on, and the other keeps its issuer.")
	bystander.apply(others).succeeds()
	m.awaitObserved("clusterclass")
	bystander.kubectl("label", "cluster", bystander.cluster, "changed=yes").succeeds()
	bystander.awaitCondition("cluster", "TopologyReconciled", "True")
	equal(t, "the bystander's control plane", bystander.get("kcp", ".spec"), untouched)
	m.awaitCondition("cluster", "TopologyReconciled", "False")
	m.awaitPatch(patchAt("1", m.issuer))
}

func TestIgnitionControlPlaneIsMigratedAndMadeAgain(t *testing.T) {
	if !withRealControllers(t) {
		return
	}
	f := newRealFleet(t)
	m := f.newMember("a", "prod")
	original := m.generate(flatcarTemplate)
	m.apply(original).succeeds()
	m.provision()
	m.kubectl("label", "cluster", m.cluster, "irsad.dev/issuer=enabled").succeeds()
	equal(t, "the issuers at first", m.boot(), []string{lab.DefaultIssuer})
	m.awaitState(f.daemon, "ready")
	deadKeys := m.publicKeyIDs()
	edit := decode[struct{ Change migrationChange }](t, m.irsad("migrate", "-o", "json").succeeds().Stdout).Change.Edits[0].Content

	t.Log("No node can join here, so a new control plane takes migrate's edit from its first node.")
	m.apiServer.Kill()
	m.kubectl("delete", "kcp", "--all", "--cascade=foreground", "--timeout=2m").succeeds()
	m.await("its Secrets are gone", func() bool { return m.kubectl("get", "secret", "prod-sa").Code != 0 })
	m.kubectl("annotate", "cluster", m.cluster, "cluster.x-k8s.io/paused=").succeeds()
	m.apply(original).succeeds()
	m.kubectl("patch", "kcp", "prod-control-plane", "--type=merge", "-p", edit).succeeds()
	m.irsad("status").fails("Paused:")
	m.kubectl("annotate", "cluster", m.cluster, "cluster.x-k8s.io/paused-").succeeds()
	m.awaitValue("machine", ".spec.bootstrap.dataSecretName")
	contains(t, m.bootstrapFiles()["/etc/kubernetes/patches/kube-apiserver-irsad+json.yaml"], m.issuer)
	equal(t, "the issuers after the edit", m.boot(), []string{lab.DefaultIssuer, m.issuer})

	advice := "irsad apply --take-over --member " + m.id()
	m.awaitEvent(f.daemon, advice)
	f.irsad(strings.Fields(advice)[1:]...).succeeds()
	live := decode[jwks](t, m.inWorkload("get", "--raw", "/openid/v1/jwks").Stdout).ids()
	if slices.Equal(live, deadKeys) {
		t.Fatal("the new control plane has the old key")
	}
	m.awaitState(f.daemon, "ready").publishes(live...)
}

func TestClusterctlMoveFailsNoExchange(t *testing.T) {
	if !withRealControllers(t) {
		return
	}
	s := newScenario(t, kubernetes...).inBucket()
	to := s.another(slices.Clone(s.settings)...).onRealManagement()
	from := s.onRealManagement()
	source, target := from.newMember("a", "prod"), to.newMember("a", "prod")
	source.apply(from.filter(source.generate(defaultTemplate)).succeeds().Stdout).succeeds()
	source.provision()
	source.boot()
	source.joinNode()
	source.awaitState(from.daemon, "ready")
	role, token := source.roleAndToken()
	stop := s.exchangeAtEveryWrite(role, token)
	s.TakeCalls()

	moved := from.controllers.Clusterctl(nil, "move", "--namespace", source.namespace, "--to-kubeconfig", to.controllers.Kubeconfig)
	outcome{moved, t}.succeeds()
	source.awaitGone(from.daemon)
	to.daemon.awaitMetric(`irsad_fleet_clusters{state="ready"} 1`)
	equal(t, "the writes to AWS",
		fmt.Sprint(slices.CompactFunc(s.TakeWrites(), func(a, b lab.Call) bool { return a.String() == b.String() })),
		"[s3:PutObject arn:aws:s3:::"+s.name+"/.irsad/"+target.id()+"/ledger.json]")
	stop()
	from.irsad("status").fails("unless it has moved")
	to.irsad("status").succeeds()

	to.call(http.MethodDelete, target.path(), "")
	target.checkNoLongerTrusted(role, token)
}
