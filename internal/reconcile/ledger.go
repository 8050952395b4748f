package reconcile

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/store"
)

// storedLedger is the ledger as it was read.
type storedLedger struct {
	ledger.Ledger
	// known adds what this process knows it to have lost.
	known    ledger.Ledger
	snapshot store.Snapshot
	damage   error
}

func (s storedLedger) usable() bool { return s.snapshot.Exists && s.damage == nil }

func (r *Reconciler) readLedger(ctx context.Context) (storedLedger, error) {
	snapshot, err := r.Ledger.Read(ctx)
	if bucket, ok := r.Host.(*Bucket); ok && errors.Is(err, store.ErrNoBucket) && bucket.holdsLedger() {
		return storedLedger{}, nil
	}
	if err != nil || !snapshot.Exists {
		return storedLedger{snapshot: snapshot}, err
	}
	decoded, err := ledger.Decode(snapshot.Data, snapshot.Written)
	if err != nil {
		err = fmt.Errorf("the ledger %s %w", r.Ledger, err)
	}
	if errors.Is(err, ledger.ErrDamaged) {
		return storedLedger{snapshot: snapshot, damage: err}, nil
	}
	stored := storedLedger{Ledger: decoded, known: decoded, snapshot: snapshot}
	if err == nil && r.isBoundTo(decoded) {
		stored.known = r.memory.recall(decoded)
	}
	return stored, err
}

func (r *Reconciler) isBoundTo(l ledger.Ledger) bool {
	return l.Issuer == r.issuer().URL() && l.JWKSPath == r.issuer().JWKSPath()
}

func (r *Reconciler) writeLedger(ctx context.Context, seen store.Snapshot, next ledger.Ledger) error {
	data, err := next.Encode()
	if err == nil {
		err = r.Ledger.Swap(ctx, seen, data)
	}
	if err == nil {
		r.memory.wrote(next)
	}
	return err
}

// editLedger is for changes that leave the published set alone. It does nothing without a ledger.
func (r *Reconciler) editLedger(ctx context.Context, edit func(l ledger.Ledger, now time.Time) ledger.Ledger) error {
	r.memory.editing.Lock()
	defer r.memory.editing.Unlock()
	return retryConflicts(ctx, func() error {
		stored, err := r.readLedger(ctx)
		if err != nil || !stored.usable() {
			return err
		}
		if next := edit(stored.Ledger, stored.snapshot.Now); !next.Equal(stored.Ledger) {
			return r.writeLedger(ctx, stored.snapshot, next)
		}
		return nil
	})
}

// confirmRead tells a ledger that is old from a read that was stale.
func (r *Reconciler) confirmRead(ctx context.Context, stored storedLedger) error {
	again, err := r.Ledger.Read(ctx)
	if err == nil && !bytes.Equal(again.Data, stored.snapshot.Data) {
		return fmt.Errorf("%s was %w", r.Ledger, store.ErrConflict)
	}
	return err
}

// checkStore runs once, after a write: a pass with nothing to do must not even try one.
func (r *Reconciler) checkStore(ctx context.Context, current store.Snapshot) {
	object, inS3 := r.Ledger.(store.Object)
	if !inS3 || r.memory.storeVerdict().checked {
		return
	}
	if err := object.CheckConditions(ctx, current); err == nil || errors.Is(err, store.ErrUnconditional) {
		r.memory.judgeStore(err)
	}
}
