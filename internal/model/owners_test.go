package model

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/reconcile"
	"github.com/irsad/irsad/issuer"
	"github.com/irsad/irsad/publisher"
)

// The events in this file are about whose the issuer is, and where it is.

// rivalMachine is one of the second cluster. That may list the owner's public keys, and in a fleet may do anything but sign with them.
func (w *world) rivalMachine() *process {
	own := setOf(w.rival.signers[0])
	machine := &process{name: "the rival", cluster: w.rival, files: &[2]keyFile{{keys: own}}}
	w.rival.listed, w.rival.signing, w.rival.isDown = own, w.rival.signers[0], false
	if w.host != elsewhere && w.oneIn(2) {
		w.rival.listed = union(own, w.held)
	}
	if w.isFleet {
		machine.files[1].keys = w.rival.listed
		w.rival.isDown = w.oneIn(3)
		if w.oneIn(2) {
			w.rival.uid, w.rival.replayed = w.owner.uid, w.owner.token("sts.amazonaws.com")
		}
	}
	return machine
}

func (w *world) runTheRival() {
	if !w.isLive() || w.jwks != nil && w.jwks.current().byIntruder {
		return
	}
	if len(w.formers) > 0 {
		pick(w, w.formers).complete(runPass)
		return
	}
	s := settings{retention: shortRetention, consent: reconcile.Consent{Revive: true}}
	if w.oneIn(2) {
		w.command("the rival's apply", w.rivalMachine(), s).complete(runPass)
		return
	}
	s.consent = reconcile.Consent{}
	if w.store != inS3 && !w.isFleet && w.oneIn(2) {
		s.otherLedger = &localFile{world: w}
	}
	w.calmly(func() {
		w.command("the rival's destroy", w.rivalMachine(), s).complete(w.teardown(publisher.TeardownOptions{Force: w.isFleet}))
	})
}

var termInLedger = regexp.MustCompile(`"term": "\w+"`)

// takeOver hands the issuer to the second cluster: by consent, or in a fleet as the heir of a destroyed issuer's name.
func (w *world) takeOver() {
	isHeir := w.isFleet && w.destroyedAt > 0 && w.harmedAt == 0
	if !w.isLive() && !isHeir || w.host == elsewhere || len(w.formers) > 0 {
		return
	}
	w.calmly(func() {
		w.restoreServices()
		for _, p := range w.commands {
			p.step(wholeOperation)
		}
		if w.wasDestroyed && w.destroyedAt == 0 {
			return
		}
		w.handOver(settings{retention: shortRetention, consent: reconcile.Consent{TakeOver: !isHeir}})
	})
}

func (w *world) handOver(s settings) {
	former := w.owner
	w.owner, w.rival, w.formers = newSimCluster("second", secondSigners), former, w.daemons
	w.destroyedAt = 0
	for _, s := range former.signers {
		w.record(s.key).mayLeave = true
	}
	isUndisturbed := !w.isAnyRunning(nil)
	w.startDaemons()
	p := w.command("apply --take-over", w.daemons[0], s)
	p.complete(runPass)
	w.require(p.result.Status(plan.StepLedger).IsDone(), "a take-over succeeds")
	marker := termInLedger.Find(w.ledger.current().Data)
	for _, s := range former.signers {
		isOnProvider := isUndisturbed && p.result.Status(plan.StepProvider).IsDone()
		w.record(s.key).bar = &bar{invariant: "a former owner's key never returns", marker: marker, since: w.tick, isOnProvider: isOnProvider}
	}
}

// moveTheCluster gives the same cluster another Cluster object, as `clusterctl move` does.
func (w *world) moveTheCluster() {
	if !w.isFleet || !w.isLive() {
		return
	}
	w.calmly(func() {
		w.restoreServices()
		w.finishAll()
		daemon := w.daemons[0]
		daemon.complete(runPass)
		if !daemon.result.Status(plan.StepLedger).IsDone() || !w.held.Has(w.owner.signing.key) {
			return
		}
		w.owner.objectUID += "-moved"
		w.log("the Cluster is moved")
		for _, daemon := range w.daemons {
			daemon.start()
		}
		daemon.complete(runPass)
		w.require(daemon.result.Status(plan.StepLedger).IsDone(), "a moved Cluster keeps its issuer")
	})
}

// moveTheURL gives the documents in the bucket another address.
func (w *world) moveTheURL() {
	if w.host != inBucket || w.isFleet || w.issuer != bucketIssuer || !w.isLive() {
		return
	}
	w.calmly(func() {
		w.restoreServices()
		w.finishAll()
		w.issuer, w.wasEdited = ownDomainIssuer, true
		p := w.command("apply --adopt --issuer-url", w.daemons[0], w.adoption())
		if p.complete(runPass); !p.result.Status(plan.StepDocuments).IsDone() {
			w.issuer = bucketIssuer
			return
		}
		for _, record := range w.records {
			if record.bar != nil {
				record.bar.isOnProvider = false
			}
		}
		for _, daemon := range w.daemons {
			if daemon.disk != nil {
				daemon.disk = w.newDisk() // A spare is that of one URL.
			}
			daemon.start()
		}
	})
}

// destroyTheOldPlace has the issuer URL lead to other hosting, with the same keys, for the time of a teardown.
func (w *world) destroyTheOldPlace() {
	if w.jwks == nil || w.isFleet || w.issuer != ownDomainIssuer || !w.isLive() {
		return
	}
	w.calmly(func() {
		w.finishAll()
		w.movedJWKS = append(issuer.JWKS(union(w.published, setOf(w.owner.signing))), ' ')
		p := w.command("destroy for the old place", w.daemons[0], settings{retention: shortRetention})
		p.complete(w.teardown(publisher.TeardownOptions{}))
		w.movedJWKS = nil
	})
}

// rebuildTheCluster is the last word on a served issuer whose state was in the old cluster's etcd.
func (w *world) rebuildTheCluster() {
	if w.host != onServer || w.store != inSecret || w.isFleet || len(w.formers) > 0 || !w.isLive() {
		return
	}
	w.calmly(func() {
		daemon := w.daemons[0]
		if !w.bringUpToDate(daemon) {
			return
		}
		w.log("the cluster is rebuilt")
		saved, uid := [][]byte{w.ledger.current().Data, w.ca.current().Data}, w.owner.uid
		w.harm()
		w.ledger.put(nil)
		w.ca.put(nil)
		w.owner.uid = "rebuilt"
		if daemon.disk != nil && w.oneIn(2) {
			daemon.start()
		}
		daemon.complete(runPass)
		w.require(daemon.serving.Len() == 0, "a node does not serve the keys of a cluster that was rebuilt")
		w.require(!w.ledger.current().Exists, "a rebuilt cluster takes the issuer only with consent")

		w.log("the old cluster is restored")
		w.owner.uid = uid
		w.ledger.put(saved[0])
		w.ca.put(saved[1])
	})
}

func (w *world) restoreServices() {
	w.isIAMDown, w.isStoreDown, w.owner.isDown = false, false, false
	for _, daemon := range w.daemons {
		if daemon.files != nil {
			daemon.files[0].isDown, daemon.files[1].isDown = false, false
		}
	}
}

func (w *world) finishAll() {
	for _, p := range slices.Clone(w.processes()) {
		p.step(wholeOperation)
	}
}

// bringUpToDate ends all that is under way, and reports whether a daemon then has nothing left to do.
func (w *world) bringUpToDate(daemon *process) bool {
	w.restoreServices()
	w.finishAll()
	daemon.complete(runPass)
	daemon.complete(runPass)
	w.log(daemon.name, "is ready:", fmt.Sprint(daemon.result.Ready))
	return daemon.result.Ready && daemon.provenAt == w.tick && w.accounts[0].provider() != nil
}
