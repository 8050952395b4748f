package daemon

import (
	"context"
	"os"
	"runtime/debug"
	runtimemetrics "runtime/metrics"
	"time"
)

// The heap in use is so small that Go's one setting wastes either way: most of an idle
// daemon's heap is garbage, and a busy one collects dozens of times a second.
const (
	idleGCPercent = 25
	busyGCPercent = 400
	// busyBytes in a second are several passes' worth, or some 2,000 requests'.
	busyBytes   = 4 << 20
	calmSeconds = 30
	// crowdedBytes in use mean hundreds of connections, and then memory matters more than speed.
	crowdedBytes = 16 << 20
)

// paceCollector trades memory for speed only under load. It leaves a user's GOGC alone.
func paceCollector(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	percent, pace := idleGCPercent, pacer{allocated: readHeap().allocated}
	debug.SetGCPercent(percent)
	every(ctx, time.Second, func() {
		if next := pace.percent(readHeap()); next != percent { // setting it stops the world
			percent = next
			debug.SetGCPercent(percent)
		}
	})
}

// heapBytes are those ever allocated, and those in use.
type heapBytes struct{ allocated, live uint64 }

func readHeap() heapBytes {
	samples := []runtimemetrics.Sample{{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/live:bytes"}}
	runtimemetrics.Read(samples)
	return heapBytes{samples[0].Value.Uint64(), samples[1].Value.Uint64()}
}

type pacer struct {
	allocated   uint64
	busySeconds int
}

// percent is asked each second.
func (p *pacer) percent(heap heapBytes) int {
	if p.busySeconds = max(p.busySeconds-1, 0); heap.allocated-p.allocated > busyBytes {
		p.busySeconds = calmSeconds
	}
	if p.allocated = heap.allocated; p.busySeconds > 0 && heap.live < crowdedBytes {
		return busyGCPercent
	}
	return idleGCPercent
}
