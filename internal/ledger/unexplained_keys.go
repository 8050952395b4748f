package ledger

import (
	"maps"
	"slices"

	"github.com/irsad/irsad/keys"
)

// UnexplainedKeys tracks, for one process, the keys that someone else has added to the ledger. Whoever holds such a key can assume
// every role, so the process raises an alarm if none of its own sources lists the key.
// It also sets Entry.Unexplained in the ledger, so that a restart does not end the alarm.
//
// A pass calls TrackNewKeys when it reads the ledger, Review when it has read the sources,
// Mark before it writes, and AfterMarkStored afterwards.
type UnexplainedKeys map[keys.Key]keyStatus

type keyStatus int

const (
	// notSuspect is the status of every key that is not in the map.
	notSuspect keyStatus = iota
	// awaitingSources means that the key was added without being staged. A source that has not answered yet may still list it.
	awaitingSources
	// needsMark means that every source has answered, that none lists the key, and that the ledger does not say so yet.
	needsMark
	// alreadyMarked means that Entry.Unexplained has been set. A process sets it only once,
	// or two processes with different sources would set and clear it in turn without end.
	alreadyMarked
	// needsUnmark means that Entry.Unexplained is set, but that one of this process's sources lists the key.
	needsUnmark
)

// TrackNewKeys starts tracking the keys that l has gained since earlier, other than by a rotation.
func (s UnexplainedKeys) TrackNewKeys(l, earlier Ledger) UnexplainedKeys {
	for _, entry := range l.Keys {
		if !earlier.holds(entry.Key) && !l.rotatesTo(entry.Key) && s[entry.Key] == notSuspect {
			s = s.withStatus(entry.Key, awaitingSources)
		}
	}
	return s
}

// Review compares the ledger's keys with what the sources list, and returns the new status of each.
func (s UnexplainedKeys) Review(l Ledger, seen Observation, hasAllAnswered bool) UnexplainedKeys {
	next := UnexplainedKeys{}
	for _, entry := range l.Keys {
		previous := s[entry.Key]
		isMarked := entry.Unexplained.IsSet()
		isListed := seen.FromCluster.Has(entry.Key) || seen.FromFiles.Has(entry.Key)
		switch {
		case isListed && isMarked:
			next[entry.Key] = needsUnmark
		case isListed:
			// A source explains the key, so it is not tracked any more.
		case hasAllAnswered && isMarked:
			next[entry.Key] = alreadyMarked
		case hasAllAnswered && previous == awaitingSources:
			next[entry.Key] = needsMark
		case previous != notSuspect && previous != needsUnmark:
			next[entry.Key] = previous
		}
	}
	return next
}

// Unexplained returns the keys that call for an alarm.
func (s UnexplainedKeys) Unexplained(l Ledger) (found []keys.Key) {
	for _, entry := range l.Keys {
		if s[entry.Key] == needsMark || s[entry.Key] == alreadyMarked {
			found = append(found, entry.Key)
		}
	}
	return found
}

// Mark returns the ledger with Entry.Unexplained set or cleared as Review has found.
func (s UnexplainedKeys) Mark(l Ledger) Ledger {
	l.Keys = slices.Clone(l.Keys)
	for i, entry := range l.Keys {
		status := s[entry.Key]
		if status == needsMark || status == needsUnmark {
			l.Keys[i].Unexplained = entry.Unexplained.setWhile(status == needsMark)
		}
	}
	return l
}

// AfterMarkStored returns the statuses after the ledger from Mark has been stored.
func (s UnexplainedKeys) AfterMarkStored() UnexplainedKeys {
	for key, status := range s {
		if status == needsMark {
			s = s.withStatus(key, alreadyMarked)
		}
	}
	return s
}

// withStatus returns a changed copy of the map.
func (s UnexplainedKeys) withStatus(key keys.Key, status keyStatus) UnexplainedKeys {
	next := UnexplainedKeys{}
	maps.Copy(next, s)
	next[key] = status
	return next
}
