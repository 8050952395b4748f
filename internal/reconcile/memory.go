package reconcile

import (
	"bytes"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/store"
	"github.com/irsad/irsad/issuer"
	"github.com/irsad/irsad/keys"
)

// A memory is what a process has learnt in earlier passes. It lets a daemon notice what was
// done to the ledger behind its back. It outlasts a reload, and its spare outlasts a restart.
type memory struct {
	mu sync.Mutex
	// ledger is the latest that was accepted, written or found in the spare, or nil.
	ledger *ledger.Ledger
	// heard has the revocations of ledgers that were read and not accepted, or whose bucket was deleted.
	heard ledger.Ledger
	// hasBaseline is whether keys that arrive from now on are news. A first read may have been stale.
	hasBaseline bool
	suspicions  ledger.Suspicions
	// shown is what the sources had in the last pass.
	shown keys.Set

	// provider has the tags of the caller's own provider, as IAM last gave them.
	provider ledger.ProviderTags
	// hasAskedProvider is whether IAM has had its chance to object to the ledger, and isRunning whether a stored one was accepted.
	hasAskedProvider, isRunning bool
	// hasHeardProvider is whether it has ever answered.
	hasHeardProvider bool
	// servable is nil while no keys may be served.
	servable *keys.Set
	// isDisowned is whether the store has no ledger, and the API server shows that the remembered one is another cluster's.
	isDisowned bool

	repairs ledger.Repairs
	store   storeVerdict
	decoded decodedLedger
	buckets bucketFindings

	// located is the issuer, where the settings leave part of it open.
	located atomic.Pointer[issuer.Issuer]
	// distribution is the ID of one that this process has made.
	distribution atomic.Pointer[string]
	// hasSharedSettings is whether this reading of the settings has been written to the ledger.
	hasSharedSettings atomic.Bool
	// settledAccounts has the IDs of the further accounts whose provider has once been as it should be.
	// That spends the consent to adopt it.
	settledAccounts sync.Map
	// editing keeps this process's accounts from competing for the ledger.
	editing sync.Mutex
	spare   spareMemory
	serving servingMemory
}

type storeVerdict struct {
	checked bool
	// fault names the conditions that the store ignores.
	fault error
}

// Succeed takes over all that the Reconciler of the former settings has learnt. That one must have stopped.
func (r *Reconciler) Succeed(previous *Reconciler) {
	r.memory = previous.memory
	r.memory.hasSharedSettings.Store(false)
	r.proof = previous.proof.After(r.Sources.hasClusterOf(previous.Sources), r.Sources.hasFilesOf(previous.Sources))
	server, serves := r.Host.(*Server)
	if former, served := previous.Host.(*Server); serves && served {
		server.succeed(former)
	}
}

// HearFrom takes the revocations that another Reconciler of the same issuer knows.
func (r *Reconciler) HearFrom(other *Reconciler) {
	if known := other.memory.lastLedger(); known != nil {
		r.memory.update(func(m *memory) { m.hear(*known) })
	}
}

// IsNews reports whether set has a key that neither the ledger nor the last pass had.
func (r *Reconciler) IsNews(set keys.Set) bool {
	m := r.memory
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.ContainsFunc(set.Without(m.shown).Keys(), func(key keys.Key) bool { return m.ledger == nil || !m.ledger.Knows(key) })
}

// A decodedLedger spares a daemon from parsing the same keys each second.
type decodedLedger struct {
	snapshot store.Snapshot
	ledger   ledger.Ledger
}

func (m *memory) decode(snapshot store.Snapshot) (ledger.Ledger, error) {
	m.mu.Lock()
	last := m.decoded
	m.mu.Unlock()
	if last.snapshot.Exists && bytes.Equal(last.snapshot.Data, snapshot.Data) && last.snapshot.Written.Equal(snapshot.Written) {
		return last.ledger, nil
	}
	decoded, err := ledger.Decode(snapshot.Data, snapshot.Written)
	if err == nil {
		m.mu.Lock()
		m.decoded = decodedLedger{snapshot, decoded}
		m.mu.Unlock()
	}
	return decoded, err
}

// remember never goes back to an earlier version, as a slow pass would after a revocation. The caller holds mu.
func (m *memory) remember(l ledger.Ledger, isOwnWrite bool) {
	l = l.WithRevocationsOf(m.heard)
	if m.ledger != nil {
		l = l.Recall(*m.ledger)
		if m.hasBaseline && !isOwnWrite {
			m.suspicions = m.suspicions.Notice(l, *m.ledger)
		}
	}
	m.ledger = &l
}

// accept is for a ledger that Recover has found fit to serve.
func (m *memory) accept(l ledger.Ledger, isStored bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.remember(l, false)
	m.allowServing(*m.ledger, isStored)
}

// wrote keeps this process's own additions from counting as suspect.
func (m *memory) wrote(l ledger.Ledger) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.remember(l, true)
	m.allowServing(*m.ledger, true)
	m.hasAskedProvider = true
}

func (m *memory) allowServing(l ledger.Ledger, isStored bool) {
	published, _ := l.Published() // It was checked when it was read or made.
	m.servable = &published
	m.isRunning, m.isDisowned = m.isRunning || isStored, m.isDisowned && !isStored
}

// hear takes only the revocations of a ledger. The caller holds mu.
func (m *memory) hear(l ledger.Ledger) {
	m.heard = m.heard.WithRevocationsOf(l)
	if m.ledger != nil {
		m.ledger = new(m.ledger.WithRevocationsOf(l))
		m.heard = m.heard.WithRevocationsOf(*m.ledger)
	}
}

// doubt is for a ledger that may not be written. With mayServe, its keys are followed.
func (m *memory) doubt(l ledger.Ledger, mayServe bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.hear(l)
	m.servable = nil
	if mayServe {
		m.allowServing(l.WithRevocationsOf(m.heard), true)
	}
}

// giveWay is for a process that never writes. It could not put a later version back, and would serve that for ever.
func (m *memory) giveWay(stored ledger.Ledger) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.ledger != nil && m.ledger.ID == stored.ID && m.ledger.Owner.Generation <= stored.Owner.Generation {
		m.ledger = new(stored.WithRevocationsOf(*m.ledger))
	}
}

// bury lets an explicit apply begin anew, after the issuer was destroyed with its bucket.
func (m *memory) bury() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.hear(*m.ledger)
	m.ledger = nil
}

func (m *memory) lastLedger() *ledger.Ledger {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.ledger
}

// witnesses returns those that the process itself is.
func (m *memory) witnesses() ledger.Witnesses {
	m.mu.Lock()
	defer m.mu.Unlock()
	return ledger.Witnesses{Copy: m.ledger, Provider: m.provider, IsRunning: m.isRunning}
}

// update is for the fields that need no rule of their own.
func (m *memory) update(change func(*memory)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change(m)
}

// review compares the remembered ledger with one look at the sources.
func (m *memory) review(v view, isStored bool) ledger.Suspicions {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.shown = v.seen
	if m.ledger == nil {
		return nil
	}
	if !isStored && v.ClusterUID != "" {
		m.isDisowned = m.ledger.IsOfAnotherUID(v.Sighting)
	}
	m.suspicions = m.suspicions.Review(*m.ledger, v.Sighting, v.err() == nil && v.seen.Len() > 0)
	return m.suspicions
}

// endPass returns the published keys that are still unexplained.
func (m *memory) endPass() []keys.Key {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.ledger == nil || m.ledger.Destroyed.IsSet() {
		return nil
	}
	m.hasBaseline = true
	return m.suspicions.Unexplained(*m.ledger)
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

func (m *memory) isSettled(accountID string) bool {
	_, isSettled := m.settledAccounts.Load(accountID)
	return isSettled
}
