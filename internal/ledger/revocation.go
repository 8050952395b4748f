package ledger

import (
	"slices"

	"github.com/irsad/irsad/keys"
)

// A Revoked key is never published again, under any ID.
type Revoked struct {
	ID          string `json:"kid"`
	Fingerprint string `json:"fingerprint"`
	At          Stamp  `json:"at"`
}

// IsRevoked matches the key itself as well as its ID.
func (l Ledger) IsRevoked(key keys.Key) bool {
	return slices.ContainsFunc(l.Revoked, func(r Revoked) bool {
		return r.ID == key.ID() || r.Fingerprint == key.Fingerprint()
	})
}

// Revoke takes key out at once and for good, and ends a rotation to it.
func (l Ledger) Revoke(key keys.Key) Ledger {
	return l.withRevocations(Revoked{ID: key.ID(), Fingerprint: key.Fingerprint(), At: thisWrite})
}

func (l Ledger) withRevocations(revocations ...Revoked) Ledger {
	for _, revoked := range revocations {
		if !slices.ContainsFunc(l.Revoked, func(r Revoked) bool { return r.ID == revoked.ID && r.Fingerprint == revoked.Fingerprint }) {
			l.Revoked = append(slices.Clone(l.Revoked), revoked)
			if l.Rotation != nil && l.IsRevoked(l.Rotation.Next) {
				l.Rotation = nil
			}
			l = l.without(l.IsRevoked)
		}
	}
	return l
}

func (l Ledger) without(unwanted func(keys.Key) bool) Ledger {
	l.Keys = slices.DeleteFunc(slices.Clone(l.Keys), func(e Entry) bool { return unwanted(e.Key) })
	l.Staged = slices.DeleteFunc(slices.Clone(l.Staged), func(s Staged) bool { return unwanted(s.Key) })
	return l
}
