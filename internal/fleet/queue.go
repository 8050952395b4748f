package fleet

import (
	"context"

	"github.com/irsad/irsad/internal/loop"
)

// lanes are the fleet's queue. Each has a rate of its own, so that neither a restart nor many dead clusters delay a new key.
type lanes struct {
	// changed is for a change to a member that has an issuer, and starting for a member that has none yet or has just been found.
	changed, starting *lane
	// routine is for the timer and for retries.
	routine *lane
}

func newLanes(perSecond int) lanes {
	return lanes{changed: newLane(perSecond), starting: newLane(perSecond), routine: newLane(perSecond)}
}

// admit waits for a member's turn. If the member's inputs change meanwhile, it moves to the lane for changes.
func (l lanes) admit(ctx context.Context, namespace string, hasIssuer bool, reason loop.Reason, woken <-chan struct{}) {
	urgent := l.starting
	if hasIssuer {
		urgent = l.changed
	}
	first := urgent
	switch reason {
	case loop.Start:
		first = l.starting
	case loop.Timer:
		first = l.routine
	case loop.Change:
	}
	if first != urgent && first.wait(ctx, namespace, woken) {
		return
	}
	urgent.wait(ctx, namespace, nil)
}
