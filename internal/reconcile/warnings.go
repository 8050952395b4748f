package reconcile

import (
	"fmt"
	"time"

	"github.com/irsad/irsad/internal/lists"
)

// intrusion ends the warning about a document that someone else wrote.
const intrusion = "; apply and run replace it. Find out who wrote it: they could take every role"

func (p *pass) warnOfKeys(d decision, hosted hostedKeys) {
	p.warnOfSources(d)
	if hosted.unreadable != nil {
		p.warn(ForeignKey, fmt.Sprintf("%s was altered (%v)%s", hosted.where, hosted.unreadable, intrusion))
	}
	if hosted.inStore && d.stored.usable() {
		p.warnOfStrays(d, hosted)
	}
	if d.isMended {
		p.warn(LedgerMended, fmt.Sprintf("the ledger %s was lost or replaced by an older one, and irsad puts back the keys and revocations that it knows from its copy and the provider's tags; find out who changed it", p.Ledger))
	}
	for _, staged := range d.next.Staged {
		p.warn(StagedKey, fmt.Sprintf("the key %s is published ahead of the cluster; `irsad keys rotate` says the next step, and --abort takes it out", staged.Key.ID()))
	}
	for _, entry := range d.next.Keys {
		switch {
		case entry.LastCall.IsSet():
			p.warn(LastCall, fmt.Sprintf("no source has shown the key %s for %s, and it is about to be unpublished; if an API server still signs with it, pass it as --key", entry.Key.ID(), time.Duration(p.retention)))
		case d.next.Rotation != nil && d.next.Rotation.Next == entry.Key && p.view.Complete && !p.view.seen.Has(entry.Key):
			p.warn(StagedKey, fmt.Sprintf("no source here shows the key %s, but a rotation to it keeps it published; `irsad keys rotate` says the next step, and --abort ends it", entry.Key.ID()))
		case entry.MissingSince.IsSet() && p.view.Complete && !p.view.seen.Has(entry.Key):
			p.warn(RetainedKey, fmt.Sprintf("no source here shows the key %s, but it stays published and trusted until passes after %s of retention drop it; `irsad keys list` says when", entry.Key.ID(), time.Duration(p.retention)))
		}
	}
}

func (p *pass) warnOfStrays(d decision, hosted hostedKeys) {
	for _, key := range hosted.keys.Without(d.published).Keys() {
		switch published, _ := d.stored.Published(); { // checked when it was read
		case published.Has(key):
		case d.next.SerialOf(hosted.data) > 0:
			p.warn(OutdatedJWKS, fmt.Sprintf("%s still held the key %s, which the ledger has dropped: its writer was interrupted, or someone has restored an old version", hosted.where, key.ID()))
		case d.next.IsRevoked(key):
			p.warn(ForeignKey, fmt.Sprintf("%s holds the revoked key %s%s", hosted.where, key.ID(), intrusion))
		default:
			p.warn(ForeignKey, fmt.Sprintf("%s holds the key %s, which neither a source nor the ledger knows%s", hosted.where, key.ID(), intrusion))
		}
	}
}

// warnFromMemory gives the warnings that outlast the pass that found their cause.
func (p *pass) warnFromMemory() {
	for _, key := range p.memory.endPass() {
		p.warn(UnexplainedKey, fmt.Sprintf("the key %s came into the ledger without being staged, and no source here shows it. Whoever holds it can take every role: unless it is another node's, run `irsad keys revoke` on it", key.ID()))
	}
	if fault := p.memory.storeVerdict().fault; fault != nil {
		p.warn(UnsafeStore, fmt.Sprintf("%v, so two writers can lose a key or a revocation; run one irsad at a time, or use a store that honours them", fault))
	}
}

func (p *pass) warnOfSources(d decision) {
	for _, warning := range p.view.warnings() {
		p.warn(warning.ID, warning.Text)
	}
	if !d.stored.usable() && d.isFirst && p.view.clusterErr != nil && p.Member == nil && !p.view.IsNodesCluster {
		p.warn(UnlistedKey, fmt.Sprintf("the API server has not confirmed the first keys (%s); if they are not its own, it will be refused as another cluster", p.view.seen))
	}
	for _, key := range p.view.seen.Keys() {
		switch {
		case d.next.IsRevoked(key):
			p.warn(RevokedKey, fmt.Sprintf("the key %s is revoked and stays unpublished, but a source still shows it; take it out of the cluster", key.ID()))
		case d.next.IsIDTaken(key):
			p.fail(StepKeys, fmt.Errorf("the key ID %q is on two different keys, a source's and a published one; give the new key another ID, or it waits until the old one is dropped", key.ID()))
		case !d.published.Has(key) && !d.next.HasRoomFor(key):
			p.fail(StepKeys, fmt.Errorf("the key %s is not published, as the JWKS has all the keys of its type that STS takes; "+
				"it waits until a retired key is dropped, or until you make room with `irsad keys revoke`", key.ID()))
		}
	}
}

func (p *pass) warnOfChains() {
	for _, chain := range p.chains {
		if chain.Misplaced > 0 {
			p.warn(ThumbprintInDoubt, fmt.Sprintf("certificate %d that %s sends is out of place, and AWS documents that STS refuses such a chain; serve the leaf, then each CA above it in turn, with none twice and no other", chain.Misplaced, chain.Host))
		}
	}
}

// warnOfRepeatedRepairs counts what a pass had to change though the ledger had not.
func (p *pass) warnOfRepeatedRepairs() {
	var repairs []string
	for _, step := range p.result.Steps {
		if step.Status != Changed || step.Name == StepCache || step.Name == StepLedger || step.isBookkeeping {
			continue
		}
		for _, change := range step.Changes {
			if change.Resource != "document" || !p.hasNewKeys {
				repairs = append(repairs, change.Resource+" "+change.Name)
			}
		}
	}
	var repeated []string
	p.memory.update(func(m *memory) { m.repairs, repeated = m.repairs.After(lists.Union(repairs)) })
	for _, repair := range repeated {
		p.warn(RepeatedRepair, fmt.Sprintf("irsad has had to repair the %s again and again, so something keeps undoing that; "+
			"look for another irsad with other settings, or another tool that manages it", repair))
	}
}
