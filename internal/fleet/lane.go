package fleet

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// A lane lets turns begin at a rate, with the namespaces in rotation. So one
// with thousands of Clusters delays the others no more than one with a single Cluster.
type lane struct {
	limiter *rate.Limiter
	// head is held by the only member that has a reservation, because a limiter can take back only its last one.
	head gate
	// byNamespace maps a namespace to the gate of its one member that may wait for the head.
	byNamespace sync.Map
}

// A gate admits one member at a time, in the order of arrival.
type gate chan struct{}

func newLane(perSecond int) *lane {
	return &lane{limiter: rate.NewLimiter(rate.Limit(perSecond), min(perSecond, 10)), head: make(gate, 1)}
}

// wait reports whether the turn has come. It gives up when ctx ends, or when it receives from leave.
func (l *lane) wait(ctx context.Context, namespace string, leave <-chan struct{}) bool {
	stored, _ := l.byNamespace.LoadOrStore(namespace, make(gate, 1))
	own, _ := stored.(gate)
	for _, g := range []gate{own, l.head} {
		select {
		case g <- struct{}{}:
			defer func() { <-g }()
		case <-leave:
			return false
		case <-ctx.Done():
			return false
		}
	}
	reservation := l.limiter.Reserve()
	select {
	case <-time.After(reservation.Delay()):
		return true
	case <-leave:
	case <-ctx.Done():
	}
	reservation.Cancel()
	return false
}
