package https

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"slices"
	"testing"
	"time"

	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/testkeys"
	"github.com/irsad/irsad/internal/tls/pki"
	"github.com/irsad/irsad/issuer"
	"github.com/irsad/irsad/publisher/publishertest"
)

var testKeys = publishertest.NewKeys()

// newRunningServer returns an issuer after its first pass, and the thumbprint of its CA.
func newRunningServer(t *testing.T) (*serverTest, string) {
	t.Helper()
	test := newServerTest(t)
	test.WantStatus(test.MustApply(testKeys), plan.StepCA, plan.Changed)
	return test, test.Ledger().CA.Thumbprint
}

// wantServingUnder checks that a client which trusts only the CA with that thumbprint accepts the server's certificate.
func (s *serverTest) wantServingUnder(thumbprint string) {
	s.t.Helper()
	ca := s.server.Facts().CA
	if ca == nil || issuer.Thumbprint(ca) != thumbprint {
		s.t.Fatalf("the server does not use the CA %q", thumbprint)
	}
	roots := x509.NewCertPool()
	roots.AddCert(ca)
	certificate := testkeys.Must(s.server.GetCertificate(&tls.ClientHelloInfo{}))
	if _, err := certificate.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: testIssuer.Hostname()}); err != nil {
		s.t.Error(err)
	}
}

func (s *serverTest) wantStoredCA(thumbprint string) {
	s.t.Helper()
	stored, err := pki.ParseCA(s.Stored(caFile))
	if err != nil || issuer.Thumbprint(stored.Certificate) != thumbprint {
		s.t.Fatalf("the store does not hold the CA %q (%v)", thumbprint, err)
	}
	if got := s.Stored(caCertificateFile); !bytes.Equal(got, stored.CertificatePEM()) {
		s.t.Errorf("the public file holds %.60q, want the CA's certificate alone", got)
	}
}

func TestTheFirstPassCreatesACAThatOutlastsARestart(t *testing.T) {
	test, thumbprint := newRunningServer(t)
	test.wantStoredCA(thumbprint)
	test.wantServingUnder(thumbprint)

	test.restart()
	test.WantStatus(test.MustApply(testKeys), plan.StepCA, plan.OK)
	test.wantServingUnder(thumbprint)
	test.WantPublicKeys(testKeys)
}

func TestNoCAIsCreatedForUnprovenSources(t *testing.T) {
	test := newServerTest(t)
	test.IsUnproven = true
	test.WantStatus(test.MustApply(testKeys), plan.StepCA, "")
	if test.Stored(caFile) != nil {
		t.Error("a CA was stored")
	}
}

func TestOfTwoNewCAsOnlyTheFirstIsStored(t *testing.T) {
	test := newServerTest(t)
	pass := test.Plan(plan.NewRecorder(nil), testKeys)
	other := newDaemon(test.stateDir)
	if err := other.EnsureCA(t.Context()); err != nil {
		t.Fatal(err)
	}
	if err := pass.Run(t.Context()).Step(plan.StepCA).Err; !plan.IsConflict(err) {
		t.Errorf("got %v, want a conflict", err)
	}

	first := issuer.Thumbprint(other.Facts().CA)
	test.MustApply(testKeys)
	test.wantStoredCA(first)
	test.wantServingUnder(first)
	if got := test.Ledger().CA.Thumbprint; got != first {
		t.Errorf("the ledger records the CA %q, want %q", got, first)
	}
}

func TestDeletedFilesAreRestoredFromMemory(t *testing.T) {
	for _, file := range []string{caFile, caCertificateFile} {
		test, thumbprint := newRunningServer(t)
		test.Delete(file)
		test.WantStatus(test.MustApply(testKeys), plan.StepCA, plan.Changed)
		test.wantStoredCA(thumbprint)
	}
}

func TestADeletedCAIsRestoredFromTheSpare(t *testing.T) {
	test, thumbprint := newRunningServer(t)
	if err := test.server.SaveSpare(t.Context(), test.Ledger()); err != nil {
		t.Fatal(err)
	}
	test.Delete(caFile)
	test.restart()
	test.WantStatus(test.MustApply(testKeys), plan.StepCA, plan.Changed)
	test.wantStoredCA(thumbprint)
	test.wantServingUnder(thumbprint)
}

func TestACAThatTheLedgerDoesNotNameIsNotSavedAsTheSpare(t *testing.T) {
	test, _ := newRunningServer(t)
	test.WantNoWrite(func() {
		if err := test.server.SaveSpare(t.Context(), ledger.Ledger{CA: ledger.CA{Thumbprint: "another"}}); err != nil {
			t.Error(err)
		}
	})
}

func TestAnotherCARequiresConsent(t *testing.T) {
	for name, lose := range map[string]func(*serverTest){
		"the CA is deleted":  func(test *serverTest) { test.Delete(caFile) },
		"the CA is replaced": func(test *serverTest) { test.Write(caFile, testkeys.Must(pki.NewCA(time.Now()))) },
	} {
		t.Run(name, func(t *testing.T) {
			test, lost := newRunningServer(t)
			lose(test)
			test.restart()
			before := test.Stored(caFile)
			changed := publishertest.NewKeys()
			test.WantStatus(test.Apply(changed), plan.StepCA, plan.Failed)
			test.WantPublicKeys(changed) // The keys do not wait for the CA.
			if test.server.CanAnswer() || test.Ledger().CA.Thumbprint != lost || !bytes.Equal(test.Stored(caFile), before) {
				t.Fatal("another CA was used, recorded or stored without consent")
			}

			test.Adopt = true
			test.MustApply(changed)
			record := test.Ledger().CA
			if record.Thumbprint == lost || !slices.Contains(record.Retired, lost) {
				t.Errorf("the ledger has %+v, want %s to be retired", record, lost)
			}
			test.wantStoredCA(record.Thumbprint)
			test.wantServingUnder(record.Thumbprint)
		})
	}
}

func TestARunningServerKeepsItsCAAndOverwritesNoOther(t *testing.T) {
	for name, stored := range map[string][]byte{"damaged": []byte("no PEM"), "replaced": testkeys.Must(pki.NewCA(time.Now()))} {
		t.Run(name, func(t *testing.T) {
			test, thumbprint := newRunningServer(t)
			test.Write(caFile, stored)
			test.WantNoWrite(func() { test.WantStatus(test.Apply(testKeys), plan.StepCA, plan.Failed) })
			test.wantServingUnder(thumbprint)
		})
	}
}

func TestAReloadKeepsTheCAWithoutReadingTheStore(t *testing.T) {
	test, thumbprint := newRunningServer(t)
	previous := test.server
	test.Delete(caFile)
	test.restart()
	test.server.ContinueFrom(previous)
	test.wantServingUnder(thumbprint)
}

func TestOnlyAnIssuersOwnCAShowsThatThereWasALedger(t *testing.T) {
	if newServerTest(t).Read().Hosted().HasOtherState {
		t.Error("HasOtherState is true with no CA")
	}
	test, _ := newRunningServer(t)
	for _, isShared := range []bool{false, true} {
		test.server.CA.IsShared = isShared
		if got := test.Read().Hosted().HasOtherState; got == isShared {
			t.Errorf("with IsShared %t, HasOtherState is %t", isShared, got)
		}
	}
}
