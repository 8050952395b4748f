//go:build long

package e2e

import (
	"net/http"
	"path/filepath"
	"testing"

	"github.com/irsad/irsad/e2e/lab"
)

func TestFleetOfTheOlderVersion(t *testing.T) {
	s := newScenario(t, kubernetes...).inBucket()
	management := theLab.NewCluster(theLab.NewECKey(), lab.DefaultIssuer)
	t.Cleanup(management.Kill)
	f := s.managing(management)
	f.irsad("status").fails("serves no Clusters", "--kubeconfig")
	d := f.startDaemon().awaitLog("serves no Clusters")
	equal(t, "readiness", d.get("/readyz").Status, http.StatusServiceUnavailable)
	d.Kill()

	management.InstallClusterAPI("clusters")
	management.MustKubectl("patch", "crd", "clusters.cluster.x-k8s.io", "--type=json",
		"-p", `[{"op":"test","path":"/spec/versions/1/name","value":"v1beta2"},
		{"op":"replace","path":"/spec/versions/1/served","value":false},{"op":"replace","path":"/spec/versions/0/served","value":true}]`)
	lab.Eventually(func() bool { return management.Call(http.MethodGet, capiAPI, "").Status == http.StatusNotFound })
	m := f.member("a", "prod").withKey()
	clusters := "/apis/cluster.x-k8s.io/v1beta1/namespaces/" + m.namespace + "/clusters"
	f.call(http.MethodPost, clusters,
		`{"apiVersion":"cluster.x-k8s.io/v1beta1","kind":"Cluster","metadata":{"name":"prod",`+
			`"labels":{"irsad.dev/issuer":"enabled"}},"spec":{"paused":false}}`)
	d = f.startDaemon()
	m.awaitPublished(d, m.key.ID)
	f.call(http.MethodDelete, clusters+"/prod", "")
	d.await("the Cluster is gone", func() bool {
		return management.Call(http.MethodGet, clusters+"/prod", "").Status == http.StatusNotFound
	})
	m.hasNoProvider()
	m.publishes()
}

func TestFleetBehindOneDistribution(t *testing.T) {
	f := newFleet(t)
	f.with("--cloudfront").Restrict(f.permissions("bootstrap"))
	var members []member
	for _, team := range []string{"a", "b", "c", "d"} {
		members = append(members, f.member(team, "prod").withKey().create())
	}
	d := f.startDaemon()
	for _, m := range members {
		m.awaitState(d, "published")
		m.issuer = "https://" + *f.distributions()[0].DomainName + "/fleet/" + m.id()
		m.publishes(m.key.ID)
		equal(t, "status past the distribution", f.anonymousStatus("fleet/"+m.id()+"/keys.json"), http.StatusForbidden)
	}
	equal(t, "distributions and access controls", f.countCloudFront(), []int{1, 1})

	f.Restrict(f.permissions("daemon"))
	leaving, staying := members[0], members[1]
	role := leaving.roleFor("app", "shop/api")
	next := theLab.NewECKey()
	leaving.withKey(next).awaitPublished(d, leaving.key.ID, next.ID)
	equal(t, "refusal", leaving.refusal(role, next), "<nil>")
	leaving.finishDeletion()
	leaving.awaitGone(d)
	leaving.publishes()
	staying.publishes(staying.key.ID)
	f.member("e", "prod").withKey().create().awaitState(d, "published")
	equal(t, "distributions and access controls", f.countCloudFront(), []int{1, 1})
}

func TestFleetInAWebRoot(t *testing.T) {
	s := newScenario(t, kubernetes...)
	root := filepath.Join(theLab.Dir(), "www")
	s.issuer = "https://" + ownDomain
	s.Route(ownDomain, theLab.Serve(new(theLab.CA.Issue(ownDomain)), http.FileServer(http.Dir(root))))
	f := s.with("--web-root", root, "--issuer-url", s.issuer, "--state-dir", theLab.Dir()).managing(sharedManagement())
	m, other := f.member("a", "prod").withKey().create(), f.member("b", "prod").withKey().create()
	f.irsad("apply").fails("-kubeconfig does not exist yet")
	role := m.roleFor("app", "shop/api")
	equal(t, "refusal", m.refusal(role, m.key), "<nil>")
	contains(t, m.refusal(role, other.key), "Couldn't retrieve verification key")
}
