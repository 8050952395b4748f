package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/keys"
)

// A KeyState says where a key stands.
type KeyState string

// The states. A key is in the JWKS in the first four.
const (
	Active     KeyState = "active"
	Missing    KeyState = "missing"
	AtLastCall KeyState = "last-call"
	Staged     KeyState = "staged"
	Revoked    KeyState = "revoked"
	// Unpublished is a source's key that the ledger lacks.
	Unpublished KeyState = "unpublished"
	// FromSource is a source's key where irsad hosts nothing, and so keeps no record of keys.
	FromSource KeyState = "seen"
)

// A KeyStatus is one key, as the ledger and this process's sources have it.
type KeyStatus struct {
	ID        string    `json:"kid"`
	Algorithm string    `json:"alg,omitempty"`
	State     KeyState  `json:"state"`
	Sources   []string  `json:"sources"`
	FirstSeen time.Time `json:"first_seen,omitzero"`
	// DropsAt is the earliest time at which a missing key is unpublished.
	DropsAt time.Time `json:"drops_at,omitzero"`
	// SecondsLeft counts down to DropsAt, by the store's clock.
	SecondsLeft *int64 `json:"seconds_left,omitempty"`
}

// ListKeys returns all that it could learn, along with the errors of what failed.
func (r *Reconciler) ListKeys(ctx context.Context) ([]KeyStatus, []Warning, error) {
	var stored storedLedger
	var err error
	unrecorded := FromSource
	if r.Host != nil {
		if stored, err = r.readLedger(ctx); err == nil && stored.damage == nil {
			unrecorded = Unpublished
		}
	}
	v := r.Sources.look(ctx, nil)
	warnings := v.warnings()
	if unrecorded == Unpublished && !stored.isKnown() {
		warnings = append(warnings, Warning{NoLedger, fmt.Sprintf("there is no ledger at %s, so every key shows as unpublished; if irsad has run, pass its settings, --state and --state-dir included", r.Ledger)})
	}
	return describeKeys(stored, v, r.Retention, unrecorded), warnings, errors.Join(err, stored.damage, v.err())
}

func describeKeys(stored storedLedger, v view, retention ledger.Retention, unrecorded KeyState) []KeyStatus {
	l, statuses := stored.known, []KeyStatus{}
	add := func(key keys.Key, state KeyState, firstSeen, dropsAt time.Time) {
		if l.IsRevoked(key) {
			state = Revoked
		}
		if !slices.ContainsFunc(statuses, func(s KeyStatus) bool { return s.ID == key.ID() }) {
			status := KeyStatus{ID: key.ID(), Algorithm: key.Algorithm(), State: state, Sources: v.sourcesOf(key), FirstSeen: firstSeen, DropsAt: dropsAt}
			if !dropsAt.IsZero() && stored.snapshot.Exists {
				status.SecondsLeft = new(int64(max(0, dropsAt.Sub(stored.snapshot.Now).Seconds())))
			}
			statuses = append(statuses, status)
		}
	}
	for _, entry := range l.Keys {
		add(entry.Key, stateOf(entry), entry.FirstSeen.Time(), l.RetentionFor(retention).DropTime(entry))
	}
	for _, staged := range l.Staged {
		add(staged.Key, Staged, staged.At.Time(), time.Time{})
	}
	for _, key := range slices.Concat(v.FromCluster.Keys(), v.FromFiles.Keys()) {
		add(key, unrecorded, time.Time{}, time.Time{})
	}
	for _, revoked := range l.Revoked {
		if !slices.ContainsFunc(statuses, func(s KeyStatus) bool { return s.ID == revoked.ID }) {
			statuses = append(statuses, KeyStatus{ID: revoked.ID, State: Revoked, Sources: []string{}})
		}
	}
	return statuses
}

func stateOf(entry ledger.Entry) KeyState {
	switch {
	case entry.LastCall.IsSet():
		return AtLastCall
	case entry.MissingSince.IsSet():
		return Missing
	}
	return Active
}
