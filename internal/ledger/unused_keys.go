package ledger

import (
	"slices"

	"github.com/irsad/irsad/internal/lists"
	"github.com/irsad/irsad/keys"
)

// An installer writes a key file on each control-plane node, but the API server can be configured to use another.
// The rules in this file keep the keys of such an unused file out of the JWKS.

// contradictsNodeFile reports whether every API server has answered, and none lists a key of the installer's file.
func (s Observation) contradictsNodeFile() bool {
	return s.Complete && s.FromCluster.Len() > 0 && s.FromNode.Len() > 0 && !s.FromNode.Overlaps(s.FromCluster)
}

// UnusedKeys returns the keys of the installer's file if the node's own API server uses none of them, and otherwise no keys.
func (s Observation) UnusedKeys() keys.Set {
	if s.IsKubeconfigFromDistro && s.contradictsNodeFile() {
		return s.FromNode
	}
	return keys.Set{}
}

// holdsOnlyUnusedKeys reports whether the ledger was created from an unused file alone, before any API server had answered.
func (l Ledger) holdsOnlyUnusedKeys(s Observation) bool {
	held := l.heldKeys()
	unused := s.UnusedKeys()
	isOtherKey := func(key keys.Key) bool { return !unused.Has(key) }
	return l.Owner.ClusterUID == "" && len(held) > 0 && !slices.ContainsFunc(held, isOtherKey)
}

// withUnusedKeysRecorded records whether the installer's file is in use, so that the answer also holds while the API server is down.
func (l Ledger) withUnusedKeysRecorded(s Observation, proof Proof) Ledger {
	switch {
	case !proof.isClusterProven:
		// Only the owner's API server can say which keys are in use.
	case s.FromNode.Overlaps(s.FromCluster):
		l.Sources.UnusedKeys = lists.Without(l.Sources.UnusedKeys, fingerprintsOf(s.FromNode)...)
	case s.contradictsNodeFile() && !proof.isNodeFileAhead:
		// A file that is ahead of the API server is the start of a rotation, and its keys have to be published.
		l.Sources.UnusedKeys = lists.SortedUnion(l.Sources.UnusedKeys, fingerprintsOf(s.FromNode))
	}
	return l
}

// unusedKeysIn returns those keys of set that the ledger records as unused.
func (l Ledger) unusedKeysIn(set keys.Set) keys.Set {
	isUsed := func(key keys.Key) bool { return !slices.Contains(l.Sources.UnusedKeys, key.Fingerprint()) }
	unused, _ := keys.NewSet(slices.DeleteFunc(set.Keys(), isUsed)...) // A subset of a valid set is always valid.
	return unused
}
