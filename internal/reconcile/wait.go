package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/irsad/irsad/internal/ledger"
)

const maxWaitDelay = 10 * time.Second

// ApplyUntilReady repeats the pass until it succeeds or ctx ends, and tells
// progress only what is new. The result holds the changes of all passes.
func (r *Reconciler) ApplyUntilReady(ctx context.Context, progress func(Step)) (Result, error) {
	var history waitHistory
	var result Result
	for delay := 500 * time.Millisecond; ; delay = min(delay*3/2, maxWaitDelay) {
		latest := r.Apply(ctx, func(step Step) {
			if step, isNews := history.note(step); isNews && ctx.Err() == nil {
				progress(step)
			}
		})
		// A pass that the deadline cut short knows less than the one before.
		if ctx.Err() == nil || latest.Ready || result.Steps == nil {
			result = latest
		}
		switch {
		case result.Ready:
			return history.complete(result), nil
		case result.Done(StepKeys) && errors.Is(result.Err(), ledger.ErrOtherCluster), errors.Is(result.Err(), ErrDestroyed):
			return history.complete(result), result.Err()
		case !pause(ctx, delay):
			return history.complete(result), stillWaiting(result)
		}
	}
}

type waitHistory struct {
	// steps has each step's last state, and all of its changes.
	steps []Step
}

func (h *waitHistory) note(step Step) (shown Step, isNews bool) {
	if step.Status == Failed {
		step.Status = Waiting
	}
	i := slices.IndexFunc(h.steps, func(s Step) bool { return s.Name == step.Name })
	if i < 0 {
		h.steps = append(h.steps, step)
		return step, true
	}
	last := h.steps[i]
	h.steps[i] = step
	h.steps[i].Changes = slices.Concat(last.Changes, step.Changes)
	return step, step.Status == Changed || step.Detail != last.Detail
}

func (h *waitHistory) complete(result Result) Result {
	for _, noted := range h.steps {
		i := slices.IndexFunc(result.Steps, func(s Step) bool { return s.Name == noted.Name })
		if i < 0 || len(noted.Changes) == 0 {
			continue
		}
		if result.Steps[i].Changes = noted.Changes; result.Steps[i].Status == OK {
			result.Steps[i].Status = Changed
		}
	}
	return result
}

func stillWaiting(result Result) error {
	var failures []string
	for _, step := range result.Steps {
		if step.Status == Failed {
			failures = append(failures, fmt.Sprintf("%s (%s)", step.Name, step.Detail))
		}
	}
	return errors.New("still waiting for " + strings.Join(failures, " and for "))
}
