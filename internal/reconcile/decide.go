package reconcile

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/irsad/irsad/internal/config"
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
	// isMended is whether the stored ledger had lost what this process remembers.
	isMended bool
}

func (p *pass) decide(ctx context.Context, stored storedLedger, hosted hostedKeys) (decision, error) {
	d := decision{stored: stored, isFirst: !stored.usable() || !p.isBoundTo(stored.Ledger)}
	if p.view.clash != nil {
		return d, errStopped // the keys step has said why
	}
	base, err := p.establish(ctx, stored, hosted)
	if err != nil {
		return d, err
	}
	remembered, _ := p.memory.lastLedger()
	d.isMended = stored.usable() && !stored.known.Equal(stored.Ledger) || !stored.usable() && base.ID == remembered.ID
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
	base.Issuer, base.JWKSPath = p.issuer().URL(), p.issuer().JWKSPath()
	if d.next = base.WithAccountRoles(p.accountRoles()); !stored.usable() {
		d.next = d.next.Recall(remembered)
	}
	d.next = p.withMember(d)
	if err := p.enrol(ctx, d, false); err != nil {
		return d, err
	}
	if p.amendment != nil {
		if d.next, err = p.amendment(ctx, p, d); err != nil {
			return d, err
		}
	}
	if d.next, err = d.next.Succeeding(stored.Ledger); err != nil {
		return d, fmt.Errorf("the sources' keys cannot be published beside the ledger's: %w", err)
	}
	d.published, err = d.next.Published()
	return d, err
}

// establish returns the ledger to go on from: the stored one, or a new one.
func (p *pass) establish(ctx context.Context, stored storedLedger, hosted hostedKeys) (ledger.Ledger, error) {
	if remembered, ok := p.memory.lastLedger(); ok && !stored.snapshot.Exists && !hosted.exists {
		if err := p.checkNotTornDown(ctx); err != nil {
			return remembered, err
		}
		// With ledger and JWKS both gone, every workload is down, and a daemon's copy is the best there is.
		if p.proof.Holds() {
			return remembered.Unmarked(), nil
		}
	}
	if !stored.usable() {
		return p.found(stored, hosted)
	}
	l := stored.known
	if !p.isBoundTo(l) && !p.Consent.AdoptDocuments && !l.Destroyed.IsSet() {
		return l, fmt.Errorf("the ledger %s is that of the issuer %q with its JWKS at %q; use those settings, or another place for this issuer, or pass --adopt to move it: roles that trust the old issuer then stop working",
			p.Ledger, l.Issuer, l.JWKSPath)
	}
	if p.succeeds(l) {
		return p.inherit(l)
	}
	if l.Destroyed.IsSet() && !p.Consent.Revive {
		return l, errDestroyed
	}
	if p.Consent.Revive {
		l = l.Revive()
	}
	if l.IsBehind(hosted.data) {
		return p.catchUp(ctx, stored, hosted)
	}
	return l, nil
}

// catchUp is for a ledger that is older than the JWKS that was made from it.
func (p *pass) catchUp(ctx context.Context, stored storedLedger, hosted hostedKeys) (ledger.Ledger, error) {
	l := stored.known
	if err := p.confirmRead(ctx, stored); err != nil {
		return l, err
	}
	if !p.Consent.AdoptDocuments {
		return l, fmt.Errorf("the ledger %s is older than %s, as a backup would be. Restore its latest version, or confirm the keys with --adopt, which forgets any later revocation. %s",
			p.Ledger, hosted.where, describeDoubt(hosted.keys, p.view.seen))
	}
	return l.CatchUp(hosted.keys, l.SerialOf(hosted.data)).Retain(hosted.keys.Without(p.view.seen)), nil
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
		return p.adoptKeys(l, hosted)
	}
	return l, p.mayTakeOver(fmt.Errorf("%w: %s has none of this cluster's keys", ledger.ErrOtherCluster, hosted.where))
}

// adoptKeys asks for a decision on another tool's keys that no source shows: they may be a retired key, or a stranger's.
func (p *pass) adoptKeys(l ledger.Ledger, hosted hostedKeys) (ledger.Ledger, error) {
	unlisted := hosted.keys.Without(p.view.seen)
	switch decision := p.Consent.UnlistedKeys; {
	case unlisted.Len() == 0:
	case decision == config.DropUnlisted && !p.view.Complete:
		return l, errors.New("--unlisted-keys drop waits until every source answers")
	case decision == config.DropUnlisted:
		return l, nil
	case decision == "" && hosted.inStore && !ledger.IsStoredJWKS(hosted.data):
		return l, fmt.Errorf("%s has keys that no source shows: %s. Whoever holds one can take every role, and tokens that one has signed may be in use. Pass --unlisted-keys keep to retire them after %s, --unlisted-keys drop to remove them now, or --key FILE for one that must stay",
			hosted.where, unlisted, time.Duration(p.Retention))
	}
	return l.Retain(unlisted), nil
}

// mayTakeOver returns refusal, with its fix, unless the former owner's keys may be dropped.
func (p *pass) mayTakeOver(refusal error) error {
	switch {
	case !p.Consent.TakeOver:
		return fmt.Errorf("%w; check --context and --key, give this cluster an issuer of its own, or run `irsad apply --take-over` to drop the other cluster's keys", refusal)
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
	p.proof = ledger.Proof{} // or its files would be believed once its API server is down
	if !p.Consent.TakeOver && l.Owner.ClusterUID == "" && (len(l.Keys) == 0 || slices.ContainsFunc(p.view.seen.Keys(), l.IsRevoked)) {
		return l, proof, fmt.Errorf("%w. A revoked key does not count: if this is the same cluster, give it a new key and run `irsad apply --take-over` once", err)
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
		p.hasRevived = p.hasRevived || p.Consent.Revive
		p.Consent.AdoptDocuments, p.Consent.Revive = false, false
		p.Consent.TakeOver = p.Consent.TakeOver && !p.view.Complete
	}
	step := Step{Name: StepLedger, Detail: p.Ledger.String()}
	details := describeLedgerChange(d.stored.Ledger, d.next, p.view)
	if d.stored.usable() && d.stored.Equal(d.next) {
		if !needsFreshRead(d, site.jwks()) {
			settle()
			return step
		}
		details = []string{"~ the same, to be sure that the JWKS is mended from its latest version"}
	}
	step.Changes = []Change{{
		Action: actionFor(d.stored.snapshot.Exists), Resource: "ledger", Name: p.Ledger.String(),
		Details: details,
		do: func(ctx context.Context) error {
			if !d.stored.usable() && !site.jwks().exists {
				if err := site.confirmUnclaimed(ctx); err != nil {
					return err
				}
			}
			if err := p.enrol(ctx, d, true); err != nil {
				return err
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

// needsFreshRead is for a JWKS that must be replaced, and has no seal to show that
// the ledger was not read stale. Only a conditional write can show that.
func needsFreshRead(d decision, hosted hostedKeys) bool {
	wanted, _ := d.next.StoredJWKS() // its set has been checked
	return hosted.inStore && !bytes.Equal(hosted.data, wanted) && d.next.SerialOf(hosted.data) == 0
}
