package reconcile

import (
	"context"
	"fmt"
	"time"

	"github.com/irsad/irsad/internal/aws/iam"
	"github.com/irsad/irsad/internal/ledger"
)

// thumbprintsInUse is empty unless the issuer has just been read back: a failure says nothing of its CA.
func (p *pass) thumbprintsInUse(want iam.Want) []string {
	if !p.result.Has(OK, StepReadBack) {
		return nil
	}
	return want.Thumbprints
}

// ageThumbprints marks those of irsad's own that the host no longer needs.
func (p *pass) ageThumbprints(ctx context.Context, providerARN string, inUse []string, state iam.State) {
	if p.Host == nil {
		return
	}
	age := func(l ledger.Ledger, now time.Time) ledger.Ledger {
		l, due := l.ObserveThumbprints(providerARN, inUse, p.retention, now)
		return l.WithThumbprints(providerARN, nil, state.Lacks(due))
	}
	_ = p.recordChange(ctx, []string{"~ which of irsad's thumbprints are in use"}, age) // It records its own failure.
}

// withThumbprints records none for an issuer that is hosted elsewhere. Several machines may register that, each seeing another chain.
func (p *pass) withThumbprints(l ledger.Ledger, providerARN string, diff iam.Diff) ledger.Ledger {
	if p.Host == nil {
		return l
	}
	return l.WithThumbprints(providerARN, diff.AddThumbprints, diff.RemoveThumbprints)
}

// recordThumbprints comes after IAM's answer: a record that is lost only means that irsad leaves a thumbprint of its own alone.
func (p *pass) recordThumbprints(ctx context.Context, providerARN string, diff iam.Diff) error {
	if p.Host == nil || !diff.ChangesThumbprints() {
		return nil
	}
	return p.recordOutcome(ctx, func(l ledger.Ledger) ledger.Ledger { return p.withThumbprints(l, providerARN, diff) })
}

// recordOutcome goes on though the pass is cut short, as IAM has acted.
func (p *pass) recordOutcome(ctx context.Context, record func(ledger.Ledger) ledger.Ledger) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	err := p.edit(ctx, always(func(l ledger.Ledger, _ time.Time) ledger.Ledger { return record(l) }))
	if err != nil {
		return fmt.Errorf("the provider is changed, but the ledger has no record of that: %w", err)
	}
	return nil
}
