package reconcile

import (
	"fmt"
	"time"

	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/lists"
	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/state"
	"github.com/irsad/irsad/publisher"
)

// warnOfKeys reports every key on which the sources, the JWKS and the ledger do not simply agree.
func (p *pass) warnOfKeys(d decision, hosted state.HostedKeys) {
	p.warnOfSourceKeys(d)
	p.warnOfHostedKeys(d, hosted)
	if d.isRepaired {
		p.recorder.Warnf(plan.LedgerRepaired, "the ledger %s was lost or replaced by an older one. irsad puts back the keys and revocations "+
			"that it knows from its own copy and the provider's tags; find out who changed it", p.records)
	}
	for _, staged := range d.next.Staged {
		p.recorder.Warnf(plan.StagedKey, "the key %s is published ahead of the cluster; "+
			"`irsad keys rotate` says the next step, and --abort takes it out", staged.Key.ID())
	}
	for _, entry := range d.next.Keys {
		p.warnIfMissing(entry, d.next.Rotation)
	}
}

func (p *pass) warnIfMissing(entry ledger.Entry, rotation *ledger.Rotation) {
	id := entry.Key.ID()
	retention := time.Duration(p.retention)
	isMissing := p.view.Complete && !p.view.Seen.Has(entry.Key)
	switch {
	case entry.LastCall.IsSet():
		p.recorder.Warnf(plan.LastCall, "no source has shown the key %s for %s, and it is about to be unpublished; "+
			"if an API server still signs with it, pass it as --key", id, retention)
	case isMissing && rotation != nil && rotation.Next == entry.Key:
		p.recorder.Warnf(plan.StagedKey, "the cluster does not have the key %s, but a rotation to it keeps it published; "+
			"`irsad keys rotate` says the next step, and --abort ends it", id)
	case isMissing && entry.MissingSince.IsSet():
		p.recorder.Warnf(plan.RetainedKey, "the cluster no longer has the key %s. AWS goes on trusting it until it has been missing for %s; "+
			"`irsad keys list` says when that is", id, retention)
	}
}

func (p *pass) warnOfSourceKeys(d decision) {
	p.view.Warn(p.recorder)
	isUnconfirmed := p.view.ClusterErr != nil && p.Member == nil && !p.view.IsKubeconfigFromDistro
	if isUnconfirmed && d.isFirst && !d.stored.IsUsable() {
		p.recorder.Warnf(plan.UnlistedKey, "the API server has not confirmed the first keys (%s); "+
			"if they are not its own, it will be refused as another cluster", p.view.Seen)
	}
	for _, key := range p.view.Seen.Keys() {
		switch {
		case d.next.IsRevoked(key):
			p.recorder.Warnf(plan.RevokedKey, "the key %s is revoked and stays unpublished, but a source still shows it; "+
				"take it out of the cluster", key.ID())
		case d.next.IsIDTaken(key):
			p.recorder.Fail(plan.StepKeys, fmt.Errorf("the key ID %q is on two different keys, a source's and a published one; "+
				"give the new key another ID, or it waits until the old one is dropped", key.ID()))
		case !d.published.Has(key) && !d.next.HasRoomFor(key):
			p.recorder.Fail(plan.StepKeys, fmt.Errorf("the key %s is not published, as the JWKS has all the keys of its type that STS takes; "+
				"it waits until a retired key is dropped, or until you make room with `irsad keys revoke`", key.ID()))
		}
	}
}

// warnOfHostedKeys raises the alarm for a stored JWKS that someone other than irsad has written.
func (p *pass) warnOfHostedKeys(d decision, hosted state.HostedKeys) {
	if hosted.Unreadable != nil {
		p.recorder.Warnf(plan.ForeignKey, "%s was altered (%v); %s", hosted.Where, hosted.Unreadable, publisher.IntrusionAdvice)
	}
	if !hosted.IsStored || !d.stored.IsUsable() {
		return
	}
	wasPublished, _ := d.stored.Published() // It was checked when it was read.
	isIrsadsOwn := d.next.SerialOf(hosted.Data) > 0
	for _, key := range hosted.Keys.Without(d.published).Without(wasPublished).Keys() {
		switch {
		case isIrsadsOwn:
			p.recorder.Warnf(plan.OutdatedJWKS, "%s still held the key %s, which the ledger has dropped: "+
				"its writer was interrupted, or someone has restored an old version", hosted.Where, key.ID())
		case d.next.IsRevoked(key):
			p.recorder.Warnf(plan.ForeignKey, "%s holds the revoked key %s; %s", hosted.Where, key.ID(), publisher.IntrusionAdvice)
		default:
			p.recorder.Warnf(plan.ForeignKey, "%s holds the key %s, which neither a source nor the ledger knows; %s",
				hosted.Where, key.ID(), publisher.IntrusionAdvice)
		}
	}
}

// warnOfRepeatedRepairs warns of a resource that pass after pass has had to change. Publishing new keys does not count as a repair.
func (p *pass) warnOfRepeatedRepairs() {
	var repairs []string
	for _, step := range p.recorder.Report().Steps {
		if step.Status != plan.Changed || step.Name == plan.StepCache || step.Name == plan.StepLedger || step.IsBookkeeping {
			continue
		}
		for _, change := range step.Changes {
			if change.Resource != "document" || !p.hasChangedKeys {
				repairs = append(repairs, change.Resource+" "+change.Name)
			}
		}
	}
	var repeated []string
	p.Memory.repairs, repeated = p.Memory.repairs.After(lists.Union(repairs))
	for _, repair := range repeated {
		p.recorder.Warnf(plan.RepeatedRepair, "irsad has had to repair the %s again and again, so something keeps undoing that; "+
			"look for another irsad with other settings, or another tool that manages it", repair)
	}
}
