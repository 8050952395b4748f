package ledger

import (
	"slices"

	"github.com/irsad/irsad/internal/lists"
	"github.com/irsad/irsad/keys"
)

// A Revoked key is never published again, under any ID.
type Revoked struct {
	ID          string  `json:"kid"`
	Fingerprint string  `json:"fingerprint"`
	At          Stamp   `json:"at"`
	Unknown     unknown `json:",embed"`
}

// IsRevoked matches the key itself as well as its ID.
func (l Ledger) IsRevoked(key keys.Key) bool {
	if len(l.Revoked) == 0 {
		return false
	}
	fingerprint := key.Fingerprint()
	return slices.ContainsFunc(l.Revoked, func(r Revoked) bool { return r.ID == key.ID() || r.Fingerprint == fingerprint })
}

// Unrevoked returns those of set that may be published.
func (l Ledger) Unrevoked(set keys.Set) keys.Set {
	unrevoked, _ := keys.NewSet(slices.DeleteFunc(set.Keys(), l.IsRevoked)...) // Part of a set is a set.
	return unrevoked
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

// withFingerprintsRevoked is for a witness that has no key IDs. kube-apiserver's are the fingerprints.
func (l Ledger) withFingerprintsRevoked(fingerprints []string) Ledger {
	for _, fingerprint := range lists.Without(fingerprints, l.revokedFingerprints()...) {
		l = l.withRevocations(Revoked{ID: fingerprint, Fingerprint: fingerprint, At: thisWrite})
	}
	return l
}

// revokedFingerprints has each key once, the oldest first.
func (l Ledger) revokedFingerprints() (fingerprints []string) {
	for _, revoked := range l.Revoked {
		fingerprints = append(fingerprints, revoked.Fingerprint)
	}
	return lists.Union(fingerprints)
}

// WithRevocationsOf adds all that another ledger has revoked.
func (l Ledger) WithRevocationsOf(other Ledger) Ledger { return l.withRevocations(other.Revoked...) }

func (l Ledger) without(unwanted func(keys.Key) bool) Ledger {
	l.Keys = slices.DeleteFunc(slices.Clone(l.Keys), func(e Entry) bool { return unwanted(e.Key) })
	l.Staged = slices.DeleteFunc(slices.Clone(l.Staged), func(s Staged) bool { return unwanted(s.Key) })
	return l
}
