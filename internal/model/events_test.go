package model

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/reconcile"
	"github.com/irsad/irsad/internal/revocation"
	"github.com/irsad/irsad/internal/rotation"
	"github.com/irsad/irsad/internal/testkeys"
	"github.com/irsad/irsad/internal/trust"
	"github.com/irsad/irsad/keys"
	"github.com/irsad/irsad/publisher"
)

// chooseEvents gives each history a few kinds of event, so that it gets deep into them.
func (w *world) chooseEvents() []func() {
	events := []func(){
		w.runAPass, w.runAPass, w.runAPass, w.runAPass, w.runAPass, w.wait, w.wait, w.stallOrResume, w.stallOrResume, w.changeKeys,
	}
	for _, event := range []func(){
		w.changeKeys, w.failASource, w.failAService, w.crash, w.reload, w.apply, w.applyAStrayKey,
		w.revoke, w.revoke, w.rotate, w.adopt, w.destroy,
		w.runTheRival, w.takeOver, w.moveTheCluster, w.moveTheURL, w.destroyTheOldPlace,
		w.forgeTheJWKS, w.plantAKey, w.harmTheLedger, w.harmTheLedger, w.loseTheCA, w.replaceTheCA, w.loseADisk, w.restoreEtcd,
		w.restoreTheBucket, w.expireTheBucket, w.loseStateUnderADaemon, w.rebuildTheCluster, w.meetALaterFormat,
		w.destroyDuringACreation, w.loseAllStateWhileIAMDenies, w.stallALastCall,
	} {
		if w.oneIn(5) {
			events = append(events, event)
		}
	}
	return events
}

func (w *world) startDaemons() {
	w.daemons = nil
	for i := range 1 + w.random.IntN(3) {
		daemon := &process{world: w, name: fmt.Sprint(w.owner.uid, " daemon ", i), cluster: w.owner, isDaemon: true, settings: w.someSettings()}
		if !w.hasAPIServer || w.isFleet || w.oneIn(2) {
			daemon.files = &[2]keyFile{{keys: setOf(w.owner.signers[0])}, {keys: w.someKeys()}}
		}
		if !w.isFleet && (w.store == inFile || w.oneIn(2)) {
			daemon.disk = w.newDisk()
		}
		w.daemons = append(w.daemons, daemon.start())
	}
}

func (w *world) someSettings() settings {
	s := settings{retention: shortRetention, hasFurtherAccount: w.oneIn(6)}
	if w.oneIn(8) {
		s.retention = longRetention
	}
	if w.oneIn(6) {
		s.audience = pick(w, []string{"vault", "openshift"})
	}
	return s
}

func (w *world) someKeys() keys.Set {
	return setOf(slices.DeleteFunc(slices.Clone(w.owner.usualSigners()), func(signer) bool { return !w.oneIn(3) })...)
}

// command returns a person's process on a daemon's machine.
func (w *world) command(name string, beside *process, s settings) *process {
	w.commands = slices.DeleteFunc(w.commands, func(p *process) bool { return p.running == nil })
	w.log("a person runs", name, "beside", beside.name)
	p := &process{world: w, name: name, cluster: beside.cluster, files: beside.files, disk: beside.disk, settings: s}
	if s.consent.Revive && p.cluster == w.owner {
		w.destroyedAt, w.revivingAt = 0, w.tick
	}
	w.commands = append(w.commands, p)
	return p.start()
}

// proceed lets a command finish, or leaves it stalled for later.
func (w *world) proceed(p *process, work func(context.Context, *operation)) {
	p.begin(work)
	p.step(pick(w, []int{2, 4, 6, 9, wholeOperation, wholeOperation, wholeOperation, wholeOperation}))
}

// isLive reports whether the issuer has been set up whole, and nothing has happened to its state since.
func (w *world) isLive() bool {
	jwks, _ := w.publicJWKS()
	return keysIn(jwks).Len() > 0 && w.accounts[0].provider() != nil && w.harmedAt == 0 && !w.wasDestroyed
}

func (w *world) runAPass() {
	idle := slices.DeleteFunc(slices.Clone(w.daemons), func(p *process) bool { return p.running != nil })
	if len(idle) == 0 {
		pick(w, w.daemons).step(wholeOperation)
		return
	}
	daemon := pick(w, idle)
	daemon.followLedger()
	daemon.complete(runPass)
}

func (w *world) stallOrResume() {
	p := pick(w, w.processes())
	switch {
	case p.running == nil && slices.Contains(w.daemons, p):
		p.begin(runPass)
		p.step(w.random.IntN(9))
	case w.oneIn(2):
		p.step(wholeOperation)
	default:
		p.step(1 + w.random.IntN(4))
	}
}

func (w *world) wait() {
	w.pass(pick(w, []time.Duration{
		time.Second, time.Minute, 59 * time.Minute, time.Hour, 2 * time.Hour, 24 * time.Hour, shortRetention, shortRetention,
	}))
}

// pass moves both clocks.
func (w *world) pass(duration time.Duration) {
	w.now = w.now.Add(duration)
	time.Sleep(duration)
	w.log("after", duration.String())
}

func (w *world) changeKeys() {
	daemon := pick(w, w.daemons)
	if daemon.files != nil && (!w.hasAPIServer || w.oneIn(2)) {
		daemon.files[min(1, w.random.IntN(4))].keys = w.someKeys()
		w.log(daemon.name, "now has", nameOf(daemon.files[0].keys), "and", nameOf(daemon.files[1].keys))
		return
	}
	w.owner.signing = pick(w, w.owner.usualSigners())
	w.owner.listed = union(w.someKeys(), setOf(w.owner.signing))
	w.log("the API server now lists", nameOf(w.owner.listed), "and signs with", w.owner.signing.name)
}

func (w *world) failASource() {
	daemon := pick(w, w.daemons)
	if daemon.files == nil || w.hasAPIServer && w.oneIn(2) {
		w.owner.isDown = !w.owner.isDown
		w.log("the API server is down:", fmt.Sprint(w.owner.isDown))
		return
	}
	file := &daemon.files[w.random.IntN(2)]
	file.isDown = !file.isDown
	w.log(daemon.name, "has a file that is down:", fmt.Sprint(file.isDown))
}

func (w *world) failAService() {
	w.isIAMDown, w.isStoreDown = w.oneIn(3), w.oneIn(4)
	w.iamFault = pick(w, []error{errLost, errLost, refusal("ExpiredToken"), refusal("AccessDenied")})
	w.log(fmt.Sprintf("IAM is down: %t (%v), the ledger's store is down: %t", w.isIAMDown, w.iamFault, w.isStoreDown))
}

func (w *world) crash() {
	p := pick(w, w.processes())
	w.log(p.name, "is killed")
	if p.kill(); slices.Contains(w.daemons, p) {
		p.start()
	}
}

func (w *world) reload() {
	daemon := pick(w, w.daemons)
	if w.isFleet {
		return
	}
	ca := daemon.servedCA()
	daemon.settings = w.someSettings()
	w.log(daemon.name, "reloads")
	daemon.reload()
	wasLost := w.ca != nil && !w.ca.current().Exists
	daemon.complete(runPass)
	w.require(ca == nil || !wasLost || ca.Equal(daemon.servedCA()) || w.areMarksInDoubt, "a reload keeps the CA")
}

// apply is a person's, a timer's, or only a plan.
func (w *world) apply() {
	s := w.someSettings()
	if w.oneIn(4) {
		w.proceed(w.command("plan", pick(w, w.daemons), s), runPlan)
		return
	}
	s.consent.Revive = w.oneIn(2)
	w.proceed(w.command(fmt.Sprint("apply (revives: ", s.consent.Revive, ")"), pick(w, w.daemons), s), runPass)
}

func (w *world) applyAStrayKey() {
	if w.isLive() && !w.isFleet {
		beside := &process{name: "nobody", cluster: w.owner, files: &[2]keyFile{{keys: testkeys.Set(strayKey)}}}
		w.command("apply --key stray", beside, w.someSettings()).complete(runPass)
	}
}

func (w *world) adoption() settings {
	unlisted := reconcile.KeepUnlisted
	w.areMarksInDoubt = w.areMarksInDoubt || w.harmedAt > 0
	if w.jwks != nil && w.jwks.current().byIntruder {
		unlisted = reconcile.DropUnlisted
	}
	return settings{retention: shortRetention, hasFurtherAccount: len(w.accounts[1].providers) > 0, consent: reconcile.Consent{
		AdoptDocuments: true, AdoptProviders: []plan.StepName{plan.StepProvider, "account/222222222222"},
		Revive: true, UnlistedKeys: unlisted,
	}}
}

func (w *world) adopt() {
	w.command("apply --adopt", pick(w, w.daemons), w.adoption()).complete(runPass)
}

func (w *world) revoke() {
	revoked := pick(w, w.owner.usualSigners())
	if w.host == elsewhere {
		return
	}
	w.record(revoked.key).mayLeave = true
	p := w.command("keys revoke "+revoked.name, pick(w, w.daemons), settings{retention: shortRetention})
	w.proceed(p, func(ctx context.Context, op *operation) {
		providers, hasProvider := w.providerARNs(), w.accounts[0].provider() != nil
		planned, err := revocation.Plan(ctx, op.reconciler, revoked.key.ID())
		if err != nil {
			return
		}
		done, _ := revocation.Revoke(ctx, op.reconciler, planned)
		marker := []byte(`"fingerprint": "` + revoked.key.Fingerprint())
		if done.RevokedAt.IsZero() || op.isKilled || op.readStale || w.harmedAt > op.began || op.cluster != w.owner || w.wasDestroyed {
			return
		}
		w.log(op.name, "is done:", fmt.Sprint(done.ProviderARNs, done.Warnings))
		isWhole := !op.hadFault && !op.missedIAM && w.harmedAt == 0
		isOnProvider := hasProvider && isWhole && !w.isAnyRunning(op.process)
		if w.record(revoked.key).bar == nil {
			w.record(revoked.key).bar = &bar{invariant: "a revoked key never returns", marker: marker, since: w.tick, isOnProvider: isOnProvider}
		}
		for _, arn := range providers {
			isNamed := slices.ContainsFunc(done.Roles, func(role trust.Role) bool { return role.ARN == roleTrusting(arn) })
			w.require(isNamed || !isWhole || !strings.HasSuffix(arn, w.issuer.Name()), "a revocation names every role")
		}
	})
}

func (w *world) isAnyRunning(except *process) bool {
	return slices.ContainsFunc(w.processes(), func(p *process) bool { return p != except && p.running != nil })
}

func (w *world) providerARNs() (arns []string) {
	for _, account := range w.accounts {
		for arn := range account.providers {
			arns = append(arns, arn)
		}
	}
	return arns
}

func (w *world) rotate() {
	next := pick(w, w.owner.usualSigners())
	p := w.command("keys rotate --next "+next.name, pick(w, w.daemons), settings{retention: shortRetention})
	if w.oneIn(5) {
		w.proceed(p, abortRotation)
		return
	}
	w.proceed(p, func(ctx context.Context, op *operation) {
		op.isRotation = true
		_, err := rotation.Rotate(ctx, op.reconciler, rotation.Options{Offered: setOf(next), CacheWait: time.Hour})
		w.log(op.name, "ends:", fmt.Sprint(err))
	})
}

func abortRotation(ctx context.Context, op *operation) {
	op.isRotation = true
	_, err := rotation.Abort(ctx, op.reconciler)
	op.log(op.name, "aborts:", fmt.Sprint(err))
}

func (w *world) teardown(options publisher.TeardownOptions) func(context.Context, *operation) {
	return func(ctx context.Context, op *operation) {
		planned, err := op.reconciler.PlanTeardown(ctx, options)
		if err == nil {
			planned, err = op.reconciler.Destroy(ctx, planned, options, nil)
		}
		w.log(op.name, "ends:", fmt.Sprint(planned.Done, " ", err, " ", planned.Err()))
		mayBeRevived := w.revivingAt >= op.began ||
			slices.ContainsFunc(w.commands, func(p *process) bool { return p.consent.Revive && p.running != nil })
		if err == nil && planned.Done && !op.isKilled && !mayBeRevived &&
			op.cluster == w.owner && w.movedJWKS == nil && w.ledger.current().Exists != options.DeleteBucket {
			w.destroyedAt = w.tick
		}
	}
}

func (w *world) destroy() {
	// A destroyed name is free for any Cluster of a fleet, and the model does not delete the former owner's.
	if w.accounts[0].provider() == nil && !w.wasDestroyed || w.isFleet && len(w.formers) > 0 {
		return
	}
	options := publisher.TeardownOptions{DeleteBucket: w.host == inBucket && !w.isFleet && w.oneIn(2), Force: w.isFleet}
	w.wasDestroyed, w.areMarksInDoubt = true, w.areMarksInDoubt || w.harmedAt > 0
	name := fmt.Sprint("destroy (deletes the bucket: ", options.DeleteBucket, ")")
	p := w.command(name, pick(w, w.daemons), settings{retention: shortRetention})
	w.proceed(p, w.teardown(options))
}
