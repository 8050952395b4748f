package e2e

import (
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/irsad/irsad/e2e/lab"
)

func TestDaemonFollowsAKeyFileAndOutlastsItsFaults(t *testing.T) {
	s := newScenario(t, moto...).inBucket()
	first, second := theLab.NewRSAKey(), theLab.NewECKey()
	keyFile := filepath.Join(theLab.Dir(), "sa.key")
	d := s.with("--no-cluster", "--key", keyFile).startDaemon("--log-level", "debug").awaitLog("no such file")
	equal(t, "readiness with no keys", d.get("/readyz").Status, http.StatusServiceUnavailable)
	s.wroteNothing()

	replaceFile(t, keyFile, first.PrivatePEM)
	d.awaitUpToDate().awaitReady().awaitMetric(`irsad_keys{state="active"} 1`)
	s.TakeCalls()

	for says, content := range map[string][]byte{"is empty": nil, "is truncated": first.PrivatePEM[:300]} {
		replaceFile(t, keyFile, content)
		d.awaitLog(says).awaitMetric(`irsad_step_failing{step="keys"} 1`)
		equal(t, "readiness", d.get("/readyz").Status, http.StatusOK)
	}
	s.wroteNothing()
	s.publishes(first.ID)

	replaceFile(t, keyFile, second.PrivatePEM)
	s.awaitPublished(d, first.ID, second.ID)
	d.awaitMetric(`irsad_keys{state="missing"} 1`)

	equal(t, "exit status after SIGTERM", d.Stop(), 0)
	secrets := plantedSecrets{}
	secrets.addKey("the first key", first.PrivatePEM)
	secrets.addKey("the second key", second.PrivatePEM)
	secrets.add("the AWS secret", []byte(lab.SecretKey))
	secrets.areNotIn(t, "the log or the bucket", d.Output()+s.object("keys.json")+s.object(ledgerKey))
	for line := range strings.Lines(d.Output()) {
		if decode[struct{ Msg string }](t, line).Msg == "" {
			t.Errorf("a log line has no message: %s", line)
		}
	}
}

func TestDaemonStopsAtABadKeyFileWithNothingPublished(t *testing.T) {
	s := newScenario(t, moto...).inBucket()
	key := s.withKey()
	s.irsad("run", "--key", theLab.File("cut.pub", key.PublicPEM[:80])).fails("cut.pub", "block 1", "truncated")
	s.wroteNothing()
}

func TestHungIAMHoldsUpNoKey(t *testing.T) {
	s := newScenario(t, moto...).inBucket()
	first, second := s.withKey(), theLab.NewECKey()
	s.irsad("apply").succeeds()
	hung := make(chan struct{})
	signal := sync.OnceFunc(func() { close(hung) })
	s.Intercept(func(call lab.Call, _ http.ResponseWriter, r *http.Request) bool {
		if !strings.HasPrefix(call.Action, "iam:") {
			return false
		}
		signal()
		<-r.Context().Done()
		return true
	})
	d := s.startDaemon().awaitReady()
	<-hung

	replaceFile(t, first.PublicFile, second.PublicPEM)
	s.awaitPublished(d, first.ID, second.ID)
	// Had the pass waited for IAM to time out, it would have ended as a failure.
	contains(t, d.get("/metrics").Body, `irsad_passes_total{result="failure"} 0`)
}

func TestKeyFileIsPublishedBeforeTheAPIServerIsUp(t *testing.T) {
	s := newScenario(t, kubernetes...).inBucket().with("--key", sharedCluster().Key.PublicFile)
	apiProxy := s.withCluster(sharedCluster())
	apiProxy.Down.Store(true)
	s.irsad("apply").fails("cannot reach the API server", "not written until the API server answers")
	s.publishes(sharedCluster().Key.ID)
	equal(t, "provider exists", s.provider().Exists, true)

	d := s.startDaemon().awaitReady()
	apiProxy.Down.Store(false)
	d.awaitUpToDate()
	equal(t, "issuer-url", s.configMap()["issuer-url"], s.issuer)
}

func TestDaemonRepairsDriftAndCountsAForeignKey(t *testing.T) {
	s := newScenario(t, moto...).inBucket()
	key := s.withKey()
	d := s.startDaemon("--interval", "200ms").awaitUpToDate()
	d.awaitMetric("irsad_foreign_keys_total 0")

	s.putObject("keys.json", s.irsad("render", "jwks", "--key", theLab.NewECKey().PublicFile).Stdout)
	d.awaitLog(`"warning":"foreign-key"`).awaitMetric("irsad_foreign_keys_total 1")
	s.publishes(key.ID)
}

func TestDaemonSpendsItsConsentOnce(t *testing.T) {
	s := newScenario(t, moto...).inBucket()
	first := s.withKey()
	d := s.startDaemon("--interval", "200ms", "--take-over", "--adopt").awaitUpToDate()
	s.publishes(first.ID)

	other := s.another().inBucket()
	second := other.withKey()
	other.irsad("apply", "--take-over").succeeds()
	d.awaitLog("belongs to another cluster")
	s.publishes(second.ID)

	s.putObject(ledgerKey, "{")
	d.awaitLog("is damaged")
	equal(t, "the ledger", s.object(ledgerKey), "{")
}
