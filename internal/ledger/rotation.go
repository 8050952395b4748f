package ledger

import (
	"fmt"
	"slices"
	"time"

	"github.com/irsad/irsad/keys"
)

// A Rotation records what cannot be seen again later: when its two waits began.
type Rotation struct {
	Next keys.Key `json:"jwk"`
	// Retiring are the IDs of the keys that were published when it began.
	Retiring []string `json:"retiring"`
	// PublicSince is when Next was first fetched from the issuer URL.
	PublicSince Stamp `json:"public_since"`
	// SigningSince is when every API server was first seen to sign with Next.
	SigningSince Stamp   `json:"signing_since"`
	Unknown      unknown `json:",embed"`
}

// Retires reports whether key is one of the old ones.
func (r *Rotation) Retires(key keys.Key) bool { return slices.Contains(r.Retiring, key.ID()) }

func (l Ledger) rotatesTo(key keys.Key) bool { return l.Rotation != nil && l.Rotation.Next == key }

// RotateTo begins a rotation, or goes on with the same one. It stages next unless that is published.
func (l Ledger) RotateTo(next keys.Key) (Ledger, error) {
	switch {
	case l.Rotation != nil && l.Rotation.Next != next:
		return l, fmt.Errorf("a rotation to the key %s is under way; finish it with `irsad keys rotate`, or end it with --abort", l.Rotation.Next.ID())
	case l.IsRevoked(next):
		return l, fmt.Errorf("the key %s is revoked, and is never published again; make another with `irsad keys generate`", next.ID())
	case l.IsIDTaken(next):
		return l, fmt.Errorf("the key ID %q is on another published key; give the next key an ID of its own", next.ID())
	}
	if l.Rotation == nil {
		l.Rotation = &Rotation{Next: next, Retiring: []string{}}
		for _, entry := range l.Keys {
			if entry.Key.Fingerprint() != next.Fingerprint() {
				l.Rotation.Retiring = append(l.Rotation.Retiring, entry.Key.ID())
			}
		}
	}
	if !slices.Contains(l.held(), next) {
		l = l.NotePublic(false)
		l.Staged = append(slices.Clone(l.Staged), Staged{Key: next, At: thisWrite})
	}
	return l, nil
}

// NotePublic starts the wait for caches, or voids it.
func (l Ledger) NotePublic(isPublic bool) Ledger {
	l.Rotation = new(*l.Rotation)
	l.Rotation.PublicSince = l.Rotation.PublicSince.while(isPublic)
	return l
}

// NoteSigning starts the wait for old tokens, or voids it.
func (l Ledger) NoteSigning(allSign bool) Ledger {
	l.Rotation = new(*l.Rotation)
	l.Rotation.SigningSince = l.Rotation.SigningSince.while(allSign)
	return l
}

// StillShown returns the old keys that some process has shown within the retention.
func (l Ledger) StillShown(retention Retention, now time.Time) (shown []keys.Key) {
	for _, entry := range l.Keys {
		if l.Rotation.Retires(entry.Key) && !entry.MissingSince.isOlder(time.Duration(retention), now) {
			shown = append(shown, entry.Key)
		}
	}
	return shown
}

// RetiresOnlyRevoked reports whether the rotation has no token left to protect.
func (l Ledger) RetiresOnlyRevoked() bool {
	return len(l.Rotation.Retiring) > 0 && !slices.ContainsFunc(l.Rotation.Retiring, func(id string) bool {
		return !slices.ContainsFunc(l.Revoked, func(r Revoked) bool { return r.ID == id })
	})
}

// FinishRotation drops the old keys, whose tokens the rotation has waited out.
func (l Ledger) FinishRotation() Ledger {
	l = l.without(l.Rotation.Retires)
	l.Rotation = nil
	return l
}

// AbortRotation drops what is staged. A key that a source has shown goes by the retention.
func (l Ledger) AbortRotation() Ledger {
	l.Staged, l.Rotation = nil, nil
	return l
}
