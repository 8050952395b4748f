package ledger

import (
	"strings"
	"testing"

	"github.com/irsad/irsad/keys"
)

func TestClaimNeedsSourcesThatAgree(t *testing.T) {
	apart := Observation{FromCluster: set(keyA), FromFiles: set(keyB)}
	if _, err := (Ledger{}).Claim(Observation{FromCluster: set(keyA), FromFiles: set(keyA, keyB)}, keys.Set{}); err != nil {
		t.Error(err)
	}
	if _, err := (Ledger{}).Claim(apart, set(keyA, keyB)); err != nil {
		t.Errorf("an adopted JWKS does not link them: %v", err)
	}
	if _, err := (Ledger{}).Claim(apart, set(keyA)); err == nil || !strings.Contains(err.Error(), "no key in common") {
		t.Errorf("got %v", err)
	}
	if _, err := (Ledger{}).Claim(Observation{Complete: true}, keys.Set{}); err == nil {
		t.Error("a ledger was made with no key")
	}
}
