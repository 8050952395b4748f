package reconcile

import (
	"context"
	"fmt"
	"time"

	"github.com/irsad/irsad/internal/iam"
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
	age := func(l ledger.Ledger, now time.Time) ledger.Ledger {
		l, due := l.ObserveThumbprints(providerARN, inUse, p.Retention, now)
		return l.WithThumbprints(providerARN, nil, state.Lacks(due))
	}
	if p.Ledger == nil || age(p.ledger, p.storeTime).Equal(p.ledger) {
		return
	}
	_ = p.carryOut(ctx, Step{Name: StepLedger, Detail: p.Ledger.String(), Changes: []Change{{ // it records its failure
		Action: Update, Resource: "ledger", Name: p.Ledger.String(), Details: []string{"~ which of irsad's thumbprints are in use"},
		do: func(ctx context.Context) error { return p.editLedger(ctx, age) },
	}}})
}

// recordThumbprints comes after IAM's answer: a record that is lost only means
// that irsad leaves a thumbprint of its own alone.
func (p *pass) recordThumbprints(ctx context.Context, providerARN string, diff iam.Diff) error {
	if p.Ledger == nil || !diff.ChangesThumbprints() {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	record := func(l ledger.Ledger, _ time.Time) ledger.Ledger {
		return l.WithThumbprints(providerARN, diff.AddThumbprints, diff.RemoveThumbprints)
	}
	if err := p.editLedger(ctx, record); err != nil {
		return fmt.Errorf("the provider is changed, but the ledger has no record of its thumbprint: %w", err)
	}
	p.ledger = record(p.ledger, p.storeTime)
	return nil
}
