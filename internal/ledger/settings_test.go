package ledger

import (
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
