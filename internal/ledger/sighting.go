package ledger

import (
	"slices"

	"github.com/irsad/irsad/internal/lists"
	"github.com/irsad/irsad/keys"
)

// A Sighting is what one process's sources showed just now. A source that
// failed contributes nothing: its last good answer is no evidence.
type Sighting struct {
	ClusterName string
	// ClusterUID is that of kube-system, if it could be read.
	ClusterUID string
	// FromCluster holds the keys that the API server lists.
	FromCluster keys.Set
	FromFiles   keys.Set
	// FromNode is the part of FromFiles in the file that --distro chose. An API server can be told to use another.
	FromNode keys.Set
	// IsNodesCluster is whether --distro also chose the kubeconfig, which therefore cannot be a wrong one.
	IsNodesCluster bool
	Replicas       Replicas
	// Complete is whether every source answered.
	Complete bool
}

// Replicas says how the API servers behind the kubeconfig's address answered.
type Replicas int

// The outcomes.
const (
	// NotListed means that the cluster does not tell irsad where they are.
	NotListed Replicas = iota
	SomeAnswered
	NoneAnswered
)

// Sources is what the owner's sources have shown about themselves.
type Sources struct {
	// UnusedKeys are the fingerprints of keys that an installer left on the nodes, and that the API server does not list.
	UnusedKeys []string `json:"unused_keys"`
	// ReplicasAnswered is whether the replicas could ever be asked one by one.
	ReplicasAnswered bool    `json:"replicas_answered"`
	Unknown          unknown `json:",embed"`
}

// Keys returns all that was seen.
func (s Sighting) Keys() (keys.Set, error) {
	return keys.NewSet(slices.Concat(s.FromCluster.Keys(), s.FromFiles.Keys())...)
}

// WithoutFileKeys leaves out keys of the files that do not count.
func (s Sighting) WithoutFileKeys(unwanted keys.Set) Sighting {
	s.FromFiles, s.FromNode = s.FromFiles.Without(unwanted), s.FromNode.Without(unwanted)
	return s
}

// contradictsNodeFile reports whether every API server has answered, and none lists a key of the node's file.
func (s Sighting) contradictsNodeFile() bool {
	return s.Complete && s.FromCluster.Len() > 0 && s.FromNode.Len() > 0 && !s.FromNode.Overlaps(s.FromCluster)
}

// UnusedKeys returns those of the node's file, if the node's own API server uses none of them.
func (s Sighting) UnusedKeys() keys.Set {
	if s.IsNodesCluster && s.contradictsNodeFile() {
		return s.FromNode
	}
	return keys.Set{}
}

// restsOnUnusedFile reports whether the ledger was begun from that file alone, before the API server could object.
func (l Ledger) restsOnUnusedFile(s Sighting) bool {
	held, unused := l.held(), s.UnusedKeys()
	isOther := func(key keys.Key) bool { return !unused.Has(key) }
	return l.Owner.ClusterUID == "" && len(held) > 0 && !slices.ContainsFunc(held, isOther)
}

// withUnusedKeys records the verdict on the node's file, so that it also holds while the API server is down.
// A proven file that has just changed is the start of a rotation, and counts.
func (l Ledger) withUnusedKeys(s Sighting, proof Proof) (Ledger, keys.Set) {
	switch {
	case !proof.cluster:
	case s.FromNode.Overlaps(s.FromCluster):
		l.Sources.UnusedKeys = lists.Without(l.Sources.UnusedKeys, fingerprintsOf(s.FromNode)...)
	case s.contradictsNodeFile() && !proof.isAhead:
		l.Sources.UnusedKeys = lists.SortedUnion(l.Sources.UnusedKeys, fingerprintsOf(s.FromNode))
	}
	isUsed := func(key keys.Key) bool { return !slices.Contains(l.Sources.UnusedKeys, key.Fingerprint()) }
	unused, _ := keys.NewSet(slices.DeleteFunc(s.FromNode.Keys(), isUsed)...) // Part of a set is a set.
	return l, unused
}

// MissesReplicas reports whether replicas that once answered are all silent. One of them may hold a key that no other shows.
func (l Ledger) MissesReplicas(s Sighting) bool {
	return l.Sources.ReplicasAnswered && s.Replicas == NoneAnswered
}
