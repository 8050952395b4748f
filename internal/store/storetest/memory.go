package storetest

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/irsad/irsad/internal/store"
)

// Memory is a store.Document in memory. It is safe for concurrent use, and its zero value is a missing document.
type Memory struct {
	// Name is what String returns. The default is "memory".
	Name string

	mu sync.Mutex
	// current is the zero Snapshot while the value is missing.
	current store.Snapshot
	writes  int
}

func (m *Memory) String() string { return cmp.Or(m.Name, "memory") }

// Read implements store.Blob.
func (m *Memory) Read(context.Context) (store.Snapshot, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	snapshot := m.current
	if snapshot.Exists {
		snapshot.Data = bytes.Clone(snapshot.Data)
		snapshot.Now = time.Now()
	}
	return snapshot, nil
}

// Swap implements store.Blob. Every write changes the Version, even one that leaves the data as it was.
func (m *Memory) Swap(_ context.Context, seen store.Snapshot, data []byte) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if seen.Version != m.current.Version {
		return fmt.Errorf("%s was %w", m, store.ErrConflict)
	}
	m.writes++
	readable := data[:min(len(data), store.MaxSize+1)]
	m.current = store.Snapshot{Exists: true, Data: bytes.Clone(readable), Written: time.Now(), Version: strconv.Itoa(m.writes)}
	return nil
}

// Delete implements store.Document.
func (m *Memory) Delete(context.Context) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.current = store.Snapshot{}
	return nil
}
