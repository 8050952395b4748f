package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// ErrDestroyed means that a teardown has begun or ended, which only a person's apply undoes.
var ErrDestroyed = errors.New("this issuer was destroyed")

var (
	errDestroyed = fmt.Errorf("%w; stop irsad, or bring the issuer back with `irsad apply`", ErrDestroyed)
	errWithdrawn = fmt.Errorf("%w in part, and irsad only keeps its keys current; finish with `irsad destroy`, or call that off with `irsad apply`", ErrDestroyed)
)

// unlessLeaving guards a write that would make again what a teardown has removed. A teardown
// marks before it removes, so a look at the mark after finding something missing cannot miss it.
func (p *pass) unlessLeaving(write func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		if !p.Consent.Revive && !p.hasRevived {
			if err := p.checkNotLeaving(ctx); err != nil {
				return err
			}
		}
		return write(ctx)
	}
}

func (p *pass) checkNotLeaving(ctx context.Context) error {
	if p.Ledger == nil {
		return p.checkConfigMapMark(ctx)
	}
	stored, err := p.readLedger(ctx)
	switch {
	case err != nil:
		return err
	case stored.Destroyed.IsSet() || !stored.snapshot.Exists && p.ledger.ID != "":
		return errDestroyed
	case stored.Withdrawn.IsSet():
		return errWithdrawn
	}
	return nil
}

// checkConfigMapMark lets no cluster hold up a provider: one that cannot be asked has no mark.
func (p *pass) checkConfigMapMark(ctx context.Context) error {
	if p.ConfigMap == nil || !p.view.clusterAnswered {
		return nil
	}
	if kept, _ := p.Sources.Cluster.KeptConfigMap(ctx, *p.ConfigMap, p.issuer().URL()); kept != nil && kept.Destroyed {
		return errDestroyed
	}
	return nil
}

// checkNotTornDown is for a process that finds ledger and JWKS both gone. With its provider
// gone as well, that was no accident, and no role is left to protect by keeping the name.
func (p *pass) checkNotTornDown(ctx context.Context) error {
	if remembered, _ := p.memory.lastLedger(); remembered.IsLeaving() {
		return errDestroyed
	}
	if p.memory.hadProvider.Load() && p.identify(ctx) {
		if state, err := p.providerAt(p.IAM, p.result.ProviderARN).Read(ctx); err == nil && !state.Exists {
			return errDestroyed
		}
	}
	if i := slices.IndexFunc(p.Accounts, func(a Account) bool { return p.memory.isSettled(a.ID) }); i >= 0 && p.NoIAM {
		ctx, cancel := context.WithTimeout(ctx, accountTime)
		defer cancel()
		if provider, err := p.providerIn(ctx, p.Accounts[i]); err == nil {
			if state, err := provider.Read(ctx); err == nil && !state.Exists {
				return errDestroyed
			}
		}
	}
	return nil
}
