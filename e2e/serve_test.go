package e2e

import (
	"crypto/x509"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/irsad/irsad/e2e/lab"
	"github.com/irsad/irsad/e2e/sts"
)

// serving makes irsad serve the issuer itself, and returns its state folder.
func (s *scenario) serving(reachable bool) string {
	s.address, s.issuer = lab.FreeAddress(), "https://oidc.example.com/c1"
	if reachable {
		s.Route("oidc.example.com", s.address)
	}
	stateDir := filepath.Join(theLab.Dir(), "state")
	s.with("--listen", s.address, "--issuer-url", s.issuer, "--state-dir", stateDir)
	return stateDir
}

func (s *scenario) trust(caPEM []byte) {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(caPEM)
	s.Web = s.WebTrusting(roots)
}

func (s *scenario) trustCAIn(stateDir string) (caFile string) {
	caFile = filepath.Join(stateDir, "ca.crt")
	s.trust(read(caFile))
	return caFile
}

func TestRestartServesFromTheLedgerAlone(t *testing.T) {
	s := newScenario(t, kubernetes...)
	stateDir := s.serving(true)
	apiProxy := s.withCluster(sharedCluster())
	apiProxy.Down.Store(true)
	first := s.startDaemon().awaitLog("cannot reach the API server")
	equal(t, "readiness with no keys", first.get("/readyz").Status, http.StatusServiceUnavailable)

	apiProxy.Down.Store(false)
	first.awaitUpToDate()
	s.trustCAIn(stateDir)
	registered := s.provider()
	equal(t, "exit status after SIGTERM", first.Stop(), 0)
	for _, name := range []string{"ca.pem", "ledger.json"} {
		equal(t, "mode of "+name, must(os.Stat(filepath.Join(stateDir, name))).Mode(), fs.FileMode(0o600))
	}

	apiProxy.Down.Store(true)
	s.TakeCalls()
	s.startDaemon().awaitReady().awaitMetric(`irsad_step_failing{step="keys"} 1`)
	s.publishes(sharedCluster().Key.ID)
	equal(t, "provider", s.provider(), registered)
	s.wroteNothing()
}

func TestRegistrationIsFinishedFromOutside(t *testing.T) {
	s := newScenario(t, moto...)
	s.serving(false)
	s.withKey()
	d := s.startDaemon().awaitReady().awaitLog("on a machine outside")
	s.irsad("status").fails("on a machine outside")
	s.hasNoProvider()

	// The outside has another way to the server, but the same account.
	outside := s.another()
	outside.env = append(s.Env(), "HTTPS_PROXY="+s.OutsideProxy("oidc.example.com", s.address))
	command := regexp.MustCompile("irsad (apply --issuer-url [^`]+)").FindStringSubmatch(d.Output())[1]
	outside.irsad("apply", "--issuer-url", s.issuer, "--no-cluster").fails("untrusted certificate")
	outside.irsad(strings.Fields(command)...).succeeds()

	d.awaitUpToDate()
	equal(t, "thumbprints", s.provider().Thumbprints, []string{s.status().Thumbprint})
	s.irsad("plan", "--detailed-exitcode").succeeds("cannot reach its own public URL")
}

func TestUsersCertificateIsReloaded(t *testing.T) {
	s := newScenario(t, moto...)
	stateDir := s.serving(true)
	key := s.withKey()
	oldCA, newCA := theLab.NewCA("Old CA"), theLab.NewCA("New CA")
	certFile, keyFile := oldCA.IssueFiles("oidc.example.com")
	newCert, newKey := newCA.IssueFiles("oidc.example.com")
	s.with("--issuer-ca", theLab.File("cas.crt", append(read(oldCA.File), read(newCA.File)...)))

	s.irsad("run", "--tls-cert", certFile, "--tls-key", newKey).fails("are not a pair")
	d := s.startDaemon("--tls-cert", certFile, "--tls-key", keyFile).awaitUpToDate()
	s.trust(read(oldCA.File))

	replaceFile(t, certFile, read(newCert))
	d.awaitLog("keeping the certificate in use")
	s.publishes(key.ID)

	replaceFile(t, keyFile, read(newKey))
	d.await("the provider has both thumbprints", func() bool { return len(s.provider().Thumbprints) == 2 })
	equal(t, "thumbprints", s.provider().Thumbprints, []string{sts.Thumbprint(oldCA.Certificate), sts.Thumbprint(newCA.Certificate)})
	s.publishes()
	s.trust(read(newCA.File))
	s.publishes(key.ID)
	equal(t, "CA files", must(filepath.Glob(filepath.Join(stateDir, "ca.*"))), nil)
}

func TestReplicasShareLedgerAndCAInSecrets(t *testing.T) {
	s := newScenario(t, kubernetes...)
	cluster := sharedCluster()
	s.withCluster(cluster)
	s.serving(true)
	s.with("--state", "secret://"+s.name+"/state")
	extra := theLab.NewECKey()
	secondAddress := lab.FreeAddress()

	first, second := s.startDaemon(), s.startDaemon("--listen", secondAddress)
	first.awaitUpToDate()
	second.awaitUpToDate()
	s.trust([]byte(s.status().CACertificate))
	equal(t, "thumbprints", s.provider().Thumbprints, []string{s.status().Thumbprint})

	s.irsad("apply", "--key", cluster.Key.PublicFile, "--key", extra.PublicFile).succeeds()
	s.awaitPublished(first, cluster.Key.ID, extra.ID)
	s.Route("oidc.example.com", secondAddress)
	s.awaitPublished(second, cluster.Key.ID, extra.ID)

	cluster.MustKubectl("create", "secret", "generic", "-n", s.name, "theirs", "--from-literal=password=x")
	s.irsad("apply", "--state", "secret://"+s.name+"/theirs").fails("someone else's data")
}

func TestWritersToASecretLoseNoKey(t *testing.T) {
	s := newScenario(t, kubernetes...).inBucket()
	s.withCluster(sharedCluster())
	s.with("--state", "secret://"+s.name+"/state", "--key", sharedCluster().Key.PublicFile)
	s.publishes(append(s.applyAtOnce(4), sharedCluster().Key.ID)...)
}

func TestLedgerLostWhileServing(t *testing.T) {
	s := newScenario(t, moto...)
	stateDir := s.serving(true)
	key, retained := s.withKey(), theLab.NewECKey()
	d := s.startDaemon("--key", retained.PublicFile).awaitUpToDate()
	s.trustCAIn(stateDir)

	if err := os.Remove(filepath.Join(stateDir, "ledger.json")); err != nil {
		t.Fatal(err)
	}
	d.awaitLog("ledger-mended")
	s.irsad("apply").succeeds()
	s.irsad("apply", "--state-dir", theLab.Dir()).fails("the CA of another irsad", "--state-dir")
	s.publishes(key.ID, retained.ID)
}

func TestLostCAHoldsUpNoKey(t *testing.T) {
	s := newScenario(t, moto...)
	stateDir := s.serving(true)
	first, second := s.withKey(), theLab.NewECKey()
	d := s.startDaemon().awaitUpToDate()
	s.trustCAIn(stateDir)

	if err := os.Remove(filepath.Join(stateDir, "ca.pem")); err != nil {
		t.Fatal(err)
	}
	replaceFile(t, first.PublicFile, second.PublicPEM)
	s.awaitPublished(d.awaitLog("this node's copy of the CA"), first.ID, second.ID)
}

func TestLedgerAloneIsEnoughToServeAndToAsk(t *testing.T) {
	s := newScenario(t, moto...)
	stateDir := s.serving(true)
	s.with("--no-cluster")
	s.irsad("run").fails("no source of keys")

	key := theLab.NewECKey()
	s.startDaemon("--key", key.PublicFile).awaitUpToDate().Stop()
	s.trustCAIn(stateDir)
	s.irsad("status").fails("only `irsad run` serves")

	s.startDaemon().awaitReady()
	s.publishes(key.ID)
	s.irsad("status").succeeds()
	equal(t, "states", s.keyStates(), map[string]string{key.ID: "active"})
}

// TestMakeRun follows the README's first commands, which need no lab.
func TestMakeRun(t *testing.T) {
	needs(t, "curl")
	key := theLab.NewECKey()
	for keyFile, kid := range map[string]string{"": `"kid"`, key.PrivateFile: key.ID} {
		_, port, _ := strings.Cut(lab.FreeAddress(), ":")
		env := append(theLab.Env(), "PORT="+port, "KEY="+keyFile)
		d := daemon{Process: theLab.Start(env, "../scripts/run-local", binary), t: t}.awaitLog("curl --cacert")
		contains(t, d.Output(), "Issuer:      https://127.0.0.1:"+port, "Thumbprint:  ", "sts:AssumeRoleWithWebIdentity")

		curl := regexp.MustCompile(`curl --cacert .*`).FindString(d.Output())
		outcome{lab.Run(env, "sh", "-c", curl), t}.succeeds(kid)
		equal(t, "exit status", d.Stop(), 0)
		outcome{lab.Run(env, "sh", "-c", curl), t}.exits(7) // Status 7 means that curl could not connect.
	}
	outcome{lab.Run(append(theLab.Env(), "KEY=absent.pub"), "../scripts/run-local", binary), t}.fails("absent.pub")
}

func TestSecondServerWithStateOfItsOwnRefuses(t *testing.T) {
	s := newScenario(t, moto...)
	s.serving(true)
	s.withKey()
	first := s.startDaemon().awaitUpToDate()
	registered := s.provider()
	const how = "--state secret://kube-system/irsad-state on each"
	second := []string{"--listen", lab.FreeAddress(), "--state-dir", theLab.Dir()}

	// It finds the first server at the URL, or else that one's tags on the provider.
	s.irsad(append(second, "run")...).fails("the CA of another irsad", how)
	first.Stop()
	s.Route("oidc.example.com", second[1])
	s.irsad(append(second, "run")...).fails("irsad.dev/ledger-id", how)
	equal(t, "provider", s.provider(), registered)

	// If the first is gone for good, consent lets the second take its place.
	s.irsad(append(second, "apply", "--adopt")...).fails("only `irsad run` serves")
	equal(t, "the first one's CA is still trusted", slices.Contains(s.provider().Thumbprints, registered.Thumbprints[0]), false)
	s.startDaemon(second...).awaitUpToDate()
	equal(t, "thumbprints", len(s.provider().Thumbprints), 1)
}

func TestSecondServerWithoutIAMRefusesOnceItSeesTheFirst(t *testing.T) {
	s := newScenario(t, moto...).with("--no-iam")
	s.serving(false)
	s.withKey()
	s.startDaemon().awaitReady()
	second := s.startDaemon("--listen", lab.FreeAddress(), "--state-dir", theLab.Dir()).awaitLog("cannot reach its own public URL")

	s.Route("oidc.example.com", s.address)
	equal(t, "exit status", second.awaitLog("must share one ledger and CA").Wait(), 1)
}
