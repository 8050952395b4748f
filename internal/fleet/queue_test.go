package fleet

import (
	"context"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/irsad/irsad/internal/loop"
)

// A line records who gets a turn. Its clock is synctest's.
type line struct {
	lanes   lanes
	waiting sync.WaitGroup
	mu      sync.Mutex
	served  []string
}

func newLine() *line { return &line{lanes: newLanes(1)} }

// join queues a member that has no issuer yet, and returns the channel that tells it of a change.
func (l *line) join(ctx context.Context, namespace string, reason loop.Reason) chan<- struct{} {
	woken := make(chan struct{}, 1)
	l.waiting.Go(func() {
		l.lanes.admit(ctx, namespace, false, reason, woken)
		if ctx.Err() == nil {
			l.mu.Lock()
			defer l.mu.Unlock()
			l.served = append(l.served, namespace)
		}
	})
	synctest.Wait()
	return woken
}

func TestNamespacesTakeTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, began := newLine(), time.Now()
		for range 100 {
			l.join(t.Context(), "crowd", loop.Start)
		}
		l.join(t.Context(), "shop", loop.Start)
		l.waiting.Wait()
		if ahead := slices.Index(l.served, "shop"); ahead != 2 {
			t.Errorf("%d of another namespace went first", ahead)
		}
		if took := time.Since(began); took != 100*time.Second {
			t.Errorf("101 turns at one a second took %s", took)
		}
	})
}

func TestDeletedClustersLeaveNoPlaceBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, began := newLine(), time.Now()
		ctx, deleteAll := context.WithCancel(t.Context())
		for range 100 {
			l.join(ctx, "crowd", loop.Start)
		}
		deleteAll()
		l.waiting.Wait()
		l.join(t.Context(), "shop", loop.Start)
		l.waiting.Wait()
		if took := time.Since(began); took != time.Second {
			t.Errorf("the second turn, at one a second, came after %s", took)
		}
	})
}

func TestFirstKeyDoesNotWaitAmongRetries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLine()
		for _, namespace := range []string{"a", "b", "c"} {
			l.join(t.Context(), namespace, loop.Timer)
		}
		l.join(t.Context(), "shop", loop.Timer) <- struct{}{}
		l.waiting.Wait()
		if want := []string{"a", "shop", "b", "c"}; !slices.Equal(l.served, want) {
			t.Errorf("got %v, want %v", l.served, want)
		}
	})
}
