package serve

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"sync"
)

// An EvictingLimiter shares a scarce resource, such as connections or bytes of memory, between clients.
// When it is full, it evicts a reservation of the client that holds the most. Refusing or queueing
// new clients would instead let a few slow ones keep everyone else out. It is safe for concurrent use.
type EvictingLimiter struct {
	// Capacity is the most that all reservations may hold together.
	Capacity int

	mu           sync.Mutex
	reservations map[*Reservation]struct{}
	used         int
	nextSequence int
}

// A Reservation is the part of an [EvictingLimiter]'s capacity that one connection or request holds.
type Reservation struct {
	limiter *EvictingLimiter
	client  netip.Prefix
	size    int
	// sequence orders the reservations by age. The oldest has the lowest number.
	sequence int
	evict    func()
}

// Reserve returns an empty reservation for the client at remoteAddress.
// The limiter calls evict while it holds its lock, so evict must neither block nor use the limiter.
func (l *EvictingLimiter) Reserve(remoteAddress string, evict func()) *Reservation {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.reservations == nil {
		l.reservations = map[*Reservation]struct{}{}
	}
	reservation := &Reservation{limiter: l, client: clientPrefix(remoteAddress), sequence: l.nextSequence, evict: evict}
	l.nextSequence++
	l.reservations[reservation] = struct{}{}
	return reservation
}

// clientPrefix identifies a client by its IPv4 address or by its IPv6 /64, because one host may own a whole /64.
// All peers without an IP address, such as those on a Unix socket, count as one client.
func clientPrefix(remoteAddress string) netip.Prefix {
	parsed, _ := netip.ParseAddrPort(remoteAddress)
	address := parsed.Addr().Unmap()
	prefix, _ := address.Prefix(min(address.BitLen(), 64))
	return prefix
}

// Grow adds size to the reservation, and evicts reservations until the total fits again. It may evict this one.
// It does nothing after the reservation was released or evicted.
func (r *Reservation) Grow(size int) {
	limiter := r.limiter
	limiter.mu.Lock()
	defer limiter.mu.Unlock()
	if _, isActive := limiter.reservations[r]; !isActive {
		return
	}
	r.size += size
	limiter.used += size
	for limiter.used > limiter.Capacity {
		evicted := limiter.nextToEvict()
		limiter.remove(evicted)
		evicted.evict()
	}
}

// Release frees the reservation, after which its evict function is never called.
// It is safe to call more than once, and after an eviction.
func (r *Reservation) Release() {
	r.limiter.mu.Lock()
	defer r.limiter.mu.Unlock()
	r.limiter.remove(r)
}

func (l *EvictingLimiter) remove(reservation *Reservation) {
	delete(l.reservations, reservation)
	l.used -= reservation.size
	reservation.size = 0
}

// nextToEvict returns the largest reservation of the client that holds the most. Among equals, it returns the oldest.
func (l *EvictingLimiter) nextToEvict() *Reservation {
	heldByClient := map[netip.Prefix]int{}
	for reservation := range l.reservations {
		heldByClient[reservation.client] += reservation.size
	}
	return slices.MaxFunc(slices.Collect(maps.Keys(l.reservations)), func(a, b *Reservation) int {
		return cmp.Or(heldByClient[a.client]-heldByClient[b.client], a.size-b.size, b.sequence-a.sequence)
	})
}
