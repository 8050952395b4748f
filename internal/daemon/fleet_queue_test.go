package daemon

import (
	"context"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/irsad/irsad/internal/kube/client"
)

// A line records who gets a turn. Its clock is synctest's.
type line struct {
	*manager
	waiting sync.WaitGroup
	mu      sync.Mutex
	served  []string
}

func newLine() *line { return &line{manager: &manager{lanes: newLanes(1)}} }

func (l *line) join(ctx context.Context, namespace string, isRoutine bool) *member {
	m, lane := &member{manager: l.manager, name: kube.ObjectName{Namespace: namespace}, wake: make(chan struct{}, 1)}, l.lanes.begin
	if isRoutine {
		lane = l.lanes.routine
	}
	l.waiting.Go(func() {
		if m.queue(ctx, lane) {
			l.mu.Lock()
			defer l.mu.Unlock()
			l.served = append(l.served, namespace)
		}
	})
	synctest.Wait()
	return m
}

func TestNamespacesTakeTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, began := newLine(), time.Now()
		for range 100 {
			l.join(t.Context(), "crowd", false)
		}
		l.join(t.Context(), "shop", false)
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
			l.join(ctx, "crowd", false)
		}
		deleteAll()
		l.waiting.Wait()
		l.join(t.Context(), "shop", false)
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
			l.join(t.Context(), namespace, true)
		}
		l.join(t.Context(), "shop", true).requestTurn()
		l.waiting.Wait()
		if want := []string{"a", "shop", "b", "c"}; !slices.Equal(l.served, want) {
			t.Errorf("got %v, want %v", l.served, want)
		}
	})
}
