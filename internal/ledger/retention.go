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
		case seen.Has(entry.Key):
			if entry.LastCall.IsSet() || entry.MissingSince.isOlder(retention.patience(), now) {
				entry.MissingSince, entry.LastCall = Stamp{}, Stamp{}
			}
		case !canMiss:
		case !entry.MissingSince.IsSet():
			entry.MissingSince = thisWrite
		case entry.LastCall.isOlder(retention.patience(), now):
			continue
		case !entry.LastCall.IsSet() && entry.MissingSince.isOlder(time.Duration(retention), now):
			entry.LastCall = thisWrite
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
		if !l.IsRevoked(key) && !l.IsIDTaken(key) && !slices.ContainsFunc(l.Keys, func(e Entry) bool { return e.Key == key }) {
			l.Keys = append(l.Keys, Entry{Key: key, FirstSeen: thisWrite, MissingSince: missingSince})
		}
	}
	slices.SortStableFunc(l.Keys, func(a, b Entry) int { return strings.Compare(a.Key.ID(), b.Key.ID()) })
	l.Staged = slices.DeleteFunc(slices.Clone(l.Staged), func(s Staged) bool { return set.Has(s.Key) })
	return l
}

// Succeeding readies l to replace previous: it checks that the keys can be
// published together, and renews the epoch if they differ from before.
func (l Ledger) Succeeding(previous Ledger) (Ledger, error) {
	after, err := l.Published()
	if err != nil {
		return l, err
	}
	if before, err := previous.Published(); err != nil || l.Epoch == "" || !before.Equal(after) {
		l.Epoch = rand.Text()
	}
	return l, nil
}
