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

const rosterVersion = 1

// A roster lists a namespace's issuers until each is destroyed, for --max-per-namespace.
// Counting Clusters would not do: one that loses its label or its finalizer keeps its provider.
type roster struct {
	Version int      `json:"version"`
	Names   []string `json:"names"`
}

// rosterLocks keep this process's members from competing with each other for a roster.
type rosterLocks struct {
	byNamespace sync.Map
}

func (r *rosterLocks) lock(namespace string) (unlock func()) {
	stored, _ := r.byNamespace.LoadOrStore(namespace, new(sync.Mutex))
	mu, _ := stored.(*sync.Mutex)
	mu.Lock()
	return mu.Unlock
}

// checkRoom fails if reserve would. It writes nothing.
func (f *Fleet) checkRoom(ctx context.Context, name kube.ObjectName) error {
	return f.editRoster(ctx, name.Namespace, func(names []string) ([]string, error) {
		_, err := f.withName(names, name)
		return names, err
	})
}

func (f *Fleet) reserve(ctx context.Context, name kube.ObjectName) error {
	return f.editRoster(ctx, name.Namespace, func(names []string) ([]string, error) { return f.withName(names, name) })
}

func (f *Fleet) release(ctx context.Context, name kube.ObjectName) error {
	return f.editRoster(ctx, name.Namespace, func(names []string) ([]string, error) { return lists.Without(names, name.Name), nil })
}

func (f *Fleet) withName(names []string, name kube.ObjectName) ([]string, error) {
	switch {
	case slices.Contains(names, name.Name):
		return names, nil
	case len(names) >= f.config.MaxPerNamespace:
		return nil, fmt.Errorf("the namespace %s has %d issuers, which is all that --max-per-namespace allows; "+
			"delete a Cluster, or have one that is no longer managed removed with `irsad destroy --member`", name.Namespace, len(names))
	}
	return append(slices.Clone(names), name.Name), nil
}

func (f *Fleet) editRoster(ctx context.Context, namespace string, edit func(names []string) ([]string, error)) error {
	blob, err := f.setup.Roster(namespace)
	if err != nil {
		return err
	}
	unlock := f.rosterLocks.lock(namespace)
	defer unlock()
	return store.Update(ctx, blob, func(current store.Snapshot) ([]byte, error) {
		stored := roster{Version: rosterVersion, Names: []string{}}
		if current.Exists && (json.Unmarshal(current.Data, &stored) != nil || stored.Version != rosterVersion) {
			return nil, fmt.Errorf("the roster %s is damaged, or from a later irsad; "+
				"restore it, or delete it to count this namespace's issuers from none", blob)
		}
		names, err := edit(stored.Names)
		if err != nil || slices.Equal(names, stored.Names) {
			return nil, err
		}
		return json.Marshal(roster{Version: rosterVersion, Names: names})
	})
}
