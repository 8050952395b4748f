package serve

import (
	"slices"
	"testing"
)

func TestRoomEvictsTheGreediest(t *testing.T) {
	type arrival struct {
		address string
		size    int
	}
	for name, c := range map[string]struct {
		arrivals []arrival
		evicted  []int
	}{
		"none while all fit":         {[]arrival{{"192.0.2.1:1", 1}, {"192.0.2.1:2", 2}}, nil},
		"the oldest of equals":       {[]arrival{{"192.0.2.1:1", 1}, {"192.0.2.2:1", 1}, {"192.0.2.3:1", 1}, {"192.0.2.4:1", 1}}, []int{0}},
		"the client that holds most": {[]arrival{{"192.0.2.1:1", 1}, {"192.0.2.2:1", 1}, {"192.0.2.2:2", 1}, {"192.0.2.2:3", 1}, {"192.0.2.2:4", 1}}, []int{1, 2}},
		"a client's largest":         {[]arrival{{"192.0.2.1:1", 1}, {"192.0.2.1:2", 2}, {"192.0.2.1:3", 1}}, []int{1}},
		"one that can never fit":     {[]arrival{{"192.0.2.1:1", 1}, {"192.0.2.2:1", 4}}, []int{1}},
		"a /64 as one client":        {[]arrival{{"[2001:db8:1::1]:1", 1}, {"[2001:db8::1]:1", 1}, {"[2001:db8::2]:1", 1}, {"[2001:db8::3]:1", 1}}, []int{1}},
		"the oldest with no address": {[]arrival{{"@", 1}, {"@", 1}, {"@", 1}, {"@", 1}}, []int{0}},
	} {
		room := Room{Capacity: 3}
		var evicted []int
		for i, a := range c.arrivals {
			room.Enter(a.address, func() { evicted = append(evicted, i) }).Take(a.size)
		}
		if !slices.Equal(evicted, c.evicted) {
			t.Errorf("%s: evicted %v, want %v", name, evicted, c.evicted)
		}
	}
}

func TestRoomIsFreedOnce(t *testing.T) {
	room, evictions := Room{Capacity: 2}, 0
	enter := func() *Guest { return room.Enter("192.0.2.1:1", func() { evictions++ }) }
	gone := enter()
	gone.Take(2)
	gone.Leave()
	gone.Leave()
	gone.Take(2)
	for i, want := range []int{0, 0, 1} {
		if enter().Take(1); evictions != want {
			t.Errorf("%d evictions after guest %d, want %d", evictions, i, want)
		}
	}
}
