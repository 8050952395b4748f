package ledger

import "crypto/rand"

// AsNextVersionOf returns l as the version to be written in place of previous. It fails if the keys cannot be published together.
// It counts up the revision, and also renews the epoch and counts up the serial if the stored JWKS has to change.
func (l Ledger) AsNextVersionOf(previous Ledger) (Ledger, error) {
	after, err := l.Published()
	if err != nil {
		return l, err
	}
	l.Revision = max(l.Revision, previous.Revision) + 1

	before, err := previous.Published()
	haveKeysChanged := err != nil || !before.Equal(after) || len(l.Revoked) != len(previous.Revoked)
	// After a move, the old and the new place must not hold the same bytes, or a teardown could not tell which one the URL serves.
	hasMoved := previous.HasMovedFrom(l.Hosting.Place)
	if l.Epoch == "" || haveKeysChanged || hasMoved {
		l.Epoch = rand.Text()
		l.Serial = max(l.Serial, previous.Serial) + 1
	}
	return l, nil
}
