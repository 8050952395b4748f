package fleet

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// A lane is a rate limiter that serves namespaces round-robin.
// A namespace with thousands of Clusters therefore delays the others no more than a namespace with one.
type lane struct {
	limiter *rate.Limiter
	// head is held by the only member that has a reservation, because a limiter can cancel only its latest one.
	head fifoLock
	// namespaceLocks maps a namespace to a fifoLock. Only the member that holds that lock may wait for head.
	namespaceLocks sync.Map
}

// A fifoLock is taken by sending and released by receiving. Unlike a mutex, it serves waiters in order, and lets them give up.
type fifoLock chan struct{}

func newLane(perSecond int) *lane {
	return &lane{limiter: rate.NewLimiter(rate.Limit(perSecond), min(perSecond, maxBurst)), head: make(fifoLock, 1)}
}

// maxBurst is how many passes may begin at once in a lane that has been idle.
const maxBurst = 10

// wait returns true when a pass may begin. It returns false if ctx ends first, or if it receives from giveUp.
func (l *lane) wait(ctx context.Context, namespace string, giveUp <-chan struct{}) bool {
	stored, _ := l.namespaceLocks.LoadOrStore(namespace, make(fifoLock, 1))
	namespaceLock, _ := stored.(fifoLock)
	for _, lock := range []fifoLock{namespaceLock, l.head} {
		select {
		case lock <- struct{}{}:
			defer func() { <-lock }()
		case <-giveUp:
			return false
		case <-ctx.Done():
			return false
		}
	}
	reservation := l.limiter.Reserve()
	select {
	case <-time.After(reservation.Delay()):
		return true
	case <-giveUp:
	case <-ctx.Done():
	}
	reservation.Cancel()
	return false
}
