package model

import (
	"time"

	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/keys"
	"github.com/irsad/irsad/publisher"
)

// The events in this file are sequences that chance alone finds too seldom.

// destroyDuringACreation frees the bucket's name while a slow process is about to create a provider.
func (w *world) destroyDuringACreation() {
	if w.host != inBucket || w.isFleet || !w.isLive() || len(w.accounts[1].providers) > 0 {
		return
	}
	w.calmly(func() {
		daemon := w.daemons[0]
		if !w.bringUpToDate(daemon) {
			return
		}
		slow := w.command("apply with a further account", daemon, settings{retention: shortRetention, hasFurtherAccount: true})
		slow.begin(runPass)
		slow.stallBefore(createsProvider)
		w.wasDestroyed = true
		destroy := w.command("destroy (deletes the bucket: true)", daemon, settings{retention: shortRetention})
		destroy.complete(w.teardown(publisher.TeardownOptions{DeleteBucket: true}))
		slow.step(wholeOperation)
	})
}

// loseAllStateWhileIAMDenies has a new ledger begin without the provider's word. It must act on that word once IAM gives it.
func (w *world) loseAllStateWhileIAMDenies() {
	if w.jwks == nil || w.isFleet || !w.isLive() {
		return
	}
	w.calmly(func() {
		daemon := w.daemons[0]
		if !w.bringUpToDate(daemon) {
			return
		}
		revoked := w.keysOnProvidersRecord()
		w.log("every copy of the state is lost, and IAM denies")
		w.harm()
		w.jwksDeletedAt = w.tick
		for _, lost := range []*place{w.ledger, w.jwks, w.discovery} {
			lost.put(nil)
		}
		for _, other := range w.daemons {
			if other.disk != nil {
				other.disk = w.newDisk()
			}
			other.start()
		}
		w.isIAMDown = true
		w.iamFault = refusal("AccessDenied")
		daemon.complete(runPass)

		w.restoreServices()
		daemon.complete(runPass)
		isServing := daemon.result.Status(plan.StepDocuments).IsDone()
		w.require(!isServing || !keysIn(w.jwks.current().Data).Overlaps(revoked), "a new ledger takes the provider's revocations late")
	})
}

// stallALastCall holds back the write that begins a key's last call, while the key is seen again and then missed again.
// The ledger then says the same as when the slow process read it, and the stalled write must fail all the same.
func (w *world) stallALastCall() {
	if w.host == elsewhere || w.isFleet || !w.hasAPIServer || !w.isLive() {
		return
	}
	w.calmly(func() {
		if !w.bringUpToDate(w.daemons[0]) {
			return
		}
		laptop := &process{name: "nobody", cluster: w.owner}
		newApply := func() *process { return w.command("apply", laptop, settings{retention: shortRetention}) }
		without, with := setOf(w.owner.signing), setOf(w.owner.usualSigners()...)
		listAndApply := func(listed keys.Set) {
			w.owner.listed = listed
			w.log("the API server now lists", nameOf(listed))
			newApply().complete(runPass)
		}
		listAndApply(with)
		listAndApply(without)
		w.pass(longRetention + time.Hour)

		slow := newApply()
		slow.begin(runPass)
		slow.stallBefore("writes ledger")
		listAndApply(with)
		listAndApply(without)
		slow.step(wholeOperation)
		w.pass(2 * time.Hour)
		listAndApply(without)
	})
}
