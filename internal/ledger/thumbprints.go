package ledger

import (
	"slices"
	"time"
)

// A Thumbprint records a CA thumbprint that irsad added to a provider, and therefore may remove again.
type Thumbprint struct {
	ProviderARN string    `json:"provider_arn"`
	SHA1        string    `json:"sha1"`
	At          Timestamp `json:"at"`
	Absence
	Unknown unknownMembers `json:",embed"`
}

// ThumbprintsOn returns the thumbprints that irsad added to a provider, oldest first.
func (l Ledger) ThumbprintsOn(providerARN string) []string {
	var own []string
	for _, thumbprint := range l.Thumbprints {
		if thumbprint.ProviderARN == providerARN {
			own = append(own, thumbprint.SHA1)
		}
	}
	return own
}

// WithThumbprints records that irsad has added thumbprints to a provider, or removed some from it.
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

// ObserveThumbprints ages a provider's unused thumbprints by the rule in key_aging.go. It does not remove them at once,
// because a host may answer with two certificate chains in turn. It returns the thumbprints that are due to be removed.
// Their records stay until the caller has removed them from the provider, and has called WithThumbprints.
func (l Ledger) ObserveThumbprints(providerARN string, inUse []string, retention Retention, now time.Time) (_ Ledger, due []string) {
	l.Thumbprints = slices.Clone(l.Thumbprints)
	for i, thumbprint := range l.Thumbprints {
		switch {
		case thumbprint.ProviderARN != providerARN || len(inUse) == 0:
			// If no chain was seen, nothing shows that a thumbprint is unused.
		case slices.Contains(inUse, thumbprint.SHA1):
			l.Thumbprints[i].Absence = thumbprint.afterSeen(retention, now)
		case thumbprint.hasExpired(retention, now):
			due = append(due, thumbprint.SHA1)
		default:
			l.Thumbprints[i].Absence = thumbprint.afterMissed(retention, now)
		}
	}
	return l, due
}
