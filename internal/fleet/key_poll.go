package fleet

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// keyPollPeriod is the shortest pause between two polls of one member. In a large fleet, --fleet-rate makes it longer.
const keyPollPeriod = 4 * time.Second

// followAPIServer asks for a pass when the member's API server lists a new key. A member whose pass has failed needs no poll,
// as its retry comes soon. It returns when ctx ends.
func (m *member) followAPIServer(ctx context.Context) {
	wait.JitterUntilWithContext(ctx, func(ctx context.Context) {
		isDue := m.isSettled.Load() && m.controller.queue.keyPolls.wait(ctx, m.name.Namespace, nil)
		// A pass may have begun during the poll, and Wake would interrupt it.
		if isDue && m.listsNewKey(ctx) && m.isSettled.Load() {
			m.loop.Wake()
		}
	}, keyPollPeriod, 0.25, true)
}

// listsNewKey makes one request on a new connection, so that a member holds no credentials between polls, and a load balancer
// can choose another replica each time. It ignores failures, which the next pass reports.
func (m *member) listsNewKey(ctx context.Context) bool {
	ctx, closeClient := context.WithCancel(ctx)
	defer closeClient()
	workload, err := m.fleet.WorkloadClient(ctx, m.name, workloadOptions)
	if err != nil {
		return false
	}
	listed, err := workload.SigningKeys(ctx)
	return err == nil && m.memory.State.HasNewKey(listed)
}
