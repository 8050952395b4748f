package reconcile

import (
	"context"
	"errors"
	"fmt"

	"github.com/irsad/irsad/internal/ledger"
)

// An amendment is a person's change to the ledger. It is applied after the
// sources' news, and again from the start after a conflict.
type amendment func(ctx context.Context, p *pass, d decision) (ledger.Ledger, error)

// amend makes a pass as far as the read-back. It provisions nothing.
func (r *Reconciler) amend(ctx context.Context, change amendment) (*pass, error) {
	p := r.newPass(carryOutChange, func(Step) {})
	return p, p.amend(ctx, change)
}

func (p *pass) amend(ctx context.Context, change amendment) error {
	p.amendment = change
	if !p.publish(ctx) {
		return p.result.Err()
	}
	p.refreshCache(ctx)
	if p.isRevoking {
		p.tagProvider(ctx)
	}
	p.readBack(ctx)
	return nil
}

// requireLedger refuses settings under which an amendment would begin an issuer.
func (r *Reconciler) requireLedger(ctx context.Context) (storedLedger, error) {
	if r.Host == nil {
		return storedLedger{}, errors.New("these settings host no documents, so there is no ledger to change; pass the daemon's settings, with --bucket, --listen or --web-root, or change the JWKS where it is hosted")
	}
	stored, err := r.readLedger(ctx)
	if bucket, inBucket := r.Host.(*Bucket); inBucket && err == nil && stored.isKnown() {
		// The amendment's own pass reports what this cannot settle.
		_ = (&bucketSite{Bucket: *bucket}).locate(ctx, r.newPass(planChange, func(Step) {}), stored)
	}
	switch {
	case err != nil || stored.isKnown() && stored.damage == nil || r.Consent.AdoptDocuments:
		return stored, err
	case stored.damage != nil:
		return stored, fmt.Errorf("%w; restore it, or see what `irsad plan` says of --adopt", stored.damage)
	}
	return stored, fmt.Errorf("there is no ledger at %s; pass the daemon's settings, --state and --state-dir included, or run `irsad apply` first", r.Ledger)
}
