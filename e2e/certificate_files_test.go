package e2e

import (
	"net/http"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/irsad/irsad/e2e/lab"
)

// pairFile writes a certificate and its key to one file, so that one rename replaces both.
func pairFile(from, until time.Duration, host string) string {
	certFile, keyFile := theLab.CA.IssueFilesBetween(time.Now().Add(from), time.Now().Add(until), host)
	return theLab.File("pair.pem", slices.Concat(read(certFile), read(keyFile)))
}

// refusedPairs returns certificate files that no client of host would accept, keyed by what irsad says of each.
func refusedPairs(host string) map[string]string {
	return map[string]string{
		"expired at":         pairFile(-2*time.Hour, -time.Hour, host),
		"is not valid until": pairFile(time.Hour, 2*time.Hour, host),
		"other.example.com":  pairFile(-time.Hour, time.Hour, "other.example.com"),
	}
}

func (s *scenario) servingPair(until time.Duration) (file string) {
	s.serving(true)
	file = pairFile(-time.Hour, until, "oidc.example.com")
	s.with("--tls-cert", file, "--tls-key", file, "--issuer-ca", theLab.CA.File)
	return file
}

func TestInvalidCertificateDoesNotReplaceAValidOne(t *testing.T) {
	s := newScenario(t, moto...)
	file := s.servingPair(time.Hour)
	key := s.withKey()
	d := s.startDaemon().awaitUpToDate()
	for says, refused := range refusedPairs("oidc.example.com") {
		replaceFile(t, file, read(refused))
		d.awaitLog(says).awaitMetric(`irsad_step_failing{step="certificate"} 1`)
		s.publishes(key.ID)
		s.irsad("run").fails("--tls-cert", says)
	}
	d.Signal(syscall.SIGHUP)
	d.awaitLog("reload refused").awaitReady().awaitMetric("irsad_needs_person 1")
	s.publishes(key.ID)

	replaceFile(t, file, read(pairFile(-time.Hour, time.Hour, "*.example.com")))
	d.awaitLog("certificate reloaded").awaitMetric(`irsad_step_failing{step="certificate"} 0`)
	s.publishes(key.ID)
}

func TestServerIsNotReadyOnceItsCertificateHasExpired(t *testing.T) {
	s := newScenario(t, moto...)
	file := s.servingPair(time.Hour)
	s.withKey()
	d := s.startDaemon().awaitReady()
	replaceFile(t, file, read(pairFile(-time.Hour, 4*time.Second, "oidc.example.com")))
	d.await("it is not ready", func() bool { return d.get("/readyz").Status == http.StatusServiceUnavailable })
	d.awaitMetric(`irsad_step_failing{step="certificate"} 1`)

	replaceFile(t, file, read(pairFile(-time.Hour, time.Hour, "oidc.example.com")))
	d.awaitReady()
}

func TestFleetsServerKeepsItsValidCertificate(t *testing.T) {
	s := newScenario(t, kubernetes...)
	file := s.servingPair(time.Hour)
	f := s.managing(sharedManagement())
	m := f.member("a", "prod").withKey().create()
	d := f.startDaemon().awaitReady()
	m.awaitState(d, "published")

	replaceFile(t, file, read(refusedPairs("oidc.example.com")["expired at"]))
	d.awaitMetric(`irsad_step_failing{step="certificate"} 1`)
	m.publishes(m.key.ID)
}

func TestWebhookKeepsItsValidCertificate(t *testing.T) {
	needs(t, forAdmission...)
	file := pairFile(-time.Hour, time.Hour, "127.0.0.1")
	webhook := newNamespace(t, sharedCluster()).startWebhook("--tls-cert", file, "--tls-key", file)
	webhook.awaitReady()
	for says, refused := range refusedPairs("127.0.0.1") {
		replaceFile(t, file, read(refused))
		webhook.awaitLog(says)
		equal(t, "a new connection", lab.Get(theLab.CA.Client(), webhook.url+"/readyz").Status, http.StatusOK)
	}
	replaceFile(t, file, read(pairFile(-time.Hour, 4*time.Second, "127.0.0.1")))
	webhook.await("it is not ready", func() bool { return webhook.get("/readyz").Status == http.StatusServiceUnavailable })
}
