package reconcile

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/keys"
)

// ErrCannotStart marks a pass that had no ledger to go on from, and sources that
// waiting will not mend: none at all, or a key file that is there and unusable.
var ErrCannotStart = errors.New("no issuer can be started from these sources")

// A decision is what the ledger's rules made of one pass's reads.
type decision struct {
	stored storedLedger
	next   ledger.Ledger
	// published is the set of next.
	published keys.Set
	proof     ledger.Proof
	// isFirst is whether the hosted objects have no ledger that speaks for them.
	isFirst bool
}

func (p *pass) decide(stored storedLedger, hosted hostedKeys) (decision, error) {
	d := decision{stored: stored, isFirst: !stored.usable() || !p.isBoundTo(stored.Ledger)}
	if p.view.clash != nil {
		return d, errStopped // the keys step has said why
	}
	base, err := p.establish(stored, hosted)
	if err != nil {
		return d, err
	}
	if d.isFirst && hosted.unreadable != nil {
		return d, fmt.Errorf("%s exists and is no usable JWKS (%w), so irsad will not replace it; move it away, or choose another --prefix or --jwks-path", hosted.where, hosted.unreadable)
	}
	if base, d.proof, err = p.admit(base); err != nil {
		return d, err
	}
	if (d.isFirst || stored.Destroyed.IsSet()) && !d.proof.Holds() {
		return d, errors.New("to move an issuer or bring it back, a source must first show that this is its cluster")
	}
	if base, err = base.Observe(p.view.Sighting, p.Retention, stored.snapshot.Now); err != nil {
		return d, err
	}
	base.Issuer, base.JWKSPath = p.Issuer.URL(), p.Issuer.JWKSPath()
	if d.next, err = base.Succeeding(stored.Ledger); err != nil {
		return d, fmt.Errorf("the sources' keys cannot be published beside the ledger's: %w", err)
	}
	if d.published, err = d.next.Published(); err != nil {
		return d, err
	}
	p.warnOfKeys(d, hosted)
	return d, nil
}

// establish returns the ledger to go on from: the stored one, or a new one.
func (p *pass) establish(stored storedLedger, hosted hostedKeys) (ledger.Ledger, error) {
	if !stored.usable() {
		return p.found(stored, hosted)
	}
	l := stored.Ledger
	if !p.isBoundTo(l) && !p.Consent.AdoptDocuments {
		return l, fmt.Errorf("the ledger %s is that of the issuer %q with its JWKS at %q; use those settings, or another place for this issuer, or pass --adopt to move it: roles that trust the old issuer then stop working",
			p.Ledger, l.Issuer, l.JWKSPath)
	}
	if l.Destroyed.IsSet() && !p.Consent.Revive {
		return l, errors.New("this issuer was destroyed; stop irsad, or bring the issuer back with `irsad apply`")
	}
	l.Destroyed = ledger.Stamp{}
	return l, nil
}

// found makes a first ledger, or one in place of a lost one.
func (p *pass) found(stored storedLedger, hosted hostedKeys) (ledger.Ledger, error) {
	seen := p.view.seen
	if p.view.fileErr != nil && !errors.Is(p.view.fileErr, fs.ErrNotExist) {
		return ledger.Ledger{}, ErrCannotStart
	}
	if err := p.Sources.Check(); err != nil {
		return ledger.Ledger{}, fmt.Errorf("%w: %w", ErrCannotStart, err)
	}
	if p.view.fileErr != nil || seen.Len() == 0 {
		return ledger.Ledger{}, errStopped
	}
	l, err := ledger.Ledger{}.Claim(p.view.Sighting)
	if err != nil || hosted.unreadable != nil || !hosted.exists && stored.damage == nil {
		return l, err
	}

	problem := stored.damage
	if problem == nil {
		problem = fmt.Errorf("%s exists, but the ledger %s does not: it was lost, or the documents are not irsad's", hosted.where, p.Ledger)
	}
	switch {
	case !p.Consent.AdoptDocuments:
		return l, fmt.Errorf("%w. Restore the ledger, or confirm the keys with --adopt, which forgets any revocation. %s", problem, describeDoubt(hosted.keys, seen))
	case !hosted.exists || hosted.keys.Overlaps(seen) && !p.Consent.TakeOver:
		return l.Retain(hosted.keys.Without(seen)), nil
	}
	return l, p.mayTakeOver(fmt.Errorf("%w: %s has none of this cluster's keys", ledger.ErrOtherCluster, hosted.where))
}

// mayTakeOver returns refusal, with its fix, unless the former owner's keys may be dropped.
func (p *pass) mayTakeOver(refusal error) error {
	switch {
	case !p.Consent.TakeOver:
		return fmt.Errorf("%w; check --context and --key, give this cluster an issuer of its own, or pass --take-over to drop the other cluster's keys", refusal)
	case !p.view.Complete:
		return errors.New("--take-over drops keys, so it waits until every source answers")
	}
	return nil
}

func (p *pass) admit(l ledger.Ledger) (ledger.Ledger, ledger.Proof, error) {
	admitted, proof, err := l.Admit(p.view.Sighting, p.proof)
	if err == nil {
		return admitted, proof, nil
	}
	if err := p.mayTakeOver(err); err != nil {
		return l, proof, err
	}
	if l, err = l.Claim(p.view.Sighting); err != nil {
		return l, proof, err
	}
	return l.Admit(p.view.Sighting, ledger.Proof{})
}

// ledgerStep also settles proof and consent, which hold only once the ledger agrees.
func (p *pass) ledgerStep(d decision, site site) Step {
	settle := func() {
		p.proof = d.proof
		p.Consent.AdoptDocuments, p.Consent.Revive = false, false
		p.Consent.TakeOver = p.Consent.TakeOver && !p.view.Complete
	}
	step := Step{Name: StepLedger, Detail: p.Ledger.String()}
	if d.stored.usable() && d.stored.Equal(d.next) {
		settle()
		return step
	}
	step.Changes = []Change{{
		Action: actionFor(d.stored.snapshot.Exists), Resource: "ledger", Name: p.Ledger.String(),
		Details: describeLedgerChange(d.stored.Ledger, d.next, p.view),
		do: func(ctx context.Context) error {
			if !d.stored.usable() && !site.jwks().exists {
				if err := site.confirmUnclaimed(ctx); err != nil {
					return err
				}
			}
			err := p.writeLedger(ctx, d.stored.snapshot, d.next)
			if err == nil {
				settle()
			}
			return err
		},
	}}
	return step
}
