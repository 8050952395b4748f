package state

import (
	"context"
	"errors"

	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/source"
)

// accept is the only way from a store to what a daemon serves.
func (k *Keeper) accept(found Recovered) {
	switch {
	case found.ID == "" || !k.IsBoundTo(found.Ledger):
		return
	case found.IsServable():
		k.Memory.accept(found.Ledger, found.Stored.IsUsable())
	default:
		k.Memory.noteUnwritable(found.Ledger, false)
	}
	k.serve()
}

// followLaterFormat serves the keys of a ledger that a later release wrote, or none if it cannot tell which are revoked.
func (k *Keeper) followLaterFormat(stored Stored) {
	k.Memory.noteUnwritable(stored.Ledger, stored.IsUsable() && k.IsBoundTo(stored.Ledger))
	k.serve()
}

// serve hands the server whatever the memory has accepted.
func (k *Keeper) serve() {
	if k.Server == nil {
		return
	}
	k.Memory.serving.Lock()
	defer k.Memory.serving.Unlock()
	if set, isServable := k.Memory.servableKeys(); isServable {
		k.Server.Publish(set)
	} else {
		k.Server.Withdraw()
	}
}

// IsServing reports whether this process answers requests with keys.
func (k *Keeper) IsServing() bool {
	_, isServable := k.Memory.servableKeys()
	return k.Server != nil && isServable
}

// ReviewSources compares the remembered ledger with the sources, and returns the keys in it that they do not explain.
// It stops serving if the store has no ledger and the API server turns out to be another cluster's.
func (k *Keeper) ReviewSources(view source.View, isLedgerStored bool) ledger.UnexplainedKeys {
	unexplainedKeys := k.Memory.review(view, isLedgerStored)
	k.serve()
	return unexplainedKeys
}

// Follow serves the stored keys at once, whatever a pass may be waiting for. A daemon that serves calls it every second.
// The version changes when the keys or the CA do, or when the ledger is lost.
func (k *Keeper) Follow(ctx context.Context) (version string, err error) {
	stored, err := k.Read(ctx)
	switch {
	case errors.Is(err, ledger.ErrLaterFormat):
		k.followLaterFormat(stored)
	case !k.hasAskedProvider(): // The first pass decides what is served, as it asks the witnesses.
	case err == nil && stored.IsUsable() && k.IsBoundTo(stored.Ledger):
		k.accept(k.Judge(stored, HostedKeys{}))
		_ = k.saveLedgerSpare(ctx) // The next pass warns of a failure.
	}
	return stored.Epoch + stored.CA.Thumbprint, err
}

// FollowReadOnly is Follow for a Keeper that makes no passes, as a fleet has one for each member that it serves.
func (k *Keeper) FollowReadOnly(ctx context.Context) {
	stored, err := k.Read(ctx)
	if errors.Is(err, ledger.ErrLaterFormat) || err == nil && stored.IsUsable() {
		k.Memory.preferStored(stored.Ledger)
		k.Recover(ctx, Reading{Stored: stored, Err: err})
	}
}

// ReadProviderTagsIfUnknown reads the provider's tags if IAM has never answered.
// A server that started while IAM was down needs that
// when its passes fail before they reach IAM. Its next read of the ledger acts on the answer.
func (k *Keeper) ReadProviderTagsIfUnknown(ctx context.Context) {
	var hasHeard bool
	k.Memory.update(func() { hasHeard = k.Memory.hasHeardProvider })
	served, isKnown := k.Memory.Ledger()
	if k.IsServed && isKnown && !hasHeard {
		k.askProviderBriefly(ctx, served)
	}
}
