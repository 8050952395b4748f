package ledger

import (
	"slices"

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
	// Complete is whether every source answered.
	Complete bool
}

// Keys returns all that was seen.
func (s Sighting) Keys() (keys.Set, error) {
	return keys.NewSet(slices.Concat(s.FromCluster.Keys(), s.FromFiles.Keys())...)
}
