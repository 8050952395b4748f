package reconcile

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/readback"
	"github.com/irsad/irsad/internal/state"
	"github.com/irsad/irsad/internal/store"
	"github.com/irsad/irsad/issuer"
	"github.com/irsad/irsad/publisher"
)

// removeHosting empties the JWKS, has the host take away what made it readable, and checks the result from outside.
func (t *teardown) removeHosting(ctx context.Context, remainingProviders []string) {
	remaining := strings.Join(remainingProviders, " and ")
	switch {
	case !t.Keeper.HoldsKeys:
		_ = t.dismantle(ctx) // The report has any failure.
		if remaining != "" && t.recorder.Err() == nil {
			t.recorder.Fail(plan.StepVerify, fmt.Errorf("AWS still trusts the issuer, through %s; "+
				"irsad deletes only what it created, so have that removed by its owner", remaining))
		}
		return
	case t.hasLedgerFailed():
		return
	case remaining != "" && (!t.Force || t.DeleteBucket):
		t.recorder.Fail(plan.StepDocuments, fmt.Errorf("hosting stays, with its keys, while AWS may trust it through %s; "+
			"remove that and run this again, or pass --force without --delete-bucket to stop its tokens now", remaining))
		return
	case t.DeleteBucket && t.recorder.Err() != nil:
		return
	case !t.records.HasLedger():
		t.recorder.Warnf(plan.NoLedger, "there is no ledger at %s, so no document counts as irsad's; "+
			"if there are any, pass the settings that wrote them", t.records)
		_ = t.dismantle(ctx) // The report has any failure.
		return
	}

	var site publisher.Site
	err := t.recorder.RetryConflicts(ctx, func() (err error) {
		site, err = t.emptyJWKS(ctx)
		return err
	})
	if err == nil {
		err = t.dismantle(ctx)
	}
	if err != nil {
		return
	}
	if !t.DeleteBucket {
		t.recorder.Keepf("the ledger %s, whose mark stops every irsad until an explicit apply", t.records)
	}
	if t.movedReason == nil {
		t.verifyUnpublished(ctx, site)
	}
}

// emptyJWKS follows the protocol of any other write: the JWKS is read before the ledger, and written after it.
func (t *teardown) emptyJWKS(ctx context.Context) (publisher.Site, error) {
	site, err := t.Publisher.Read(ctx, t.recorder, t.location())
	if err != nil {
		t.recorder.Fail(plan.StepDocuments, err)
		return nil, err
	}
	stored, destroyed, err := t.destroyedLedger(ctx, site.Hosted())
	if err != nil {
		t.recorder.Fail(plan.StepLedger, err)
		return nil, err
	}
	t.records.Ledger = destroyed

	ledgerStep := plan.Step{Name: plan.StepLedger, Detail: t.records.String()}
	if !stored.Destroyed.IsSet() || destroyed.Epoch != stored.Epoch {
		write := func(ctx context.Context) error { return t.Keeper.Write(ctx, stored.Snapshot, destroyed) }
		ledgerStep = t.Keeper.WriteStep(plan.Update, []string{"+ the mark of a destroyed issuer"}, write)
	}
	for _, step := range append([]plan.Step{ledgerStep}, site.PlanEmptying(destroyed)...) {
		if err := t.recorder.Do(ctx, step); err != nil {
			return nil, err
		}
	}
	return site, nil
}

// destroyedLedger reads the ledger, and returns it along with its last version, which publishes no key.
func (t *teardown) destroyedLedger(ctx context.Context, hosted state.HostedKeys) (state.Stored, ledger.Ledger, error) {
	stored, err := t.Keeper.Read(ctx)
	if err != nil {
		return stored, ledger.Ledger{}, err
	}
	if !stored.IsUsable() {
		return stored, ledger.Ledger{}, fmt.Errorf("%s was %w", t.records, store.ErrConflict)
	}
	found := t.Keeper.Judge(stored, hosted)
	l := found.Ledger
	if err := t.checkStillMarked(l); err != nil {
		return stored, l, err
	}
	if !found.IsServable() { // The empty JWKS must not look older than the one that it replaces.
		l = found.Confirm(found.Witnesses, hosted.Keys)
	}
	destroyed, err := l.Destroy().AsNextVersionOf(stored.Ledger)
	return stored, destroyed, err
}

func (t *teardown) dismantle(ctx context.Context) error {
	return t.Publisher.Dismantle(ctx, t.recorder, publisher.Teardown{
		TeardownOptions: t.TeardownOptions, Location: t.location(), Ledger: t.records.Ledger, CheckNameMayBeFreed: t.checkNameMayBeFreed,
	})
}

// checkNameMayBeFreed comes right before the bucket is deleted. The ledger must still have the teardown's mark, and list no provider.
func (t *teardown) checkNameMayBeFreed(ctx context.Context) error {
	if !t.records.HasLedger() {
		return nil
	}
	stored, err := t.Keeper.Read(ctx)
	if err != nil {
		return err
	}
	if err := t.checkStillMarked(stored.Known); err != nil {
		return err
	}
	if arns := stored.Known.ProviderARNs(); len(arns) > 0 {
		return fmt.Errorf("the bucket stays, as another irsad may be creating %s just now; run this again in two minutes",
			strings.Join(arns, " and "))
	}
	return nil
}

// verifyUnpublished is a teardown's read-back. A dry run that has found something to empty or to purge leaves it out.
func (t *teardown) verifyUnpublished(ctx context.Context, site publisher.Site) {
	if t.records.IsPlanned() || t.recorder.Status(plan.StepDocuments) == plan.Pending {
		return
	}
	var public issuer.Published
	isWriteExpected := func() bool { return true } // An earlier teardown may have emptied the JWKS only just now.
	err := t.awaitVisible(ctx, site, isWriteExpected, func() error {
		public, _ = t.Client().Fetch(ctx, t.Issuer()) // Any failure leaves STS without a key, too.
		if public.Keys.Len() > 0 {
			return readback.ErrStale
		}
		return nil
	})
	switch {
	case err == nil:
		t.recorder.Record(plan.Step{Name: plan.StepVerify, Status: plan.OK, Detail: t.Issuer().URL() + " gives no key"})
	case errors.Is(err, readback.ErrStale) && t.recorder.Status(plan.StepCache) != plan.Pending:
		t.recorder.Fail(plan.StepVerify, fmt.Errorf("%s still has keys (%s); purge any cache in front of it, or wait five minutes, "+
			"and run this again", public.JWKSURL, public.Keys))
	}
}
