package ledger

import "time"

// A key that the cluster no longer has ages out in three steps:
//
//  1. A pass in which every source answered, and none listed the key, sets MissingSince. The key stays published,
//     because tokens that it signed may still be in use.
//  2. Once the retention has passed, such a pass sets LastCall. The key still stays, because the other processes may
//     have been down all that time, and need a chance to say that they have it.
//  3. Once the grace period has passed after that, such a pass drops the key.
//
// A process whose sources list the key clears both stamps, unless MissingSince is recent; see afterSeen.
// The next key of a rotation counts as listed. Thumbprints age out by the same rule.

// Retention is how long a missing key stays published before its grace period begins.
type Retention time.Duration

// gracePeriod is how long a key stays after LastCall.
// It is also how old MissingSince must be before a process that sees the key clears it.
func (r Retention) gracePeriod() time.Duration { return min(time.Hour, time.Duration(r)/2) }

// An Absence records how long a key or a thumbprint has been missing. It is zero for one that is in use.
type Absence struct {
	MissingSince Timestamp `json:"missing_since"`
	// LastCall is when the retention was found to be over, and the grace period began.
	LastCall Timestamp `json:"last_call"`
}

// Observe returns the ledger after a process has read its sources: new keys are added, and missing keys age or are dropped.
// s must be the Observation of the [Grant] that Authorize returned, and now is the time by the clock of the ledger's store.
func (l Ledger) Observe(s Observation, retention Retention, now time.Time) (Ledger, error) {
	seen, err := s.Keys()
	if err != nil {
		return l, err
	}
	// A source that failed may have any key. An empty answer is also taken as a failure, because every cluster has a key.
	provesAbsence := s.Complete && seen.Len() > 0

	var kept []Entry
	for _, entry := range l.Keys {
		switch {
		case seen.Has(entry.Key) || l.rotatesTo(entry.Key):
			entry.Absence = entry.afterSeen(retention, now)
		case !provesAbsence:
			// The entry stays as it is: no key is marked or dropped on doubt.
		case entry.hasExpired(retention, now):
			continue // This is where a key is dropped.
		default:
			entry.Absence = entry.afterMissed(retention, now)
		}
		kept = append(kept, entry)
	}
	l.Keys = kept
	return l.withKeysAdded(seen, Timestamp{}), nil
}

// afterSeen clears a last call at once, but leaves a recent MissingSince. Nodes may hold different keys for days,
// and they would write the ledger without end if each cleared at once what the other had set.
func (a Absence) afterSeen(retention Retention, now time.Time) Absence {
	if a.LastCall.IsSet() || a.MissingSince.isOlderThan(retention.gracePeriod(), now) {
		return Absence{}
	}
	return a
}

// afterMissed starts the retention, or the last call once the retention is over.
// It also withdraws a last call that was made under a shorter retention than the present one.
func (a Absence) afterMissed(retention Retention, now time.Time) Absence {
	return Absence{
		MissingSince: a.MissingSince.orThisWrite(),
		LastCall:     a.LastCall.setWhile(a.isRetentionOver(retention, now)),
	}
}

func (a Absence) isRetentionOver(retention Retention, now time.Time) bool {
	return a.MissingSince.isOlderThan(time.Duration(retention), now)
}

// hasExpired reports whether both the retention and the last call are over.
func (a Absence) hasExpired(retention Retention, now time.Time) bool {
	return a.isRetentionOver(retention, now) && a.LastCall.isOlderThan(retention.gracePeriod(), now)
}

// DropTime returns the earliest time at which a key is dropped if no source lists it again.
// It is zero for a key that is not missing, or whose latest stamp is not stored yet.
func (r Retention) DropTime(entry Entry) time.Time {
	lastCall := entry.LastCall.Time()
	missingSince := entry.MissingSince.Time()
	switch {
	case !lastCall.IsZero():
		return lastCall.Add(r.gracePeriod())
	case !missingSince.IsZero() && !entry.LastCall.IsSet():
		return missingSince.Add(time.Duration(r) + r.gracePeriod())
	}
	return time.Time{}
}
