package reconcile

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/owner"
	"github.com/irsad/irsad/internal/readback"
	"github.com/irsad/irsad/internal/state"
	"github.com/irsad/irsad/internal/store"
	"github.com/irsad/irsad/internal/trust"
	"github.com/irsad/irsad/keys"
)

// ErrCannotStart marks a pass that had no ledger to go on from, and sources that waiting will not fix:
// none at all, or a key file that exists and is unusable.
var ErrCannotStart = errors.New("no issuer can be started from these sources")

// newLedger returns an issuer's first ledger, or with a person's consent one that replaces a lost ledger.
// It fails until IAM has said which case this is. Replacing a lost ledger can bring revoked keys back,
// and waiting does no harm to a new issuer, on which nothing depends yet.
func (p *pass) newLedger(ctx context.Context, stored state.Stored, hosted state.HostedKeys) (ledger.Ledger, error) {
	if err := p.checkSourcesToStart(); err != nil {
		return ledger.Ledger{}, err
	}
	iamErr := p.Keeper.AskProvider(ctx, ledger.Ledger{})
	// A loss that the host itself shows is reported whatever IAM would say.
	isLossShown := hosted.Exists || hosted.HasOtherState
	if iamErr != nil && (!isLossShown || p.consent.AdoptDocuments) {
		return ledger.Ledger{}, fmt.Errorf("a new ledger waits until IAM has said whether this issuer had one before, "+
			"unless you pass --no-iam: %w", iamErr)
	}
	found := p.Keeper.Judge(stored, hosted)
	if found.ID != "" { // Another command on this node has just saved a spare.
		return ledger.Ledger{}, errRelocated
	}
	published, err := p.publishedKeys(ctx, found, hosted)
	if err != nil {
		return ledger.Ledger{}, err
	}
	l, err := p.claim(p.Keeper.Memory.WithRevocations(found.Ledger), published.Keys)
	if err != nil {
		return l, err
	}

	isNew := found.Verdict == ledger.New && !published.Exists
	isMove := hosted.IsStored && found.IsMove(found.AsStored(), found.Witnesses, published.Keys, p.view.Seen)
	if isNew || isMove || published.Unreadable != nil {
		return l, nil //nolint:nilerr // The caller refuses to replace something that is no JWKS.
	}
	return p.replaceLostLedger(ctx, l, found, published)
}

func (p *pass) checkSourcesToStart() error {
	if p.view.FileErr != nil && !errors.Is(p.view.FileErr, fs.ErrNotExist) {
		return ErrCannotStart
	}
	if err := p.sources.CheckNotEmpty(); err != nil {
		return fmt.Errorf("%w: %w", ErrCannotStart, err)
	}
	if p.view.FileErr != nil || p.view.Seen.Len() == 0 {
		return p.sourcesFailure()
	}
	return nil
}

// publishedKeys returns the host's JWKS. If the host has none, it tries the issuer URL, which another process or host may be serving.
func (p *pass) publishedKeys(ctx context.Context, found state.Recovered, hosted state.HostedKeys) (state.HostedKeys, error) {
	if hosted.Exists || hosted.IsStored && found.Verdict == ledger.New || p.location().IsUnnamed {
		return hosted, nil
	}
	fetchCtx, cancel := context.WithTimeout(ctx, state.WitnessTimeout) // A server's readiness waits for this.
	defer cancel()
	public, err := p.Client().Fetch(fetchCtx, p.Issuer())
	if err == nil {
		return state.HostedKeys{Where: public.JWKSURL, Exists: true, Keys: public.Keys}, nil
	}
	if !readback.IsAnotherIrsad(err) || !p.Keeper.IsServed || p.consent.AdoptDocuments {
		return hosted, nil
	}
	if err := store.CheckUnchanged(ctx, p.Storage.Ledger, found.Stored.Snapshot); err != nil {
		return hosted, err
	}
	return hosted, p.anotherIrsadAnswers()
}

func (p *pass) anotherIrsadAnswers() error {
	return trust.ServedElsewhere(p.Issuer().URL() + " answers under the CA of another irsad")
}

// replaceLostLedger is for an issuer that exists although there is no ledger. claimed is the new ledger.
func (p *pass) replaceLostLedger(ctx context.Context, claimed ledger.Ledger, found state.Recovered, published state.HostedKeys) (
	ledger.Ledger, error,
) {
	// Another replica may have created the ledger and the documents since this one read the store.
	if err := store.CheckUnchanged(ctx, p.Storage.Ledger, found.Stored.Snapshot); err != nil {
		return claimed, err
	}
	switch {
	case !p.consent.AdoptDocuments:
		return claimed, p.describeLoss(found, published)
	case !published.Exists, published.Keys.Overlaps(p.view.Seen) && !p.consent.TakeOver:
		return p.adoptKeys(claimed, published)
	}
	return claimed, p.checkMayTakeOver(fmt.Errorf("%w: %s has none of this cluster's keys", ledger.ErrOtherCluster, published.Where))
}

func (p *pass) describeLoss(found state.Recovered, published state.HostedKeys) error {
	var problem error
	switch {
	case found.Stored.Damage != nil:
		problem = found.Stored.Damage
	case published.Exists:
		problem = fmt.Errorf("%s exists, but the ledger %s does not: it was lost, or the documents are not irsad's", published.Where, p.records)
	case found.Witnesses.HasOtherState:
		problem = fmt.Errorf("irsad's own CA exists, but the ledger %s does not: it was lost", p.records)
	case p.Keeper.IsServed && found.Witnesses.Provider.Ledger != "":
		return trust.ServedElsewhere("the IAM provider's tag " + owner.LedgerID + " names a ledger that is not at " + p.records.String())
	default:
		problem = fmt.Errorf("irsad has kept an IAM provider for this issuer, but there is no ledger at %s: "+
			"it was lost, or is in another place", p.records)
	}
	return fmt.Errorf("%w. Restore the ledger, or confirm the keys with --adopt. %s", problem, p.describeAdoption(found, published.Keys))
}

// adoptKeys asks for a decision on published keys that no source shows.
// With no ledger to verify the JWKS's seal, they may be retired keys or a stranger's.
func (p *pass) adoptKeys(l ledger.Ledger, published state.HostedKeys) (ledger.Ledger, error) {
	isRevoked := func(key keys.Key) bool { return l.IsRevoked(key) || p.isRevocation() && key == p.amendment.RevokedKey }
	unlisted, _ := keys.NewSet(slices.DeleteFunc(published.Keys.Without(p.view.Seen).Keys(), isRevoked)...) // Part of a set is a set.
	if unlisted.Len() > 0 && p.consent.UnlistedKeys == "" {
		return l, fmt.Errorf("%s has keys that no source shows: %s. Whoever holds one can take every role, and tokens that one has signed "+
			"may be in use. Pass --unlisted-keys keep to retire them after %s, --unlisted-keys drop to remove them now, "+
			"or --key FILE for one that must stay", published.Where, unlisted, time.Duration(p.retention))
	}
	kept, err := p.keysToKeep(unlisted)
	return l.Retain(kept), err
}
