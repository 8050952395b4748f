package ledger

import (
	"slices"
	"testing"
)

func TestOnlyConsentShortensTheRetention(t *testing.T) {
	l := Ledger{}.WithRetention(2*retention, false)
	for name, test := range map[string]struct {
		ledger Ledger
		want   Retention
	}{
		"a shorter one":      {l.WithRetention(retention, false), 2 * retention},
		"a longer one":       {l.WithRetention(3*retention, false), 3 * retention},
		"shorter by consent": {l.WithRetention(retention, true), retention},
	} {
		if got := test.ledger.RetentionFor(retention); got != test.want {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
	}
}

func TestOnlyARepairThatKeepsReturningIsReported(t *testing.T) {
	var repairs Repairs
	var repeated []string
	for pass := range 3 * rememberedPasses {
		made := []string{"often"}
		if pass%(rememberedPasses/2) == 0 {
			made = append(made, "now and then")
		}
		repairs, repeated = repairs.After(made)
		if slices.Contains(repeated, "often") != (pass+1 >= tooManyRepairs) || slices.Contains(repeated, "now and then") {
			t.Errorf("pass %d: got %q", pass, repeated)
		}
	}
	for range rememberedPasses {
		repairs, repeated = repairs.After(nil)
	}
	if len(repeated) > 0 {
		t.Errorf("after a calm: got %q", repeated)
	}
}
