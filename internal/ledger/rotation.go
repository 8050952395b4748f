package ledger

import (
	"fmt"
	"slices"
	"time"

	"github.com/irsad/irsad/keys"
)

// A Rotation is a planned change of the signing key. It waits twice: for caches to pick up the next key, and for the
// tokens of the old keys to expire. The ledger records when each wait began, because that cannot be observed later.
type Rotation struct {
	Next keys.Key `json:"jwk"`
	// Retiring are the IDs of the keys that were published when the rotation began.
	Retiring []string `json:"retiring"`
	// PublicSince is when Next was first fetched from the issuer URL.
	PublicSince Timestamp `json:"public_since"`
	// SigningSince is when every API server was first seen to sign with Next.
	SigningSince Timestamp      `json:"signing_since"`
	Unknown      unknownMembers `json:",embed"`
}

// Retires reports whether key is one of the old keys that the rotation replaces.
func (r *Rotation) Retires(key keys.Key) bool { return slices.Contains(r.Retiring, key.ID()) }

func (l Ledger) rotatesTo(key keys.Key) bool { return l.Rotation != nil && l.Rotation.Next == key }

// RotateTo begins a rotation to next, or continues it. It stages next unless the ledger holds that key already.
func (l Ledger) RotateTo(next keys.Key) (Ledger, error) {
	switch {
	case l.Rotation != nil && l.Rotation.Next != next:
		return l, fmt.Errorf("a rotation to the key %s is under way; finish it with `irsad keys rotate`, or end it with --abort",
			l.Rotation.Next.ID())
	case l.IsRevoked(next):
		return l, fmt.Errorf("the key %s is revoked, and is never published again; create another with `irsad keys generate`", next.ID())
	case l.IsIDTaken(next):
		return l, fmt.Errorf("another published key has the key ID %q; give the next key an ID of its own", next.ID())
	}
	if l.Rotation == nil {
		l.Rotation = &Rotation{Next: next, Retiring: []string{}}
		for _, entry := range l.Keys {
			if entry.Key.Fingerprint() != next.Fingerprint() {
				l.Rotation.Retiring = append(l.Rotation.Retiring, entry.Key.ID())
			}
		}
	}
	if !slices.Contains(l.heldKeys(), next) {
		l = l.NotePublic(false) // No cache can have a key that is only now staged, so that wait starts again.
		l.Staged = append(slices.Clone(l.Staged), Staged{Key: next, At: thisWrite})
	}
	return l, nil
}

// NotePublic starts the wait for caches if the issuer URL serves the next key, and otherwise resets it. It requires a rotation.
func (l Ledger) NotePublic(isPublic bool) Ledger {
	rotation := *l.Rotation
	rotation.PublicSince = rotation.PublicSince.setWhile(isPublic)
	l.Rotation = &rotation
	return l
}

// NoteSigning starts the wait for old tokens if every API server signs with the next key, and otherwise resets it. It requires a rotation.
func (l Ledger) NoteSigning(allSign bool) Ledger {
	rotation := *l.Rotation
	rotation.SigningSince = rotation.SigningSince.setWhile(allSign)
	l.Rotation = &rotation
	return l
}

// RetiringKeysInUse returns the retiring keys that some process's sources have listed within the retention. It requires a rotation.
func (l Ledger) RetiringKeysInUse(retention Retention, now time.Time) (shown []keys.Key) {
	for _, entry := range l.Keys {
		if l.Rotation.Retires(entry.Key) && !entry.isRetentionOver(retention, now) {
			shown = append(shown, entry.Key)
		}
	}
	return shown
}

// RetiresOnlyRevoked reports whether every retiring key is revoked, so that no old token is left to wait for. It requires a rotation.
func (l Ledger) RetiresOnlyRevoked() bool {
	for _, id := range l.Rotation.Retiring {
		if !slices.ContainsFunc(l.Revoked, func(r Revoked) bool { return r.ID == id }) {
			return false
		}
	}
	return len(l.Rotation.Retiring) > 0
}

// FinishRotation drops the retiring keys at once. The caller has waited for their tokens to expire.
func (l Ledger) FinishRotation() Ledger {
	l = l.withKeysRemoved(l.Rotation.Retires)
	l.Rotation = nil
	return l
}

// AbortRotation ends a rotation and drops the staged keys. If a source has listed the next key, that key ages out like any other.
func (l Ledger) AbortRotation() Ledger {
	l.Staged = nil
	l.Rotation = nil
	return l
}
