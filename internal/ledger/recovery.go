package ledger

import (
	"slices"

	"github.com/irsad/irsad/keys"
)

// Recall mends l, as it was just read, from one that this process read earlier.
// No revocation is ever lost, and a version from a backup gives way to a later one.
func (l Ledger) Recall(earlier Ledger) Ledger {
	if l.Issuer != earlier.Issuer {
		return l
	}
	if l.ID == earlier.ID && l.Serial < earlier.Serial {
		return earlier.Unmarked().withRevocations(l.Revoked...)
	}
	return l.withRevocations(earlier.Revoked...)
}

// Unmarked readies a copy for use in place of the ledger. Its marks may have been cleared since.
func (l Ledger) Unmarked() Ledger {
	l.Keys, l.Thumbprints = slices.Clone(l.Keys), slices.Clone(l.Thumbprints)
	for i := range l.Keys {
		l.Keys[i].Absence = Absence{}
	}
	for i := range l.Thumbprints {
		l.Thumbprints[i].Absence = Absence{}
	}
	return l
}

// CatchUp rids a ledger from a backup of the keys that a later version's JWKS lacks.
func (l Ledger) CatchUp(published keys.Set, serial uint64) Ledger {
	l = l.Unmarked().without(func(key keys.Key) bool { return !published.Has(key) })
	l.Serial, l.Epoch, l.Rotation = serial, "", nil // with no epoch, it is given the next serial
	return l
}

// Retain keeps keys that were published with no ledger to speak for them, and that a
// person has confirmed, for one retention: tokens signed by them may be in use.
func (l Ledger) Retain(published keys.Set) Ledger { return l.withKeys(published, thisWrite) }

// Newcomers returns the keys that have entered since earlier, other than by being staged.
func (l Ledger) Newcomers(earlier Ledger) (newcomers []keys.Key) {
	for _, entry := range l.Keys {
		if !earlier.holds(entry.Key) && !l.rotatesTo(entry.Key) {
			newcomers = append(newcomers, entry.Key)
		}
	}
	return newcomers
}
