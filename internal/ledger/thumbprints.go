package ledger

import (
	"slices"
	"time"
)

// A Thumbprint is one that irsad put on a provider, and so may take off.
type Thumbprint struct {
	ProviderARN string `json:"provider_arn"`
	SHA1        string `json:"sha1"`
	At          Stamp  `json:"at"`
	Absence
	Unknown unknown `json:",embed"`
}

// ThumbprintsOn returns those that irsad added to a provider, oldest first.
func (l Ledger) ThumbprintsOn(providerARN string) []string {
	var own []string
	for _, thumbprint := range l.Thumbprints {
		if thumbprint.ProviderARN == providerARN {
			own = append(own, thumbprint.SHA1)
		}
	}
	return own
}

// WithThumbprints records a change that irsad made to a provider.
func (l Ledger) WithThumbprints(providerARN string, added, removed []string) Ledger {
	l.Thumbprints = slices.DeleteFunc(slices.Clone(l.Thumbprints), func(t Thumbprint) bool {
		return t.ProviderARN == providerARN && slices.Contains(removed, t.SHA1)
	})
	for _, sha1 := range added {
		if !slices.Contains(l.ThumbprintsOn(providerARN), sha1) {
			l.Thumbprints = append(l.Thumbprints, Thumbprint{ProviderARN: providerARN, SHA1: sha1, At: thisWrite})
		}
	}
	return l
}

// ObserveThumbprints ages those that are not in use by the rule for keys, as a
// host may answer with two chains in turn. It returns those that are due to go,
// whose records stay until the provider has lost them.
func (l Ledger) ObserveThumbprints(providerARN string, inUse []string, retention Retention, now time.Time) (_ Ledger, due []string) {
	l.Thumbprints = slices.Clone(l.Thumbprints)
	for i, thumbprint := range l.Thumbprints {
		switch {
		case thumbprint.ProviderARN != providerARN || len(inUse) == 0:
		case slices.Contains(inUse, thumbprint.SHA1):
			l.Thumbprints[i].Absence = thumbprint.seen(retention, now)
		case thumbprint.isOver(retention, now):
			due = append(due, thumbprint.SHA1)
		default:
			l.Thumbprints[i].Absence = thumbprint.missed(retention, now)
		}
	}
	return l, due
}
