package ledger

import (
	"slices"
	"testing"
	"time"

	"github.com/irsad/irsad/internal/testkeys"
	"github.com/irsad/irsad/keys"
)

func TestRecallKeepsRevocationsAcrossLedgersOfOneIssuer(t *testing.T) {
	earlier := newHistory(fromFiles(a, b))
	earlier.store(earlier.Revoke(b))

	refounded := newHistory(fromFiles(a, b))
	refounded.store(refounded.Recall(earlier.Ledger))
	refounded.publishes(t, "in a ledger made anew", a)

	other := newHistory(fromFiles(a, b))
	other.Issuer = "https://other"
	other.store(other.Recall(earlier.Ledger))
	other.publishes(t, "at another issuer", a, b)
}

func TestRecallPrefersTheLaterVersionWithoutItsMarks(t *testing.T) {
	h := newHistory(fromFiles(a))
	backup := h.Ledger
	later := h.after(0, fromFiles(a, b)).after(0, fromFiles(a)).after(25*time.Hour, fromFiles(a)).Ledger
	if !later.Recall(backup).Equal(later) {
		t.Error("an earlier version changed a later one")
	}
	h.Ledger = backup
	h.store(backup.Recall(later))
	h.after(2*time.Hour, fromFiles(a)).publishes(t, "after the remembered last call would have ended", a, b)
}

func TestNewcomersAreKeysThatWereNotStaged(t *testing.T) {
	h := newHistory(fromFiles(a))
	earlier := h.Ledger
	h.store(testkeys.Must(h.RotateTo(b)))
	if got := h.after(0, fromFiles(a, b, c)).Newcomers(earlier); !slices.Equal(got, []keys.Key{c}) {
		t.Errorf("got %v", set(got...))
	}
}

func TestBackupThatWasWrittenToIsStillBehind(t *testing.T) {
	a, b, c := testkeys.New(), testkeys.New(), testkeys.New()
	backup := testkeys.Must(testkeys.Must(Ledger{}.Claim(Sighting{FromFiles: testkeys.Set(a, b, c)})).Succeeding(Ledger{}))
	latest, fork := testkeys.Must(backup.Revoke(b).Succeeding(backup)), testkeys.Must(backup.Revoke(c).Succeeding(backup))
	jwks := testkeys.Must(latest.StoredJWKS())
	adopted := testkeys.Must(fork.CatchUp(testkeys.Set(a, c), fork.Serial).Succeeding(fork))
	if !backup.IsBehind(jwks) || !fork.IsBehind(jwks) || latest.IsBehind(jwks) || adopted.IsBehind(jwks) {
		t.Errorf("behind: backup %t, fork %t, latest %t, adopted %t", backup.IsBehind(jwks), fork.IsBehind(jwks), latest.IsBehind(jwks), adopted.IsBehind(jwks))
	}
}
