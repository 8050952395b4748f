package reconcile

import (
	"context"
	"errors"
	"slices"

	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/state"
	"github.com/irsad/irsad/internal/store"
	"github.com/irsad/irsad/publisher"
)

// errRelocated is a conflict, so that publish calls tryPublish again: what it has read belongs to another address.
var errRelocated = plan.Conflict(
	errors.New("the issuer's address keeps changing; give every irsad the same --issuer-url and --jwks-path"))

// A publishResult is what publish hands to the read-back.
type publishResult struct {
	// site is nil if the host could not be read.
	site publisher.Site
	// hasPendingChanges is whether a dry run has found changes for the host.
	hasPendingChanges bool
	// isHostPending is whether the issuer URL cannot answer at all until those changes are made.
	isHostPending bool
	// settleErr says why the documents must not be fetched yet.
	settleErr error
}

// publish brings the ledger and the documents up to date. After an error, which it has recorded, there is nothing to read back.
func (p *pass) publish(ctx context.Context) (published publishResult, err error) {
	if p.mode() == publisher.External {
		return p.lookAtExternal(ctx)
	}
	p.loadProof(ctx)
	err = p.recorder.RetryConflicts(ctx, func() (err error) {
		published, err = p.tryPublish(ctx)
		return err
	})
	_, isRemembered := p.Keeper.Memory.Ledger()
	if err != nil && !p.hasLooked && (p.proof.IsProven() || isRemembered) {
		// A daemon goes on watching its sources while the store is down. Otherwise a key file that is replaced meanwhile
		// could no longer be shown to be this cluster's.
		p.lookAtSources(ctx)
		const isLedgerStored = false
		p.Keeper.ReviewSources(p.view, isLedgerStored)
	}
	p.Keeper.RepeatWarnings(p.recorder)
	p.saveSpares(ctx)
	if err == nil {
		published.settleErr = published.site.Settle(ctx, p.recorder, p.records.Ledger, p.isRevocation())
	}
	return published, err
}

// tryPublish reads the JWKS, the ledger and then the sources, and writes the ledger and then the JWKS.
// In any other order, a slow writer could undo the work of a faster one.
func (p *pass) tryPublish(ctx context.Context) (publishResult, error) {
	site, err := p.Publisher.Read(ctx, p.recorder, p.location())
	if err != nil {
		p.recorder.Fail(plan.StepDocuments, err)
		return publishResult{}, err
	}
	decided, err := p.readAndDecide(ctx, site)
	if err != nil {
		p.recorder.Fail(plan.StepLedger, err)
		return publishResult{site: site}, err
	}
	published, err := p.carryOut(ctx, decided, site)
	if err == nil && p.recorder.Status(plan.StepLedger) == plan.Changed {
		p.readOwnWrite(ctx)
	}
	return published, err
}

func (p *pass) readAndDecide(ctx context.Context, site publisher.Site) (decision, error) {
	found, err := p.readAndRecover(ctx, site)
	if err != nil {
		return decision{}, err
	}
	p.lookAtSources(ctx)
	p.recorder.Record(p.view.Step())
	unexplainedKeys := p.Keeper.ReviewSources(p.view, found.Stored.IsUsable())
	p.keys = state.DescribeKeys(found.Stored, p.view, p.Retention, state.Unpublished)
	return p.decide(ctx, found, site, unexplainedKeys)
}

// readAndRecover comes before the sources are asked, as they may be slow or down, and a server has to answer meanwhile.
func (p *pass) readAndRecover(ctx context.Context, site publisher.Site) (state.Recovered, error) {
	stored, readErr := p.Keeper.Read(ctx)
	if readErr == nil {
		hasMoved, err := p.locate(ctx, stored, site)
		if err != nil {
			return state.Recovered{}, err
		}
		if hasMoved {
			return state.Recovered{}, errRelocated
		}
	}
	found := p.Keeper.Recover(ctx, state.Reading{Hosted: site.Hosted(), Stored: stored, Err: readErr, IsAdoption: p.consent.AdoptDocuments})
	site.Resume(ctx, found.Ledger, p.Keeper.Memory.ProviderTags())
	isStoreDown := readErr != nil && !errors.Is(readErr, ledger.ErrLaterFormat)
	if isStoreDown && p.Keeper.IsServing() && !found.Witnesses.HasAcceptedStored {
		p.recorder.Warnf(plan.ServingSpare, "serving this node's copy of the ledger until %s can be read", p.records)
	}
	return found, readErr
}

// locate has the host fill in what the settings leave open, remembers the address, and reports whether it has changed.
// site may be nil.
func (p *pass) locate(ctx context.Context, stored state.Stored, site publisher.Site) (hasMoved bool, err error) {
	found, err := p.Publisher.Locate(ctx, publisher.Hints{
		Configured: p.Location, Ledger: stored.Known, Site: site, Adopt: p.consent.AdoptDocuments, Revive: p.consent.Revive,
	})
	if err != nil || found == p.location() {
		return false, err
	}
	p.Memory.location.Store(&found)
	return true, nil
}

// carryOut runs the host's steps, with the write of the ledger between them.
func (p *pass) carryOut(ctx context.Context, d decision, site publisher.Site) (publishResult, error) {
	published := publishResult{site: site}
	planned := site.Plan(ctx, p.recorder, p.decisionForHost(d))
	d.next.Hosting = planned.Hosting
	d.next.CA = planned.CA
	steps := slices.Concat(planned.Before, []plan.Step{p.ledgerStep(d, site)}, planned.After)

	// Nothing is created for a new issuer if a step is bound to fail. The keys of a running issuer stay current in any case.
	failing := slices.IndexFunc(steps, func(step plan.Step) bool { return step.Err != nil })
	if failing >= 0 && d.isFirst {
		p.warnOfKeys(d, site.Hosted())
		return published, p.recorder.Do(ctx, steps[failing])
	}
	p.records.Ledger = d.next
	p.records.Now = d.stored.Snapshot.Now
	p.hasChangedKeys = p.hasChangedKeys || d.next.Epoch != d.stored.Epoch
	for _, step := range steps {
		err := p.recorder.Do(ctx, step)
		// After a conflict, what was read may have been stale, and is no cause for alarm.
		if step.Name == plan.StepLedger && !plan.IsConflict(err) {
			p.warnOfKeys(d, site.Hosted())
		}
		status := p.recorder.Status(step.Name)
		if status == plan.Changed && step.ChangesAddress { // The remaining steps were planned for the old address.
			err = errRelocated
		}
		if plan.IsConflict(err) || (err != nil && !step.ContinuesOnError) {
			p.records.Ledger = ledger.Ledger{} // d.next may not have been stored, so later steps must not rely on it.
			return published, err
		}
		if status == plan.Pending && step.Name != plan.StepLedger {
			published.hasPendingChanges = true
			published.isHostPending = published.isHostPending || step.PreparesHost
		}
	}
	return published, nil
}

func (p *pass) decisionForHost(d decision) publisher.Decision {
	return publisher.Decision{
		Stored: d.stored.Ledger, Known: d.stored.Known, Next: d.next, Keys: d.published,
		IsFirst: d.isFirst, IsProven: d.proof.IsProven(), IsAmendment: p.amendment != nil, Adopt: p.consent.AdoptDocuments,
		ProviderTags: p.Keeper.Memory.ProviderTags(), Records: p.records, Web: p.Client(),
	}
}

// readOwnWrite reads back the ledger that this pass wrote, because the keys' timestamps come from the store's clock.
// It also tests, once in each process, that the store honours conditional writes.
func (p *pass) readOwnWrite(ctx context.Context) {
	stored, err := p.Keeper.Read(ctx)
	if err == nil && stored.IsUsable() {
		p.Keeper.CheckConditionalWrites(ctx, stored.Snapshot)
	} else {
		stored = state.Stored{Known: p.records.Ledger}
	}
	p.keys = state.DescribeKeys(stored, p.view, p.Retention, state.Unpublished)
}

// saveSpares writes what the process knows by now to the node's disk, even if the pass is being cancelled.
func (p *pass) saveSpares(ctx context.Context) {
	remembered, isRemembered := p.Keeper.Memory.Ledger()
	if !isRemembered {
		return
	}
	err := p.recorder.DoUnlisted(context.WithoutCancel(ctx), func(ctx context.Context) error {
		err := p.Keeper.SaveSpare(ctx, p.proof)
		if server, isServer := p.Publisher.(publisher.Server); isServer {
			return errors.Join(err, server.SaveSpare(ctx, remembered))
		}
		return err
	})
	if err != nil && !errors.Is(err, store.ErrConflict) {
		p.recorder.Warnf(plan.NoSpare, "irsad could not keep its own copy of %s, so a restart forgets what it knows: %v", p.records, err)
	}
}
