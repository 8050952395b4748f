//go:build long

package e2e

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/irsad/irsad/e2e/lab"
)

// A migratingControlPlane is three API servers on one etcd, at the default issuer, behind a load balancer.
type migratingControlPlane struct {
	*scenario
	servers []*lab.Cluster
	urls    []string

	mu sync.Mutex
	// held has the first token of each issuer, which a pod may keep forever.
	held     map[string]string
	statuses map[int]int
}

func newMigratingControlPlane(t *testing.T) *migratingControlPlane {
	t.Helper()
	m := &migratingControlPlane{scenario: newScenario(t, kubernetes...).inBucket(), held: map[string]string{}, statuses: map[int]int{}}
	key := theLab.NewRSAKey()
	first := theLab.NewCluster(key, lab.DefaultIssuer)
	m.servers = []*lab.Cluster{first, first.NewReplica(lab.FreeAddress(), key), first.NewReplica(lab.FreeAddress(), key)}
	first.MustKubectl("create", "serviceaccount", "default")
	for _, server := range m.servers {
		t.Cleanup(func() { server.Kill() })
		m.urls = append(m.urls, server.URL)
		m.with("--api-server", server.URL)
	}
	m.with("--kubeconfig", theLab.Kubeconfig(theLab.LoadBalance(m.urls...), "token: "+lab.AdminToken))
	return m
}

// restartWithChange restarts a server with the flags that migrate prints for an unknown installer.
func restartWithChange(server *lab.Cluster, change migrationChange) {
	server.Issuers, server.Audiences = nil, nil
	for flag := range strings.FieldsSeq(change.Edits[0].Content) {
		name, value, _ := strings.Cut(flag, "=")
		switch name {
		case "--service-account-issuer":
			server.Issuers = append(server.Issuers, value)
		case "--api-audiences":
			server.Audiences = strings.Split(value, ",")
		default:
			panic("migrate changes " + flag)
		}
	}
	server.Restart()
}

// useTokens sends every token that was ever held, and a fresh one of each server, to each server.
func (m *migratingControlPlane) useTokens() {
	m.mu.Lock()
	defer m.mu.Unlock()
	var tokens []string
	for _, server := range m.servers {
		answer := server.Call(http.MethodPost, "/api/v1/namespaces/default/serviceaccounts/default/token", "{}")
		if answer.Status != http.StatusCreated {
			continue
		}
		token := decode[struct{ Status struct{ Token string } }](m.T, answer.Body).Status.Token
		tokens = append(tokens, token)
		if issuer := decode[struct{ Iss string }](m.T, lab.Claims(token)).Iss; m.held[issuer] == "" {
			m.held[issuer] = token
		}
	}
	for _, token := range m.held {
		tokens = append(tokens, token)
	}
	for _, server := range m.servers {
		// A load balancer sends nothing to a server that is still starting.
		if server.Call(http.MethodGet, "/readyz", "").Status == http.StatusOK {
			for _, token := range tokens {
				m.statuses[server.CallAs(token, http.MethodGet, "/api", "").Status]++
			}
		}
	}
}

func (m *migratingControlPlane) useTokensThroughout() (stop func()) {
	m.useTokens()
	ctx, cancel := context.WithCancel(m.Context())
	var group sync.WaitGroup
	group.Go(func() {
		for tick := time.Tick(250 * time.Millisecond); ctx.Err() == nil; <-tick {
			m.useTokens()
		}
	})
	stop = func() {
		cancel()
		group.Wait()
	}
	m.Cleanup(stop)
	return stop
}

func (m *migratingControlPlane) rollAll(step string) {
	m.Helper()
	for i, server := range m.servers {
		guide := m.migrationGuide()
		equal(m.T, "the step and its servers", append(guide.Pending, guide.Step), append(slices.Clone(m.urls[i:]), step))
		restartWithChange(server, guide.Change)
		m.useTokens()
	}
}

func TestMigrationRefusesNoToken(t *testing.T) {
	m := newMigratingControlPlane(t)
	stop := m.useTokensThroughout()

	m.rollAll("accept")
	equal(t, "the step with nothing published", m.migrationGuide().Step, "publish")
	m.irsad("apply").succeeds()
	role := m.roleFor("app", "default/default")
	exchange := func(server *lab.Cluster) error {
		return m.exchange(m.STS, role, server.Token("default", "default", "sts.amazonaws.com"))
	}
	equal(t, "STS refuses the old issuer", exchange(m.servers[0]) != nil, true)

	m.servers[2].Kill()
	held := m.migrationGuide()
	equal(t, "with a server down", append(held.Pending, held.Step), []string{m.urls[2] + " (no answer)", "accept"})
	m.servers[2].Restart()

	m.rollAll("sign")
	done := m.migrationGuide()
	equal(t, "the last step", done.Step, "done")
	createPodWithToken(m.servers[0], "uploader", "sts.amazonaws.com")
	createPodWithToken(m.servers[0], "secrets", "vault")
	m.irsad("migrate").succeeds("delete pod uploader").neverShows("delete pod secrets")
	for _, server := range m.servers {
		equal(t, "STS's answer", exchange(server), nil)
		equal(t, "a login with a token for AWS",
			server.CallAs(server.Token("default", "default", "sts.amazonaws.com"), http.MethodGet, "/api", "").Status, http.StatusUnauthorized)
	}
	restartWithChange(m.servers[0], done.WayBack)
	m.useTokens()
	equal(t, "the servers that went back", m.migrationGuide().Pending, m.urls[:1])

	stop()
	equal(t, "issuers in use", len(m.held), 2)
	equal(t, "401s", m.statuses[http.StatusUnauthorized], 0)
	equal(t, "enough calls were let in", m.statuses[http.StatusOK] > 100, true)
	t.Logf("answers by status: %v", m.statuses)
}

func TestMigrationInOneStepRefusesTokens(t *testing.T) {
	m := newMigratingControlPlane(t)
	m.useTokens()
	equal(t, "401s before", m.statuses[http.StatusUnauthorized], 0)

	m.servers[0].Issuers = []string{m.issuer}
	m.servers[0].Restart()
	m.useTokens()
	equal(t, "there are 401s", m.statuses[http.StatusUnauthorized] > 0, true)
	t.Logf("answers by status: %v", m.statuses)
	m.irsad("migrate").fails("2 servers refuse tokens of "+m.issuer, "1 server refuses tokens of "+lab.DefaultIssuer).neverSays("way back")
	m.another("--bucket", m.name, "--kubeconfig", m.settings[len(m.settings)-1]).
		irsad("migrate").fails("refuses tokens of " + m.issuer + ": a server behind")

	// The step that migrate prints fixes that, for the tokens of both issuers.
	for _, server := range m.servers {
		restartWithChange(server, decode[migrationGuide](t, m.irsad("migrate", "-o", "json").Stdout).Change)
	}
	clear(m.statuses)
	m.useTokens()
	equal(t, "answers after the repair", m.statuses, map[int]int{http.StatusOK: 15})
}

// TestMigrationFromABareWordToAServedIssuer imitates RKE1, whose issuer is a bare word, so that its server has no JWKS
// endpoint. This server also accepts AWS's audience.
func TestMigrationFromABareWordToAServedIssuer(t *testing.T) {
	s := newScenario(t, kubernetes...)
	s.serving(true)
	server := theLab.NewStoppedCluster(lab.FreeAddress(), theLab.NewECKey(), "rke")
	server.Audiences = []string{"unknown", "sts.amazonaws.com"}
	server.Restart()
	t.Cleanup(func() { server.Kill() })
	server.MustKubectl("create", "serviceaccount", "default")
	s.with("--kubeconfig", server.Kubeconfig, "--api-server", server.URL)
	held := server.MustKubectl("create", "token", "default")
	forAWS := server.Token("default", "default", "sts.amazonaws.com")
	logins := func() []int {
		return []int{server.CallAs(held, http.MethodGet, "/api", "").Status, server.CallAs(forAWS, http.MethodGet, "/api", "").Status}
	}
	equal(t, "logins before", logins(), []int{http.StatusOK, http.StatusOK})
	s.irsad("init", "--file", newConfigPath()).succeeds("Signs as:    rke", "Add `key: FILE`")
	s.irsad("migrate").succeeds("logs in to the cluster", "there is no JWKS endpoint")

	restartWithChange(server, s.migrationGuide().Change)
	equal(t, "the step while nothing serves", s.migrationGuide().Step, "publish")
	s.startDaemon("--key", server.Key.PublicFile).awaitUpToDate()
	s.irsad("migrate", "--state-dir", theLab.Dir()).succeeds("next  2.", "--issuer-ca")
	restartWithChange(server, s.migrationGuide().Change)
	equal(t, "the issuers", server.Issuers, []string{s.issuer, "rke"})
	equal(t, "the last step", s.migrationGuide().Step, "done")
	equal(t, "logins after", logins(), []int{http.StatusOK, http.StatusUnauthorized})
}
