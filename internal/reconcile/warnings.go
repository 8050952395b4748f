package reconcile

import (
	"fmt"
	"time"
)

// intrusion ends the warning about a document that someone else wrote.
const intrusion = "; apply and run replace it. Find out who wrote it: they could take every role"

func (p *pass) warnOfKeys(d decision, hosted hostedKeys) {
	p.warnOfSources(d)
	if hosted.unreadable != nil {
		p.warn(ForeignKey, fmt.Sprintf("%s was altered (%v)%s", hosted.where, hosted.unreadable, intrusion))
	}
	for _, key := range hosted.keys.Keys() {
		if d.stored.usable() && !d.stored.Knows(key) && !d.next.Knows(key) {
			p.warn(ForeignKey, fmt.Sprintf("%s holds the key %s, which neither a source nor the ledger knows%s", hosted.where, key.ID(), intrusion))
		}
	}
	for _, entry := range d.next.Keys {
		switch {
		case entry.LastCall.IsSet():
			p.warn(LastCall, fmt.Sprintf("no source has shown the key %s for %s, and it is about to be unpublished; if an API server still signs with it, pass it as --key", entry.Key.ID(), time.Duration(p.Retention)))
		case entry.MissingSince.IsSet() && p.view.Complete && !p.view.seen.Has(entry.Key):
			p.warn(RetainedKey, fmt.Sprintf("no source here shows the key %s, but it stays published and trusted until passes after %s of retention drop it; `irsad keys list` says when", entry.Key.ID(), time.Duration(p.Retention)))
		}
	}
}

func (p *pass) warnOfSources(d decision) {
	for _, warning := range p.view.warnings() {
		p.warn(warning.ID, warning.Text)
	}
	if !d.stored.usable() && p.view.clusterErr != nil {
		p.warn(UnlistedKey, fmt.Sprintf("the API server has not confirmed the first keys (%s); if they are not its own, it will be refused as another cluster", p.view.seen))
	}
	for _, key := range p.view.seen.Keys() {
		switch {
		case d.next.IsRevoked(key):
			p.warn(RevokedKey, fmt.Sprintf("the key %s is revoked and stays unpublished, but a source still shows it; take it out of the cluster", key.ID()))
		case d.next.IsIDTaken(key):
			p.fail(StepKeys, fmt.Errorf("the key ID %q is on two different keys, a source's and a published one; give the new key another ID, or it waits until the old one is dropped", key.ID()))
		}
	}
}
