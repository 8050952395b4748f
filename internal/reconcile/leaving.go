package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/irsad/irsad/internal/ledger"
)

// ErrDestroyed means that a teardown has begun or ended, which only a person's apply undoes.
var ErrDestroyed = errors.New("this issuer was destroyed")

var (
	errDestroyed = fmt.Errorf("%w; stop irsad, or bring the issuer back with `irsad apply` and the same settings", ErrDestroyed)
	errWithdrawn = fmt.Errorf("%w in part, and irsad only keeps its keys current; finish with `irsad destroy`, or call that off with `irsad apply`", ErrDestroyed)
)

func checkNotLeaving(l ledger.Ledger) error {
	switch {
	case l.Destroyed.IsSet():
		return errDestroyed
	case l.Withdrawn.IsSet():
		return errWithdrawn
	}
	return nil
}

// unlessLeaving guards a write that would make again what a teardown has removed. A teardown
// marks before it removes, so a look at the mark after finding something missing cannot miss it.
func (p *pass) unlessLeaving(write func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		if p.Ledger == nil || p.Consent.Revive || p.hasRevived {
			return write(ctx)
		}
		stored, err := p.readLedger(ctx)
		switch {
		case p.Host == nil: // It works without a ledger that is out of reach.
		case err != nil:
			return err
		case !stored.snapshot.Exists && p.result.Done(StepLedger):
			return fmt.Errorf("the ledger %s %w", p.Ledger, errLedgerGone)
		}
		if err := checkNotLeaving(stored.known); err != nil {
			return err
		}
		return write(ctx)
	}
}

// keepDestroyed puts the mark back into a ledger that was restored from before it, as other processes may not remember it.
func (p *pass) keepDestroyed(ctx context.Context, found recovered) error {
	if found.Verdict != ledger.Mended {
		return errDestroyed
	}
	next, err := found.Succeeding(found.stored.Ledger)
	err = p.carryOut(ctx, Step{Name: StepLedger, Detail: p.Ledger.String(), err: err, Changes: []Change{{
		Action: actionFor(found.stored.snapshot.Exists), Resource: "ledger", Name: p.Ledger.String(), Details: []string{"+ the mark of a destroyed issuer"},
		do: func(ctx context.Context) error { return p.writeLedger(ctx, found.stored.snapshot, next) },
	}}})
	if err != nil {
		return err
	}
	return errDestroyed
}

// checkNotTornDown is for a process that has a copy of the ledger, and finds the stored one gone. A JWKS may have been read just before it went too.
// If every provider is gone as well, that was no accident, and no role is left to protect by keeping the name.
func (p *pass) checkNotTornDown(ctx context.Context, remembered ledger.Ledger, hosted hostedKeys) error {
	hadProvider, hasProvider := false, false
	var silence error
	for _, known := range p.providersOf(ctx, remembered) {
		if remembered.HasSeenProvider(known.ARN) {
			exists, err := known.exists(ctx)
			hadProvider, hasProvider, silence = true, hasProvider || exists, cmp.Or(silence, err)
		}
	}
	isIAMSilent := silence != nil
	if isIAMSilent && !hasProvider && !hosted.exists && !p.NoIAM {
		return fmt.Errorf("the ledger %s is gone, and IAM must say whether the issuer was destroyed: %w", p.Ledger, silence)
	}
	switch {
	case !remembered.IsLeaving() && (hasProvider || isIAMSilent || !hadProvider && !hosted.isNameFree):
		return nil //nolint:nilerr // A JWKS that is still hosted shows that there was no teardown.
	case !p.Consent.Revive:
		return errDestroyed
	case hosted.isNameFree:
		p.memory.bury()
		return errRelocated
	}
	return nil
}
