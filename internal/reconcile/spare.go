package reconcile

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/store"
)

// A Spare is a process's memory on its own disk. It shows a restored ledger to be old after a restart,
// and lets a control plane that boots serve its issuer before its API server is up. Each part may be nil.
type Spare struct {
	Ledger, CA store.Blob
	// Node has what a daemon has proven about its sources.
	Node store.Blob
}

type spareMemory struct {
	mu sync.Mutex
	// snapshot is the spare ledger as it was last read or written, and ledger its content.
	snapshot store.Snapshot
	ledger   ledger.Ledger
	readNode sync.Once
}

// readSpare adds the spare to the memory. It does so at each change, as every command on the node keeps the same one.
func (r *Reconciler) readSpare(ctx context.Context) {
	if r.Spare.Ledger == nil {
		return
	}
	r.memory.spare.mu.Lock()
	defer r.memory.spare.mu.Unlock()
	r.mergeSpare(ctx)
}

func (r *Reconciler) mergeSpare(ctx context.Context) {
	spare := &r.memory.spare
	snapshot := readIfAny(ctx, r.Spare.Ledger)
	if bytes.Equal(snapshot.Data, spare.snapshot.Data) {
		return
	}
	decoded, err := ledger.Decode(snapshot.Data, snapshot.Written)
	spare.snapshot, spare.ledger = snapshot, ledger.Ledger{}
	if err != nil || r.servesItself() && decoded.Issuer != r.issuer().URL() {
		return // One that cannot be read is no witness, nor is another server's. It is replaced.
	}
	spare.ledger = decoded
	r.memory.update(func(m *memory) {
		m.remember(decoded, false)
		m.hasBaseline = true
	})
}

// readNodeRecord comes before a process's first pass.
func (r *Reconciler) readNodeRecord(ctx context.Context) {
	r.memory.spare.readNode.Do(func() {
		if record := readIfAny(ctx, r.Spare.Node); record.Exists {
			proof, isDisowned := ledger.ReadNodeRecord(record.Data)
			r.proof = proof
			r.memory.update(func(m *memory) { m.isDisowned = isDisowned })
		}
	})
}

// writeSpare merges first, so that it cannot put an older ledger in place of a newer one.
func (r *Reconciler) writeSpare(ctx context.Context) error {
	if r.Spare.Ledger == nil {
		return nil
	}
	spare := &r.memory.spare
	spare.mu.Lock()
	defer spare.mu.Unlock()
	r.mergeSpare(ctx)
	latest := r.memory.lastLedger()
	if latest == nil || latest.Revision == spare.ledger.Revision && latest.Equal(spare.ledger) {
		return nil
	}
	data, err := latest.Encode()
	if err == nil {
		err = r.Spare.Ledger.Swap(ctx, spare.snapshot, data)
	}
	if err == nil {
		spare.snapshot, spare.ledger = store.Snapshot{Exists: true, Data: data}, *latest
	}
	return err
}

// keepSpares saves what the process knows by now. A plan saves nothing.
func (p *pass) keepSpares(ctx context.Context) {
	_, err := p.execute(context.WithoutCancel(ctx), Change{do: func(ctx context.Context) error {
		if p.memory.lastLedger() == nil {
			return nil
		}
		var isDisowned bool
		p.memory.update(func(m *memory) { isDisowned = m.isDisowned })
		err := errors.Join(p.writeSpare(ctx), keepCopy(ctx, p.Spare.Node, p.proof.Record(isDisowned)))
		if ca := p.servingCA(); ca != nil && ca.thumbprint == p.memory.lastLedger().CA.Thumbprint {
			err = errors.Join(err, keepCopy(ctx, p.Spare.CA, ca.encoded))
		}
		return err
	}})
	if err != nil && !errors.Is(err, store.ErrConflict) {
		p.warn(NoSpare, fmt.Sprintf("irsad could not keep its own copy of %s, so a restart forgets what it knows: %v", p.Ledger, err))
	}
}

func keepCopy(ctx context.Context, spare store.Blob, data []byte) error {
	if spare == nil {
		return nil
	}
	current, err := spare.Read(ctx)
	if err != nil || bytes.Equal(current.Data, data) {
		return err
	}
	return spare.Swap(ctx, current, data)
}

// readIfAny takes a spare that cannot be read for none.
func readIfAny(ctx context.Context, spare store.Blob) store.Snapshot {
	if spare == nil {
		return store.Snapshot{}
	}
	snapshot, _ := spare.Read(ctx)
	return snapshot
}
