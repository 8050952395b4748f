package https

import (
	"net/http"
	"path/filepath"
	"testing"

	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/store/filestore"
	"github.com/irsad/irsad/issuer"
	"github.com/irsad/irsad/publisher"
	"github.com/irsad/irsad/publisher/publishertest"
)

// These are the files of the CA in a test's state folder.
const (
	caFile            = "ca.pem"
	caCertificateFile = "ca.crt"
	caSpareFile       = "spare/ca.pem"
)

// newDaemon returns a server that has just started, and that keeps its own CA in stateDir.
func newDaemon(stateDir string) *Publisher {
	file := func(name string) filestore.File {
		return filestore.File{Path: filepath.Join(stateDir, name), Mode: 0o600}
	}
	storage := &CAStorage{Store: file(caFile), Certificate: file(caCertificateFile), Spare: file(caSpareFile)}
	return &Publisher{Issuer: testIssuer, Handler: NewHandler(testIssuer), CA: storage}
}

func hostOf(t *testing.T, server *Publisher, stateDir string) publishertest.Host {
	t.Helper()
	get := func(path string) []byte {
		response := request(t, server.Handler, http.MethodGet, testIssuer.Path()+"/"+path, "")
		if response.Code != http.StatusOK {
			return nil
		}
		return response.Body.Bytes()
	}
	return publishertest.Host{Publisher: server, Issuer: testIssuer, Storage: publishertest.Dir(stateDir), KeyServer: server.Handler, Get: get}
}

func TestConformanceWithOwnCA(t *testing.T) {
	publishertest.Run(t, func(t *testing.T) publishertest.Host {
		t.Helper()
		stateDir := t.TempDir()
		return hostOf(t, newDaemon(stateDir), stateDir)
	})
}

func TestConformanceBehindAProxy(t *testing.T) {
	publishertest.Run(t, func(t *testing.T) publishertest.Host {
		t.Helper()
		return hostOf(t, &Publisher{Issuer: testIssuer, Handler: NewHandler(testIssuer), PlainHTTP: true}, t.TempDir())
	})
}

// A serverTest is one issuer with its own CA, whose daemon can be restarted.
type serverTest struct {
	*publishertest.Driver
	t        *testing.T
	stateDir string
	server   *Publisher
}

func newServerTest(t *testing.T) *serverTest {
	t.Helper()
	test := &serverTest{Driver: publishertest.NewDriver(t, publishertest.Host{}), t: t, stateDir: t.TempDir()}
	test.restart()
	return test
}

// restart keeps the ledger and the files, and forgets what the daemon had in memory.
func (s *serverTest) restart() {
	s.server = newDaemon(s.stateDir)
	s.Host = hostOf(s.t, s.server, s.stateDir)
}

func TestTheDocumentsFollowTheLedgerAndNotTheStep(t *testing.T) {
	test := newServerTest(t)
	set := publishertest.NewKeys()
	test.MustApply(set)

	// Another process, such as `irsad keys revoke`, changes the ledger.
	daemon := test.Host
	test.Publisher = &Publisher{Issuer: testIssuer, CA: test.server.CA}
	test.KeyServer = nil
	changed := publishertest.NewKeys()
	test.WantStatus(test.MustApply(changed), plan.StepDocuments, plan.Changed)
	test.WantPublicKeys(set)

	test.Host = daemon
	test.WantStatus(test.MustApply(changed), plan.StepDocuments, plan.OK)
	test.WantPublicKeys(changed)
}

func TestReadinessRequiresKeysAndACertificate(t *testing.T) {
	test := newServerTest(t)
	wantReady := func(when string, want bool) {
		if got := test.server.IsReady(); got != want {
			t.Errorf("%s: IsReady is %t", when, got)
		}
	}
	test.server.Handler.Publish(publishertest.NewKeys())
	wantReady("with keys and no certificate", false)
	test.MustApply(publishertest.NewKeys())
	wantReady("with both", true)
	test.server.Handler.Withdraw()
	wantReady("with a certificate and no keys", false)
}

func TestTheReadBackWaitsOnlyForAServerThatAnswers(t *testing.T) {
	test := newServerTest(t)
	site := test.Read()
	if got := site.ReadBackTimeout(t.Context(), plan.NewDryRun(), test.Ledger(), issuer.ErrUnreachable); got != 0 {
		t.Errorf("with no answer: got %s", got)
	}
	unavailable := &issuer.StatusError{Status: http.StatusServiceUnavailable}
	if got := site.ReadBackTimeout(t.Context(), plan.NewDryRun(), test.Ledger(), unavailable); got != publisher.SettleTime {
		t.Errorf("with a 503: got %s", got)
	}
}
