package reconcile

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/issuer"
	"github.com/irsad/irsad/keys"
)

// A memory is what a process has learnt in earlier passes. It lets a daemon
// notice what was done to the ledger behind its back.
type memory struct {
	mu sync.Mutex
	// ledger is the latest that was read or written, or nil.
	ledger *ledger.Ledger
	// hasBaseline is set once a pass has ended with a ledger. Its first read may have been stale.
	hasBaseline bool
	// shown is what the sources had in the last pass.
	shown keys.Set
	// unexplained keys came into the ledger unstaged, and no source here has shown them.
	// suspected are those that may yet be explained by a source that is down.
	unexplained, suspected []keys.Key

	store   storeVerdict
	buckets bucketFindings

	// located is the issuer, where the settings leave part of it open.
	located atomic.Pointer[issuer.Issuer]
	// distribution is the ID of one that this process has made.
	distribution atomic.Pointer[string]
	hadProvider  atomic.Bool
	// editing keeps this process's accounts from competing for the ledger.
	editing sync.Mutex
}

type storeVerdict struct {
	checked bool
	// fault names the conditions that the store ignores.
	fault error
}

// Succeed takes over what a Reconciler of the same ledger has learnt.
func (r *Reconciler) Succeed(previous *Reconciler) { r.memory = previous.memory }

// IsNews reports whether set has a key that neither the ledger nor the last pass had.
func (r *Reconciler) IsNews(set keys.Set) bool {
	m := r.memory
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.ContainsFunc(set.Without(m.shown).Keys(), func(key keys.Key) bool { return m.ledger == nil || !m.ledger.Knows(key) })
}

// recall returns a ledger that was just read, with whatever it has lost.
func (m *memory) recall(read ledger.Ledger) ledger.Ledger {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.ledger != nil {
		read = read.Recall(*m.ledger)
	}
	if m.hasBaseline {
		m.suspected = append(m.suspected, read.Newcomers(*m.ledger)...)
	}
	m.ledger = &read
	return read
}

// wrote keeps this process's own additions from counting as newcomers.
func (m *memory) wrote(written ledger.Ledger) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.ledger != nil {
		written = written.Recall(*m.ledger)
	}
	m.ledger = &written
}

func (m *memory) lastLedger() (ledger.Ledger, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.ledger == nil {
		return ledger.Ledger{}, false
	}
	return *m.ledger, true
}

// review ends a pass, and returns the published keys that are still unexplained.
func (m *memory) review(v view) []keys.Key {
	m.mu.Lock()
	defer m.mu.Unlock()
	if v.taken {
		m.shown = v.seen
	}
	if m.ledger == nil {
		return nil
	}
	m.hasBaseline = true
	published, _ := m.ledger.Published() // checked when it was read
	isSettled := func(key keys.Key) bool { return v.seen.Has(key) || !published.Has(key) }
	m.unexplained, m.suspected = slices.DeleteFunc(m.unexplained, isSettled), slices.DeleteFunc(m.suspected, isSettled)
	if v.taken && v.err() == nil {
		m.unexplained, m.suspected = append(m.unexplained, m.suspected...), nil
	}
	return slices.Clone(m.unexplained)
}

func (m *memory) storeVerdict() storeVerdict {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.store
}

func (m *memory) judgeStore(fault error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.store = storeVerdict{checked: true, fault: fault}
}
