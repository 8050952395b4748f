package e2e

import (
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/irsad/irsad/e2e/lab"
)

// revokeAndStop lets the daemon finish a whole pass after the revocation, so that its own copies have it too.
func (s *scenario) revokeAndStop(d daemon, key *lab.SigningKey) {
	s.Helper()
	s.irsad("keys", "revoke", "--yes", "--", key.ID).succeeds()
	d.finishPasses(2).Stop()
}

func TestServerWithItsCAAndNoLedgerNeverServesARevokedKey(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ hasSpare, isIAMDown bool }{
		"with a spare":            {hasSpare: true},
		"with a spare, IAM down":  {hasSpare: true, isIAMDown: true},
		"with no spare":           {},
		"with no spare, IAM down": {isIAMDown: true},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t, moto...)
			stateDir := s.serving(true)
			kept, revoked := s.withKey(), theLab.NewECKey()
			first := s.with("--key", revoked.PublicFile).startDaemon(shortInterval).awaitUpToDate()
			s.trustCAIn(stateDir)
			s.revokeAndStop(first, revoked)

			ledgerFile := filepath.Join(stateDir, "ledger.json")
			s.removeFiles(ledgerFile)
			if !c.hasSpare {
				s.removeFiles(filepath.Join(stateDir, "spare"))
			}
			if c.isIAMDown {
				s.refuseCalls("iam:")
			}
			s.forbidServing(revoked)
			d := s.startDaemonNoWait(shortInterval).finishPasses(2)

			if c.hasSpare {
				s.publishes(kept.ID)
				if c.isIAMDown { // Only IAM can say that the issuer was not destroyed on purpose.
					equal(t, "there is a ledger before IAM answers", contentOf(ledgerFile) != "", false)
					s.Intercept(nil)
					d.finishPasses(2)
				}
				equal(t, "the ledger's revocations", s.revokedIn(contentOf(ledgerFile)), []string{revoked.ID})
				return
			}
			equal(t, "there is a ledger", contentOf(ledgerFile) != "", false)
			equal(t, "it is ready", d.get("/readyz").Status == http.StatusOK, false)
			contains(t, d.Output(), "--adopt")
		})
	}
}

func TestSecretFromABackupBringsNoRevokedKeyBack(t *testing.T) {
	t.Parallel()
	for name, hasSpare := range map[string]bool{"on a node": true, "in a pod": false} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t, kubernetes...)
			s.address, s.issuer = lab.FreeAddress(), "https://"+ownDomain
			s.Route(ownDomain, s.address)
			s.withCluster(sharedCluster())
			kept := sharedCluster().Key
			revoked := theLab.NewECKey()
			stateDir := theLab.Dir()
			s.withStateInSecrets().with("--listen", s.address, "--issuer-url", s.issuer, "--key", kept.PublicFile, "--key", revoked.PublicFile)
			if hasSpare {
				s.with("--state-dir", stateDir)
			}
			first := s.startDaemon(shortInterval).awaitUpToDate()
			s.trust([]byte(s.status().CACertificate))
			s.publishes(kept.ID, revoked.ID)
			backup := s.secretFile("state", "ledger.json")
			s.revokeAndStop(first, revoked)

			s.inNamespace(http.MethodPatch, "secrets/state", fmt.Sprintf(`{"data":{"ledger.json":%q}}`, encoded([]byte(backup))))
			s.forbidServing(revoked)
			s.withNewHome().startDaemonNoWait(shortInterval).finishPasses(2)

			s.publishes(kept.ID)
			if hasSpare {
				spare := string(read(filepath.Join(stateDir, "spare", "ledger.json")))
				equal(t, "the spare's revocations", s.revokedIn(spare), []string{revoked.ID})
				equal(t, "the Secret's revocations", s.revokedIn(s.secretFile("state", "ledger.json")), []string{revoked.ID})
			}
		})
	}
}

func TestDaemonPutsBackTheLedgerAndTheDiscoveryDocument(t *testing.T) {
	s := newScenario(t, moto...).inBucket()
	_, live, retained, revoked := s.withHistory()
	d := s.startDaemon(shortInterval).awaitUpToDate()
	discovery := s.object(discoveryKey)

	s.deleteObject(ledgerKey)
	s.deleteObject(discoveryKey)
	d.awaitSoon("both are back", func() bool { return s.hasObject(ledgerKey) && s.anonymousStatus(discoveryKey) == http.StatusOK })
	equal(t, "the discovery document", s.object(discoveryKey), discovery)
	equal(t, "revocations", s.revokedIn(s.object(ledgerKey)), []string{revoked.ID})
	s.publishes(live.ID, retained.ID)
}

func TestEmptiedBucketBringsNoRevokedKeyBack(t *testing.T) {
	s := newScenario(t, moto...).inBucket()
	_, live, _, _ := s.withHistory()
	for _, key := range s.accountState().Objects {
		s.deleteObject(key)
	}
	s.TakeCalls()

	s.withNewHome().irsad("apply").fails("--adopt")
	s.wroteNothing()

	s.irsad("apply", "--adopt").succeeds()
	s.publishes(live.ID)
}

func TestAdoptionTakesTheCAFromTheSpare(t *testing.T) {
	t.Parallel()
	for name, isRunning := range map[string]bool{"daemon stopped": false, "daemon running": true} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t, kubernetes...)
			s.serving(true)
			s.withCluster(sharedCluster())
			d := s.withStateInSecrets().startDaemon().awaitUpToDate()
			ca := s.secretFile("state-ca", "ca.pem")
			thumbprints := s.provider().Thumbprints
			if !isRunning {
				d.Stop()
			}
			s.inNamespace(http.MethodDelete, "secrets/state-ca", "")
			s.inNamespace(http.MethodDelete, "secrets/state", "")

			// While nothing serves, the read-back fails whatever the command has restored.
			adopted := s.irsad("apply", "--adopt")
			if s.secretFile("state-ca", "ca.pem") != ca {
				t.Fatalf("the Secret lacks the former CA after %s", adopted.Result)
			}
			if isRunning {
				adopted.succeeds()
			} else {
				s.startDaemon().awaitUpToDate()
			}
			equal(t, "thumbprints", s.provider().Thumbprints, thumbprints)
		})
	}
}

// TestReloadKeepsACAThatTheStoreLost is the counterpart of TestReplacedCALosesItsTrustAtOnce, in which no process has the CA.
func TestReloadKeepsACAThatTheStoreLost(t *testing.T) {
	t.Parallel()
	for name, isInSecret := range map[string]bool{"folder": false, "Secret": true} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t, kubernetes...)
			stateDir := s.serving(true)
			s.withCluster(sharedCluster())
			caFile := filepath.Join(stateDir, "ca.pem")
			stored := func() string { return contentOf(caFile) }
			lose := func() { s.removeFiles(caFile) }
			if isInSecret {
				s.withStateInSecrets()
				stored = func() string { return s.secretFile("state-ca", "ca.pem") }
				lose = func() { s.inNamespace(http.MethodDelete, "secrets/state-ca", "") }
			}
			d := s.startDaemon(shortInterval).awaitUpToDate()
			s.trust([]byte(s.status().CACertificate))
			ca := stored()
			thumbprints := s.provider().Thumbprints

			// Without the spare, only the daemon's memory has the CA.
			s.removeFiles(filepath.Join(stateDir, "spare", "ca.pem"))
			lose()
			d.Signal(syscall.SIGHUP)
			d.awaitLog("reloaded").finishPasses(2)
			s.publishes(sharedCluster().Key.ID)
			equal(t, "the store has the former CA", stored() == ca, true)
			equal(t, "thumbprints", s.provider().Thumbprints, thumbprints)
		})
	}
}

func TestTrailingSpacesAreNoSeal(t *testing.T) {
	s := newScenario(t, moto...)
	own, strangers := s.withKey(), theLab.NewECKey()
	s.createByHand(layouts["ccoctl"], *s.jwksOf(own, strangers)+strings.Repeat(" ", 80))
	s.with("--issuer-url", s.issuer, "--adopt")

	s.irsad("apply").fails(strangers.ID, "--unlisted-keys")
	s.wroteNothing()

	s.irsad("apply", "--unlisted-keys", "drop").succeeds()
	s.publishes(own.ID)
}

func TestAlarmAboutAnUnexplainedKeyOutlastsARestart(t *testing.T) {
	const alarm = "unexplained-key"
	s := newScenario(t, moto...).inBucket()
	own, unexplained := s.withKey(), theLab.NewECKey()
	d := s.startDaemon(shortInterval).awaitUpToDate()
	s.irsad("apply", "--key", unexplained.PublicFile).succeeds()
	d.awaitSoon("it warns", func() bool { return d.hasWarning(alarm) })
	d.finishPasses(1).Stop()

	d = s.withNewHome().startDaemon(shortInterval).finishPasses(2)
	equal(t, "the new daemon warns", d.hasWarning(alarm), true)
	equal(t, "status warns", s.withNewHome().irsad("status", "-o", "json").hasWarning(alarm), true)

	s.irsad("keys", "revoke", "--yes", "--", unexplained.ID).succeeds()
	d.awaitSoon("the alarm ends", func() bool { return !d.hasWarning(alarm) })
	equal(t, "status warns after the revocation", s.irsad("status", "-o", "json").hasWarning(alarm), false)
	s.publishes(own.ID)
}

type jsonObject = map[string]any

// entryOf returns the element of the ledger's keys that has the key.
func entryOf(ledger jsonObject, key *lab.SigningKey) jsonObject {
	for _, entry := range ledger["keys"].([]any) {
		if strings.Contains(encode(entry), key.ID) {
			return entry.(jsonObject)
		}
	}
	return nil
}

func TestServerObeysARevocationInANewerLedger(t *testing.T) {
	s := newScenario(t, moto...)
	stateDir := s.serving(true)
	kept, revoked := s.withKey(), theLab.NewECKey()
	d := s.startDaemon("--key", revoked.PublicFile, shortInterval).awaitUpToDate()
	s.trustCAIn(stateDir)

	ledgerFile := filepath.Join(stateDir, "ledger.json")
	ledger := decode[jsonObject](t, string(read(ledgerFile)))
	ledger["version"] = 5
	ledger["from_a_later_release"] = true
	replaceFile(t, ledgerFile, []byte(encode(ledger)))
	d.finishPasses(2)
	s.publishes(kept.ID, revoked.ID)

	// The ID of a key from PEM is its fingerprint.
	ledger["keys"] = []any{entryOf(ledger, kept)}
	ledger["revoked"] = []any{jsonObject{"kid": revoked.ID, "fingerprint": revoked.ID, "at": "this-write"}}
	replaceFile(t, ledgerFile, []byte(encode(ledger)))
	s.publishesSoon(d, kept.ID)
	d.finishPasses(2)
	equal(t, "the ledger", string(read(ledgerFile)), encode(ledger))
}

func TestUnknownMembersOfTheLedgerSurviveAWrite(t *testing.T) {
	const member = "from_a_later_release"
	s := newScenario(t, moto...).inBucket()
	first, second := s.withKey(), theLab.NewECKey()
	s.irsad("apply").succeeds()
	places := func(ledger jsonObject) map[string]jsonObject {
		return map[string]jsonObject{"the top": ledger, "owner": ledger["owner"].(jsonObject), "a key's entry": entryOf(ledger, first)}
	}
	ledger := decode[jsonObject](t, s.object(ledgerKey))
	ledger["version"] = 4
	for name, place := range places(ledger) {
		place[member] = jsonObject{"in": []any{name}}
	}
	s.putObject(ledgerKey, encode(ledger))

	s.irsad("apply", "--key", second.PublicFile).succeeds()
	s.publishes(first.ID, second.ID)
	written := decode[jsonObject](t, s.object(ledgerKey))
	for name, place := range places(written) {
		equal[any](t, "the member in "+name, place[member], jsonObject{"in": []any{name}})
	}

	// A known member of the wrong type is still damage.
	written["keys"] = "none"
	s.putObject(ledgerKey, encode(written))
	s.TakeCalls()
	s.withNewHome().irsad("apply").fails("is damaged")
	s.wroteNothing()
}

func TestFullLedgerMakesRoomForANewKey(t *testing.T) {
	s := newScenario(t, moto...).inBucket()
	kept, next := s.withKey(), theLab.NewECKey()
	full := slices.Clone(kept.PublicPEM)
	for range 99 {
		full = append(full, theLab.NewECKey().PublicPEM...)
	}
	replaceFile(t, kept.PublicFile, full)
	s.irsad("apply").succeeds()
	hundred := s.publicKeyIDs()
	equal(t, "published keys", len(hundred), 100)

	// The new key has to wait, as tokens of the others may still be in use.
	replaceFile(t, kept.PublicFile, slices.Concat(kept.PublicPEM, next.PublicPEM))
	s.irsad("apply").fails()
	s.ageLedger(26 * time.Hour)
	s.irsad("apply").fails()
	s.publishes(hundred...)

	// One pass may drop the old keys, and the next add the new one.
	s.ageLedger(2 * time.Hour)
	s.irsad("apply")
	s.irsad("apply").succeeds()
	s.publishes(kept.ID, next.ID)
}

// A loopbackReplica is an API server of the shared cluster that an EndpointSlice names. A real slice refuses loopback addresses.
type loopbackReplica struct {
	isDown atomic.Bool
	jwks   atomic.Pointer[string]
}

// withLoopbackReplica adds a replica that lists jwks. The kubeconfig leads to another address, which lists only the cluster's own key.
func (s *scenario) withLoopbackReplica(jwks *string) *loopbackReplica {
	replica := &loopbackReplica{}
	replica.jwks.Store(jwks)
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(sharedCluster().URL)))
	proxy.Transport = theLab.CA.Client().Transport
	certificate := theLab.CA.Issue("127.0.0.1", "kubernetes.default.svc")

	address := theLab.Serve(&certificate, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case replica.isDown.Load():
			panic(http.ErrAbortHandler)
		case r.URL.Path == "/openid/v1/jwks":
			fmt.Fprint(w, *replica.jwks.Load())
		default:
			proxy.ServeHTTP(w, r)
		}
	}))
	host, port, _ := strings.Cut(address, ":")
	loadBalancer := theLab.Serve(&certificate, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasSuffix(r.URL.Path, "/endpointslices/kubernetes") {
			proxy.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"ports":[{"port":%s}],"endpoints":[{"addresses":[%q]}]}`, port, host)
	}))
	s.with("--no-configmap", "--kubeconfig", theLab.Kubeconfig("https://"+loadBalancer, "token: "+lab.AdminToken))
	return replica
}

func TestSilenceOfAllReplicasIsDoubt(t *testing.T) {
	t.Parallel()
	for name, isDaemon := range map[string]bool{"a daemon": true, "a fresh process": false} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t, kubernetes...).inBucket()
			common, replicasOwn := sharedCluster().Key, theLab.NewECKey()
			replica := s.withLoopbackReplica(s.jwksOf(common, replicasOwn))
			s.irsad("apply").succeeds()
			s.publishes(common.ID, replicasOwn.ID)
			pass := func() { s.withNewHome().irsad("apply") }
			if isDaemon {
				d := s.startDaemon(shortInterval).awaitUpToDate()
				pass = func() { d.finishPasses(2) }
			}
			isMarked := func() bool {
				return entryOf(decode[jsonObject](t, s.object(ledgerKey)), replicasOwn)["missing_since"] != nil
			}

			replica.isDown.Store(true)
			pass()
			equal(t, "the key is marked missing while no replica answers", isMarked(), false)

			replica.jwks.Store(s.jwksOf(common))
			replica.isDown.Store(false)
			pass()
			equal(t, "the key is marked missing once the replica answers without it", isMarked(), true)
		})
	}
}

func TestSpareIsNotServedForARebuiltCluster(t *testing.T) {
	s := newScenario(t, kubernetes...)
	s.serving(true)
	s.withCluster(sharedCluster())
	old := sharedCluster().Key
	first := s.withStateInSecrets().startDaemon().awaitUpToDate()
	s.trust([]byte(s.status().CACertificate))
	first.Stop()

	// Until the API server answers, the node cannot tell a rebuilt cluster from its own.
	apiServer := lab.FreeAddress()
	s.withCluster(otherCluster())
	d := s.startDaemon("--kubeconfig", theLab.Kubeconfig("https://"+apiServer, "token: "+lab.AdminToken), shortInterval).
		awaitReady().finishPasses(1)
	s.publishes(old.ID)

	theLab.LoadBalanceAt(apiServer, otherCluster().URL)
	d.awaitSoon("the old key is no longer served", func() bool { return !slices.Contains(s.publicKeyIDs(), old.ID) })
	d.finishPasses(2)
	equal(t, "the old key is served again", slices.Contains(s.publicKeyIDs(), old.ID), false)
}
