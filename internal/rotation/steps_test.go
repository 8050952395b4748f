package rotation

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/kube/client"
	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/testkeys"
	"github.com/irsad/irsad/keys"
)

var start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func TestEachStepWaitsForItsEvidence(t *testing.T) {
	old, next := testkeys.New(), testkeys.New()
	l := testkeys.Must(ledger.Ledger{Issuer: "https://i", JWKSPath: "k"}.Claim(ledger.Observation{FromFiles: testkeys.Set(old)}, keys.Set{}))
	l = testkeys.Must(testkeys.Must(l.RotateTo(next)).AsNextVersionOf(ledger.Ledger{}))

	s1, s2, both := []string{"1"}, []string{"2"}, []string{"1", "2"}
	public := func(e Evidence) Evidence {
		e.Fetched = true
		e.Public = true
		e.SigningKnown = true
		return e
	}
	untouched := public(Evidence{Lacking: both, Holding: both, SigningOther: both})
	switched := public(Evidence{Holding: both, SigningNext: both})
	now := start
	for _, c := range []struct {
		what     string
		after    time.Duration
		evidence Evidence
		want     Step
	}{
		{"the issuer lacks the key", 0, Evidence{Fetched: true, Lacking: both}, Confirm},
		{"the wait begins when it is public, not when it was staged", 9 * time.Hour, untouched, WaitForCaches},
		{"a JWKS without the key resets the wait", 59 * time.Minute, Evidence{Fetched: true, Lacking: both}, Confirm},
		{"so it begins again", 0, untouched, WaitForCaches},
		{"no answer resets nothing", 59 * time.Minute, Evidence{Lacking: both}, Confirm},
		{"the hour is not over", 0, untouched, WaitForCaches},
		{"the hour is over", 2 * time.Minute, untouched, Verify},
		{"a server that is down may lack the key", 0, public(Evidence{Silent: s2, Holding: s1, SigningOther: s1}), Verify},
		{"all accept it", 0, public(Evidence{Holding: both, SigningOther: both}), Sign},
		{"a server that is down may sign with the old key", 0, public(Evidence{Silent: s2, Holding: s1, SigningNext: s1}), Sign},
		{"nobody can tell which key signs", 0, Evidence{Fetched: true, Public: true, Holding: both}, Sign},
		{"all sign with it", 99 * time.Hour, switched, WaitForTokens},
		{"one goes back", 24 * time.Hour, public(Evidence{Holding: both, SigningOther: s2, SigningNext: s1}), Sign},
		{"so the wait begins again", 0, switched, WaitForTokens},
		{
			"a server that gives no token has dropped the next key",
			24 * time.Hour, Evidence{Fetched: true, Public: true, Lacking: s1, Holding: s1}, Verify,
		},
		{"so it may have signed with the old one", 2 * time.Hour, Evidence{Fetched: true, Public: true, Holding: s1}, Sign},
		{"and the wait begins once more", 0, switched, WaitForTokens},
		{"an old key that left early stays published", 24 * time.Hour, public(Evidence{SigningNext: both}), WaitForTokens},
		{"the tokens have expired", 2 * time.Hour, switched, Remove},
		{"a server that is down may hold the old key", 0, public(Evidence{Silent: s2, SigningNext: s1}), Remove},
		{"another node's irsad shows it", 0, public(Evidence{Elsewhere: s2, SigningNext: s1}), Remove},
		{"none holds it", 0, public(Evidence{SigningNext: both}), Done},
	} {
		now = now.Add(c.after)
		advanced, position := Advance(l, c.evidence, Waits{Caches: time.Hour, Tokens: 25 * time.Hour}, now)
		l = testkeys.Must(ledger.Decode(testkeys.Must(advanced.Encode()), now))
		published := testkeys.Must(l.Published())
		if position.Step != c.want || !published.Has(next) || published.Has(old) == (c.want == Done) {
			t.Fatalf("%s: got the step %s with the keys %s, want %s", c.what, position.Step, published, c.want)
		}
	}
}

func TestPodsThatMayHoldAnOldToken(t *testing.T) {
	pod := func(name, audience string, lifetime, age time.Duration) client.Projection {
		podName := kube.ObjectName{Namespace: "shop", Name: name}
		return client.Projection{Pod: podName, Audience: audience, Lifetime: lifetime, Created: start.Add(-age)}
	}
	got := podDependents([]client.Projection{
		pod("aws", "sts", 72*time.Hour, time.Hour),
		pod("younger", "sts", 99*time.Hour, -time.Second),
		pod("expired", "vault", time.Hour, time.Hour),
		pod("vault", "vault", 100*time.Hour, time.Hour),
		pod("plain", "", 3607*time.Second, time.Hour),
	}, []string{"sts"}, start, start.Add(2*time.Hour))
	want := []Dependent{
		{AWSToken, "shop/aws", start.Add(72*time.Hour + 5*time.Minute)},
		{ProjectedToken, "shop/vault", start.Add(100 * time.Hour)},
		{DefaultToken, "shop/plain", start.AddDate(1, 0, 0)},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if wait := tokenWait(25*time.Hour, got, start); wait != 72*time.Hour+5*time.Minute {
		t.Errorf("the wait is %s", wait)
	}
}
