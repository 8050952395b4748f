package ledger

import (
	"errors"
	"strings"
	"testing"

	"github.com/irsad/irsad/internal/testkeys"
)

func TestAdmit(t *testing.T) {
	withUID := newHistory(Sighting{ClusterName: "prod", ClusterUID: "1", FromCluster: set(a)}).Ledger
	byKeys := newHistory(fromFiles(a)).Ledger
	for name, test := range map[string]struct {
		ledger   Ledger
		sighting Sighting
		admitted bool
	}{
		"the same UID, and all new keys":          {withUID, Sighting{ClusterUID: "1", FromCluster: set(b), FromFiles: set(c)}, true},
		"another UID, and the same key":           {withUID, Sighting{ClusterUID: "2", FromCluster: set(a)}, false},
		"the same UID, and another name":          {withUID, Sighting{ClusterUID: "1", ClusterName: "test", FromCluster: set(a)}, false},
		"the same name alone":                     {withUID, Sighting{ClusterName: "prod", FromFiles: set(b)}, false},
		"no UID, and a key in common":             {withUID, fromFiles(a, b), true},
		"no keys to add":                          {withUID, Sighting{}, true},
		"a first UID, and a key in common":        {byKeys, Sighting{ClusterUID: "1", FromCluster: set(a, b)}, true},
		"the right file, and the wrong context":   {byKeys, Sighting{ClusterUID: "2", FromCluster: set(b), FromFiles: set(a)}, false},
		"a file that links ledger and API server": {byKeys, Sighting{ClusterUID: "1", FromCluster: set(b), FromFiles: set(a, b)}, true},
	} {
		got, _, err := test.ledger.Admit(test.sighting, Proof{})
		if test.admitted != (err == nil) || err != nil && !errors.Is(err, ErrOtherCluster) {
			t.Errorf("%s: got %v", name, err)
		}
		if err == nil && got.Owner.ClusterUID != "1" {
			t.Errorf("%s: the owner is %+v", name, got.Owner)
		}
	}
}

func TestProofLastsUntilATakeOver(t *testing.T) {
	l := newHistory(fromFiles(a)).Ledger
	_, proof, err := l.Admit(fromFiles(a), Proof{})
	if err != nil {
		t.Fatal(err)
	}
	if _, _, err := l.Admit(fromFiles(b), proof); err != nil {
		t.Errorf("a proven file could not replace its key: %v", err)
	}
	if _, _, err := l.Admit(Sighting{FromCluster: set(b)}, proof); err == nil {
		t.Error("a file's proof let in an API server")
	}

	l.Revoked = []Revoked{{ID: b.ID(), Fingerprint: b.Fingerprint()}}
	taken := testkeys.Must(l.Claim(fromFiles(b, c)))
	if got := testkeys.Must(taken.Published()); !got.Equal(set(c)) {
		t.Errorf("after a take-over, it publishes %v", got)
	}
	if _, _, err := taken.Admit(fromFiles(a), proof); err == nil {
		t.Error("the former owner's proof outlived the take-over")
	}
	if _, _, err := taken.Admit(fromFiles(a, b), Proof{}); err == nil {
		t.Error("a revoked key served as proof")
	}
}

func TestClaimNeedsSourcesThatAgree(t *testing.T) {
	if _, err := (Ledger{}).Claim(Sighting{FromCluster: set(a), FromFiles: set(a, b)}); err != nil {
		t.Error(err)
	}
	if _, err := (Ledger{}).Claim(Sighting{FromCluster: set(a), FromFiles: set(b)}); err == nil || !strings.Contains(err.Error(), "no key in common") {
		t.Errorf("got %v", err)
	}
	if _, err := (Ledger{}).Claim(Sighting{Complete: true}); err == nil {
		t.Error("a ledger was made with no key")
	}
}

func TestServerThatShowsNoKeysIsNotRecordedAsTheOwner(t *testing.T) {
	got, proof, err := newHistory(fromFiles(a)).Admit(Sighting{ClusterUID: "unproven", FromFiles: set(a)}, Proof{})
	if err != nil || !proof.Holds() || got.Owner.ClusterUID != "" {
		t.Errorf("got %+v, %v", got.Owner, err)
	}
}
