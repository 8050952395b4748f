package reconcile

import (
	"context"
	"errors"
	"slices"

	"github.com/irsad/irsad/internal/canary"
	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/readback"
	"github.com/irsad/irsad/internal/state"
)

// probe looks at the issuer as a workload would. It fetches the documents if the read-back has not, and runs the canary.
func (p *pass) probe(ctx context.Context, found findings) (readback.Result, canary.Verdicts) {
	readBack := found.readBack
	if !p.Probes || p.location().IsUnnamed {
		return readBack, canary.Verdicts{}
	}
	if readBack.Verdict == "" && !found.publication.isHostPending {
		_ = p.fetch(ctx, &readBack) // The verdict says how it went.
	}
	if p.Canary == nil || p.sources.Cluster == nil || errors.Is(p.recorder.Err(), ledger.ErrOtherCluster) {
		return readBack, canary.Verdicts{}
	}

	view := p.view
	if !p.hasLooked {
		view = p.sources.Look(ctx)
	}
	return readBack, p.Canary.Check(ctx, p.recorder, canary.Input{
		Issuer: p.Issuer(), Sources: p.sources, View: view, Public: readBack.Public, Audiences: p.audiences, Records: p.records,
		IsProven: p.proof.IsProven(), IsPublishing: p.isPublishing(found),
		IsProviderPlanned: p.recorder.Status(plan.StepProvider) == plan.Pending,
	})
}

// isPublishing reports whether a key that the issuer URL lacks may only be on its way there.
func (p *pass) isPublishing(found findings) bool {
	hasUnpublished := slices.ContainsFunc(p.keys, func(key state.KeyStatus) bool { return key.State == state.Unpublished })
	return hasUnpublished && !p.recorder.Report().Warns(plan.RevokedKey) ||
		p.recorder.Status(plan.StepDocuments) == plan.Pending || found.readBack.Status == plan.Failed
}

// inspect has the host warn of settings that irsad does not manage, such as a bucket's lifecycle rules.
func (p *pass) inspect(ctx context.Context) {
	if p.Inspector == nil {
		return
	}
	latest := p.records.Ledger
	if !p.records.HasLedger() {
		latest, _ = p.Keeper.Memory.Ledger() // It is zero if the process knows none.
	}
	p.Inspector.Inspect(ctx, p.recorder, p.Issuer(), latest)
}
