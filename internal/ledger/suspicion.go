package ledger

import (
	"maps"
	"slices"

	"github.com/irsad/irsad/keys"
)

// Suspicions are one process's view of the keys that others have put into the ledger.
// The process marks a key that it cannot explain in the ledger too, so that a restart does not end the alarm.
type Suspicions map[keys.Key]suspicion

type suspicion int

const (
	// arrived is a key that came without being staged. A source that is down may yet explain it.
	arrived suspicion = iota + 1
	// unexplained is one that no source showed, though all answered.
	unexplained
	// marked is one that has had its mark. A process sets that only once, so two with different sources cannot take turns at it.
	marked
	// shown is one that has a mark, and that a source here shows.
	shown
)

// Notice adds the keys that have entered l since earlier, other than by being staged.
func (s Suspicions) Notice(l, earlier Ledger) Suspicions {
	for _, entry := range l.Keys {
		if !earlier.holds(entry.Key) && !l.rotatesTo(entry.Key) && s[entry.Key] == 0 {
			s = s.with(entry.Key, arrived)
		}
	}
	return s
}

// Review compares the ledger's keys with what the sources show.
func (s Suspicions) Review(l Ledger, seen Sighting, hasAllAnswered bool) Suspicions {
	next := Suspicions{}
	for _, entry := range l.Keys {
		key, was, isMarked := entry.Key, s[entry.Key], entry.Unexplained.IsSet()
		isShown := seen.FromCluster.Has(key) || seen.FromFiles.Has(key)
		switch {
		case isShown && isMarked:
			next[key] = shown
		case isShown:
		case hasAllAnswered && isMarked:
			next[key] = marked
		case hasAllAnswered && was == arrived:
			next[key] = unexplained
		case was != 0 && was != shown:
			next[key] = was
		}
	}
	return next
}

// Unexplained returns the keys that call for an alarm.
func (s Suspicions) Unexplained(l Ledger) (found []keys.Key) {
	for _, entry := range l.Keys {
		if s[entry.Key] == unexplained || s[entry.Key] == marked {
			found = append(found, entry.Key)
		}
	}
	return found
}

// Mark returns the ledger with this process's findings.
func (s Suspicions) Mark(l Ledger) Ledger {
	l.Keys = slices.Clone(l.Keys)
	for i, entry := range l.Keys {
		if found := s[entry.Key]; found == unexplained || found == shown {
			l.Keys[i].Unexplained = entry.Unexplained.while(found == unexplained)
		}
	}
	return l
}

// Marked is for when the store has the ledger that Mark returned.
func (s Suspicions) Marked() Suspicions {
	for key, found := range s {
		if found == unexplained {
			s = s.with(key, marked)
		}
	}
	return s
}

func (s Suspicions) with(key keys.Key, found suspicion) Suspicions {
	next := Suspicions{}
	maps.Copy(next, s)
	next[key] = found
	return next
}
