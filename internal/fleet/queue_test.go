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

// A queueRecorder records the order in which a queue admits members. Use it inside synctest.Test.
type queueRecorder struct {
	queue   queue
	waiting sync.WaitGroup
	mu      sync.Mutex
	served  []string
}

func newQueueRecorder() *queueRecorder { return &queueRecorder{queue: newQueue(1)} }

// enqueue queues a member that has no issuer yet, and returns the channel that tells it of a change.
func (recorder *queueRecorder) enqueue(ctx context.Context, namespace string, reason loop.Reason) chan<- struct{} {
	woken := make(chan struct{}, 1)
	recorder.waiting.Go(func() {
		recorder.queue.admit(ctx, namespace, false, reason, woken)
		if ctx.Err() == nil {
			recorder.mu.Lock()
			defer recorder.mu.Unlock()
			recorder.served = append(recorder.served, namespace)
		}
	})
	synctest.Wait()
	return woken
}

func TestNamespacesTakeTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		recorder := newQueueRecorder()
		began := time.Now()
		for range 100 {
			recorder.enqueue(t.Context(), "busy", loop.Start)
		}
		recorder.enqueue(t.Context(), "shop", loop.Start)
		recorder.waiting.Wait()
		if ahead := slices.Index(recorder.served, "shop"); ahead != 2 {
			t.Errorf("%d of another namespace went first", ahead)
		}
		if took := time.Since(began); took != 100*time.Second {
			t.Errorf("101 turns at one a second took %s", took)
		}
	})
}

func TestDeletedClustersLeaveNoPlaceBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		recorder := newQueueRecorder()
		began := time.Now()
		ctx, deleteAll := context.WithCancel(t.Context())
		for range 100 {
			recorder.enqueue(ctx, "busy", loop.Start)
		}
		deleteAll()
		recorder.waiting.Wait()
		recorder.enqueue(t.Context(), "shop", loop.Start)
		recorder.waiting.Wait()
		if took := time.Since(began); took != time.Second {
			t.Errorf("the second turn, at one a second, came after %s", took)
		}
	})
}

func TestFirstKeyDoesNotWaitAmongRetries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		recorder := newQueueRecorder()
		for _, namespace := range []string{"a", "b", "c"} {
			recorder.enqueue(t.Context(), namespace, loop.Timer)
		}
		recorder.enqueue(t.Context(), "shop", loop.Timer) <- struct{}{}
		recorder.waiting.Wait()
		if want := []string{"a", "shop", "b", "c"}; !slices.Equal(recorder.served, want) {
			t.Errorf("got %v, want %v", recorder.served, want)
		}
	})
}
