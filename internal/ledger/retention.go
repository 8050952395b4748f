package ledger

import (
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"github.com/irsad/irsad/keys"
)

// Retention is how long a key stays published after it was first missed.
type Retention time.Duration

// patience is both the age at which a holder clears a mark and the length of a
// last call. Clearing at once would make two nodes that disagree write without end.
func (r Retention) patience() time.Duration { return min(time.Hour, time.Duration(r)/2) }

// An Absence is how long a key or a thumbprint has gone unseen.
type Absence struct {
	MissingSince Stamp `json:"missing_since"`
	LastCall     Stamp `json:"last_call"`
}

func (a Absence) seen(retention Retention, now time.Time) Absence {
	if a.LastCall.IsSet() || a.MissingSince.isOlder(retention.patience(), now) {
		return Absence{}
	}
	return a
}

// missed also withdraws a last call that was made under a shorter retention.
func (a Absence) missed(retention Retention, now time.Time) Absence {
	return Absence{
		MissingSince: a.MissingSince.while(true),
		LastCall:     a.LastCall.while(a.MissingSince.isOlder(time.Duration(retention), now)),
	}
}

func (a Absence) isOver(retention Retention, now time.Time) bool {
	return a.MissingSince.isOlder(time.Duration(retention), now) && a.LastCall.isOlder(retention.patience(), now)
}

func (a *Absence) resolve(written time.Time) {
	a.MissingSince.resolve(written)
	a.LastCall.resolve(written)
}

// DropTime returns when the entry goes, at the earliest, if no source shows it
// again. It is zero for a key that is not missing, or whose mark is not yet stored.
func (r Retention) DropTime(entry Entry) time.Time {
	if lastCall := entry.LastCall.Time(); !lastCall.IsZero() {
		return lastCall.Add(r.patience())
	}
	if missing := entry.MissingSince.Time(); !missing.IsZero() && !entry.LastCall.IsSet() {
		return missing.Add(time.Duration(r) + r.patience())
	}
	return time.Time{}
}

// Observe returns the ledger after an admitted sighting, at the store's time now.
func (l Ledger) Observe(s Sighting, retention Retention, now time.Time) (Ledger, error) {
	seen, err := s.Keys()
	if err != nil {
		return l, err
	}
	// An empty answer is doubt, not news that the cluster has no keys.
	canMiss := s.Complete && seen.Len() > 0

	var kept []Entry
	for _, entry := range l.Keys {
		switch {
		case seen.Has(entry.Key) || l.rotatesTo(entry.Key):
			entry.Absence = entry.seen(retention, now)
		case !canMiss:
		case entry.isOver(retention, now):
			continue
		default:
			entry.Absence = entry.missed(retention, now)
		}
		kept = append(kept, entry)
	}
	l.Keys = kept
	return l.withKeys(seen, Stamp{}), nil
}

// withKeys adds the keys that are new and may be published. A staged one stops being staged.
func (l Ledger) withKeys(set keys.Set, missingSince Stamp) Ledger {
	l.Keys = slices.Clone(l.Keys)
	for _, key := range set.Keys() {
		isNew := !slices.ContainsFunc(l.Keys, func(e Entry) bool { return e.Key == key })
		// A key that does not fit waits, so that the ledger can still be written and the others can age out.
		if isNew && !l.IsRevoked(key) && l.HasRoomFor(key) {
			l.Keys = append(l.Keys, Entry{Key: key, FirstSeen: thisWrite, Absence: Absence{MissingSince: missingSince}})
		}
	}
	slices.SortStableFunc(l.Keys, func(a, b Entry) int { return strings.Compare(a.Key.ID(), b.Key.ID()) })
	l.Staged = slices.DeleteFunc(slices.Clone(l.Staged), func(s Staged) bool { return set.Has(s.Key) })
	return l
}

// Succeeding readies l to replace previous: it checks that the keys can be
// published together, and renews the epoch if they or the revocations differ from before.
func (l Ledger) Succeeding(previous Ledger) (Ledger, error) {
	after, err := l.Published()
	if err != nil {
		return l, err
	}
	l.Revision = max(l.Revision, previous.Revision) + 1
	before, err := previous.Published()
	// A copy of the ledger in another place must not give the same JWKS, or a teardown could not tell which one the URL leads to.
	hasMoved := previous.IsKeptForOtherHosting(l.Hosting.Place)
	if err != nil || l.Epoch == "" || hasMoved || !before.Equal(after) || len(l.Revoked) != len(previous.Revoked) {
		l.Epoch, l.Serial = rand.Text(), max(l.Serial, previous.Serial)+1
	}
	return l, nil
}
