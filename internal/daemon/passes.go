package daemon

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/reconcile"
)

// maxRetryDelay keeps a long --interval from slowing the recovery after a fault.
const maxRetryDelay = time.Minute

func (w *worker) repeatPasses(ctx context.Context) error {
	journal := newJournal(w.log)
	retryDelay := time.Duration(0)
	for first := true; ctx.Err() == nil; first = false {
		began := time.Now()
		result, interrupted := w.pass(ctx, journal)
		if result.Done(reconcile.StepProvider) || w.config.NoIAM && result.Done(reconcile.StepReadBack) {
			w.established.Store(true)
		}
		if errors.Is(result.Err(), ledger.ErrLaterFormat) {
			w.published.Store(false)
		}
		if err := result.Err(); w.needsAPerson(err, first) {
			return err
		}
		news := journal.warnings(result, interrupted)
		w.metrics.countAlarms(result, news)
		if !errors.Is(result.Err(), ledger.ErrOtherCluster) { // a refused process changes nothing, anywhere
			w.announcer.announce(result, news, interrupted)
		}
		if interrupted {
			continue
		}
		journal.outcome(result)
		w.metrics.observe(result, time.Since(began))
		notifyStatus(summary(result))

		delay := w.config.Interval
		// A load balancer may start to route here only now that the server is ready.
		w.retrying.Store(result.Err() != nil || result.Warns(reconcile.OwnURLUnreachable))
		if w.retrying.Load() {
			retryDelay = min(max(2*retryDelay, time.Second), maxRetryDelay)
			delay = min(delay, retryDelay)
		} else {
			retryDelay = 0
		}
		select {
		case <-ctx.Done():
		case <-w.wake:
		case <-time.After(jittered(delay)):
		}
	}
	return nil
}

func jittered(delay time.Duration) time.Duration {
	return delay - rand.N(delay/10+1) //nolint:gosec // Jitter.
}

func (w *worker) needsAPerson(err error, firstPass bool) bool {
	cannotStart := firstPass && errors.Is(err, reconcile.ErrCannotStart) && !w.config.Distro.MayBeWriting(err)
	return !w.established.Load() && (cannotStart || errors.Is(err, reconcile.ErrServedElsewhere))
}

// pass runs one, but cuts it short if keys change once its own are published:
// a slow IAM or cluster must not hold up the next key.
func (w *worker) pass(ctx context.Context, journal *journal) (result reconcile.Result, interrupted bool) {
	w.passBegan.Store(time.Now().Unix())
	defer w.passBegan.Store(0)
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
		case <-w.wake:
			woken = true
			cancel()
		case <-ctx.Done():
		}
	}()

	result = w.reconciler.Apply(ctx, func(step reconcile.Step) {
		if step.Status == reconcile.Failed && ctx.Err() != nil {
			return
		}
		journal.step(step)
		w.metrics.countChanges(step)
		if w.showsPublished(step) {
			w.published.Store(true)
			select {
			case published <- struct{}{}:
			default:
			}
		}
	})
	stopped := ctx.Err() != nil
	cancel()
	<-watching
	return result, stopped || woken
}

// showsPublished reports whether a step leaves the keys where they are hosted.
func (w *worker) showsPublished(step reconcile.Step) bool {
	proof := reconcile.StepDocuments
	if w.reconciler.Host == nil {
		proof = reconcile.StepReadBack
	}
	return step.Name == proof && (step.Status == reconcile.OK || step.Status == reconcile.Changed)
}
