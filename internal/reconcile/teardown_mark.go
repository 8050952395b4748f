package reconcile

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/state"
)

var markDetails = []string{"+ a mark that keeps every irsad from creating a provider again"}

// markLedger stops every process from creating a provider. They go on keeping the keys current until the hosting goes.
func (t *teardown) markLedger(ctx context.Context) error {
	switch {
	case t.records.Ledger.IsInTeardown() && t.hasStoredLedger:
		// The mark may be only in a copy, and the store may have a backup from before it.
		// If this fails, the step that empties the JWKS reports that.
		return t.recorder.DoUnlisted(ctx, t.writeMark)
	case t.records.HasLedger() && (t.Keeper.HoldsKeys || t.hasStoredLedger):
		return t.recorder.Do(ctx, t.Keeper.WriteStep(plan.Update, markDetails, t.writeMark))
	case !t.Keeper.HoldsKeys && t.Storage.Ledger != nil:
		// This creates a ledger that no daemon may be keeping, and a warning says so.
		return t.recorder.DoUnlisted(ctx, t.writeMark)
	}
	return nil
}

func (t *teardown) writeMark(ctx context.Context) error {
	if err := t.restoreLedger(ctx); err != nil {
		return err
	}
	marked, err := t.Keeper.Edit(ctx, t.mark)
	if err == nil {
		t.records.Ledger = marked // It has every account and provider that was recorded meanwhile.
	}
	return err
}

func (t *teardown) mark(l ledger.Ledger, _ time.Time) (ledger.Ledger, error) {
	if !t.Keeper.HoldsKeys { // There are no keys to keep current meanwhile.
		return l.Withdraw().Destroy(), nil
	}
	return l.Withdraw(), t.checkSameOwner(l)
}

// restoreLedger writes this node's copy back to a store that has lost the ledger, so that there is a ledger to mark.
func (t *teardown) restoreLedger(ctx context.Context) error {
	if !t.Keeper.HoldsKeys || t.hasStoredLedger {
		return nil
	}
	stored, err := t.Keeper.Read(ctx)
	if err != nil || stored.Snapshot.Exists {
		return err
	}
	restored, err := t.records.Ledger.Withdraw().AsNextVersionOf(t.records.Ledger)
	if err != nil {
		return err
	}
	return t.Keeper.Write(ctx, stored.Snapshot, restored)
}

// markDaemonsLedger stops a daemon whose ledger these settings do not name, and to which the ConfigMap points.
// Anyone who can write the ConfigMap chooses where it points, so that ledger only gets the mark, and nothing in it is acted on.
func (t *teardown) markDaemonsLedger(ctx context.Context, secret kube.ObjectName) {
	if t.Keeper.HoldsKeys {
		return
	}
	keeper := &state.Keeper{Storage: state.Storage{Ledger: t.LedgerInSecret(secret)}, Memory: &state.Memory{}, Issuer: t.Issuer}
	if t.Storage.Ledger != nil && t.Storage.Ledger.String() == keeper.Ledger.String() {
		return
	}
	stored, err := keeper.Read(ctx)
	if err := errors.Join(err, stored.Damage); err != nil {
		t.recorder.Warnf(plan.Unmarked, "the irsad that keeps %s would make the provider again, so stop it: %s",
			keeper.Ledger, plan.Message(err))
		return
	}
	if !stored.IsUsable() || !keeper.IsBoundTo(stored.Ledger) || stored.Hosting.Place != ledger.Elsewhere {
		return
	}
	t.hasStoredLedger = true
	if stored.IsInTeardown() {
		return
	}
	write := func(ctx context.Context) error {
		_, err := keeper.Edit(ctx, t.mark)
		return err
	}
	_ = t.recorder.Do(ctx, keeper.WriteStep(plan.Update, markDetails, write)) // The report has the failure.
}

// checkSameOwner keeps a slow teardown away from an issuer that has changed hands since the teardown was authorized.
func (t *teardown) checkSameOwner(l ledger.Ledger) error {
	switch {
	case t.memberUID() != "" && l.Member.UID != t.memberUID():
		return ledger.ErrOtherMember
	case l.Owner.Term != t.records.Ledger.Owner.Term:
		return fmt.Errorf("%w: it was taken over during this teardown", ledger.ErrOtherCluster)
	}
	return nil
}

// checkStillMarked stops a teardown that an explicit apply has called off, or whose issuer is another cluster's by now.
func (t *teardown) checkStillMarked(l ledger.Ledger) error {
	if err := t.checkSameOwner(l); err != nil {
		return err
	}
	if !l.IsInTeardown() && !t.records.IsPlanned() {
		return errors.New("someone has called this teardown off with `irsad apply`; run this again if the issuer is to go")
	}
	return nil
}
