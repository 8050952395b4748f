package state

import (
	"bytes"
	"context"
	"errors"
	"sync"

	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/store"
)

// A Spare is a node's own copy of the state, on its disk. After a restart it shows a restored ledger to be old, and it lets
// a control plane that is booting serve its issuer before its API server is up. Each part may be nil.
type Spare struct {
	Ledger store.Blob
	// Node holds what a daemon has proven about its sources.
	Node store.Blob
}

type spareMemory struct {
	mu sync.Mutex
	// snapshot is the spare ledger as it was last read or written, and ledger is its content.
	snapshot store.Snapshot
	ledger   ledger.Ledger
}

// loadSpare adds the spare ledger to the memory. Every Read calls it, as any other command on this node may have changed the spare.
func (k *Keeper) loadSpare(ctx context.Context) {
	if k.Spare.Ledger == nil {
		return
	}
	k.Memory.spare.mu.Lock()
	defer k.Memory.spare.mu.Unlock()
	k.mergeSpare(ctx)
}

// mergeSpare reads the spare ledger, and remembers it if it has changed. The caller holds the spare's mutex.
func (k *Keeper) mergeSpare(ctx context.Context) {
	spare := &k.Memory.spare
	snapshot := store.ReadOptional(ctx, k.Spare.Ledger)
	if bytes.Equal(snapshot.Data, spare.snapshot.Data) {
		return
	}
	spare.snapshot = snapshot
	spare.ledger = ledger.Ledger{}
	decoded, err := ledger.Decode(snapshot.Data, snapshot.Written)
	if err != nil || k.IsServed && decoded.Issuer != k.Issuer().URL() {
		return // A spare that is damaged or is another server's is no witness. The next save replaces it.
	}
	spare.ledger = decoded
	k.Memory.update(func() {
		k.Memory.remember(decoded, false)
		k.Memory.hasBaseline = true
	})
}

// LoadProof returns what an earlier daemon on this node had proven, if it left a record. Call it before the first pass.
func (k *Keeper) LoadProof(ctx context.Context) (ledger.Proof, bool) {
	record := store.ReadOptional(ctx, k.Spare.Node)
	if !record.Exists {
		return ledger.Proof{}, false
	}
	proof, isOtherCluster := ledger.DecodeProof(record.Data)
	k.Memory.update(func() { k.Memory.isOtherCluster = isOtherCluster })
	return proof, true
}

// SaveSpare writes the remembered ledger and the process's proof to this node's disk.
func (k *Keeper) SaveSpare(ctx context.Context, proof ledger.Proof) error {
	var isOtherCluster bool
	k.Memory.update(func() { isOtherCluster = k.Memory.isOtherCluster })
	return errors.Join(k.saveLedgerSpare(ctx), store.Put(ctx, k.Spare.Node, proof.Record(isOtherCluster)))
}

// saveLedgerSpare merges first, so that it cannot put an older ledger in the place of a newer one.
func (k *Keeper) saveLedgerSpare(ctx context.Context) error {
	if k.Spare.Ledger == nil {
		return nil
	}
	spare := &k.Memory.spare
	spare.mu.Lock()
	defer spare.mu.Unlock()
	k.mergeSpare(ctx)
	latest, isKnown := k.Memory.Ledger()
	if !isKnown || latest.Revision == spare.ledger.Revision && latest.Equal(spare.ledger) {
		return nil
	}
	data, err := latest.Encode()
	if err != nil {
		return err
	}
	if err := k.Spare.Ledger.Swap(ctx, spare.snapshot, data); err != nil {
		return err
	}
	spare.snapshot = store.Snapshot{Exists: true, Data: data}
	spare.ledger = latest
	return nil
}
