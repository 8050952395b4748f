package acme

import (
	"strings"
	"testing"
	"time"

	"github.com/irsad/irsad/internal/store"
	"github.com/irsad/irsad/internal/testkeys"
	"github.com/irsad/irsad/internal/tls/pki"
)

// FuzzRecord requires that no error quotes a private key, and that a state which parses survives being written and read again.
func FuzzRecord(f *testing.F) {
	_, keyPEM, _ := newKey()
	seed := record{AccountKey: keyPEM, Certificate: string(testkeys.Must(pki.NewCA(time.Now()))), Claim: "a", PauseSeconds: 1}
	f.Add(testkeys.Must(seed.encode()))
	f.Fuzz(func(t *testing.T, data []byte) {
		first, err := parseState(store.Snapshot{Data: data})
		if err != nil {
			// These are the first characters of a P-256 key in SEC 1 and in PKCS #8.
			for _, keyStart := range []string{"MHcCAQEE", "MIGHAgEA"} {
				if strings.Contains(err.Error(), keyStart) {
					t.Fatalf("the error quotes a key: %v", err)
				}
			}
			return
		}
		if first.certificate != nil && first.certificate.Leaf == nil {
			t.Fatal("the certificate has no leaf")
		}
		second, err := parseState(store.Snapshot{Data: testkeys.Must(first.encode())})
		if err != nil || second.record != first.record || !second.accountKey.Equal(first.accountKey) {
			t.Fatalf("the state does not read back: %v", err)
		}
	})
}
