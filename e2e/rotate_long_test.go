//go:build long

package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/irsad/irsad/e2e/lab"
	"github.com/irsad/irsad/e2e/sts"
)

const (
	cacheLifetime = time.Minute
	// tokenUse is how long a workload goes on using one token.
	tokenUse = 10 * time.Second
)

// A controlPlane is three API servers on one etcd, each with an irsad beside it.
type controlPlane struct {
	*scenario
	servers  []*lab.Cluster
	keyFiles []string
	daemons  []daemon
	role     string

	mu sync.Mutex
	// tried counts exchanges by the token's key ID.
	tried    map[string]int
	refusals []string
}

func newControlPlane(t *testing.T, key *lab.SigningKey, settings ...string) *controlPlane {
	t.Helper()
	c := &controlPlane{scenario: newScenario(t, kubernetes...).inBucket().with(settings...), tried: map[string]int{}}
	first := theLab.NewCluster(key, c.issuer)
	c.servers = []*lab.Cluster{first, first.NewReplica(lab.FreeAddress(), key), first.NewReplica(lab.FreeAddress(), key)}
	first.MustKubectl("create", "serviceaccount", "default")
	var urls []string
	for _, server := range c.servers {
		t.Cleanup(func() { server.Kill() })
		c.with("--api-server", server.URL)
		urls = append(urls, server.URL)
	}
	for _, server := range c.servers {
		c.keyFiles = append(c.keyFiles, theLab.File("sa.pub", server.PublicKeys()))
		c.daemons = append(c.daemons, c.startDaemon("--kubeconfig", server.Kubeconfig, "--key", c.keyFiles[len(c.keyFiles)-1]).awaitUpToDate())
	}
	c.with("--kubeconfig", theLab.Kubeconfig(theLab.LoadBalance(urls...), "token: "+lab.AdminToken))
	c.role = c.roleFor("app", "default/default")
	c.STSCache.Store(&sts.Cache{Lifetime: cacheLifetime})
	return c
}

// roll restarts one server with other keys.
func (c *controlPlane) roll(i int, signing *lab.SigningKey, accepted ...*lab.SigningKey) {
	server := c.servers[i]
	server.Key = signing
	server.Accepted = accepted
	replaceFile(c.T, c.keyFiles[i], server.PublicKeys())
	server.Restart()
}

// exchangeThroughout keeps exchanging a fresh token of each server, and the oldest token that a workload may still hold.
func (c *controlPlane) exchangeThroughout(keys ...*lab.SigningKey) (stop func()) {
	ctx, cancel := context.WithCancel(c.Context())
	var group sync.WaitGroup
	for _, server := range c.servers {
		group.Go(func() {
			var held string
			var heldSince time.Time
			for tick := time.Tick(300 * time.Millisecond); ctx.Err() == nil; <-tick {
				asked := time.Now()
				fresh := server.Token("default", "default", "sts.amazonaws.com")
				if time.Since(heldSince) > tokenUse {
					held = fresh
					heldSince = asked
				}
				for _, token := range slices.DeleteFunc([]string{held, fresh}, func(t string) bool { return t == "" }) {
					c.count(token, keys, c.exchange(c.STS, c.role, token))
				}
			}
		})
	}
	stop = func() {
		cancel()
		group.Wait()
	}
	c.Cleanup(stop)
	c.awaitExchanges(keys[0], 3)
	return stop
}

func (c *controlPlane) count(token string, keys []*lab.SigningKey, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, key := range keys {
		if strings.Contains(lab.Claims("."+token), key.ID) { // The dot makes Claims decode the header.
			c.tried[key.ID]++
		}
	}
	if err != nil {
		c.refusals = append(c.refusals, err.Error())
	}
}

func (c *controlPlane) awaitExchanges(key *lab.SigningKey, least int) {
	c.Helper()
	equal(c.T, "tokens of "+key.ID+" were tried", lab.Eventually(func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		return c.tried[key.ID] >= least
	}), true)
}

func (c *controlPlane) expect(step string, pending ...*lab.Cluster) {
	c.Helper()
	want := rotationGuide{Step: step}
	for _, server := range pending {
		want.Pending = append(want.Pending, server.URL)
	}
	got := c.rotate()
	got.Dependents = nil
	slices.Sort(got.Pending)
	slices.Sort(want.Pending)
	equal(c.T, "the guide", got, want)
}

func (c *controlPlane) createPod(name, audience string, lifetime int) {
	c.servers[0].MustKubectl("create", "-f", theLab.File("pod.yaml", fmt.Appendf(nil, `---
{apiVersion: v1, kind: Pod, metadata: {name: %s}, spec: {containers: [{name: c, image: i}],
  volumes: [{name: t, projected: {sources: [{serviceAccountToken: {path: t, audience: %s, expirationSeconds: %d}}]}}]}}`,
		name, audience, lifetime)))
}

func (c *controlPlane) createTokenSecret(name string, key *lab.SigningKey) {
	c.servers[0].MustKubectl("create", "-f", theLab.File("secret.yaml", fmt.Appendf(nil, `---
{apiVersion: v1, kind: Secret, type: kubernetes.io/service-account-token,
  metadata: {name: %s, annotations: {kubernetes.io/service-account.name: default}}, stringData: {token: %s}}`,
		name, key.Sign(`{"iss":"kubernetes/serviceaccount"}`))))
}

func TestRotationFailsNoExchange(t *testing.T) {
	old, next := theLab.NewRSAKey(), theLab.NewECKey()
	c := newControlPlane(t, old, "--key-retention", (tokenUse + 10*time.Second).String())
	c.with("--cache-wait", cacheLifetime.String())
	c.createPod("aws", "sts.amazonaws.com", 86400)
	c.createPod("vault", "vault", 7*86400)
	c.createTokenSecret("legacy", old)
	c.createTokenSecret("renewed", next)
	stop := c.exchangeThroughout(old, next)

	equal(t, "the first step", c.rotate("--next", next.PublicFile).Step, "wait-for-caches")
	c.awaitStep("wait-for-caches", "verify")
	for i := range c.servers {
		c.expect("verify", c.servers[i:]...)
		c.roll(i, old, next)
	}
	for i := range c.servers {
		c.expect("sign", c.servers[i:]...)
		c.roll(i, next, old)
	}
	c.irsad("keys", "rotate").succeeds("next  5.", "(24h", "pod default/aws", "pod default/vault",
		"Secret default/legacy", "from before the switch: 2").neverShows("renewed")
	c.servers[0].MustKubectl("delete", "pod", "aws")
	equal(t, "dependents before the old key goes", len(c.awaitStep("wait-for-tokens", "remove").Dependents), 3)
	for i := range c.servers {
		c.expect("remove", c.servers[i:]...)
		c.publishes(old.ID, next.ID)
		c.roll(i, next)
	}
	c.expect("done")
	c.publishes(next.ID)

	c.STSCache.Store(&sts.Cache{Lifetime: cacheLifetime})
	c.mu.Lock()
	soFar := c.tried[next.ID]
	c.mu.Unlock()
	c.awaitExchanges(next, soFar+12)
	stop()
	equal(t, "refusals", c.refusals, nil)
	t.Logf("exchanges: %d with the old key, %d with the next", c.tried[old.ID], c.tried[next.ID])
	for _, d := range c.daemons {
		d.awaitMetric("irsad_foreign_keys_total 0")
	}
	c.publishes(next.ID)
}

func TestRotationThatIgnoresTheGateFails(t *testing.T) {
	old, next := theLab.NewRSAKey(), theLab.NewECKey()
	c := newControlPlane(t, old)
	stop := c.exchangeThroughout(old, next)

	equal(t, "the first step", c.rotate("--next", next.PublicFile).Step, "wait-for-caches")
	c.roll(0, next, old)
	c.awaitExchanges(next, 1)
	stop()
	contains(t, strings.Join(c.refusals, "\n"), "Couldn't retrieve verification key")
	c.irsad("keys", "rotate").succeeds(c.servers[0].URL + " signs with the next key already")
	c.irsad("keys", "rotate", "--abort").succeeds("so it stays published")
	c.publishes(old.ID, next.ID)
}
