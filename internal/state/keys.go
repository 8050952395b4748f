package state

import (
	"slices"
	"time"

	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/source"
	"github.com/irsad/irsad/keys"
)

// A KeyState says where a key is in its life.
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
	// Seen is a source's key where irsad hosts nothing, and so keeps no record of keys.
	Seen KeyState = "seen"
)

// A KeyStatus is one key, as the ledger and this process's sources have it. It is part of the JSON of a pass.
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

// DescribeKeys lists the keys of the ledger, then those that only a source has, which get the state unrecorded, then the revoked ones.
func DescribeKeys(stored Stored, view source.View, retention ledger.Retention, unrecorded KeyState) []KeyStatus {
	known := stored.Known
	statuses := []KeyStatus{}
	add := func(status KeyStatus) {
		if !slices.ContainsFunc(statuses, func(listed KeyStatus) bool { return listed.ID == status.ID }) {
			statuses = append(statuses, status)
		}
	}
	describe := func(key keys.Key, state KeyState, firstSeen time.Time) KeyStatus {
		if known.IsRevoked(key) {
			state = Revoked
		}
		return KeyStatus{ID: key.ID(), Algorithm: key.Algorithm(), State: state, Sources: view.SourcesOf(key), FirstSeen: firstSeen}
	}

	for _, entry := range known.Keys {
		status := describe(entry.Key, stateOf(entry), entry.FirstSeen.Time())
		status.DropsAt = known.RetentionFor(retention).DropTime(entry)
		if !status.DropsAt.IsZero() && stored.Snapshot.Exists {
			status.SecondsLeft = new(int64(max(0, status.DropsAt.Sub(stored.Snapshot.Now).Seconds())))
		}
		add(status)
	}
	for _, staged := range known.Staged {
		add(describe(staged.Key, Staged, staged.At.Time()))
	}
	for _, key := range slices.Concat(view.FromCluster.Keys(), view.FromFiles.Keys()) {
		add(describe(key, unrecorded, time.Time{}))
	}
	for _, revoked := range known.Revoked {
		add(KeyStatus{ID: revoked.ID, State: Revoked, Sources: []string{}})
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
