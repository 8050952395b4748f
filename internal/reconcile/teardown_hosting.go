package reconcile

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/store"
)

// removeHosting is told of the providers that may remain.
func (t *teardown) removeHosting(ctx context.Context, remaining []string) {
	bucket, inBucket := t.Host.(*Bucket)
	switch {
	case t.Host == nil:
		t.keep("the documents, which these settings do not host; keep their domain for as long as any role names it")
		if len(remaining) > 0 && t.result.Err() == nil {
			t.fail(StepVerify, fmt.Errorf("AWS still trusts the issuer, through %s; irsad deletes only what it created, so have that removed by its owner", joinAnd(remaining)))
		}
		return
	case t.result.Has(Failed, StepLedger):
		return
	case len(remaining) > 0 && (!t.Force || t.DeleteBucket):
		t.fail(StepDocuments, fmt.Errorf("hosting stays, with its keys, while AWS may trust it through %s; remove that and run this again, or pass --force without --delete-bucket to stop its tokens now", joinAnd(remaining)))
		return
	case t.DeleteBucket && t.result.Err() != nil:
		return
	case !t.hasLedger():
		t.warn(NoLedger, fmt.Sprintf("there is no ledger at %s, so no document counts as irsad's; if there are any, pass the settings that wrote them", t.Ledger))
	case t.untilSettled(ctx, func() error { return t.empty(ctx) }) != nil:
		return
	}
	if inBucket && t.Member != nil { // access and CDN are the whole fleet's
		t.refreshCache(ctx)
	} else if inBucket && !t.dismantle(ctx, bucket) {
		return
	}
	if t.hasLedger() && !t.DeleteBucket {
		t.keep("the ledger %s, whose mark stops every irsad until an explicit apply", t.Ledger)
	}
	if !inBucket {
		t.keep("the domain %s is yours to keep for as long as any role names it", t.issuer().Hostname())
	}
	if t.moved == nil {
		t.verifyUnpublished(ctx)
	}
}

// empty follows the protocol of any other write: the JWKS is read before the ledger, and written after it.
func (t *teardown) empty(ctx context.Context) error {
	site, ok := t.Host.read(ctx, t.pass)
	if !ok {
		return errStopped
	}
	stored, err := t.readLedger(ctx)
	if err == nil && !stored.usable() {
		err = fmt.Errorf("%s was %w", t.Ledger, store.ErrConflict)
	}
	found := t.judge(stored, site.jwks())
	if err == nil {
		err = t.checkStillLeaving(found.Ledger)
	}
	if err == nil {
		l := found.Ledger
		if !found.IsServable() { // The empty JWKS must not look older than the one that it replaces.
			l = found.Overrule(found.witnesses, site.jwks().keys)
		}
		t.ledger, err = l.Destroy().Succeeding(stored.Ledger)
	}
	step := Step{Name: StepLedger, Detail: t.Ledger.String(), err: err}
	if !stored.Destroyed.IsSet() || t.ledger.Epoch != stored.Epoch {
		step.Changes = []Change{{
			Action: Update, Resource: "ledger", Name: t.Ledger.String(), Details: []string{"+ the mark of a destroyed issuer"},
			do: func(ctx context.Context) error { return t.writeLedger(ctx, stored.snapshot, t.ledger) },
		}}
	}
	steps := []Step{step}
	if stored, isStored := site.(emptiable); isStored {
		steps = append(steps, stored.emptyingSteps(t.ledger)...)
	}
	for _, step := range steps {
		if err := t.carryOut(ctx, step); err != nil {
			return err
		}
	}
	return nil
}

// checkStillLeaving stops a teardown that an explicit apply has called off, or whose name has an heir by now.
func (t *teardown) checkStillLeaving(l ledger.Ledger) error {
	if err := t.checkSameOwner(l); err != nil {
		return err
	}
	if !l.IsLeaving() && !t.result.Has(Pending, StepLedger) {
		return errors.New("someone has called this teardown off with `irsad apply`; run this again if the issuer is to go")
	}
	return nil
}

// An emptiable site stores its documents. A server makes its own from the ledger.
type emptiable interface {
	emptyingSteps(destroyed ledger.Ledger) []Step
}

func (t *teardown) verifyUnpublished(ctx context.Context) {
	if !t.hasLedger() || t.result.Has(Pending, StepLedger, StepDocuments) {
		return
	}
	for began := time.Now(); ; {
		found, _ := t.web.fetch(ctx, t.issuer(), t.trust()) // any failure leaves STS without a key, too
		if found.Keys.Len() == 0 {
			t.record(Step{Name: StepVerify, Status: OK, Detail: t.issuer().URL() + " gives no key"})
			return
		}
		if t.result.step(StepCache).Name == "" {
			t.invalidate(ctx, rand.Text()) // an earlier teardown may have stopped short of that
		}
		patience := settleTime
		switch t.result.step(StepCache).Status {
		case Pending:
			return
		case Changed:
			patience = invalidationTime
		case Failed:
			patience = 0
		default:
		}
		if time.Since(began) > patience || !pause(ctx, 500*time.Millisecond) {
			t.fail(StepVerify, fmt.Errorf("%s still has keys (%s); purge any cache before it, or wait five minutes, and run this again", found.JWKSURL, found.Keys))
			return
		}
	}
}
