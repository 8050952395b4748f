package https

import (
	"crypto/x509"
	"encoding/pem"
	"path/filepath"
	"testing"
	"time"

	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/testkeys"
	"github.com/irsad/irsad/internal/tls/pki"
)

// writeCertificateFiles writes a new certificate for host, and returns the paths for --tls-cert and --tls-key.
func (s *serverTest) writeCertificateFiles(host string) (certFile, keyFile string) {
	s.t.Helper()
	var serving pki.Serving
	ca := testkeys.Must(pki.ParseCA(testkeys.Must(pki.NewCA(time.Now()))))
	if err := serving.Renew(ca, time.Now(), host); err != nil {
		s.t.Fatal(err)
	}
	key := testkeys.Must(x509.MarshalPKCS8PrivateKey(serving.Current().PrivateKey))
	s.Write("tls.crt", pki.EncodeCertificates([]*x509.Certificate{serving.Current().Leaf, ca.Certificate}))
	s.Write("tls.key", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
	return filepath.Join(s.stateDir, "tls.crt"), filepath.Join(s.stateDir, "tls.key")
}

func TestOnlyCertificateFilesForTheIssuersHostAreUsed(t *testing.T) {
	test := newServerTest(t)
	test.server.CA = nil
	if test.server.LoadCertificateFiles(test.writeCertificateFiles("other.example.com")) == nil {
		t.Error("a certificate for another host was loaded")
	}
	if err := test.server.LoadCertificateFiles(test.writeCertificateFiles(testIssuer.Hostname())); err != nil {
		t.Fatal(err)
	}
	test.MustApply(testKeys)

	for _, renewal := range []struct {
		host string
		want plan.Status
	}{{"other.example.com", plan.Failed}, {testIssuer.Hostname(), plan.OK}} {
		before := test.server.Certificate.Current()
		test.writeCertificateFiles(renewal.host)
		_, _ = test.server.refreshCertificate() // The step reports the outcome.
		test.WantStatus(test.Apply(testKeys), plan.StepCertificate, renewal.want)
		if isInUse := test.server.Certificate.Current() != before; isInUse != (renewal.want == plan.OK) {
			t.Errorf("for %s, the new certificate being in use is %t", renewal.host, isInUse)
		}
	}
}
