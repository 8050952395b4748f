package client

import (
	"crypto/x509"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/irsad/irsad/internal/tls/pki"
)

func TestCAsForNameWantsThatVeryName(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			t.Error("credentials were sent")
		}
		w.WriteHeader(http.StatusUnauthorized)
	}))
	defer server.Close()
	caFile := filepath.Join(t.TempDir(), "ca.crt")
	if err := os.WriteFile(caFile, pki.EncodeCertificates([]*x509.Certificate{server.Certificate()}), 0o600); err != nil {
		t.Fatal(err)
	}
	client, err := Connect(Options{Server: server.URL, Token: "token", CertificateAuthority: caFile})
	if err != nil {
		t.Fatal(err)
	}
	if err := server.Certificate().VerifyHostname("wild.example.com"); err != nil {
		t.Fatalf("the test needs a wildcard: %v", err)
	}
	for name, want := range map[string]int{"example.com": 1, "wild.example.com": 0, "example.org": 0} {
		if got := client.CAsForName(t.Context(), name); len(got) != want {
			t.Errorf("%s: got %d CAs, want %d", name, len(got), want)
		}
	}
}
