package fleet

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/irsad/irsad/internal/kube/client"
	"github.com/irsad/irsad/internal/store"
)

const (
	rosterVersion  = 1
	rosterAttempts = 10
)

// A roster lists a namespace's issuers until each is destroyed. Counting Clusters
// would not do: one that loses its label, or its finalizer, keeps its provider.
type roster struct {
	Version int      `json:"version"`
	Names   []string `json:"names"`
}

// rosters keeps this process's members from competing for one.
type rosters struct {
	locks sync.Map
}

func (r *rosters) lock(namespace string) (unlock func()) {
	stored, _ := r.locks.LoadOrStore(namespace, new(sync.Mutex))
	mu, _ := stored.(*sync.Mutex)
	mu.Lock()
	return mu.Unlock
}

func (f *Fleet) enrol(ctx context.Context, name kube.ObjectName, take bool) error {
	return f.editRoster(ctx, name.Namespace, func(names []string) ([]string, error) {
		switch {
		case slices.Contains(names, name.Name):
			return names, nil
		case len(names) >= f.config.MaxPerNamespace:
			return nil, fmt.Errorf("the namespace %s has %d issuers, which is all that --max-per-namespace allows; delete a Cluster, or have one that is no longer managed removed with `irsad destroy --member`", name.Namespace, len(names))
		case !take:
			return names, nil
		}
		return append(names, name.Name), nil
	})
}

func (f *Fleet) strike(ctx context.Context, name kube.ObjectName) error {
	return f.editRoster(ctx, name.Namespace, func(names []string) ([]string, error) {
		return slices.DeleteFunc(names, func(other string) bool { return other == name.Name }), nil
	})
}

func (f *Fleet) editRoster(ctx context.Context, namespace string, edit func([]string) ([]string, error)) error {
	blob, err := f.setup.Roster(namespace)
	if err != nil {
		return err
	}
	defer f.rosters.lock(namespace)()
	for range rosterAttempts {
		if err = editOnce(ctx, blob, edit); !errors.Is(err, store.ErrConflict) {
			break
		}
	}
	return err
}

func editOnce(ctx context.Context, blob store.Blob, edit func([]string) ([]string, error)) error {
	seen, err := blob.Read(ctx)
	if err != nil && !errors.Is(err, store.ErrNoBucket) {
		return err
	}
	stored := roster{Version: rosterVersion, Names: []string{}}
	if seen.Exists && (json.Unmarshal(seen.Data, &stored) != nil || stored.Version != rosterVersion) {
		return fmt.Errorf("the roster %s is damaged, or from a later irsad; restore it, or delete it to count this namespace's issuers from none", blob)
	}
	before := len(stored.Names)
	if stored.Names, err = edit(stored.Names); err != nil || len(stored.Names) == before {
		return err
	}
	data, err := json.Marshal(stored)
	if err != nil {
		return err
	}
	return blob.Swap(ctx, seen, data)
}
