package state

import (
	"bytes"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/source"
	"github.com/irsad/irsad/internal/store"
	"github.com/irsad/irsad/keys"
)

// Memory is what a process has learnt about one issuer. It lets a daemon notice what was done to the ledger behind its back.
// It outlasts a reload, and through the Spare a restart. The zero value is ready, and safe for concurrent use.
type Memory struct {
	mu sync.Mutex
	// ledger is the latest version that was accepted, written or found in the spare. It is nil if there is none.
	ledger *ledger.Ledger
	// revocations holds only revoked keys: those of every ledger that was read, even one that was not accepted or whose bucket is gone.
	revocations ledger.Ledger
	// hasBaseline is whether ledger is complete enough to tell which keys others add later. A process's first read may have been stale.
	hasBaseline bool
	// unexplainedKeys are the keys that someone else has added to the ledger, and that no source has shown yet.
	unexplainedKeys ledger.UnexplainedKeys
	// lastSeen is the keys that the sources showed in the last pass.
	lastSeen keys.Set

	// providerTags are those of the IAM provider in the caller's own account, as IAM last gave them.
	providerTags ledger.ProviderTags
	// hasAskedProvider is whether the process has tried to check the ledger against those tags, or has written the ledger itself.
	hasAskedProvider bool
	// hasHeardProvider is whether IAM has ever answered.
	hasHeardProvider bool
	// hasAcceptedStored is whether a ledger from the store, and not only a copy, has been accepted.
	hasAcceptedStored bool
	// servable is nil while no keys may be served.
	servable *keys.Set
	// isOtherCluster is whether the store has no ledger, and the API server shows the remembered one to be another cluster's.
	isOtherCluster bool

	// decoded saves a daemon from parsing the same ledger every second.
	decoded decodedLedger
	// conditionCheck is nil until the store's conditional writes have been checked.
	conditionCheck atomic.Pointer[conditionCheck]
	// editing keeps this process's goroutines from competing with each other for the ledger.
	editing sync.Mutex
	// serving keeps an older set of keys from reaching the server after a newer one.
	serving sync.Mutex
	spare   spareMemory
}

// A conditionCheck is the outcome of Keeper.CheckConditionalWrites. Its err is nil if the store honours conditions.
type conditionCheck struct{ err error }

// Ledger returns the latest version that the process knows, if it knows any.
func (m *Memory) Ledger() (ledger.Ledger, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.ledger == nil {
		return ledger.Ledger{}, false
	}
	return *m.ledger, true
}

// ProviderTags returns the provider's tags as IAM last gave them.
func (m *Memory) ProviderTags() ledger.ProviderTags {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.providerTags
}

// SetProviderTags remembers the tags that IAM has just given.
func (m *Memory) SetProviderTags(tags ledger.ProviderTags) {
	m.update(func() {
		m.providerTags = tags
		m.hasHeardProvider = true
	})
}

// HasNewKey reports whether set has a key that neither the ledger nor the last pass had.
func (m *Memory) HasNewKey(set keys.Set) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.ContainsFunc(set.Without(m.lastSeen).Keys(), func(key keys.Key) bool { return m.ledger == nil || !m.ledger.Knows(key) })
}

// Remember takes a ledger as the latest, without allowing it to be served.
func (m *Memory) Remember(l ledger.Ledger) { m.update(func() { m.remember(l, false) }) }

// AddRevocationsOf takes the revocations of a ledger, and nothing else.
func (m *Memory) AddRevocationsOf(l ledger.Ledger) { m.update(func() { m.addRevocationsOf(l) }) }

// WithRevocations adds to l every revocation that the process has read.
func (m *Memory) WithRevocations(l ledger.Ledger) ledger.Ledger {
	m.mu.Lock()
	defer m.mu.Unlock()
	return l.WithRevocationsOf(m.revocations)
}

// ForgetLedger lets an explicit apply begin anew after the issuer was destroyed with its bucket. The revocations stay.
func (m *Memory) ForgetLedger() {
	m.update(func() {
		if m.ledger != nil {
			m.addRevocationsOf(*m.ledger)
		}
		m.ledger = nil
	})
}

// NoteLedgerAgrees is called once the stored ledger has this process's unexplained keys marked in it.
// overruledRecord is the provider's record that a person has confirmed the ledger against, or "".
func (m *Memory) NoteLedgerAgrees(overruledRecord string) {
	m.update(func() {
		m.unexplainedKeys = m.unexplainedKeys.AfterMarkStored()
		if m.providerTags.Record == overruledRecord {
			m.providerTags.Record = ""
		}
	})
}

func (m *Memory) update(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
}

// remember never goes back to an earlier version, as a slow pass would after a revocation. The caller holds mu.
func (m *Memory) remember(l ledger.Ledger, isOwnWrite bool) {
	l = l.WithRevocationsOf(m.revocations)
	if m.ledger != nil {
		l = l.MergeWith(*m.ledger)
	}
	if m.ledger != nil && m.hasBaseline && !isOwnWrite {
		m.unexplainedKeys = m.unexplainedKeys.TrackNewKeys(l, *m.ledger)
	}
	m.ledger = &l
}

// addRevocationsOf keeps the revocations in both places, so that they outlast ForgetLedger. The caller holds mu.
func (m *Memory) addRevocationsOf(l ledger.Ledger) {
	m.revocations = m.revocations.WithRevocationsOf(l)
	if m.ledger != nil {
		m.ledger = new(m.ledger.WithRevocationsOf(l))
		m.revocations = m.revocations.WithRevocationsOf(*m.ledger)
	}
}

// allowServing makes l's keys the ones to serve. isStored is false for a copy. The caller holds mu.
func (m *Memory) allowServing(l ledger.Ledger, isStored bool) {
	published, _ := l.Published() // It was checked when it was read or made.
	m.servable = &published
	if isStored {
		m.hasAcceptedStored = true
		m.isOtherCluster = false
	}
}

// accept remembers and serves a ledger that ledger.Recover has found fit to serve.
func (m *Memory) accept(l ledger.Ledger, isStored bool) {
	m.update(func() {
		m.remember(l, false)
		m.allowServing(*m.ledger, isStored)
	})
}

// noteOwnWrite keeps the keys that this process has added from counting as suspect.
func (m *Memory) noteOwnWrite(l ledger.Ledger) {
	m.update(func() {
		m.remember(l, true)
		m.allowServing(*m.ledger, true)
		m.hasAskedProvider = true
	})
}

// noteUnwritable remembers only the revocations of a ledger that this process may not write. Its keys are served only with mayServe.
func (m *Memory) noteUnwritable(l ledger.Ledger, mayServe bool) {
	m.update(func() {
		m.addRevocationsOf(l)
		m.servable = nil
		if mayServe {
			m.allowServing(l.WithRevocationsOf(m.revocations), true)
		}
	})
}

// preferStored replaces the remembered ledger with the stored one, even if that is older. A process that never writes needs this:
// it cannot put its later version back into the store, and would otherwise serve that copy for ever.
func (m *Memory) preferStored(stored ledger.Ledger) {
	m.update(func() {
		if m.ledger != nil && m.ledger.ID == stored.ID && m.ledger.Owner.Generation <= stored.Owner.Generation {
			m.ledger = new(stored.WithRevocationsOf(*m.ledger))
		}
	})
}

// witnesses returns the witnesses that are in memory.
func (m *Memory) witnesses() ledger.Witnesses {
	m.mu.Lock()
	defer m.mu.Unlock()
	return ledger.Witnesses{Copy: m.ledger, Provider: m.providerTags, HasAcceptedStored: m.hasAcceptedStored}
}

// servableKeys reports false while no keys may be served.
func (m *Memory) servableKeys() (keys.Set, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.servable == nil || m.isOtherCluster {
		return keys.Set{}, false
	}
	return *m.servable, true
}

// review compares the remembered ledger with one look at the sources.
func (m *Memory) review(view source.View, isLedgerStored bool) ledger.UnexplainedKeys {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.lastSeen = view.Seen
	if m.ledger == nil {
		return nil
	}
	if !isLedgerStored && view.ClusterUID != "" {
		m.isOtherCluster = m.ledger.IsOfAnotherUID(view.Observation)
	}
	m.unexplainedKeys = m.unexplainedKeys.Review(*m.ledger, view.Observation, view.Err() == nil && view.Seen.Len() > 0)
	return m.unexplainedKeys
}

// endPass takes the remembered ledger as the baseline, and returns the published keys that are still unexplained.
func (m *Memory) endPass() []keys.Key {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.ledger == nil || m.ledger.Destroyed.IsSet() {
		return nil
	}
	m.hasBaseline = true
	return m.unexplainedKeys.Unexplained(*m.ledger)
}

type decodedLedger struct {
	snapshot store.Snapshot
	ledger   ledger.Ledger
}

func (m *Memory) decode(snapshot store.Snapshot) (ledger.Ledger, error) {
	var last decodedLedger
	m.update(func() { last = m.decoded })
	if last.snapshot.Exists && bytes.Equal(last.snapshot.Data, snapshot.Data) && last.snapshot.Written.Equal(snapshot.Written) {
		return last.ledger, nil
	}
	decoded, err := ledger.Decode(snapshot.Data, snapshot.Written)
	if err == nil {
		m.update(func() { m.decoded = decodedLedger{snapshot: snapshot, ledger: decoded} })
	}
	return decoded, err
}
