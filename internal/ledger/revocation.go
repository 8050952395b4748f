package ledger

import (
	"slices"

	"github.com/irsad/irsad/internal/lists"
	"github.com/irsad/irsad/keys"
)

// A Revoked key is never published again, under any key ID, even if a source still lists it.
type Revoked struct {
	ID          string         `json:"kid"`
	Fingerprint string         `json:"fingerprint"`
	At          Timestamp      `json:"at"`
	Unknown     unknownMembers `json:",embed"`
}

// IsRevoked reports whether a revocation names either the ID or the fingerprint of key.
func (l Ledger) IsRevoked(key keys.Key) bool {
	if len(l.Revoked) == 0 {
		return false
	}
	fingerprint := key.Fingerprint()
	return slices.ContainsFunc(l.Revoked, func(r Revoked) bool { return r.ID == key.ID() || r.Fingerprint == fingerprint })
}

// Unrevoked returns set without its revoked keys.
func (l Ledger) Unrevoked(set keys.Set) keys.Set {
	unrevoked, _ := keys.NewSet(slices.DeleteFunc(set.Keys(), l.IsRevoked)...) // A subset of a valid set is always valid.
	return unrevoked
}

// Revoke removes key at once and for good. It also ends a rotation to that key.
func (l Ledger) Revoke(key keys.Key) Ledger {
	return l.withRevocations(Revoked{ID: key.ID(), Fingerprint: key.Fingerprint(), At: thisWrite})
}

// WithRevocationsOf revokes every key that another ledger has revoked.
func (l Ledger) WithRevocationsOf(other Ledger) Ledger { return l.withRevocations(other.Revoked...) }

func (l Ledger) withRevocations(revocations ...Revoked) Ledger {
	for _, revoked := range revocations {
		isSame := func(r Revoked) bool { return r.ID == revoked.ID && r.Fingerprint == revoked.Fingerprint }
		if slices.ContainsFunc(l.Revoked, isSame) {
			continue
		}
		l.Revoked = append(slices.Clone(l.Revoked), revoked)
		if l.Rotation != nil && l.IsRevoked(l.Rotation.Next) {
			l.Rotation = nil
		}
		l = l.withKeysRemoved(l.IsRevoked)
	}
	return l
}

// withFingerprintsRevoked takes revocations from the provider's tags, which have no key IDs.
// The fingerprint stands in for the ID, because kube-apiserver derives its key IDs in the same way.
func (l Ledger) withFingerprintsRevoked(fingerprints []string) Ledger {
	for _, fingerprint := range lists.Without(fingerprints, l.revokedFingerprints()...) {
		l = l.withRevocations(Revoked{ID: fingerprint, Fingerprint: fingerprint, At: thisWrite})
	}
	return l
}

// revokedFingerprints returns the fingerprint of each revoked key once, oldest revocation first.
func (l Ledger) revokedFingerprints() []string {
	var fingerprints []string
	for _, revoked := range l.Revoked {
		fingerprints = append(fingerprints, revoked.Fingerprint)
	}
	return lists.Union(fingerprints)
}
