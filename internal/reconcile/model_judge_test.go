package reconcile

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/testkeys"
	"github.com/irsad/irsad/keys"
)

// A keyRecord is the model's own account of a key. It takes nothing from the ledger.
type keyRecord struct {
	// isOwners is whether one of the owner's sources has shown it, or a person has staged it.
	isOwners bool
	// vouched is when the last pass that saw it, and ran to its end, read the ledger.
	vouched time.Time
	// missed are the times of the ledger's writes by passes whose every source answered without it.
	missed []time.Time
	// leftAt is the tick at which it last left the JWKS.
	leftAt                    int
	isBeingRevoked, isRevoked bool
}

func (w *world) record(key keys.Key) *keyRecord {
	if w.records[key] == nil {
		w.records[key] = &keyRecord{}
	}
	return w.records[key]
}

func (w *world) require(holds bool, invariant string) {
	if !holds && w.broken == "" {
		w.broken = invariant
		w.log("BROKEN:", invariant)
	}
}

func keysIn(jwks []byte) keys.Set {
	set, _ := keys.ParseJWKS(jwks) // none, for one that is empty or gone
	return set
}

func (w *world) judgeWrite(p *process, o *object) {
	w.writes++
	w.require(!p.isStranger, "another cluster changes nothing")
	switch o {
	case w.ledger:
		w.judgeLedger(p)
	case w.jwks:
		w.judgeJWKS(p)
	}
}

func (w *world) judgeLedger(p *process) {
	p.attempt.basis = w.ledger.latest()
	before, after := w.ledger.versions[w.ledger.latest()-1].data, w.ledger.current().data
	// A pass that has an old JWKS in hand may write to a backup. That still needs a person.
	if !testkeys.Must(ledger.Decode(after, w.now)).IsBehind(w.jwks.current().data) {
		w.lostLedger = nil
	}
	for _, key := range clusterKeys {
		record, saw := w.record(key), slices.Contains(p.attempt.saw, key)
		if !saw && !p.attempt.hasDoubt && len(p.attempt.saw) > 0 {
			record.missed = append(record.missed, w.now)
		}
		if id := []byte(key.ID()); saw && !bytes.Contains(before, id) && bytes.Contains(after, id) && !w.published.Has(key) {
			w.require(p.attempt.sawAt >= record.leftAt || p.attempt.sawAt >= w.ledgerTick, "a key does not come back on a sighting from before it was dropped")
		}
	}
	w.ledgerTick = w.tick
}

func (w *world) judgeJWKS(p *process) {
	before, after := w.published, keysIn(w.jwks.current().data)
	// A write that may only create cannot tell one deletion from another.
	if p.attempt.began < w.deletedAt && w.jwks.versions[w.jwks.latest()-1].data == nil {
		return
	}
	w.require(p.attempt.basis >= w.publishedBasis || after.Equal(before), "an old set is never restored")
	w.published, w.publishedBasis = after, p.attempt.basis

	for _, key := range after.Keys() {
		w.require(w.record(key).isOwners, "no key is trusted for being published")
		w.require(!w.record(key).isRevoked, "a revoked key never returns")
	}
	for _, key := range before.Without(after).Keys() {
		record := w.record(key)
		record.leftAt = w.tick
		if !record.isBeingRevoked {
			w.require(w.now.Sub(record.vouched) >= modelRetention, "a key stays for the retention after it was last seen")
			w.require(hadLastCall(record.missed), "a key goes only after passes with no doubt have missed it for the retention, and an hour more")
		}
	}
}

func hadLastCall(missed []time.Time) bool {
	lastCall := slices.IndexFunc(missed, func(at time.Time) bool { return at.Sub(missed[0]) >= modelRetention })
	return lastCall >= 0 && missed[len(missed)-1].Sub(missed[lastCall]) >= time.Hour
}

func (w *world) judgePass(p *process, pass *pass, err error) {
	w.log(p.name, "ends:", fmt.Sprint(err))
	alarmed := pass.result.Warns(ForeignKey)
	w.require(!alarmed || p.attempt.readIntrusion, "no alarm without an intruder")
	if err != nil || p.attempt.readStale {
		return
	}
	w.require(alarmed || !p.attempt.readIntrusion, "a foreign key raises an alarm")
	if p.revokes != nil {
		w.record(*p.revokes).isRevoked = true
	}
	for _, key := range p.attempt.saw {
		if record := w.record(key); p.attempt.readAt.After(record.vouched) {
			record.vouched = p.attempt.readAt
		}
	}
}

// judgeRecovery ends the faults, and sees the issuer settle.
func (w *world) judgeRecovery() {
	w.isCalm = true
	w.restoreLedger()
	for _, p := range append(w.commands, w.stranger) {
		p.restart()
	}
	round := func() (writes int) {
		before := w.writes
		for _, node := range w.nodes {
			node.step(wholePass)
		}
		return w.writes - before
	}
	round() // what had stalled
	for _, node := range w.nodes {
		node.files[0].isDown, node.files[1].isDown = false, false
	}
	round()
	round()
	w.require(round() == 0, "a pass with nothing to do writes nothing")

	public := keysIn(w.jwks.current().data)
	w.require(!public.Has(intrudersKey) || !slices.ContainsFunc(w.nodes, (*process).isProven), "a foreign key is removed")
	for _, node := range w.nodes {
		for _, key := range node.attempt.saw {
			w.require(public.Has(key) || w.record(key).isBeingRevoked || !node.isProven(), "every live key is published")
		}
	}
	if w.random.IntN(4) == 0 {
		w.judgeRetirement()
	}
}

func (p *process) isProven() bool { return p.reconciler.proof.Holds() }

func (w *world) judgeRetirement() {
	i := slices.IndexFunc(w.nodes, (*process).isProven)
	if i < 0 {
		return
	}
	w.nodes[i].files = [2]source{{keys: testkeys.Set(finalKey)}}
	for _, key := range clusterKeys {
		w.record(key).missed = append(w.record(key).missed, w.now)
	}
	for range 3 {
		w.nodes[i].step(wholePass)
		w.now = w.now.Add(modelRetention)
	}
	w.require(keysIn(w.jwks.current().data).Without(testkeys.Set(append(w.staged, finalKey)...)).Len() == 0, "a key that no source shows goes in the end")
}
