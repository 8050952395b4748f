package fleet

import (
	"context"

	"github.com/irsad/irsad/internal/loop"
)

// A queue limits how many passes begin each second. It has three lanes for them, each with its own rate limit,
// so that neither a restart nor many unreachable clusters delay a new key.
type queue struct {
	// changed is for members that have an issuer, and whose Cluster or Secrets have changed.
	changed *lane
	// starting is for each member's first pass, and for changes to members that have no issuer yet.
	starting *lane
	// routine is for passes on the timer, and for retries.
	routine *lane
	// keyPolls is not for passes. It limits how often members' API servers are asked for their keys in between.
	keyPolls *lane
}

func newQueue(perSecond int) queue {
	return queue{changed: newLane(perSecond), starting: newLane(perSecond), routine: newLane(perSecond), keyPolls: newLane(perSecond)}
}

// admit waits until a member's pass may begin. If the member is woken meanwhile, it moves to the lane for its changes.
func (q queue) admit(ctx context.Context, namespace string, hasIssuer bool, reason loop.Reason, woken <-chan struct{}) {
	afterChange := q.starting
	if hasIssuer {
		afterChange = q.changed
	}
	var first *lane
	switch reason {
	case loop.Start:
		first = q.starting
	case loop.Timer:
		first = q.routine
	case loop.Change:
		first = afterChange
	}
	if first != afterChange {
		isAdmitted := first.wait(ctx, namespace, woken)
		if isAdmitted {
			return
		}
	}
	afterChange.wait(ctx, namespace, nil)
}
