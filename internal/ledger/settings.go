package ledger

import (
	"slices"
	"time"
)

// Settings are those that all processes of an issuer must agree on, whatever each was started with.
type Settings struct {
	KeyRetention Retention `json:"key_retention"`
	// Audiences are empty until someone chooses them.
	Audiences []string `json:"audiences"`
	Unknown   unknown  `json:",embed"`
}

// MarshalText returns a duration such as 25h0m0s.
func (r Retention) MarshalText() ([]byte, error) { return []byte(time.Duration(r).String()), nil }

// UnmarshalText reads what MarshalText writes.
func (r *Retention) UnmarshalText(text []byte) error {
	duration, err := time.ParseDuration(string(text))
	*r = Retention(duration)
	return err
}

// RetentionFor returns the issuer's, for a process that was started with own. The longer one wins.
func (l Ledger) RetentionFor(own Retention) Retention { return max(l.Settings.KeyRetention, own) }

// WithRetention records a longer retention at once, and a shorter one only with a person's consent.
func (l Ledger) WithRetention(own Retention, mayShorten bool) Ledger {
	if !mayShorten {
		own = l.RetentionFor(own)
	}
	l.Settings.KeyRetention = own
	return l
}

// WithAudiences records those that a process was started with. Each process does so once, so two that differ cannot take turns.
func (l Ledger) WithAudiences(chosen []string) Ledger {
	l.Settings.Audiences = slices.Clone(chosen)
	return l
}

// Repairs are those of a process's latest passes, the oldest first.
type Repairs [][]string

const (
	rememberedPasses = 10
	// tooManyRepairs of one kind within those passes show that something else keeps undoing it.
	tooManyRepairs = 3
)

// After adds a pass's repairs, and returns those that have been needed too often.
func (r Repairs) After(repairs []string) (_ Repairs, repeated []string) {
	r = append(slices.Clone(r[max(0, len(r)-rememberedPasses+1):]), repairs)
	counts := map[string]int{}
	for _, repair := range slices.Concat(r...) {
		counts[repair]++
		if counts[repair] == tooManyRepairs {
			repeated = append(repeated, repair)
		}
	}
	return r, repeated
}
