package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/store"
)

// storedLedger is the ledger as it was read. Its Ledger is zero unless it is usable, or of a later format that can be followed.
type storedLedger struct {
	ledger.Ledger
	// known adds what this process remembers. Where the store has no usable ledger, it is the remembered one, or zero.
	known    ledger.Ledger
	snapshot store.Snapshot
	damage   error
}

func (s storedLedger) usable() bool { return s.ID != "" }

// isKnown reports whether the store or this process's memory has a ledger.
func (s storedLedger) isKnown() bool { return s.known.ID != "" }

// readLedger serves nothing and writes nothing. The process remembers every revocation that it reads, for whatever purpose.
func (r *Reconciler) readLedger(ctx context.Context) (storedLedger, error) {
	r.readSpare(ctx)
	snapshot, err := r.Ledger.Read(ctx)
	if bucket, ok := r.Host.(*Bucket); ok && errors.Is(err, store.ErrNoBucket) && bucket.holdsLedger() {
		snapshot, err = store.Snapshot{}, nil
	}
	stored := storedLedger{snapshot: snapshot}
	if err == nil && snapshot.Exists {
		stored.Ledger, err = r.memory.decode(snapshot)
		if err != nil {
			err = fmt.Errorf("the ledger %s %w", r.Ledger, err)
		}
	}
	if errors.Is(err, ledger.ErrDamaged) {
		stored.damage, err = err, nil
	}
	if stored.usable() && r.isBoundTo(stored.Ledger) {
		r.memory.update(func(m *memory) { m.hear(stored.Ledger) })
	}
	stored.known = stored.Ledger
	switch remembered := r.memory.lastLedger(); {
	case remembered == nil:
	case stored.usable():
		stored.known = stored.Recall(*remembered)
	default:
		stored.known = *remembered
	}
	return stored, err
}

func (r *Reconciler) isBoundTo(l ledger.Ledger) bool {
	return l.Issuer == r.issuer().URL() && (l.JWKSPath == r.issuer().JWKSPath() || r.Host == nil)
}

// writeLedger takes a ledger that Succeeding has returned.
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

// errLedgerGone is for the middle of a pass. The next one finds out whether that was a loss or a teardown.
var errLedgerGone = errors.New("went missing during this pass")

// An edit is a change to the ledger that leaves the published keys alone.
type edit func(l ledger.Ledger, now time.Time) (ledger.Ledger, error)

// always turns a change that cannot be refused into an edit.
func always(change func(ledger.Ledger, time.Time) ledger.Ledger) edit {
	return func(l ledger.Ledger, now time.Time) (ledger.Ledger, error) { return change(l, now), nil }
}

// editLedger applies an edit to the latest version, and again after a conflict. It returns the result.
// The ledger of an issuer that is hosted elsewhere is created by its first edit.
func (r *Reconciler) editLedger(ctx context.Context, change edit) (next ledger.Ledger, err error) {
	r.memory.editing.Lock()
	defer r.memory.editing.Unlock()
	err = retryConflicts(ctx, func() error {
		stored, err := r.readLedger(ctx)
		switch {
		case err != nil || stored.damage != nil:
			return cmp.Or(err, stored.damage)
		case r.Host != nil && !stored.usable():
			return fmt.Errorf("the ledger %s %w", r.Ledger, errLedgerGone)
		case !stored.isKnown():
			stored.known = ledger.ForElsewhere(r.issuer().URL(), r.issuer().JWKSPath())
		case !r.isBoundTo(stored.known):
			return fmt.Errorf("the ledger %s has been moved to the issuer %q; use those settings", r.Ledger, stored.known.Issuer)
		}
		next, err = change(stored.known, stored.snapshot.Now)
		if err != nil || next.Equal(stored.Ledger) {
			return err
		}
		if next, err = next.Succeeding(stored.Ledger); err != nil {
			return err
		}
		return r.writeLedger(ctx, stored.snapshot, next)
	})
	return next, err
}

// recordChange is the step for an edit. It does nothing if the pass's own ledger has it already.
func (p *pass) recordChange(ctx context.Context, details []string, change func(ledger.Ledger, time.Time) ledger.Ledger) error {
	if p.Ledger == nil || p.ledger.ID != "" && change(p.ledger, p.storeTime).Equal(p.ledger) {
		return nil
	}
	write := func(ctx context.Context) error { return p.edit(ctx, always(change)) }
	if p.Host == nil {
		// A machine with no lasting state, such as a CI runner, would otherwise show this change in every plan.
		_, err := p.execute(ctx, Change{do: write})
		return err
	}
	return p.carryOut(ctx, Step{Name: StepLedger, Detail: p.Ledger.String(), Changes: []Change{{
		Action: Update, Resource: "ledger", Name: p.Ledger.String(), Details: details, do: write,
	}}})
}

// edit keeps the pass's ledger in step. An issuer that is hosted elsewhere goes on without one that it can never keep.
func (p *pass) edit(ctx context.Context, change edit) error {
	if p.Ledger == nil {
		return nil
	}
	next, err := p.editLedger(ctx, change)
	switch {
	case err == nil:
		p.ledger = next
	case p.Host == nil && !errors.Is(err, ErrDestroyed) && !isTransient(err):
		p.warnOfNoLedger(err)
		return nil
	}
	return err
}

// checkStore runs once, after a write: a pass with nothing to do must not even try one.
func (r *Reconciler) checkStore(ctx context.Context, current store.Snapshot) {
	object, inS3 := r.Ledger.(s3store.Object)
	if !inS3 || r.memory.storeVerdict().checked {
		return
	}
	if err := object.CheckConditions(ctx, current); err == nil || errors.Is(err, store.ErrUnconditional) {
		r.memory.judgeStore(err)
	}
}
