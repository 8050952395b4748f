package daemon

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/irsad/irsad/internal/reconcile"
)

// maxRetryDelay keeps a long --interval from slowing the recovery after a fault.
const maxRetryDelay = time.Minute

func (d *daemon) repeatPasses(ctx context.Context) error {
	journal := newJournal(d.log)
	retryDelay := time.Duration(0)
	for first := true; ctx.Err() == nil; first = false {
		result, interrupted := d.pass(ctx, journal)
		if first && errors.Is(result.Err(), reconcile.ErrCannotStart) {
			return result.Err()
		}
		journal.warnings(result)
		if interrupted {
			continue
		}
		journal.outcome(result)
		d.metrics.observe(result)

		delay := d.config.Interval
		// A load balancer may start to route here only now that the server is ready.
		if result.Err() != nil || result.Warns(reconcile.OwnURLUnreachable) {
			retryDelay = min(max(2*retryDelay, time.Second), maxRetryDelay)
			delay = min(delay, retryDelay)
		} else {
			retryDelay = 0
		}
		select {
		case <-ctx.Done():
		case <-d.wake:
		case <-time.After(delay - rand.N(delay/10+1)): //nolint:gosec // Jitter.
		}
	}
	return nil
}

// pass runs one, but cuts it short if keys change once its own are published:
// a slow IAM or cluster must not hold up the next key.
func (d *daemon) pass(ctx context.Context, journal *journal) (result reconcile.Result, interrupted bool) {
	ctx, cancel := context.WithCancel(ctx)
	published, watching := make(chan struct{}, 1), make(chan struct{})
	var woken bool
	go func() {
		defer close(watching)
		select {
		case <-published:
		case <-ctx.Done():
			return
		}
		select {
		case <-d.wake:
			woken = true
			cancel()
		case <-ctx.Done():
		}
	}()

	result = d.reconciler.Apply(ctx, func(step reconcile.Step) {
		if step.Status == reconcile.Failed && ctx.Err() != nil {
			return
		}
		journal.step(step)
		d.metrics.countChanges(step)
		if d.showsPublished(step) {
			d.published.Store(true)
			select {
			case published <- struct{}{}:
			default:
			}
		}
	})
	stopped := ctx.Err() != nil
	cancel()
	<-watching
	d.metrics.countForeignKeys(result)
	return result, stopped || woken
}

// showsPublished reports whether a step leaves the keys where they are hosted.
func (d *daemon) showsPublished(step reconcile.Step) bool {
	proof := reconcile.StepDocuments
	if d.reconciler.Host == nil {
		proof = reconcile.StepReadBack
	}
	return step.Name == proof && (step.Status == reconcile.OK || step.Status == reconcile.Changed)
}
