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

func TestRecover(t *testing.T) {
	h := newHistory(fromFiles(a, b, c))
	backup := h.Ledger
	fork := testkeys.Must(backup.Revoke(c).Succeeding(backup))
	h.store(h.Revoke(b))
	latest, jwks := h.Ledger, testkeys.Must(h.StoredJWKS())
	tags := ProviderTags{IsIrsads: true, Ledger: latest.Tag(), Record: latest.Record()}
	takenOver := testkeys.Must(latest.Claim(fromFiles(c), keys.Set{}))
	stranger := newHistory(fromFiles(a, b, c)).Revoke(a)
	spaces := append(issuer.JWKS(set(a, b)), strings.Repeat(" ", 200)...)

	for name, test := range map[string]struct {
		stored    Stored
		witnesses Witnesses
		want      Verdict
	}{
		"nothing at all":                   {Stored{}, Witnesses{}, New},
		"the latest":                       {Stored{Ledger: &latest}, Witnesses{Copy: &backup, JWKS: jwks, HasJWKS: true, Provider: tags}, Sound},
		"only a CA":                        {Stored{}, Witnesses{HasTrace: true}, Lost},
		"only a JWKS":                      {Stored{}, Witnesses{JWKS: jwks, HasJWKS: true}, Lost},
		"only a provider":                  {Stored{}, Witnesses{Provider: tags}, Lost},
		"only damage":                      {Stored{IsDamaged: true}, Witnesses{}, Lost},
		"none, and a copy":                 {Stored{}, Witnesses{Copy: &latest, JWKS: jwks, HasJWKS: true}, Mended},
		"none, and a JWKS with no seal":    {Stored{}, Witnesses{Copy: &latest, JWKS: spaces, HasJWKS: true}, Lost},
		"none, and a copy that is old":     {Stored{}, Witnesses{Copy: &backup, JWKS: jwks, HasJWKS: true}, BehindJWKS},
		"damage, and a copy":               {Stored{IsDamaged: true}, Witnesses{Copy: &latest}, Damaged},
		"a backup, and a copy":             {Stored{Ledger: &backup}, Witnesses{Copy: &latest}, Mended},
		"a backup, and the provider":       {Stored{Ledger: &backup}, Witnesses{Provider: tags}, Mended},
		"a backup, and the JWKS":           {Stored{Ledger: &backup}, Witnesses{JWKS: jwks, HasJWKS: true}, BehindJWKS},
		"a backup that was written to":     {Stored{Ledger: &fork}, Witnesses{JWKS: jwks, HasJWKS: true}, BehindJWKS},
		"a backup from before a take-over": {Stored{Ledger: &latest}, Witnesses{Provider: ProviderTags{Record: takenOver.Record()}}, BehindProvider},
		"another ledger's provider":        {Stored{Ledger: &latest}, Witnesses{Provider: ProviderTags{Ledger: stranger.Tag()}}, Replaced},
		"a record with a stranger's seal":  {Stored{Ledger: &latest}, Witnesses{Provider: ProviderTags{Record: stranger.Record()}}, Sound},
	} {
		got := Recover(test.stored, test.witnesses)
		if got.Verdict != test.want {
			t.Errorf("%s: got the verdict %d, want %d", name, got.Verdict, test.want)
		}
		if published := testkeys.Must(got.Published()); got.IsServable() && !published.Equal(set(a, c)) {
			t.Errorf("%s: would serve %v", name, published)
		}
		if got.ID == "" || got.IsServable() {
			continue
		}
		confirmed := testkeys.Must(got.Overrule(test.witnesses, set(a, c)).Succeeding(got.Ledger))
		if again := Recover(Stored{Ledger: &confirmed}, test.witnesses); again.Verdict != Sound {
			t.Errorf("%s: got the verdict %d after a person has confirmed it", name, again.Verdict)
		}
	}
}

func TestRevocationsBeyondTheProvidersRecordNeedAPerson(t *testing.T) {
	backup := newHistory(fromFiles(a)).Ledger
	latest := backup
	for revoked := 1; revoked <= maxRecorded+1; revoked++ {
		latest = latest.Revoke(testkeys.New())
		tags := ProviderTags{Record: latest.Record()}
		got := Recover(Stored{Ledger: &backup}, Witnesses{Provider: tags})
		if fits := revoked <= maxRecorded; got.IsServable() != fits || got.Forgets(tags) != max(0, revoked-maxRecorded) || len(tags.Record) > 256 {
			t.Errorf("with %d revocations: got the verdict %d from %q", revoked, got.Verdict, tags.Record)
		}
	}
}

func TestStoredLedgerWinsOverACopyOfTheSameSerial(t *testing.T) {
	backup := newHistory(fromFiles(a)).Ledger
	goOn := func(added keys.Key) Ledger {
		return testkeys.Must(backup.Retain(set(added)).Succeeding(backup))
	}
	stored, remembered := goOn(b), goOn(c)
	remembered.Revision += 10
	if got := stored.Recall(remembered); got.Epoch != stored.Epoch {
		t.Error("the copy won, which the stored JWKS would contradict for ever")
	}
}

func TestChooseCA(t *testing.T) {
	l := Ledger{}.WithCA("old", "").WithCA("ca", "")
	for name, test := range map[string]struct {
		ledger     Ledger
		at         CAs
		mayReplace bool
		want       CAChoice
	}{
		"the first":                  {Ledger{}, CAs{}, false, CAChoice{MayStore: true}},
		"the stored one":             {l, CAs{Stored: "ca"}, false, CAChoice{Use: "ca", Wanted: "ca"}},
		"lost, with a copy":          {l, CAs{Copies: []string{"old", "ca"}}, true, CAChoice{Use: "ca", Wanted: "ca", MayStore: true}},
		"a retired one is restored":  {l, CAs{Stored: "old", Copies: []string{"ca"}}, false, CAChoice{Use: "ca", Wanted: "ca", MayStore: true}},
		"lost":                       {l, CAs{}, false, CAChoice{Wanted: "ca"}},
		"lost, but for the provider": {Ledger{}, CAs{Tagged: "ca"}, false, CAChoice{Wanted: "ca"}},
		"lost, with consent":         {l, CAs{}, true, CAChoice{Wanted: "ca", MayStore: true}},
		"another":                    {l, CAs{Stored: "new"}, false, CAChoice{Wanted: "ca"}},
		"another, with consent":      {l, CAs{Stored: "new"}, true, CAChoice{Use: "new", Wanted: "ca"}},
	} {
		if got := test.ledger.ChooseCA(test.at, test.mayReplace); got != test.want {
			t.Errorf("%s: got %+v, want %+v", name, got, test.want)
		}
	}
}
