package ledger

import (
	"slices"
	"time"
)

// Settings holds the settings that all processes of an issuer must agree on, whatever flags each was started with.
type Settings struct {
	KeyRetention Retention `json:"key_retention"`
	// Audiences is empty until a user chooses audiences explicitly.
	Audiences []string       `json:"audiences"`
	Unknown   unknownMembers `json:",embed"`
}

// MarshalText returns a duration such as 25h0m0s.
func (r Retention) MarshalText() ([]byte, error) { return []byte(time.Duration(r).String()), nil }

// UnmarshalText reads what MarshalText writes.
func (r *Retention) UnmarshalText(text []byte) error {
	duration, err := time.ParseDuration(string(text))
	*r = Retention(duration)
	return err
}

// RetentionFor returns the retention that a process must use if it was started with own.
// The longer of that and the recorded one wins, so that no process drops a key that another is meant to keep.
func (l Ledger) RetentionFor(own Retention) Retention { return max(l.Settings.KeyRetention, own) }

// WithRetention records a longer retention at once, and a shorter one only with a person's consent.
func (l Ledger) WithRetention(own Retention, mayShorten bool) Ledger {
	if !mayShorten {
		own = l.RetentionFor(own)
	}
	l.Settings.KeyRetention = own
	return l
}

// WithAudiences records the audiences that a process was started with.
// A process should call it only once, or two processes with different audiences would keep overwriting each other.
func (l Ledger) WithAudiences(chosen []string) Ledger {
	l.Settings.Audiences = slices.Clone(chosen)
	return l
}
