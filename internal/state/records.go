package state

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/plan"
)

// ErrDestroyed means that a teardown has begun or ended. Only a person's `irsad apply` undoes that.
var ErrDestroyed = errors.New("this issuer was destroyed")

var (
	// ErrFullyDestroyed is the ErrDestroyed for a teardown that has ended.
	ErrFullyDestroyed = fmt.Errorf("%w; stop irsad, or bring the issuer back with `irsad apply` and the same settings", ErrDestroyed)

	errPartlyDestroyed = fmt.Errorf("%w in part, and irsad only keeps its keys current; "+
		"finish with `irsad destroy`, or call that off with `irsad apply`", ErrDestroyed)
)

// CheckNotDestroyed fails with ErrDestroyed if a teardown has marked the ledger.
func CheckNotDestroyed(l ledger.Ledger) error {
	switch {
	case l.Destroyed.IsSet():
		return ErrFullyDestroyed
	case l.Withdrawn.IsSet():
		return errPartlyDestroyed
	}
	return nil
}

// Records is the ledger as the steps of one pass see it. They use it to record what they create, such as providers and CAs.
// It never changes the published keys: that takes the whole protocol of the package reconcile.
type Records struct {
	// Ledger is the version that the pass goes by. It is zero until the pass has one.
	Ledger ledger.Ledger
	// Now is when Ledger was read, by its store's clock.
	Now time.Time
	// IsReviving is whether the pass may undo a teardown.
	IsReviving bool

	keeper   *Keeper
	recorder *plan.Recorder
}

// NewRecords returns the Records for one pass.
func (k *Keeper) NewRecords(recorder *plan.Recorder) *Records {
	return &Records{keeper: k, recorder: recorder}
}

// Fork returns a copy for another goroutine, which records its steps with recorder.
func (r *Records) Fork(recorder *plan.Recorder) *Records {
	fork := *r
	fork.recorder = recorder
	return &fork
}

// HasLedger reports whether the pass has a ledger to go by.
func (r *Records) HasLedger() bool { return r.Ledger.ID != "" }

// IsPlanned reports whether Ledger is one that a dry run would have written.
func (r *Records) IsPlanned() bool { return r.recorder.Status(plan.StepLedger) == plan.Pending }

// String says where the ledger is stored.
func (r *Records) String() string { return fmt.Sprint(r.keeper.Ledger) }

// Edit writes a change to the ledger at once, and updates Ledger. Call it only from within a plan.Change.
// An issuer that someone else hosts goes on, with a warning, if it can never keep a ledger.
func (r *Records) Edit(ctx context.Context, edit Edit) error {
	if r.keeper.Ledger == nil {
		return nil
	}
	next, err := r.keeper.Edit(ctx, edit)
	switch {
	case err == nil:
		r.Ledger = next
	case !r.keeper.HoldsKeys && !errors.Is(err, ErrDestroyed) && !plan.IsTransient(err):
		r.WarnOfNoLedger(err)
		return nil
	}
	return err
}

// Record makes a change to the ledger as the step "ledger", with details for people. It does nothing if Ledger has the change already.
func (r *Records) Record(ctx context.Context, details []string, change func(l ledger.Ledger, now time.Time) ledger.Ledger) error {
	if r.keeper.Ledger == nil || r.HasLedger() && change(r.Ledger, r.Now).Equal(r.Ledger) {
		return nil
	}
	write := func(ctx context.Context) error { return r.Edit(ctx, Always(change)) }
	if !r.keeper.HoldsKeys {
		// A machine with no lasting state, such as a CI runner, would otherwise show this change in every plan.
		return r.recorder.DoUnlisted(ctx, write)
	}
	return r.recorder.Do(ctx, r.keeper.WriteStep(plan.Update, details, write))
}

// WriteStep returns the step "ledger" with one change, which write makes.
func (k *Keeper) WriteStep(action plan.Action, details []string, write func(context.Context) error) plan.Step {
	name := k.Ledger.String()
	change := plan.Change{Action: action, Resource: "ledger", Name: name, Details: details, Do: write}
	return plan.Step{Name: plan.StepLedger, Detail: name, Changes: []plan.Change{change}, IsBookkeeping: true}
}

// UnlessDestroyed guards a write that would create again what a teardown has removed. A teardown marks the ledger before it
// removes anything, so a pass that finds something missing and then reads the ledger cannot miss the mark.
func (r *Records) UnlessDestroyed(write func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		if err := r.checkStoredNotDestroyed(ctx); err != nil {
			return err
		}
		return write(ctx)
	}
}

func (r *Records) checkStoredNotDestroyed(ctx context.Context) error {
	if r.keeper.Ledger == nil || r.IsReviving {
		return nil
	}
	stored, err := r.keeper.Read(ctx)
	switch {
	case !r.keeper.HoldsKeys: // Such an issuer also works while its ledger is out of reach.
	case err != nil:
		return err
	case !stored.Snapshot.Exists && r.recorder.Status(plan.StepLedger).IsDone():
		return fmt.Errorf("the ledger %s %w", r, errVanished)
	}
	return CheckNotDestroyed(stored.Known)
}

// WarnOfNoLedger says, once in a pass, what an issuer that someone else hosts loses without a ledger. It ignores a nil cause.
func (r *Records) WarnOfNoLedger(cause error) {
	if cause == nil || r.recorder.Report().Warns(plan.NoLedger) {
		return
	}
	fix := "pass a --state or a --state-dir that it may write"
	if errors.Is(cause, ledger.ErrDamaged) {
		fix = "restore that ledger, or delete it"
	}
	r.recorder.Warnf(plan.NoLedger, "irsad cannot keep a ledger for this issuer (%s). It works without one, but would undo `irsad destroy`, "+
		"and remembers no further account; %s", plan.Message(cause), fix)
}

// ReadWithoutKeys reads the ledger of an issuer that someone else hosts into Ledger. A ledger that cannot be read is only a warning.
func (r *Records) ReadWithoutKeys(ctx context.Context) Stored {
	if r.keeper.Ledger == nil {
		r.WarnOfNoLedger(r.keeper.NoLedgerReason)
		return Stored{}
	}
	stored, err := r.keeper.Read(ctx)
	r.Ledger = stored.Known
	r.Now = stored.Snapshot.Now
	if err == nil && stored.IsUsable() {
		r.keeper.Memory.accept(stored.Known, true)
	}
	r.WarnOfNoLedger(errors.Join(err, stored.Damage))
	return stored
}
