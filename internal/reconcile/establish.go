package reconcile

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/irsad/irsad/internal/config"
	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/owner"
	"github.com/irsad/irsad/keys"
)

// ErrCannotStart marks a pass that had no ledger to go on from, and sources that
// waiting will not mend: none at all, or a key file that is there and unusable.
var ErrCannotStart = errors.New("no issuer can be started from these sources")

// establish returns the ledger to go on from: the recovered one, or a new one.
func (p *pass) establish(ctx context.Context, found recovered, site site) (ledger.Ledger, error) {
	if found.ID == "" {
		return p.createLedger(ctx, found.stored, site)
	}
	l, hosted := found.Ledger, site.jwks()
	if !found.stored.snapshot.Exists {
		if err := p.checkNotTornDown(ctx, l, hosted); err != nil {
			return l, err
		}
	}
	if !p.isBoundTo(l) && !p.Consent.AdoptDocuments && !l.Destroyed.IsSet() {
		return l, fmt.Errorf("the ledger %s is that of the issuer %q with its JWKS at %q; use those settings, or another place for this issuer, "+
			"or pass --adopt to move it: roles that trust the old issuer then stop working", p.Ledger, l.Issuer, l.JWKSPath)
	}
	if found.Verdict != ledger.Sound && found.Verdict != ledger.Mended {
		if err := unchanged(ctx, p.Ledger, found.stored.snapshot); err != nil {
			return l, err
		}
		if !p.Consent.AdoptDocuments {
			return l, p.objection(found, hosted)
		}
		kept, err := p.keysToKeep(hosted.keys)
		if err != nil {
			return l, err
		}
		l, p.overruled = found.Overrule(found.witnesses, kept), found.witnesses.Provider.Record
	}

	switch {
	case l.IsLeftTo(p.memberUID()):
		return p.inherit(l)
	case p.Consent.Revive:
		return l.Revive(), nil
	case l.Destroyed.IsSet():
		return l, p.keepDestroyed(ctx, found)
	}
	return l, nil
}

// createLedger makes a first ledger, or one in place of a lost one. Nobody depends on a first one yet,
// and a revoked key would return with the other kind, so this waits until IAM has said which it is.
func (p *pass) createLedger(ctx context.Context, stored storedLedger, site site) (ledger.Ledger, error) {
	if err := p.checkSourcesToBegin(); err != nil {
		return ledger.Ledger{}, err
	}
	silence := p.askProvider(ctx, ledger.Ledger{})
	found := p.judge(stored, site.jwks())
	// A loss that the host itself shows is reported whatever IAM would say.
	if isLossShown := site.jwks().exists || site.jwks().hasTrace; silence != nil && (!isLossShown || p.Consent.AdoptDocuments) {
		return ledger.Ledger{}, silence
	}
	if found.ID != "" { // Another command on this node has just kept a spare.
		return ledger.Ledger{}, errRelocated
	}
	hosted, err := p.lookAtURL(ctx, found, site)
	if err != nil {
		return ledger.Ledger{}, err
	}
	l := found.Ledger
	p.memory.update(func(m *memory) { l = l.WithRevocationsOf(m.heard) })
	if l, err = p.claim(l, hosted.keys); err != nil {
		return l, err
	}
	isNew := found.Verdict == ledger.New && !hosted.exists
	isMove := site.jwks().inStore && found.IsMove(found.asStored(), found.witnesses, hosted.keys, p.view.seen)
	if isNew || isMove || hosted.unreadable != nil {
		return l, nil //nolint:nilerr // The caller refuses to replace what is no JWKS.
	}

	// What looks like a loss may be the work of a replica that has begun just now.
	if err := unchanged(ctx, p.Ledger, stored.snapshot); err != nil {
		return l, err
	}
	switch {
	case !p.Consent.AdoptDocuments:
		return l, p.describeLoss(found, hosted)
	case hosted.keys.Len() == 0 && !hosted.exists || hosted.keys.Overlaps(p.view.seen) && !p.Consent.TakeOver:
		return p.adoptKeys(l, hosted)
	}
	return l, p.mayTakeOver(fmt.Errorf("%w: %s has none of this cluster's keys", ledger.ErrOtherCluster, hosted.where))
}

func (p *pass) checkSourcesToBegin() error {
	if p.view.fileErr != nil && !errors.Is(p.view.fileErr, fs.ErrNotExist) {
		return ErrCannotStart
	}
	if err := p.Sources.Check(); err != nil {
		return fmt.Errorf("%w: %w", ErrCannotStart, err)
	}
	if p.view.fileErr != nil || p.view.seen.Len() == 0 {
		return errStopped // The keys step has said why.
	}
	return nil
}

// lookAtURL stands in for a stored JWKS where there is none. Another process, or another place, may be serving the issuer.
func (p *pass) lookAtURL(ctx context.Context, found recovered, site site) (hostedKeys, error) {
	hosted := site.jwks()
	if hosted.exists || hosted.inStore && found.Verdict == ledger.New || p.isUnassigned() {
		return hosted, nil
	}
	briefly, cancel := context.WithTimeout(ctx, witnessTime) // A server's readiness waits for this.
	defer cancel()
	public, err := p.web.fetch(briefly, p.issuer(), p.trust())
	if isAnotherIrsad(err) && p.servesItself() && !p.Consent.AdoptDocuments {
		if err := unchanged(ctx, p.Ledger, found.stored.snapshot); err != nil {
			return hosted, err
		}
		return hosted, servedElsewhere(p.issuer().URL() + " answers under the CA of another irsad")
	}
	if err == nil {
		hosted = hostedKeys{where: public.JWKSURL, exists: true, keys: public.Keys}
	}
	return hosted, nil
}

func (p *pass) describeLoss(found recovered, hosted hostedKeys) error {
	problem := found.stored.damage
	switch {
	case problem != nil:
	case hosted.exists:
		problem = fmt.Errorf("%s exists, but the ledger %s does not: it was lost, or the documents are not irsad's", hosted.where, p.Ledger)
	case found.witnesses.HasTrace:
		problem = fmt.Errorf("irsad's own CA exists, but the ledger %s does not: it was lost", p.Ledger)
	case p.servesItself() && found.witnesses.Provider.Ledger != "":
		return servedElsewhere("the IAM provider's tag " + owner.LedgerID + " names a ledger that is not at " + p.Ledger.String())
	default:
		problem = fmt.Errorf("irsad has kept an IAM provider for this issuer, but there is no ledger at %s: it was lost, or is in another place", p.Ledger)
	}
	return fmt.Errorf("%w. Restore the ledger, or confirm the keys with --adopt. %s", problem, p.describeAdoption(found, hosted.keys))
}

// describeAdoption says what a person is asked to confirm.
func (p *pass) describeAdoption(found recovered, published keys.Set) string {
	text := describeDoubt(published, found.Unrevoked(p.view.seen))
	if forgotten := found.Forgets(found.witnesses.Provider); forgotten > 0 {
		text = fmt.Sprintf("%s. Revocations that are lost, and whose keys would be published again if a source shows them: %d", text, forgotten)
	}
	return text + ". If one of these was revoked, run `irsad keys revoke KID --adopt` instead"
}

// adoptKeys asks for a decision on keys that no source shows. With no ledger to verify a seal, they may be retired ones or a stranger's.
func (p *pass) adoptKeys(l ledger.Ledger, hosted hostedKeys) (ledger.Ledger, error) {
	isBarred := func(key keys.Key) bool { return l.IsRevoked(key) || key == p.revoking }
	unlisted, _ := keys.NewSet(slices.DeleteFunc(hosted.keys.Without(p.view.seen).Keys(), isBarred)...) // Part of a set is a set.
	if unlisted.Len() == 0 || p.Consent.UnlistedKeys != "" {
		kept, err := p.keysToKeep(unlisted)
		return l.Retain(kept), err
	}
	return l, fmt.Errorf("%s has keys that no source shows: %s. Whoever holds one can take every role, and tokens that one has signed may be in use. "+
		"Pass --unlisted-keys keep to retire them after %s, --unlisted-keys drop to remove them now, or --key FILE for one that must stay",
		hosted.where, unlisted, time.Duration(p.retention))
}

// keysToKeep takes those that no source shows out of the published keys, if a person has said so.
func (p *pass) keysToKeep(published keys.Set) (keys.Set, error) {
	switch unlisted := published.Without(p.view.seen); {
	case p.Consent.UnlistedKeys != config.DropUnlisted || unlisted.Len() == 0:
		return published, nil
	case !p.view.Complete:
		return published, errors.New("--unlisted-keys drop waits until every source answers")
	default:
		return published.Without(unlisted), nil
	}
}
