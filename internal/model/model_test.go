package model

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/irsad/irsad/internal/testkeys"
	"github.com/irsad/irsad/issuer"
	"github.com/irsad/irsad/keys"
)

var (
	histories = flag.Uint64("histories", 600, "how many histories TestModel plays")
	firstSeed = flag.Uint64("first-seed", 1, "the seed of the first history")
	tally     = flag.Bool("tally", false, "go on after a broken invariant, and count the histories that break each")
)

const (
	shortRetention = 25 * time.Hour
	longRetention  = 168 * time.Hour
	eventsPerStory = 40
)

// TestModel plays seeded histories of several irsad processes, on each host and each store, and judges
// every write, every served JWKS and the end of every command against the invariants.
func TestModel(t *testing.T) {
	usual := debug.SetGCPercent(1000) // A history leaves much garbage and little else.
	t.Cleanup(func() { debug.SetGCPercent(usual) })
	var next atomic.Uint64
	var verdicts verdicts
	t.Cleanup(func() { verdicts.report(t) })
	for worker := range runtime.GOMAXPROCS(0) {
		t.Run(fmt.Sprint("worker ", worker), func(t *testing.T) {
			t.Parallel()
			for n := next.Add(1) - 1; n < *histories && !verdicts.isFinal(); n = next.Add(1) - 1 {
				// In the bubble, a process's pauses and deadlines take no real time.
				synctest.Test(t, func(t *testing.T) { verdicts.add(*firstSeed+n, play(t, *firstSeed+n)) })
			}
		})
	}
}

// verdicts holds the histories that broke an invariant.
type verdicts struct {
	mu sync.Mutex
	// seeds maps an invariant to the seeds that broke it.
	seeds map[string][]uint64
	story string
}

func (v *verdicts) add(seed uint64, w *world) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if w.broken == "" {
		return
	}
	if v.seeds == nil {
		v.seeds, v.story = map[string][]uint64{}, strings.Join(w.story, "\n")
	}
	v.seeds[w.broken] = append(v.seeds[w.broken], seed)
}

func (v *verdicts) isFinal() bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.seeds != nil && !*tally
}

func (v *verdicts) report(t *testing.T) {
	t.Helper()
	if v.seeds != nil && !*tally {
		t.Log(v.story)
	}
	for _, invariant := range slices.Sorted(maps.Keys(v.seeds)) {
		seeds := slices.Sorted(slices.Values(v.seeds[invariant]))
		t.Errorf("the history with -first-seed %d breaks the invariant: %s (%d in all: %d)",
			seeds[0], invariant, len(seeds), seeds[:min(len(seeds), 10)])
	}
}

type hostKind string

const (
	inBucket  hostKind = "bucket"
	inFolder  hostKind = "folder"
	onServer  hostKind = "server"
	elsewhere hostKind = "elsewhere"
)

type storeKind string

const (
	inS3     storeKind = "S3"
	inSecret storeKind = "Secret"
	inFile   storeKind = "file"
)

// A world is one history.
type world struct {
	t      *testing.T
	random *rand.Rand
	// now is the stores' clock. The processes have the bubble's, which is decades ahead.
	now time.Time
	// tick counts calls and events.
	tick int
	// isCalm turns the random faults off.
	isCalm bool

	host    hostKind
	store   storeKind
	isFleet bool
	// hasAPIServer is false where irsad has only key files.
	hasAPIServer bool
	issuer       issuer.Issuer

	s3       *simS3
	accounts []*simAccount
	secrets  *simSecrets
	dir      string
	// ledger and ca are the shared state, and jwks and discovery the stored documents. Each may be nil.
	ledger, ca, jwks, discovery *place

	owner, rival *simCluster
	// daemons are the owner's, commands are those under way, and formers are a former owner's daemons.
	daemons, commands, formers []*process

	judge
	story []string
}

func play(t *testing.T, seed uint64) *world {
	t.Helper()
	w := newWorld(t, seed)
	defer w.close()
	events := w.chooseEvents()
	for range eventsPerStory {
		if w.tick++; w.broken == "" {
			pick(w, events)()
		}
	}
	if w.broken == "" {
		w.judgeCalm()
	}
	return w
}

func newWorld(t *testing.T, seed uint64) *world {
	t.Helper()
	w := &world{t: t, now: time.Date(1980, 1, 1, 0, 0, 0, 0, time.UTC), judge: newJudge()}
	w.random = rand.New(rand.NewPCG(seed, 0)) //nolint:gosec // A history must repeat.
	w.host = pick(w, []hostKind{inBucket, inBucket, inBucket, onServer, onServer, onServer, inFolder, elsewhere})
	w.store = pick(w, []storeKind{inS3, inSecret, inFile})
	if w.host == inBucket && w.oneIn(2) {
		w.store = inS3
	}
	w.isFleet = w.host != elsewhere && w.oneIn(5)
	w.hasAPIServer = w.isFleet || w.store == inSecret || w.oneIn(2)
	w.issuer = ownDomainIssuer
	if w.host == inBucket && w.oneIn(2) {
		w.issuer = bucketIssuer
	}
	w.s3, w.secrets = newSimS3(w), &simSecrets{}
	w.accounts = []*simAccount{newSimAccount(w, "111111111111"), newSimAccount(w, "222222222222")}
	w.placeState()
	w.owner, w.rival = newSimCluster("first", firstSigners), newSimCluster("second", secondSigners)
	w.log(fmt.Sprintf("host: %s, store: %s, fleet: %t, API server: %t", w.host, w.store, w.isFleet, w.hasAPIServer))
	w.startDaemons()
	return w
}

var (
	ownDomainIssuer = testkeys.Must(issuer.New("https://oidc.example.com", "keys.json"))
	bucketIssuer    = testkeys.Must(issuer.New("https://"+documentsBucket+".s3.eu-west-1.amazonaws.com", "keys.json"))
)

func (w *world) close() {
	for _, p := range w.processes() {
		p.kill()
	}
	if w.dir != "" {
		_ = os.RemoveAll(w.dir) // What stays is only litter.
	}
}

func (w *world) processes() []*process { return slices.Concat(w.daemons, w.commands, w.formers) }

func pick[T any](w *world, choices []T) T { return choices[w.random.IntN(len(choices))] }

func (w *world) oneIn(n int) bool { return w.random.IntN(n) == 0 }

func (w *world) log(words ...string) {
	if w.broken == "" {
		w.story = append(w.story, strings.Join(words, " "))
	}
}

func (w *world) isFaulty(oneIn int) bool {
	isFaulty := !w.isCalm && w.oneIn(oneIn)
	if isFaulty {
		w.log("  with a fault")
	}
	return isFaulty
}

// calmly runs part of a history without random faults.
func (w *world) calmly(part func()) {
	wasCalm := w.isCalm
	w.isCalm = true
	part()
	w.isCalm = wasCalm
}

// nameOf makes a story readable, as key IDs differ from run to run.
func nameOf(set keys.Set) string {
	var names []string
	for _, s := range allSigners {
		if set.Has(s.key) {
			names = append(names, s.name)
		}
	}
	return "[" + strings.Join(names, " ") + "]"
}
