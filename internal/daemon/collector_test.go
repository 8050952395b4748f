package daemon

import "testing"

func TestCollectorIsLooseOnlyUnderLoad(t *testing.T) {
	var p pacer
	var allocated uint64
	for i, c := range []struct {
		seconds         int
		perSecond, live uint64
		want            int
	}{
		{100, busyBytes, 0, idleGCPercent},
		{1, busyBytes + 1, crowdedBytes, idleGCPercent},
		{1, busyBytes + 1, 0, busyGCPercent},
		{calmSeconds - 1, 0, 0, busyGCPercent},
		{1, 0, 0, idleGCPercent},
	} {
		for range c.seconds {
			if allocated += c.perSecond; p.percent(heapBytes{allocated, c.live}) != c.want {
				t.Fatalf("phase %d: want %d percent", i, c.want)
			}
		}
	}
}
