package e2e

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/irsad/irsad/e2e/lab"
)

func (s *scenario) jwksOf(keys ...*lab.SigningKey) *string {
	args := []string{"render", "jwks"}
	for _, key := range keys {
		args = append(args, "--key", key.PublicFile)
	}
	return new(s.another().irsad(args...).succeeds().Stdout)
}

func TestEveryNamedServerIsAsked(t *testing.T) {
	s := newScenario(t, kubernetes...).inBucket()
	first := sharedCluster()
	odd := first.NewReplica(lab.FreeAddress(), theLab.NewECKey())
	t.Cleanup(odd.Kill)
	loadBalancer, second := s.withCluster(first), first.NewProxy()
	s.irsad("apply").succeeds("replicas not checked").neverSays("different keys")

	s.with("--api-server", first.URL, "--api-server", strings.TrimPrefix(second.URL, "https://"))
	s.irsad("apply").succeeds("2 of 2 replicas answered").neverSays("different keys")
	s.with("--api-server", odd.URL)
	s.irsad("apply").succeeds(
		"different keys: " + odd.URL + " lists " + odd.Key.ID + ", but " + first.URL + " and " + second.URL + " list " + first.Key.ID)
	s.publishes(first.Key.ID, odd.Key.ID)
	s.irsad("keys", "list").succeeds("api-server, " + odd.URL)

	// A server that is down keeps its keys published, and delays no other server's key.
	odd.Kill()
	loadBalancer.Down.Store(true)
	later := theLab.NewECKey()
	second.JWKS.Store(s.jwksOf(first.Key, later))
	s.irsad("apply").fails("cannot reach the API server " + odd.URL)
	equal(t, "states", s.keyStates(), map[string]string{first.Key.ID: "active", odd.Key.ID: "active", later.ID: "active"})
	equal(t, "state", s.status().State, "retrying")
}

func TestAnotherClustersServerIsNoReplica(t *testing.T) {
	s := newScenario(t, kubernetes...).inBucket()
	loadBalancer := s.withCluster(sharedCluster())
	s.with("--api-server", sharedCluster().URL, "--api-server", otherCluster().URL)
	s.irsad("apply").fails("not all of one cluster: " + otherCluster().URL)
	s.publishes(sharedCluster().Key.ID)
	equal(t, "state", s.status().State, "needs-person")

	loadBalancer.Down.Store(true)
	s.irsad("apply").fails("not all of one cluster")
	s.publishes(sharedCluster().Key.ID)
}

func TestServerOutsideTheClustersCAGetsNoCredentials(t *testing.T) {
	s := newScenario(t, kubernetes...)
	var requests atomic.Int32
	impostor := theLab.Serve(new(theLab.NewCA("Other CA").Issue("127.0.0.1", "kubernetes.default.svc")),
		http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	s.irsad("keys", "list", "--kubeconfig", sharedCluster().Kubeconfig, "--api-server", impostor).fails(impostor, "unknown authority")
	equal(t, "requests that it got", requests.Load(), 0)
	s.irsad("keys", "list", "--api-server", "http://"+impostor).fails("--api-server", "must be one https URL")
}

func TestBalancerThatAnswersInTurnGivesAStableDocument(t *testing.T) {
	s := newScenario(t, kubernetes...).inBucket().with("--no-configmap")
	a, b := sharedCluster().Key, theLab.NewECKey()
	apiProxies := []*lab.APIProxy{sharedCluster().NewProxy(), sharedCluster().NewProxy(), sharedCluster().NewProxy()}
	apiProxies[2].JWKS.Store(new(strings.Replace(*s.jwksOf(b), b.ID, "signer/Key 7", 1)))
	balancer := theLab.LoadBalance(apiProxies[0].URL, apiProxies[1].URL, apiProxies[2].URL) + "/k8s/clusters/c1"
	s.with("--kubeconfig", theLab.Kubeconfig(balancer, "token: "+lab.AdminToken))

	s.irsad("apply").succeeds("replicas not checked: the kubeconfig leads through a proxy", "a server behind "+balancer+" lists signer/Key 7")
	s.publishes(a.ID, "signer/Key 7")
	s.TakeCalls()
	for range 4 {
		s.irsad("apply").succeeds("no changes made")
	}
	s.wroteNothing()
}

func TestDaemonFollowsTheAPIServerAndNamesADisagreement(t *testing.T) {
	s := newScenario(t, kubernetes...).inBucket()
	s.withCluster(sharedCluster())
	replica := sharedCluster().NewProxy()
	next := theLab.NewECKey()
	d := s.startDaemon("--api-server", sharedCluster().URL, "--api-server", replica.URL).awaitUpToDate()
	d.awaitMetric(`irsad_api_servers{state="answering"} 2`)

	replica.JWKS.Store(s.jwksOf(sharedCluster().Key, next))
	s.awaitPublished(d, sharedCluster().Key.ID, next.ID)
	d.awaitMetric(`irsad_warnings{id="servers-disagree"} 1`)
	d.awaitMetric("irsad_foreign_keys_total 0")
}

func TestHungAPIServerDoesNotHoldUpAKeyFile(t *testing.T) {
	s := newScenario(t, kubernetes...).inBucket()
	live, next := sharedCluster().Key, theLab.NewECKey()
	apiProxy := s.withCluster(sharedCluster())
	keyFile := theLab.File("sa.pub", live.PublicPEM)
	d := s.startDaemon("--key", keyFile).awaitUpToDate()

	apiProxy.Hangs.Store(true)
	replaceFile(t, keyFile, append(next.PublicPEM, live.PublicPEM...))
	s.awaitPublished(d, live.ID, next.ID)
	d.awaitLog("a new key in a file does not wait")
}
