package ledger

import "testing"

func TestChooseCA(t *testing.T) {
	l := Ledger{}.WithCA("old", "").WithCA("ca", "")
	for name, test := range map[string]struct {
		ledger     Ledger
		found      CAs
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
		if got := test.ledger.ChooseCA(test.found, test.mayReplace); got != test.want {
			t.Errorf("%s: got %+v, want %+v", name, got, test.want)
		}
	}
}
