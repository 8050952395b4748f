package daemon

import (
	"context"
	"time"
)

// firstRetry is longer than a single issuer's, as a cluster that boots is silent for minutes.
const firstRetry = 2 * time.Second

// lanes are the queue. Each has a rate of its own, so that neither a restart nor many dead
// clusters delay a new key.
type lanes struct {
	// news is for a change to a member that has an issuer, begin for one that has none yet,
	// and routine for the timer and for retries.
	news, begin, routine *lane
}

func newLanes(perSecond int) lanes {
	return lanes{newLane(perSecond), newLane(perSecond), newLane(perSecond)}
}

// run takes one turn at a time. No member waits for another's to end.
func (m *member) run(ctx context.Context) {
	defer m.census.replace(&m.tally, nil)
	var retryDelay time.Duration
	for lane := m.lanes.begin; m.queue(ctx, lane); {
		outcome := m.interruptibleTurn(ctx)
		delay := m.started.Interval
		if outcome == failed {
			retryDelay = min(max(2*retryDelay, firstRetry), maxRetryDelay)
			delay = min(delay, retryDelay)
		} else {
			retryDelay = 0
		}
		if lane = m.lanes.routine; outcome == interrupted || m.sleep(ctx, jittered(delay)) {
			lane, retryDelay = m.urgentLane(), 0
		}
	}
}

func (m *member) urgentLane() *lane {
	if m.hasIssuer {
		return m.lanes.news
	}
	return m.lanes.begin
}

// sleep reports whether it was cut short.
func (m *member) sleep(ctx context.Context, delay time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-m.wake:
	case <-time.After(delay):
		return false
	}
	return true
}

// queue waits for a turn in a lane, and moves up if there is news meanwhile. It reports whether the member goes on.
func (m *member) queue(ctx context.Context, in *lane) bool {
	if urgent := m.urgentLane(); in == urgent || !in.wait(ctx, m.name.Namespace, m.wake) {
		urgent.wait(ctx, m.name.Namespace, nil)
	}
	select {
	case <-m.wake: // the turn has yet to read anything
	default:
	}
	return ctx.Err() == nil
}

// interruptibleTurn gives up a turn whose inputs have changed. Any pass may be cut off anywhere.
func (m *member) interruptibleTurn(ctx context.Context) outcome {
	ctx, cancel := context.WithTimeout(ctx, stuckAfter)
	defer cancel()
	ended := make(chan outcome, 1)
	go func() { ended <- m.turn(ctx) }()
	select {
	case outcome := <-ended:
		return outcome
	case <-m.wake:
		cancel()
		<-ended
		return interrupted
	}
}
