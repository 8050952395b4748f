package ledger

import (
	"flag"
	"os"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/irsad/irsad/internal/testkeys"
	"github.com/irsad/irsad/keys"
)

const retention = Retention(25 * time.Hour)

var (
	a, b, c = testkeys.New(), testkeys.New(), testkeys.New()
	set     = testkeys.Set
)

func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil { // a flag on the command line still wins
		panic(err)
	}
	os.Exit(m.Run())
}

func fromFiles(members ...keys.Key) Sighting {
	return Sighting{FromFiles: set(members...), Complete: true}
}

// A history is a ledger in a store with a clock.
type history struct {
	Ledger
	now    time.Time
	writes int
}

func newHistory(first Sighting) *history {
	h := &history{now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)}
	h.store(testkeys.Must(Ledger{Issuer: "https://i", JWKSPath: "k"}.Claim(first, keys.Set{})))
	h.writes = 0
	return h
}

func (h *history) store(next Ledger) {
	if next = testkeys.Must(next.Succeeding(h.Ledger)); !next.Equal(h.Ledger) {
		h.Ledger = testkeys.Must(Decode(testkeys.Must(next.Encode()), h.now))
		h.writes++
	}
}

func (h *history) after(wait time.Duration, s Sighting) *history {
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

func TestVanishedKeyGoesAfterRetentionAndLastCall(t *testing.T) {
	h := newHistory(fromFiles(a))
	h.after(1000*time.Hour, fromFiles(b)).publishes(t, "when first missed", a, b)
	entry := h.Keys[slices.IndexFunc(h.Keys, func(e Entry) bool { return e.Key == a })]
	if got := retention.DropTime(entry); !got.Equal(h.now.Add(26 * time.Hour)) {
		t.Errorf("drops at %s", got)
	}
	if h.after(25*time.Hour-time.Second, fromFiles(b)); h.writes != 1 {
		t.Errorf("%d writes within the retention", h.writes)
	}
	h.after(1000*time.Hour, fromFiles(b)).publishes(t, "at the last call, however late", a, b)
	h.after(time.Hour-time.Second, fromFiles(b)).publishes(t, "within the last call", a, b)
	h.after(time.Second, fromFiles(b)).publishes(t, "after the last call", b)
}

func TestHolderAnswersTheLastCallAtOnce(t *testing.T) {
	h := newHistory(fromFiles(a, b)).after(0, fromFiles(b)).after(25*time.Hour, fromFiles(b))
	h.after(0, fromFiles(a, b)).after(time.Minute, fromFiles(b)).after(24*time.Hour, fromFiles(b)).publishes(t, "a day later", a, b)
}

func TestDoubtNeitherMarksNorDrops(t *testing.T) {
	for name, doubt := range map[string]Sighting{"a failed source": {FromFiles: set(b)}, "an empty answer": {Complete: true}} {
		fresh := newHistory(fromFiles(a, b))
		atLastCall := newHistory(fromFiles(a, b)).after(0, fromFiles(b)).after(25*time.Hour, fromFiles(b))
		for _, h := range []*history{fresh, atLastCall} {
			before := h.writes
			if h.after(1000*time.Hour, doubt); h.writes != before {
				t.Errorf("%s caused a write", name)
			}
		}
	}
}

func TestNodesThatDisagreeWriteAboutTwiceAnHour(t *testing.T) {
	h := newHistory(fromFiles(a, b))
	epoch := h.Epoch
	for range 24 * 60 {
		h.after(30*time.Second, fromFiles(a)).after(30*time.Second, fromFiles(a, b))
	}
	if h.writes < 24 || h.writes > 48 || h.Epoch != epoch {
		t.Errorf("%d writes in a day, and the epoch went from %s to %s", h.writes, epoch, h.Epoch)
	}
}

func TestStalledMarkCountsFromWhenItLands(t *testing.T) {
	h := newHistory(fromFiles(a, b))
	marked := testkeys.Must(h.Observe(fromFiles(b), retention, h.now))
	h.now = h.now.Add(100 * time.Hour)
	h.store(marked)
	h.after(23*time.Hour, fromFiles(b)).after(90*time.Minute, fromFiles(b)).publishes(t, "a day after the mark landed", a, b)
}

func TestStagedAndRevokedKeys(t *testing.T) {
	h := newHistory(fromFiles(a))
	next := h.Ledger
	next.Staged, next.Revoked = []Staged{{Key: b, At: thisWrite}}, []Revoked{{ID: "another ID", Fingerprint: c.Fingerprint(), At: thisWrite}}
	h.store(next)
	for range 3 {
		h.after(100*time.Hour, fromFiles(a, c))
	}
	h.publishes(t, "while b is staged", a, b)
	if h.after(0, fromFiles(a, b)); len(h.Staged) != 0 || len(h.Keys) != 2 {
		t.Errorf("a staged key that was seen: %+v", h.Ledger)
	}
}

func TestProperties(t *testing.T) {
	all := []keys.Key{a, b, c}
	rapid.Check(t, func(t *rapid.T) {
		h := newHistory(fromFiles(a))
		lastSeen := map[keys.Key]time.Time{a: h.now}
		epochs := map[string]keys.Set{}
		for range rapid.IntRange(1, 25).Draw(t, "passes") {
			seen := rapid.SliceOfN(rapid.SampledFrom(all), 0, 3).Draw(t, "seen")
			sighting := Sighting{FromCluster: set(seen...), Complete: rapid.Bool().Draw(t, "complete")}
			wait := rapid.SampledFrom([]time.Duration{0, 59 * time.Minute, time.Hour, 12 * time.Hour, 24 * time.Hour, 25 * time.Hour}).Draw(t, "wait")
			before := testkeys.Must(h.Published())
			after := testkeys.Must(h.after(wait, sighting).Published())

			for _, key := range seen {
				lastSeen[key] = h.now
			}
			if lacking := sighting.FromCluster.Without(after); lacking.Len() > 0 {
				t.Fatalf("seen, but not published: %v", lacking)
			}
			if invented := after.Without(before).Without(sighting.FromCluster); invented.Len() > 0 {
				t.Fatalf("published, but never seen: %v", invented)
			}
			for _, key := range before.Without(after).Keys() {
				if unseen := h.now.Sub(lastSeen[key]); unseen < time.Duration(retention) || !sighting.Complete || len(seen) == 0 {
					t.Fatalf("dropped %s after it was seen, by the sighting %+v", unseen, sighting)
				}
			}
			if earlier, ok := epochs[h.Epoch]; ok && !earlier.Equal(after) {
				t.Fatal("one epoch stands for two sets")
			}
			epochs[h.Epoch] = after
			if writes := h.writes; h.after(0, sighting).writes != writes {
				t.Fatal("the same sighting again caused a write")
			}
		}
	})
}

func TestFullLedgerMakesRoom(t *testing.T) {
	var full []keys.Key
	for range 100 { // STS takes no more of one type.
		full = append(full, testkeys.New())
	}
	h, now := newHistory(fromFiles(full...)), fromFiles(full[0], a)
	h.after(0, now).publishes(t, "while it is full", full...)
	h.after(25*time.Hour, now).after(time.Hour, now).publishes(t, "after the retention", full[0], a)
}
