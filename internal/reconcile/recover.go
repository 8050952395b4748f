package reconcile

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/irsad/irsad/internal/aws/iam"
	"github.com/irsad/irsad/internal/aws/session"
	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/owner"
)

// witnessTime is how long the keys of an existing issuer wait for IAM to object. Each pass asks again.
const witnessTime = 2 * time.Second

// recovered is a stored ledger with the verdict of its witnesses.
type recovered struct {
	ledger.Recovery
	stored    storedLedger
	witnesses ledger.Witnesses
}

func (r recovered) asStored() ledger.Stored {
	stored := ledger.Stored{IsDamaged: r.stored.damage != nil}
	if r.stored.usable() {
		stored.Ledger = &r.stored.Ledger
	}
	return stored
}

// judge asks the witnesses that need no call: the host's, and those in memory.
func (r *Reconciler) judge(stored storedLedger, hosted hostedKeys) recovered {
	found := recovered{stored: stored, witnesses: r.memory.witnesses()}
	if hosted.inStore {
		found.witnesses.JWKS, found.witnesses.HasJWKS = hosted.data, hosted.exists
	}
	found.witnesses.HasTrace = hosted.hasTrace
	if stored.isKnown() && !r.isBoundTo(stored.known) {
		found.witnesses.Provider = ledger.ProviderTags{} // That of another URL says nothing about this ledger.
	}
	found.Recovery = ledger.Recover(found.asStored(), found.witnesses)
	return found
}

// recoverLedger comes between reading the ledger and doing anything with it. After readErr, a server goes on from its copy.
func (r *Reconciler) recoverLedger(ctx context.Context, stored storedLedger, hosted hostedKeys, readErr error) recovered {
	if errors.Is(readErr, ledger.ErrLaterFormat) {
		r.followLaterFormat(stored)
		return recovered{Recovery: ledger.Recovery{Ledger: stored.known}, stored: stored}
	}
	found := r.judge(stored, hosted)
	if found.ID != "" && r.needsProvidersWord(found, hosted, readErr) {
		briefly, cancel := context.WithTimeout(ctx, witnessTime)
		_ = r.askProvider(briefly, found.Ledger) // An IAM that is down must not stop an issuer.
		cancel()
		r.memory.update(func(m *memory) { m.hasAskedProvider = true })
		found = r.judge(stored, hosted)
	}
	r.accept(found)
	return found
}

// needsProvidersWord is false in a steady pass: once a process has asked, its memory and a stored JWKS's seal vouch for the ledger.
func (r *Reconciler) needsProvidersWord(found recovered, hosted hostedKeys, readErr error) bool {
	var hasAsked bool
	r.memory.update(func(m *memory) { hasAsked = m.hasAskedProvider })
	switch {
	case readErr != nil:
		return !hosted.inStore && !found.witnesses.IsRunning
	case found.Verdict != ledger.Sound || r.Consent.AdoptDocuments:
		return true
	}
	return !hasAsked || hosted.inStore && !found.Seals(hosted.data)
}

// ListenToProvider is for a server that began while IAM was silent, and gets to no provider step.
// Its next look at the ledger acts on the answer.
func (r *Reconciler) ListenToProvider(ctx context.Context) {
	var hasHeard bool
	r.memory.update(func(m *memory) { hasHeard = m.hasHeardProvider })
	if served := r.memory.lastLedger(); served != nil && !hasHeard && r.servesItself() {
		briefly, cancel := context.WithTimeout(ctx, witnessTime)
		defer cancel()
		_ = r.askProvider(briefly, *served) // The next call tries again.
	}
}

// accept is the only way from a store to what a daemon serves.
func (r *Reconciler) accept(found recovered) {
	switch {
	case found.ID == "" || !r.isBoundTo(found.Ledger):
		return
	case found.IsServable():
		r.memory.accept(found.Ledger, found.stored.usable())
	default:
		r.memory.doubt(found.Ledger, false)
	}
	r.serve()
}

// followLaterFormat stops serving where it cannot tell what that ledger has revoked.
func (r *Reconciler) followLaterFormat(stored storedLedger) {
	r.memory.doubt(stored.Ledger, stored.usable() && r.isBoundTo(stored.Ledger))
	r.serve()
}

// askProvider remembers the tags of the caller's own provider. One that irsad may not read is not checked.
// Neither is any while it has no credentials, which it may be about to get through this very issuer.
func (r *Reconciler) askProvider(ctx context.Context, l ledger.Ledger) error {
	if r.NoIAM {
		return nil
	}
	provider, err := r.ownProvider(ctx, l)
	var state iam.State
	if err == nil {
		state, err = provider.Read(ctx)
	}
	switch {
	case err == nil:
		r.memory.update(func(m *memory) { m.provider, m.hasHeardProvider = tagsOf(state), true })
	case session.ErrorCode(err) != "AccessDenied" && !session.LacksCredentials(err):
		return fmt.Errorf("a new ledger waits until IAM has said whether this issuer had one before, unless you pass --no-iam: %w", err)
	}
	return nil
}

// ownProvider goes by the ledger for a member of a fleet whose Cluster is not at hand.
func (r *Reconciler) ownProvider(ctx context.Context, l ledger.Ledger) (iam.Provider, error) {
	if identities := l.Member.Identities; r.Member != nil && r.Member.UID == "" && len(identities) > 0 {
		latest, err := r.Member.Reach(ctx, identities[len(identities)-1])
		if err != nil {
			return iam.Provider{}, err
		}
		return r.providerIn(ctx, latest)
	}
	own, err := r.AWS.Account(ctx)
	return r.providerAt(r.IAM, own.ProviderARN(r.issuer().Name())), err
}

func tagsOf(state iam.State) ledger.ProviderTags {
	return ledger.ProviderTags{
		IsIrsads: state.Ours, Ledger: state.Tag(owner.LedgerID), Record: state.Tag(owner.Record),
		CA: state.Tag(owner.CAThumbprint), RetiredCAs: state.Tag(owner.RetiredCAs),
	}
}

// objection says why a ledger needs a person, and what --adopt would do.
func (p *pass) objection(found recovered, hosted hostedKeys) error {
	published, _ := found.Published() // It was checked when it was read.
	switch found.Verdict {
	case ledger.BehindJWKS:
		return fmt.Errorf("the ledger %s is older than %s, as a backup would be. Restore its latest version, or confirm the keys with --adopt. %s",
			p.Ledger, hosted.where, p.describeAdoption(found, hosted.keys))
	case ledger.BehindProvider:
		return fmt.Errorf("the ledger %s is older than the IAM provider's tag %s, as a backup would be: it lacks a take-over or revocations. "+
			"Restore its latest version, or confirm the keys with --adopt. %s", p.Ledger, owner.Record, p.describeAdoption(found, published))
	case ledger.Replaced:
		if p.servesItself() {
			return servedElsewhere("the IAM provider's tag " + owner.LedgerID + " names another ledger")
		}
		return fmt.Errorf("the IAM provider's tag %s names another ledger than %s. Pass the --state that the issuer has now, "+
			"or confirm the keys with --adopt. %s", owner.LedgerID, p.Ledger, p.describeAdoption(found, published))
	default:
		return fmt.Errorf("%w. Restore it, or pass --adopt to replace it with this node's copy. %s",
			found.stored.damage, p.describeAdoption(found, published))
	}
}
