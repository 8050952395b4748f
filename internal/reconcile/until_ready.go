package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/state"
)

// ApplyUntilReady is `irsad apply --wait`. It repeats the pass until that succeeds or ctx ends, and tells progress only what is new.
// The result holds the changes of all passes.
func (r *Reconciler) ApplyUntilReady(ctx context.Context, progress func(plan.Step)) (Result, error) {
	history := stepHistory{}
	showIfNew := func(step plan.Step) {
		shown, isNew := history.add(step)
		if isNew && ctx.Err() == nil {
			progress(shown)
		}
	}
	var result Result
	applyOnce := func(ctx context.Context) (bool, error) {
		latest := r.Apply(ctx, showIfNew)
		// A pass that the deadline has cut short knows less than the one before.
		if ctx.Err() == nil || latest.Ready || result.Steps == nil {
			result = latest
		}
		return result.Ready || isRefusedForGood(result), nil
	}

	backoff := wait.Backoff{Duration: 500 * time.Millisecond, Factor: 1.5, Steps: 10, Cap: 10 * time.Second}
	waitErr := backoff.DelayFunc().Until(ctx, true, true, applyOnce)
	history.addChangesTo(&result)
	if waitErr != nil {
		return result, stillWaiting(result)
	}
	return result, result.Err()
}

// isRefusedForGood reports whether waiting cannot help, because the issuer was destroyed or belongs to another cluster.
func isRefusedForGood(result Result) bool {
	isOtherCluster := result.Status(plan.StepKeys).IsDone() && errors.Is(result.Err(), ledger.ErrOtherCluster)
	return isOtherCluster || errors.Is(result.Err(), state.ErrDestroyed)
}

// A stepHistory has each step as it last ended, with the changes of all passes.
type stepHistory map[plan.StepName]plan.Step

// add returns the step as progress should show it, where a failure counts as waiting, and whether that differs from the last pass.
func (h stepHistory) add(step plan.Step) (shown plan.Step, isNew bool) {
	if step.Status == plan.Failed {
		step.Status = plan.Waiting
	}
	last, isKnown := h[step.Name]
	latest := step
	latest.Changes = slices.Concat(last.Changes, step.Changes)
	h[step.Name] = latest
	return step, !isKnown || step.Status == plan.Changed || step.Detail != last.Detail
}

func (h stepHistory) addChangesTo(result *Result) {
	for i, step := range result.Steps {
		changes := h[step.Name].Changes
		if len(changes) == 0 {
			continue
		}
		result.Steps[i].Changes = changes
		if step.Status == plan.OK {
			result.Steps[i].Status = plan.Changed
		}
	}
}

func stillWaiting(result Result) error {
	var failures []string
	for _, step := range result.Steps {
		if step.Status == plan.Failed {
			failures = append(failures, fmt.Sprintf("%s (%s)", step.Name, step.Detail))
		}
	}
	return errors.New("still waiting for " + strings.Join(failures, " and for "))
}
