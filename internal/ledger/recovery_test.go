package ledger

import (
	"strings"
	"testing"
	"time"

	"github.com/irsad/irsad/internal/testkeys"
	"github.com/irsad/irsad/issuer"
	"github.com/irsad/irsad/keys"
)

func TestRecallKeepsRevocationsAcrossLedgersOfOneIssuer(t *testing.T) {
	earlier := newHistory(fromFiles(keyA, keyB))
	earlier.store(earlier.Revoke(keyB))

	recreated := newHistory(fromFiles(keyA, keyB))
	recreated.store(recreated.MergeWith(earlier.Ledger))
	recreated.publishes(t, "in a ledger made anew", keyA)

	other := newHistory(fromFiles(keyA, keyB))
	other.Issuer = "https://other"
	other.store(other.MergeWith(earlier.Ledger))
	other.publishes(t, "at another issuer", keyA, keyB)
}

func TestRecallPrefersTheLaterVersionWithoutItsMarks(t *testing.T) {
	h := newHistory(fromFiles(keyA))
	backup := h.Ledger
	later := h.after(0, fromFiles(keyA, keyB)).after(0, fromFiles(keyA)).after(25*time.Hour, fromFiles(keyA)).Ledger
	if !later.MergeWith(backup).Equal(later) {
		t.Error("an earlier version changed a later one")
	}
	h.Ledger = backup
	h.store(backup.MergeWith(later))
	h.after(2*time.Hour, fromFiles(keyA)).publishes(t, "after the remembered last call would have ended", keyA, keyB)
}

func TestRecover(t *testing.T) {
	h := newHistory(fromFiles(keyA, keyB, keyC))
	backup := h.Ledger
	fork := testkeys.Must(backup.Revoke(keyC).AsNextVersionOf(backup))
	h.store(h.Revoke(keyB))
	latest := h.Ledger
	jwks := testkeys.Must(h.StoredJWKS())
	tags := ProviderTags{IsIrsads: true, Ledger: latest.Tag(), Record: latest.Record()}
	takenOver := testkeys.Must(latest.Claim(fromFiles(keyC), keys.Set{}))
	unrelated := newHistory(fromFiles(keyA, keyB, keyC)).Revoke(keyA)
	unsealed := append(issuer.JWKS(set(keyA, keyB)), strings.Repeat(" ", 200)...)

	for name, test := range map[string]struct {
		stored    Stored
		witnesses Witnesses
		want      Verdict
	}{
		"nothing at all": {Stored{}, Witnesses{}, New},
		"the latest": {
			Stored{Ledger: &latest}, Witnesses{Copy: &backup, JWKS: jwks, HasJWKS: true, Provider: tags}, Current,
		},
		"only a CA":                     {Stored{}, Witnesses{HasOtherState: true}, Lost},
		"only a JWKS":                   {Stored{}, Witnesses{JWKS: jwks, HasJWKS: true}, Lost},
		"only a provider":               {Stored{}, Witnesses{Provider: tags}, Lost},
		"only damage":                   {Stored{IsDamaged: true}, Witnesses{}, Lost},
		"none, and a copy":              {Stored{}, Witnesses{Copy: &latest, JWKS: jwks, HasJWKS: true}, Restored},
		"none, and a JWKS with no seal": {Stored{}, Witnesses{Copy: &latest, JWKS: unsealed, HasJWKS: true}, Lost},
		"none, and a copy that is old":  {Stored{}, Witnesses{Copy: &backup, JWKS: jwks, HasJWKS: true}, BehindJWKS},
		"damage, and a copy":            {Stored{IsDamaged: true}, Witnesses{Copy: &latest}, Damaged},
		"a backup, and a copy":          {Stored{Ledger: &backup}, Witnesses{Copy: &latest}, Restored},
		"a backup, and the provider":    {Stored{Ledger: &backup}, Witnesses{Provider: tags}, Restored},
		"a backup, and the JWKS":        {Stored{Ledger: &backup}, Witnesses{JWKS: jwks, HasJWKS: true}, BehindJWKS},
		"a backup that was written to":  {Stored{Ledger: &fork}, Witnesses{JWKS: jwks, HasJWKS: true}, BehindJWKS},
		"a backup from before a take-over": {
			Stored{Ledger: &latest}, Witnesses{Provider: ProviderTags{Record: takenOver.Record()}}, BehindProvider,
		},
		"another ledger's provider": {
			Stored{Ledger: &latest}, Witnesses{Provider: ProviderTags{Ledger: unrelated.Tag()}}, Replaced,
		},
		"another ledger's provider, in a process that has accepted this ledger": {
			Stored{Ledger: &latest}, Witnesses{Copy: &latest, HasAcceptedStored: true, Provider: ProviderTags{Ledger: unrelated.Tag()}}, Current,
		},
		"another ledger's provider, in a process that has accepted that ledger": {
			Stored{Ledger: &latest},
			Witnesses{Copy: &unrelated, HasAcceptedStored: true, Provider: ProviderTags{Ledger: unrelated.Tag()}},
			Replaced,
		},
		"a record with another ledger's seal": {
			Stored{Ledger: &latest}, Witnesses{Provider: ProviderTags{Record: unrelated.Record()}}, Current,
		},
	} {
		got := Recover(test.stored, test.witnesses)
		if got.Verdict != test.want {
			t.Errorf("%s: got the verdict %d, want %d", name, got.Verdict, test.want)
		}
		if published := testkeys.Must(got.Published()); got.IsServable() && !published.Equal(set(keyA, keyC)) {
			t.Errorf("%s: would serve %v", name, published)
		}
		if got.ID == "" || got.IsServable() {
			continue
		}
		confirmed := testkeys.Must(got.Confirm(test.witnesses, set(keyA, keyC)).AsNextVersionOf(got.Ledger))
		if again := Recover(Stored{Ledger: &confirmed}, test.witnesses); again.Verdict != Current {
			t.Errorf("%s: got the verdict %d after a person has confirmed it", name, again.Verdict)
		}
	}
}

func TestRevocationsBeyondTheProvidersRecordNeedAPerson(t *testing.T) {
	backup := newHistory(fromFiles(keyA)).Ledger
	latest := backup
	for revoked := 1; revoked <= maxDigestsInTag+1; revoked++ {
		latest = latest.Revoke(testkeys.New())
		tags := ProviderTags{Record: latest.Record()}
		got := Recover(Stored{Ledger: &backup}, Witnesses{Provider: tags})
		fits := revoked <= maxDigestsInTag
		if got.IsServable() != fits || got.MissingRevocations(tags) != max(0, revoked-maxDigestsInTag) || len(tags.Record) > 256 {
			t.Errorf("with %d revocations: got the verdict %d from %q", revoked, got.Verdict, tags.Record)
		}
	}
}

func TestStoredLedgerWinsOverACopyOfTheSameSerial(t *testing.T) {
	backup := newHistory(fromFiles(keyA)).Ledger
	continueWith := func(added keys.Key) Ledger {
		return testkeys.Must(backup.Retain(set(added)).AsNextVersionOf(backup))
	}
	stored, remembered := continueWith(keyB), continueWith(keyC)
	remembered.Revision += 10
	if got := stored.MergeWith(remembered); got.Epoch != stored.Epoch {
		t.Error("the copy won, which the stored JWKS would contradict for ever")
	}
}
