package serve

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"sync"
)

// A Room shares out something scarce, such as connections or bytes. When it is full it evicts: to
// refuse the newcomer, or to have it wait, would let slow clients keep everyone else out.
type Room struct {
	Capacity int

	mu             sync.Mutex
	guests         map[*Guest]struct{}
	used, arrivals int
}

// A Guest holds part of a Room.
type Guest struct {
	room          *Room
	client        netip.Prefix
	size, arrival int
	evict         func()
}

// Enter takes nothing yet. evict must not block.
func (r *Room) Enter(remoteAddress string, evict func()) *Guest {
	g := &Guest{room: r, client: clientOf(remoteAddress), evict: evict}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.guests == nil {
		r.guests = map[*Guest]struct{}{}
	}
	r.arrivals++
	g.arrival, r.guests[g] = r.arrivals, struct{}{}
	return g
}

// clientOf counts an IPv6 /64 as one, as any host may have a whole one. So are all that have no IP address.
func clientOf(remoteAddress string) netip.Prefix {
	parsed, _ := netip.ParseAddrPort(remoteAddress)
	address := parsed.Addr().Unmap()
	client, _ := address.Prefix(min(address.BitLen(), 64))
	return client
}

// Take adds to what g holds, and evicts until that fits. It may evict g.
func (g *Guest) Take(size int) {
	r := g.room
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, isIn := r.guests[g]; !isIn {
		return
	}
	g.size += size
	for r.used += size; r.used > r.Capacity; {
		greediest := r.greediest()
		r.remove(greediest)
		greediest.evict()
	}
}

// Leave may be called again, and after an eviction. No eviction follows it.
func (g *Guest) Leave() {
	g.room.mu.Lock()
	defer g.room.mu.Unlock()
	g.room.remove(g)
}

func (r *Room) remove(g *Guest) {
	delete(r.guests, g)
	r.used, g.size = r.used-g.size, 0
}

// greediest is of the client that holds most: its largest guest, and of those the oldest.
func (r *Room) greediest() *Guest {
	held := map[netip.Prefix]int{}
	for g := range r.guests {
		held[g.client] += g.size
	}
	return slices.MaxFunc(slices.Collect(maps.Keys(r.guests)), func(a, b *Guest) int {
		return cmp.Or(held[a.client]-held[b.client], a.size-b.size, b.arrival-a.arrival)
	})
}
