package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/store"
	"github.com/irsad/irsad/keys"
)

// A Host is where irsad puts the documents: a *Bucket or a *Server.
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
	steps(ctx context.Context, p *pass, d decision) (before, after []Step)
}

type hostedKeys struct {
	where  string
	exists bool
	keys   keys.Set
	// unreadable is why keys could not be had from a JWKS that exists.
	unreadable error
}

var errStopped = errors.New("a step failed")

// publish brings ledger and documents up to date, and reports whether there is
// anything to read back.
func (p *pass) publish(ctx context.Context) bool {
	if p.Host == nil {
		p.lookAtSources(ctx)
		p.result.Keys = describeKeys(ledger.Ledger{}, p.view, p.Retention, FromSource)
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
	p.result.Keys = describeKeys(stored.Ledger, p.view, p.Retention, Unpublished)

	d, err := p.decide(stored, site.jwks())
	if err != nil {
		if !errors.Is(err, errStopped) {
			p.fail(StepLedger, err)
		}
		return errStopped
	}
	before, after := site.steps(ctx, p, d)
	steps := slices.Concat(before, []Step{p.ledgerStep(d, site)}, after)
	// What is bound to fail is not begun. But a running issuer's keys stay current.
	if i := slices.IndexFunc(steps, func(s Step) bool { return s.err != nil }); i >= 0 && d.isFirst {
		return p.carryOut(ctx, steps[i])
	}
	for _, step := range steps {
		if err := p.carryOut(ctx, step); isConflict(err) || err != nil && !step.isAside {
			return err
		}
	}
	p.ledger = d.next
	if p.result.Has(Changed, StepLedger) {
		p.readOwnWrite(ctx, site)
	}
	return nil
}

// readOwnWrite gets the times that the store gave the ledger.
func (p *pass) readOwnWrite(ctx context.Context, site site) {
	written := p.ledger
	if stored, err := p.readLedger(ctx); err == nil && stored.usable() {
		written = stored.Ledger
		_ = site.follow(ctx, p, stored, nil) // it fails only without a ledger
	}
	p.result.Keys = describeKeys(written, p.view, p.Retention, Unpublished)
}

// storedLedger is the ledger as it was read.
type storedLedger struct {
	ledger.Ledger
	snapshot store.Snapshot
	damage   error
}

func (s storedLedger) usable() bool { return s.snapshot.Exists && s.damage == nil }

func (r *Reconciler) readLedger(ctx context.Context) (storedLedger, error) {
	snapshot, err := r.Ledger.Read(ctx)
	if bucket, ok := r.Host.(*Bucket); ok && errors.Is(err, store.ErrNoBucket) && bucket.holds(r.Ledger) {
		return storedLedger{}, nil
	}
	if err != nil || !snapshot.Exists {
		return storedLedger{snapshot: snapshot}, err
	}
	decoded, err := ledger.Decode(snapshot.Data, snapshot.Written)
	if err != nil {
		err = fmt.Errorf("the ledger %s %w", r.Ledger, err)
	}
	if errors.Is(err, ledger.ErrDamaged) {
		return storedLedger{snapshot: snapshot, damage: err}, nil
	}
	return storedLedger{Ledger: decoded, snapshot: snapshot}, err
}

func (r *Reconciler) isBoundTo(l ledger.Ledger) bool {
	return l.Issuer == r.Issuer.URL() && l.JWKSPath == r.Issuer.JWKSPath()
}

func (r *Reconciler) writeLedger(ctx context.Context, seen store.Snapshot, next ledger.Ledger) error {
	data, err := next.Encode()
	if err != nil {
		return err
	}
	return r.Ledger.Swap(ctx, seen, data)
}
