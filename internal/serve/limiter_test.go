package serve

import (
	"slices"
	"testing"
)

func TestLimiterEvictsFromTheClientThatHoldsMost(t *testing.T) {
	type request struct {
		address string
		size    int
	}
	for name, test := range map[string]struct {
		requests []request
		// wantEvicted holds indexes into requests.
		wantEvicted []int
	}{
		"none while all fit": {
			requests: []request{{"192.0.2.1:1", 1}, {"192.0.2.1:2", 2}},
		},
		"the oldest among equals": {
			requests:    []request{{"192.0.2.1:1", 1}, {"192.0.2.2:1", 1}, {"192.0.2.3:1", 1}, {"192.0.2.4:1", 1}},
			wantEvicted: []int{0},
		},
		"the client that holds most": {
			requests:    []request{{"192.0.2.1:1", 1}, {"192.0.2.2:1", 1}, {"192.0.2.2:2", 1}, {"192.0.2.2:3", 1}, {"192.0.2.2:4", 1}},
			wantEvicted: []int{1, 2},
		},
		"a client's largest reservation": {
			requests:    []request{{"192.0.2.1:1", 1}, {"192.0.2.1:2", 2}, {"192.0.2.1:3", 1}},
			wantEvicted: []int{1},
		},
		"a reservation that can never fit": {
			requests:    []request{{"192.0.2.1:1", 1}, {"192.0.2.2:1", 4}},
			wantEvicted: []int{1},
		},
		"an IPv6 /64 is one client": {
			requests:    []request{{"[2001:db8:1::1]:1", 1}, {"[2001:db8::1]:1", 1}, {"[2001:db8::2]:1", 1}, {"[2001:db8::3]:1", 1}},
			wantEvicted: []int{1},
		},
		"the oldest among peers with no IP address": {
			requests:    []request{{"@", 1}, {"@", 1}, {"@", 1}, {"@", 1}},
			wantEvicted: []int{0},
		},
	} {
		limiter := EvictingLimiter{Capacity: 3}
		var evicted []int
		for i, request := range test.requests {
			limiter.Reserve(request.address, func() { evicted = append(evicted, i) }).Grow(request.size)
		}
		if !slices.Equal(evicted, test.wantEvicted) {
			t.Errorf("%s: evicted %v, want %v", name, evicted, test.wantEvicted)
		}
	}
}

func TestReleaseFreesCapacityExactlyOnce(t *testing.T) {
	limiter := EvictingLimiter{Capacity: 2}
	evictions := 0
	reserve := func() *Reservation { return limiter.Reserve("192.0.2.1:1", func() { evictions++ }) }

	released := reserve()
	released.Grow(2)
	released.Release()
	released.Release()
	released.Grow(2)

	for i, want := range []int{0, 0, 1} {
		reserve().Grow(1)
		if evictions != want {
			t.Errorf("%d evictions after reservation %d, want %d", evictions, i, want)
		}
	}
}
