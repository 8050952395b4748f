package reconcile

import (
	"context"
	"errors"
	"slices"

	"github.com/irsad/irsad/keys"
)

// A Host is where irsad puts the documents: a *Bucket, a *Folder or a *Server.
type Host interface {
	// read looks at what is hosted now. It records its own failure.
	read(ctx context.Context, p *pass) (site, bool)
}

// A site is a Host at one moment.
type site interface {
	// jwks returns the hosted JWKS.
	jwks() hostedKeys
	// follow is told of the stored ledger, or why it could not be read, before
	// the sources are asked. It returns what stops the pass.
	follow(ctx context.Context, p *pass, stored storedLedger, readErr error) error
	// confirmUnclaimed fails if a second look finds a JWKS.
	confirmUnclaimed(ctx context.Context) error
	// steps returns what must come before the ledger is written, and what after.
	// It may add its own record to the next ledger.
	steps(ctx context.Context, p *pass, d *decision) (before, after []Step)
}

type hostedKeys struct {
	where  string
	exists bool
	keys   keys.Set
	// unreadable is why keys could not be had from a JWKS that exists.
	unreadable error
	// inStore is false for a JWKS in memory, which nobody else can write to.
	inStore bool
	data    []byte
}

var errStopped = errors.New("a step failed")

// publish brings ledger and documents up to date, and reports whether there is
// anything to read back.
func (p *pass) publish(ctx context.Context) bool {
	defer p.warnFromMemory()
	if p.Host == nil {
		p.lookAtSources(ctx)
		p.result.Keys = describeKeys(storedLedger{}, p.view, p.Retention, FromSource)
		return p.view.err() == nil
	}
	return p.untilSettled(ctx, func() error { return p.attemptPublish(ctx) }) == nil
}

// attemptPublish reads the JWKS, the ledger, then the sources, and writes the
// ledger, then the JWKS. In any other order a slow writer could undo a faster one.
func (p *pass) attemptPublish(ctx context.Context) error {
	site, ok := p.Host.read(ctx, p)
	if !ok {
		return errStopped
	}
	stored, err := p.readLedger(ctx)
	if err = site.follow(ctx, p, stored, err); err != nil {
		p.fail(StepLedger, err)
		return err
	}
	p.lookAtSources(ctx)
	p.result.Keys = describeKeys(stored, p.view, p.Retention, Unpublished)

	d, err := p.decide(ctx, stored, site.jwks())
	if err != nil {
		if !errors.Is(err, errStopped) {
			p.fail(StepLedger, err)
		}
		return err
	}
	before, after := site.steps(ctx, p, &d)
	steps := slices.Concat(before, []Step{p.ledgerStep(d, site)}, after)
	// What is bound to fail is not begun. But a running issuer's keys stay current.
	if i := slices.IndexFunc(steps, func(s Step) bool { return s.err != nil }); i >= 0 && d.isFirst {
		p.warnOfKeys(d, site.jwks())
		return p.carryOut(ctx, steps[i])
	}
	for _, step := range steps {
		err := p.carryOut(ctx, step)
		// After a conflict, what was read may have been stale, and no cause for alarm.
		if step.Name == StepLedger && !isConflict(err) {
			p.warnOfKeys(d, site.jwks())
		}
		if isConflict(err) || err != nil && !step.isAside {
			return err
		}
		if step.relocates && p.result.Has(Changed, step.Name) {
			return errRelocated
		}
	}
	p.ledger, p.storeTime = d.next, stored.snapshot.Now
	if p.result.Has(Changed, StepLedger) {
		p.readOwnWrite(ctx, site)
	}
	return nil
}

// readOwnWrite gets the times that the store gave the ledger.
func (p *pass) readOwnWrite(ctx context.Context, site site) {
	stored, err := p.readLedger(ctx)
	if err == nil && stored.usable() {
		_ = site.follow(ctx, p, stored, nil) // it fails only without a ledger
		p.checkStore(ctx, stored.snapshot)
	} else {
		stored = storedLedger{known: p.ledger}
	}
	p.result.Keys = describeKeys(stored, p.view, p.Retention, Unpublished)
}
