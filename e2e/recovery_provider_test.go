package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/irsad/irsad/e2e/lab"
	"github.com/irsad/irsad/e2e/sts"
)

// These tests lose state, and check what irsad recovers from the tags of the IAM provider.

// backUp returns a function that puts the whole folder back as it is now.
func (s *scenario) backUp(dir string) (restore func()) {
	copyDir := func(from, to string) {
		if err := os.CopyFS(to, os.DirFS(from)); err != nil {
			s.Fatal(err)
		}
	}
	backup := theLab.Dir()
	copyDir(dir, backup)
	return func() {
		s.removeFiles(dir)
		copyDir(backup, dir)
	}
}

func (s *scenario) refuseIAM(code string) {
	s.Intercept(func(call lab.Call, w http.ResponseWriter, _ *http.Request) bool {
		isIAM := strings.HasPrefix(call.Action, "iam:")
		if isIAM {
			call.Refuse(w, http.StatusForbidden, code, "refused")
		}
		return isIAM
	})
}

func TestNewLedgerHearsTheProviderBeforeOrAfter(t *testing.T) {
	s := newScenario(t, moto...)
	s.issuer = "https://" + ownDomain
	root := theLab.Dir()
	stateDir := theLab.Dir()
	revoked := theLab.NewECKey()
	live := s.with("--issuer-url", s.issuer, "--web-root", root, "--state-dir", stateDir, "--key", revoked.PublicFile).withKey()
	s.Route(ownDomain, theLab.Serve(new(theLab.CA.Issue(ownDomain)), http.FileServer(http.Dir(root))))
	s.irsad("apply").succeeds()
	s.irsad("keys", "revoke", "--yes", "--", revoked.ID).succeeds()
	s.removeFiles(stateDir, filepath.Join(root, "keys.json"), filepath.Join(root, ".well-known"))

	s.refuseIAM("ExpiredToken")
	s.irsad("apply").fails("a new ledger waits until IAM")
	equal(t, "the JWKS", contentOf(filepath.Join(root, "keys.json")), "")

	s.refuseIAM("AccessDenied")
	s.irsad("apply").fails()
	s.publishes(live.ID, revoked.ID)
	s.Intercept(nil)
	s.irsad("apply").succeeds()
	s.publishes(live.ID)
}

func TestRefusedServerStillHearsTheProvider(t *testing.T) {
	s := newScenario(t, moto...)
	stateDir := s.serving(true)
	revoked, next := s.withKey(), theLab.NewECKey()
	d := s.startDaemon(shortInterval).awaitUpToDate().finishPasses(1)
	s.trustCAIn(stateDir)
	restore := s.backUp(stateDir)
	replaceFile(t, revoked.PublicFile, next.PublicPEM)
	s.publishesSoon(d, revoked.ID, next.ID)
	s.revokeAndStop(d, revoked)

	// The restored ledger knows nothing of the next key, so no pass gets to the provider step.
	restore()
	s.refuseCalls("iam:")
	d = s.startDaemonNoWait(shortInterval).finishPasses(1)
	s.publishes(revoked.ID)
	s.Intercept(nil)
	d.await("the revoked key is gone", func() bool { return !strings.Contains(lab.Get(s.Web, s.issuer+"/keys.json").Body, revoked.ID) })
}

func TestBucketRestoredAsAWholePublishesNoRevokedKey(t *testing.T) {
	s := newScenario(t, moto...).inBucket()
	live, revoked, next := s.withKey(), theLab.NewECKey(), theLab.NewECKey()
	s.irsad("apply").succeeds()
	ledger, jwks := s.object(ledgerKey), s.object("keys.json")
	s.with("--key", revoked.PublicFile).irsad("apply").succeeds()
	s.irsad("keys", "revoke", "--yes", "--", revoked.ID).succeeds()

	s.putObject(ledgerKey, ledger)
	s.putObject("keys.json", jwks)
	s.irsad("keys", "rotate", "--next", next.PublicFile).succeeds()
	s.publishes(live.ID, next.ID)
}

func TestReplacedCAStaysOutAfterARestore(t *testing.T) {
	s := newScenario(t, moto...)
	stateDir := s.serving(true)
	s.withKey()
	s.startDaemon().awaitUpToDate().Stop()
	stored := func() string { return sts.Thumbprint(firstCertificateIn(contentOf(filepath.Join(stateDir, "ca.pem")))) }
	leaked := stored()
	restore := s.backUp(stateDir)
	s.removeFiles(filepath.Join(stateDir, "ca.pem"))
	s.irsad("apply", "--adopt").fails("only `irsad run` serves")

	restore()
	s.irsad("apply").fails("is not the one that the provider trusts")
	s.irsad("apply", "--adopt").fails("only `irsad run` serves")
	equal(t, "the leaked CA is in use", stored() == leaked, false)
	equal(t, "thumbprints", s.provider().Thumbprints, []string{stored()})
}

func TestUnlistedKeysCanBeDroppedOverABackup(t *testing.T) {
	s := newScenario(t, moto...).inBucket()
	backup, live, _, _ := s.withHistory()
	s.putObject(ledgerKey, backup)
	s.irsad("apply", "--adopt", "--unlisted-keys", "drop").succeeds()
	s.publishes(live.ID)
}

func TestTeardownStopsWhenTheIssuerChangesHands(t *testing.T) {
	s := newScenario(t, moto...).inBucket()
	successor := s.another(slices.Clone(s.settings)...).withNewHome()
	s.withKey()
	successorsKey := successor.withKey()
	s.irsad("apply").succeeds()

	stalled, resume := make(chan struct{}), make(chan struct{})
	var first sync.Mutex
	s.Intercept(func(call lab.Call, _ http.ResponseWriter, _ *http.Request) bool {
		if call.Action == "s3:PutObject" && first.TryLock() {
			close(stalled)
			<-resume
		}
		return false
	})
	go func() {
		<-stalled
		successor.irsad("apply", "--take-over")
		close(resume)
	}()
	s.irsad("destroy", "--yes").fails("taken over during this teardown")
	equal(t, "the provider exists", s.provider().Exists, true)
	s.publishes(successorsKey.ID)
}

func TestFormerBucketLeavesTheProviderWithACopiedLedgerOrNone(t *testing.T) {
	s := newScenario(t, moto...)
	s.issuer = "https://" + ownDomain
	key := s.with("--issuer-url", s.issuer).withKey()
	former, current := s.bucketOrigin("-a"), s.bucketOrigin("-b")
	s.Route(ownDomain, former.server)
	former.irsad("apply").succeeds()
	current.createBucket()
	current.putObject(ledgerKey, former.object(ledgerKey))
	current.irsad("apply", "--allow-public-policy").succeeds()
	s.Route(ownDomain, current.server)

	former.irsad("destroy", "--yes").fails("hosted in another place")
	former.Restrict(current.permissions("destroy"))
	former.irsad("destroy", "--yes", "--force").fails("without the ledger")
	former.Restrict("")
	former.irsad("destroy", "--yes", "--force").succeeds()
	equal(t, "the provider exists", s.provider().Exists, true)
	s.publishes(key.ID)

	current.irsad("destroy", "--yes").succeeds()
	s.hasNoProvider()
}

func TestTwoServersOfOneMachineKeepTheirSparesApart(t *testing.T) {
	s := newScenario(t, kubernetes...)
	stateDir := s.serving(true)
	s.withCluster(sharedCluster())
	s.withStateInSecrets().startDaemon(shortInterval).awaitUpToDate().finishPasses(1)
	spare := contentOf(filepath.Join(stateDir, "spare", "ledger.json"))

	address := lab.FreeAddress()
	s.Route("two.example.com", address)
	second := s.another("--listen", address, "--issuer-url", "https://two.example.com",
		"--state-dir", stateDir, "--no-configmap", "--state", "secret://"+s.name+"/second")
	second.startDaemon(shortInterval).awaitUpToDate().finishPasses(1)
	equal(t, "the first one's spare", contentOf(filepath.Join(stateDir, "spare", "ledger.json")), spare)
	equal(t, "they share a CA", s.secretFile("second-ca", "ca.pem") == s.secretFile("state-ca", "ca.pem"), false)
}

func TestFleetServesAfterARestartWhileIAMIsSilent(t *testing.T) {
	s := newScenario(t, kubernetes...)
	s.address, s.issuer = lab.FreeAddress(), "https://oidc.example.com/f"
	s.Route("oidc.example.com", s.address)
	pair := pairFile(-time.Hour, time.Hour, "oidc.example.com")
	s.with("--listen", s.address, "--issuer-url", s.issuer, "--state-dir", theLab.Dir(),
		"--tls-cert", pair, "--tls-key", pair, "--issuer-ca", theLab.CA.File, "--no-configmap")
	f := s.managing(sharedManagement())
	m := f.member("a", "prod").withKey().create()
	d := f.startDaemon()
	m.awaitState(d, "published")
	m.patch(`{"metadata":{"labels":{"irsad.dev/issuer":null}}}`)
	m.awaitState(d, "unmanaged")
	d.Stop()

	s.Intercept(func(call lab.Call, _ http.ResponseWriter, r *http.Request) bool {
		isIAM := strings.HasPrefix(call.Action, "iam:")
		if isIAM {
			<-r.Context().Done()
		}
		return isIAM
	})
	d = f.startDaemon().awaitReady()
	d.await("it serves the member", func() bool { return lab.Get(s.Web, m.issuer+"/keys.json").Status == http.StatusOK })
}
