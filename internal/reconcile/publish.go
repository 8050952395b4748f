package reconcile

import (
	"context"
	"errors"
	"slices"

	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/keys"
)

// A Host is where irsad puts the documents: a *Bucket, a *Folder or a *Server.
type Host interface {
	// read looks at what is hosted now. It serves nothing and writes nothing, and records its own failure.
	read(ctx context.Context, p *pass) (site, bool)
	place() ledger.Place
}

// A site is a Host at one moment.
type site interface {
	// jwks returns the hosted JWKS.
	jwks() hostedKeys
	// locate fills in what the settings leave to the ledger. It fails with errRelocated if that changes the issuer.
	locate(ctx context.Context, p *pass, stored storedLedger) error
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
	// inStore is false for a server, which makes its JWKS from the ledger.
	inStore bool
	data    []byte
	// hasTrace is whether the host has something else that irsad makes only after a ledger.
	hasTrace bool
	// isNameFree is whether the bucket itself is missing.
	isNameFree bool
}

var errStopped = errors.New("a step failed")

func (r *Reconciler) place() ledger.Place {
	if r.Host == nil {
		return ledger.Elsewhere
	}
	return r.Host.place()
}

// publish brings ledger and documents up to date, and reports whether there is anything to read back.
func (p *pass) publish(ctx context.Context) bool {
	if p.Host == nil {
		return p.lookAtOthersIssuer(ctx)
	}
	p.readNodeRecord(ctx)
	err := p.untilSettled(ctx, func() error { return p.attemptPublish(ctx) })
	if err != nil && !p.view.taken && (p.proof.Holds() || p.memory.lastLedger() != nil) {
		// A daemon goes on watching its sources while the store is down, or it could not vouch for them afterwards.
		p.watchSources(ctx)
		p.reviewSources(false)
	}
	p.warnFromMemory()
	p.keepSpares(ctx)
	return err == nil
}

// attemptPublish reads the JWKS, the ledger, then the sources, and writes the
// ledger, then the JWKS. In any other order a slow writer could undo a faster one.
func (p *pass) attemptPublish(ctx context.Context) error {
	site, ok := p.Host.read(ctx, p)
	if !ok {
		return errStopped
	}
	found, err := p.readAndRecover(ctx, site)
	if err != nil {
		p.fail(StepLedger, err)
		return err
	}
	p.lookAtSources(ctx)
	suspicions := p.reviewSources(found.stored.usable())
	p.result.Keys = describeKeys(found.stored, p.view, p.Retention, Unpublished)

	d, err := p.decide(ctx, found, site, suspicions)
	if err != nil {
		if !errors.Is(err, errStopped) {
			p.fail(StepLedger, err)
		}
		return err
	}
	if err := p.carryOutDecision(ctx, d, site); err != nil {
		return err
	}
	if p.result.Has(Changed, StepLedger) {
		p.readOwnWrite(ctx)
	}
	return nil
}

// readAndRecover comes before the sources are asked, as they may be slow or down, and a server has to answer meanwhile.
func (p *pass) readAndRecover(ctx context.Context, site site) (recovered, error) {
	stored, readErr := p.readLedger(ctx)
	if readErr == nil {
		if err := site.locate(ctx, p, stored); err != nil {
			return recovered{}, err
		}
	}
	found := p.recoverLedger(ctx, stored, site.jwks(), readErr)
	if server, serves := site.(*serverSite); serves {
		server.takeUpCA(ctx, p, found.Ledger)
		server.warnOfServingSpare(p, found, readErr)
	}
	return found, readErr
}

func (p *pass) reviewSources(isLedgerStored bool) ledger.Suspicions {
	suspicions := p.memory.review(p.view, isLedgerStored)
	p.serve()
	return suspicions
}

func (p *pass) carryOutDecision(ctx context.Context, d decision, site site) error {
	before, after := site.steps(ctx, p, &d)
	steps := slices.Concat(before, []Step{p.ledgerStep(d, site)}, after)
	// What is bound to fail is not begun. But a running issuer's keys stay current.
	if i := slices.IndexFunc(steps, func(s Step) bool { return s.err != nil }); i >= 0 && d.isFirst {
		p.warnOfKeys(d, site.jwks())
		return p.carryOut(ctx, steps[i])
	}
	p.ledger, p.storeTime = d.next, d.stored.snapshot.Now
	p.hasNewKeys = p.hasNewKeys || d.next.Epoch != d.stored.Epoch
	for _, step := range steps {
		err := p.carryOut(ctx, step)
		// After a conflict, what was read may have been stale, and no cause for alarm.
		if step.Name == StepLedger && !isConflict(err) {
			p.warnOfKeys(d, site.jwks())
		}
		if err == nil && step.relocates && p.result.Has(Changed, step.Name) {
			err = errRelocated
		}
		if isConflict(err) || err != nil && !step.isAside {
			p.ledger = ledger.Ledger{}
			return err
		}
	}
	return nil
}

// readOwnWrite gets the times that the store gave the ledger.
func (p *pass) readOwnWrite(ctx context.Context) {
	stored, err := p.readLedger(ctx)
	if err == nil && stored.usable() {
		p.checkStore(ctx, stored.snapshot)
	} else {
		stored = storedLedger{known: p.ledger}
	}
	p.result.Keys = describeKeys(stored, p.view, p.Retention, Unpublished)
}
