package ledger

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/irsad/irsad/internal/testkeys"
	"github.com/irsad/irsad/keys"
)

func TestVanishedKeyGoesAfterRetentionAndLastCall(t *testing.T) {
	h := newHistory(fromFiles(keyA))
	h.after(1000*time.Hour, fromFiles(keyB)).publishes(t, "when first missed", keyA, keyB)
	entry := h.Keys[slices.IndexFunc(h.Keys, func(e Entry) bool { return e.Key == keyA })]
	if got := retention.DropTime(entry); !got.Equal(h.now.Add(26 * time.Hour)) {
		t.Errorf("drops at %s", got)
	}
	h.after(25*time.Hour-time.Second, fromFiles(keyB))
	if h.writes != 1 {
		t.Errorf("%d writes within the retention", h.writes)
	}
	h.after(1000*time.Hour, fromFiles(keyB)).publishes(t, "at the last call, however late", keyA, keyB)
	h.after(time.Hour-time.Second, fromFiles(keyB)).publishes(t, "within the last call", keyA, keyB)
	h.after(time.Second, fromFiles(keyB)).publishes(t, "after the last call", keyB)
}

func TestSourceThatListsTheKeyClearsTheLastCallAtOnce(t *testing.T) {
	h := newHistory(fromFiles(keyA, keyB)).after(0, fromFiles(keyB)).after(25*time.Hour, fromFiles(keyB))
	h.after(0, fromFiles(keyA, keyB)).after(time.Minute, fromFiles(keyB)).after(24*time.Hour, fromFiles(keyB))
	h.publishes(t, "a day later", keyA, keyB)
}

func TestDoubtNeitherMarksNorDrops(t *testing.T) {
	for name, doubt := range map[string]Observation{
		"a failed source": {FromFiles: set(keyB)},
		"an empty answer": {Complete: true},
	} {
		fresh := newHistory(fromFiles(keyA, keyB))
		atLastCall := newHistory(fromFiles(keyA, keyB)).after(0, fromFiles(keyB)).after(25*time.Hour, fromFiles(keyB))
		for _, h := range []*history{fresh, atLastCall} {
			before := h.writes
			h.after(1000*time.Hour, doubt)
			if h.writes != before {
				t.Errorf("%s caused a write", name)
			}
		}
	}
}

func TestNodesThatDisagreeWriteAboutTwiceAnHour(t *testing.T) {
	h := newHistory(fromFiles(keyA, keyB))
	epoch := h.Epoch
	for range 24 * 60 {
		h.after(30*time.Second, fromFiles(keyA)).after(30*time.Second, fromFiles(keyA, keyB))
	}
	if h.writes < 24 || h.writes > 48 || h.Epoch != epoch {
		t.Errorf("%d writes in a day, and the epoch went from %s to %s", h.writes, epoch, h.Epoch)
	}
}

func TestStalledMarkCountsFromWhenItLands(t *testing.T) {
	h := newHistory(fromFiles(keyA, keyB))
	marked := testkeys.Must(h.Observe(fromFiles(keyB), retention, h.now))
	h.now = h.now.Add(100 * time.Hour)
	h.store(marked)
	h.after(23*time.Hour, fromFiles(keyB)).after(90*time.Minute, fromFiles(keyB))
	h.publishes(t, "a day after the mark landed", keyA, keyB)
}

func TestStagedAndRevokedKeys(t *testing.T) {
	h := newHistory(fromFiles(keyA))
	next := h.Ledger
	next.Staged = []Staged{{Key: keyB, At: thisWrite}}
	next.Revoked = []Revoked{{ID: "another ID", Fingerprint: keyC.Fingerprint(), At: thisWrite}}
	h.store(next)
	for range 3 {
		h.after(100*time.Hour, fromFiles(keyA, keyC))
	}
	h.publishes(t, "while b is staged", keyA, keyB)
	h.after(0, fromFiles(keyA, keyB))
	if len(h.Staged) != 0 || len(h.Keys) != 2 {
		t.Errorf("a staged key that was seen: %+v", h.Ledger)
	}
}

func TestProperties(t *testing.T) {
	all := []keys.Key{keyA, keyB, keyC}
	waits := []time.Duration{0, 59 * time.Minute, time.Hour, 12 * time.Hour, 24 * time.Hour, 25 * time.Hour}
	rapid.Check(t, func(t *rapid.T) {
		h := newHistory(fromFiles(keyA))
		lastSeen := map[keys.Key]time.Time{keyA: h.now}
		epochs := map[string]keys.Set{}
		for range rapid.IntRange(1, 25).Draw(t, "passes") {
			seen := rapid.SliceOfN(rapid.SampledFrom(all), 0, 3).Draw(t, "seen")
			observation := Observation{FromCluster: set(seen...), Complete: rapid.Bool().Draw(t, "complete")}
			wait := rapid.SampledFrom(waits).Draw(t, "wait")
			before := testkeys.Must(h.Published())
			after := testkeys.Must(h.after(wait, observation).Published())

			for _, key := range seen {
				lastSeen[key] = h.now
			}
			if lacking := observation.FromCluster.Without(after); lacking.Len() > 0 {
				t.Fatalf("seen, but not published: %v", lacking)
			}
			if invented := after.Without(before).Without(observation.FromCluster); invented.Len() > 0 {
				t.Fatalf("published, but never seen: %v", invented)
			}
			for _, key := range before.Without(after).Keys() {
				if unseen := h.now.Sub(lastSeen[key]); unseen < time.Duration(retention) || !observation.Complete || len(seen) == 0 {
					t.Fatalf("dropped %s after it was seen, by the observation %+v", unseen, observation)
				}
			}
			if earlier, ok := epochs[h.Epoch]; ok && !earlier.Equal(after) {
				t.Fatal("one epoch stands for two sets")
			}
			epochs[h.Epoch] = after
			writes := h.writes
			h.after(0, observation)
			if h.writes != writes {
				t.Fatal("the same observation again caused a write")
			}
		}
	})
}

func TestFullLedgerMakesRoom(t *testing.T) {
	var full []keys.Key
	for range 100 { // STS accepts at most 100 keys of one type.
		full = append(full, testkeys.New())
	}
	h := newHistory(fromFiles(full...))
	listed := fromFiles(full[0], keyA)
	h.after(0, listed).publishes(t, "while it is full", full...)
	h.after(25*time.Hour, listed).after(time.Hour, listed).publishes(t, "after the retention", full[0], keyA)
}
