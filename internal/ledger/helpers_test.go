package ledger

import (
	"flag"
	"os"
	"testing"
	"time"

	"github.com/irsad/irsad/internal/testkeys"
	"github.com/irsad/irsad/keys"
)

const retention = Retention(25 * time.Hour)

var (
	keyA = testkeys.New()
	keyB = testkeys.New()
	keyC = testkeys.New()
	set  = testkeys.Set
)

func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil { // A flag on the command line still wins.
		panic(err)
	}
	os.Exit(m.Run())
}

func fromFiles(members ...keys.Key) Observation {
	return Observation{FromFiles: set(members...), Complete: true}
}

// A history is a ledger in a fake store that has a clock and counts its writes.
type history struct {
	Ledger
	now    time.Time
	writes int
}

func newHistory(first Observation) *history {
	h := &history{now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)}
	h.store(testkeys.Must(Ledger{Issuer: "https://i", JWKSPath: "k"}.Claim(first, keys.Set{})))
	h.writes = 0
	return h
}

// store writes next and reads it back, unless it changes nothing.
func (h *history) store(next Ledger) {
	next = testkeys.Must(next.AsNextVersionOf(h.Ledger))
	if !next.Equal(h.Ledger) {
		h.Ledger = testkeys.Must(Decode(testkeys.Must(next.Encode()), h.now))
		h.writes++
	}
}

// after advances the clock, and then runs one pass in which the sources list s.
func (h *history) after(wait time.Duration, s Observation) *history {
	h.now = h.now.Add(wait)
	h.store(testkeys.Must(h.Observe(s, retention, h.now)))
	return h
}

func (h *history) publishes(t *testing.T, when string, want ...keys.Key) {
	t.Helper()
	if got := testkeys.Must(h.Published()); !got.Equal(set(want...)) {
		t.Errorf("%s: publishes %v, want %v", when, got, set(want...))
	}
}
