package reconcile

import (
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/irsad/irsad/internal/testkeys"
	"github.com/irsad/irsad/issuer"
	"github.com/irsad/irsad/keys"
)

var (
	histories = flag.Uint64("histories", 300, "how many histories TestModel plays")
	firstSeed = flag.Uint64("first-seed", 1, "the seed of the first history")
)

const modelRetention = 25 * time.Hour

var (
	clusterKeys                          = []keys.Key{testkeys.New(), testkeys.New(), testkeys.New()}
	strangersKey, intrudersKey, finalKey = testkeys.New(), testkeys.New(), testkeys.New()
)

// TestModel plays seeded histories of several irsad processes on one bucket, and
// judges each write and each pass against the invariants.
func TestModel(t *testing.T) {
	var next atomic.Uint64
	var group sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		group.Go(func() {
			for n := next.Add(1) - 1; n < *histories && !t.Failed(); n = next.Add(1) - 1 {
				if w := play(*firstSeed + n); w.broken != "" {
					t.Errorf("%s\nthe history with -first-seed %d breaks the invariant: %s", strings.Join(w.story, "\n"), *firstSeed+n, w.broken)
				}
			}
		})
	}
	group.Wait()
}

// A world is one history.
type world struct {
	random *rand.Rand
	// now is the store's clock. The processes have this machine's, which is decades ahead.
	now time.Time
	// tick counts calls and events.
	tick   int
	isCalm bool

	ledger, jwks, discovery *object
	// lostLedger is the last good one, while the stored one is missing, damaged or a backup.
	lostLedger      []byte
	nodes, commands []*process
	stranger        *process
	staged          []keys.Key

	records map[keys.Key]*keyRecord
	// published is the set that irsad wrote last, from the ledger's version publishedBasis.
	published                                     keys.Set
	publishedBasis, deletedAt, ledgerTick, writes int

	story  []string
	broken string
}

func play(seed uint64) *world {
	w := &world{
		random: rand.New(rand.NewPCG(seed, 0)), now: time.Date(2001, 1, 1, 0, 0, 0, 0, time.UTC), //nolint:gosec // It must repeat.
		ledger: newObject("ledger"), jwks: newObject("jwks"), discovery: newObject("discovery"), records: map[keys.Key]*keyRecord{},
	}
	for i := range 2 + w.random.IntN(2) {
		w.nodes = append(w.nodes, w.start(&process{name: fmt.Sprint("node ", i), files: [2]source{{keys: testkeys.Set(clusterKeys[0])}, {keys: w.someKeys()}}}))
	}
	w.stranger = w.start(&process{name: "stranger", isStranger: true, files: [2]source{{keys: testkeys.Set(strangersKey)}}})

	// A history with few kinds of event gets deep into them.
	events := []func(){w.runAPass, w.runAPass, w.runAPass, w.runAPass, w.runAPass, w.wait, w.wait, w.stallOrResume, w.changeKeys}
	for _, event := range []func(){w.changeKeys, w.failASource, w.crash, w.revoke, w.stage, w.intrude, w.harmLedger, w.runStranger} {
		if w.random.IntN(3) == 0 {
			events = append(events, event)
		}
	}
	for range 50 {
		w.tick++
		pick(w, events)()
	}
	w.judgeRecovery()
	return w
}

func pick[T any](w *world, choices []T) T { return choices[w.random.IntN(len(choices))] }

func (w *world) start(p *process) *process {
	p.world = w
	p.restart()
	return p
}

func (w *world) log(words ...string) {
	if w.broken == "" || words[0] == "BROKEN:" {
		w.story = append(w.story, strings.Join(words, " "))
	}
}

func (w *world) isFaulty(oneIn int) bool {
	faulty := !w.isCalm && w.random.IntN(oneIn) == 0
	if faulty {
		w.log("  with a fault")
	}
	return faulty
}

func (w *world) someKeys() keys.Set {
	return testkeys.Set(slices.DeleteFunc(slices.Clone(clusterKeys), func(keys.Key) bool { return w.random.IntN(3) > 0 })...)
}

func (w *world) idleNode() *process {
	if idle := slices.DeleteFunc(slices.Clone(w.nodes), func(p *process) bool { return p.resume != nil }); len(idle) > 0 {
		return pick(w, idle)
	}
	return pick(w, w.nodes)
}

func (w *world) runAPass() { w.idleNode().step(wholePass) }

func (w *world) stallOrResume() {
	p := pick(w, slices.Concat(w.nodes, w.commands))
	if p.resume != nil && w.random.IntN(2) == 0 {
		p.step(wholePass)
		return
	}
	p.step(1 + w.random.IntN(4))
}

func (w *world) wait() {
	wait := pick(w, []time.Duration{time.Minute, 59 * time.Minute, time.Hour, 2 * time.Hour, 24 * time.Hour, modelRetention, modelRetention})
	w.now = w.now.Add(wait)
	w.log("after", wait.String())
}

func (w *world) changeKeys() {
	node, file := pick(w, w.nodes), min(1, w.random.IntN(4))
	node.files[file].keys = w.someKeys()
	w.log(node.name, "now has", node.files[0].keys.String(), "and", node.files[1].keys.String())
}

func (w *world) failASource() {
	node := pick(w, w.nodes)
	file := &node.files[w.random.IntN(2)]
	file.isDown = !file.isDown
	w.log(node.name, "has a source go down or up")
}

func (w *world) crash() {
	node := pick(w, w.nodes)
	node.restart()
	w.log(node.name, "is killed")
}

func (w *world) revoke() {
	if key := pick(w, clusterKeys); w.published.Len() > 0 && len(w.commands) < 2 {
		w.record(key).isBeingRevoked = true
		w.commands = append(w.commands, w.start(&process{name: "revoke " + key.ID(), revokes: &key}))
	}
	if len(w.commands) > 0 {
		pick(w, w.commands).step(pick(w, []int{3, 4, wholePass, wholePass}))
	}
}

func (w *world) stage() {
	if node, key := w.idleNode(), pick(w, clusterKeys); node.resume == nil && w.published.Len() > 0 {
		w.staged = append(w.staged, key)
		w.log(node.name, "stages", key.ID())
		node.begin(&key)
		node.step(wholePass)
	}
}

func (w *world) runStranger() {
	if w.published.Len() > 0 {
		w.stranger.step(wholePass)
	}
}

// intrude spares a JWKS whose ledger is lost: nothing is promised for losing both.
func (w *world) intrude() {
	if w.published.Len() == 0 || w.lostLedger != nil {
		return
	}
	forged := version{written: w.now}
	if w.random.IntN(2) == 0 {
		w.deletedAt = w.tick
	} else {
		forged.data, forged.byIntruder = append(issuer.JWKS(testkeys.Set(intrudersKey)), strings.Repeat("\n", w.tick)...), true
	}
	w.jwks.versions = append(w.jwks.versions, forged)
	w.log("the JWKS is deleted or forged")
}

func (w *world) harmLedger() {
	if w.lostLedger != nil {
		w.restoreLedger()
		return
	}
	good := w.ledger.current().data
	if w.published.Len() == 0 || w.jwks.current().data == nil || w.jwks.current().byIntruder || epochOf(good) != epochOf(w.ledger.versions[w.publishedBasis].data) || !keysIn(w.jwks.current().data).Equal(w.published) {
		return
	}
	// A backup from the same epoch differs by its marks alone, and cannot be told from the latest.
	harmed := pick(w, [][]byte{nil, good[:len(good)/2], pick(w, w.ledger.versions).data, pick(w, w.ledger.versions).data})
	if epochOf(harmed) == epochOf(good) {
		return
	}
	for _, p := range append(slices.Concat(w.nodes, w.commands), w.stranger) {
		if p.resume != nil && !p.attempt.readAt.IsZero() {
			p.restart() // its condition would hold again
		}
	}
	w.lostLedger = good
	w.ledger.versions = append(w.ledger.versions, version{data: harmed, written: w.now})
	w.log("the ledger is lost, damaged or replaced by a backup")
}

func epochOf(ledger []byte) string {
	if !strings.HasSuffix(string(ledger), "}\n") {
		return ""
	}
	_, rest, _ := strings.Cut(string(ledger), `"epoch": `)
	epoch, _, _ := strings.Cut(rest, ",")
	return epoch
}

func (w *world) restoreLedger() {
	if w.lostLedger != nil {
		// A stale read of the same bytes, with their first time, could shorten the retention by the time that the ledger was away.
		for i, v := range w.ledger.versions {
			if bytes.Equal(v.data, w.lostLedger) {
				w.ledger.versions[i].written = w.now
			}
		}
		w.ledger.versions, w.lostLedger = append(w.ledger.versions, version{data: w.lostLedger, written: w.now}), nil
		w.log("the latest ledger is restored")
	}
}
