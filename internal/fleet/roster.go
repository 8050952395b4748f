package fleet

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/lists"
	"github.com/irsad/irsad/internal/store"
)

// rosterVersion is the version of the stored format.
const rosterVersion = 1

// A roster is the stored list of a namespace's issuers, which --max-per-namespace limits. A name stays until its issuer is destroyed.
// Counting Clusters would not work, because a Cluster that loses its label or its finalizer keeps its IAM provider.
type roster struct {
	Version int      `json:"version"`
	Names   []string `json:"names"`
}

// rosterLocks has a mutex for each namespace, so that the members in this process do not cause each other write conflicts.
type rosterLocks struct {
	byNamespace sync.Map
}

func (r *rosterLocks) lock(namespace string) (unlock func()) {
	stored, _ := r.byNamespace.LoadOrStore(namespace, new(sync.Mutex))
	mu, _ := stored.(*sync.Mutex)
	mu.Lock()
	return mu.Unlock
}

func (f *Fleet) readRoster(ctx context.Context, namespace string) (stored []string, err error) {
	err = f.editRoster(ctx, namespace, func(names []string) ([]string, error) {
		stored = names
		return names, nil
	})
	return stored, err
}

// checkQuota fails if reserve would fail. It writes nothing.
func (f *Fleet) checkQuota(ctx context.Context, name kube.ObjectName) error {
	return f.editRoster(ctx, name.Namespace, func(names []string) ([]string, error) {
		_, err := f.addWithinQuota(names, name)
		return names, err
	})
}

// reserve adds a member to its namespace's roster. It fails if the roster is full.
func (f *Fleet) reserve(ctx context.Context, name kube.ObjectName) error {
	return f.editRoster(ctx, name.Namespace, func(names []string) ([]string, error) { return f.addWithinQuota(names, name) })
}

// release takes a member off its namespace's roster.
func (f *Fleet) release(ctx context.Context, name kube.ObjectName) error {
	return f.editRoster(ctx, name.Namespace, func(names []string) ([]string, error) { return lists.Without(names, name.Name), nil })
}

func (f *Fleet) addWithinQuota(names []string, name kube.ObjectName) ([]string, error) {
	switch {
	case slices.Contains(names, name.Name):
		return names, nil
	case len(names) >= f.config.MaxPerNamespace:
		return nil, fmt.Errorf("the namespace %s has %d issuers, which is all that --max-per-namespace allows; "+
			"delete a Cluster, or ask an administrator to destroy an unused issuer with `irsad destroy --member`", name.Namespace, len(names))
	}
	return append(slices.Clone(names), name.Name), nil
}

// editRoster writes the roster only if edit changes its names.
func (f *Fleet) editRoster(ctx context.Context, namespace string, edit func(names []string) ([]string, error)) error {
	blob, err := f.setup.Roster(namespace)
	if err != nil {
		return err
	}
	unlock := f.rosterLocks.lock(namespace)
	defer unlock()
	return store.Update(ctx, blob, func(current store.Snapshot) ([]byte, error) {
		stored, isReadable := decodeRoster(current)
		if !isReadable {
			return nil, fmt.Errorf("the roster %s, which lists this namespace's issuers, is damaged or was written by a newer irsad; "+
				"restore it, upgrade irsad, or delete it to restart the count for --max-per-namespace at zero", blob)
		}
		names, err := edit(stored.Names)
		if err != nil || slices.Equal(names, stored.Names) {
			return nil, err
		}
		return json.Marshal(roster{Version: rosterVersion, Names: names})
	})
}

// decodeRoster returns an empty roster if none is stored.
func decodeRoster(snapshot store.Snapshot) (stored roster, isReadable bool) {
	stored = roster{Version: rosterVersion, Names: []string{}}
	if !snapshot.Exists {
		return stored, true
	}
	err := json.Unmarshal(snapshot.Data, &stored)
	return stored, err == nil && stored.Version == rosterVersion
}
