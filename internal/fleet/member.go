package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/kube/capi"
	"github.com/irsad/irsad/internal/kube/client"
	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/loop"
	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/reconcile"
	"github.com/irsad/irsad/internal/report"
	"github.com/irsad/irsad/internal/setup"
	"github.com/irsad/irsad/publisher"
)

// firstRetry is longer than a single issuer's, as a cluster that is booting is silent for minutes.
const firstRetry = 2 * time.Second

// A member keeps the issuer of one Cluster object. Each turn of its loop is a pass, a teardown or nothing, as the Cluster's state requires.
// Between turns it holds no client and no credentials.
type member struct {
	controller *Controller
	fleet      *Fleet
	name       kube.ObjectName
	uid        string
	loop       *loop.Loop
	stop       context.CancelFunc
	// inputs and hasFinalizer are guarded by the controller's mutex.
	inputs       memberInputs
	hasFinalizer bool

	memory   setup.Memory
	reporter *report.Reporter
	share    report.Share
	// hasIssuer chooses the lane of the queue. Until the first pass, it is guessed from whether the signing-key Secret exists.
	hasIssuer bool
	// lastMessage is the last message about a turn that made no pass. It keeps the log and the Events free of repeats.
	lastMessage string
	// isSettled is whether the last turn was a pass that succeeded, and no other has begun. Only then is the API server polled.
	isSettled atomic.Bool
}

func (c *Controller) newMember(name kube.ObjectName, inputs memberInputs) *member {
	m := &member{
		controller: c, fleet: c.fleet, name: name, uid: inputs.UID, inputs: inputs, hasIssuer: inputs.keyVersion != "",
		loop:     loop.New(c.fleet.setup.Config().Interval, firstRetry),
		reporter: report.New(c.options.Log.With("cluster", name.String()), c.options.Metrics),
	}
	m.loop.Admit = func(ctx context.Context, reason loop.Reason, woken <-chan struct{}) {
		c.queue.admit(ctx, name.Namespace, m.hasIssuer, reason, woken)
	}
	return m
}

// run takes one turn at a time. No member waits for another's turn to end.
func (m *member) run(ctx context.Context) {
	defer m.controller.fleetMetrics.Remove(&m.share)
	var polling sync.WaitGroup
	defer polling.Wait()
	polling.Go(func() { m.followAPIServer(ctx) })
	_ = m.loop.Run(ctx, func(ctx context.Context, allowInterrupt func()) (loop.Outcome, error) { // No turn returns an error.
		allowInterrupt() // A turn whose inputs have changed is given up. Any pass may be cut off anywhere.
		ctx, cancel := context.WithTimeout(ctx, m.controller.options.PassTimeout)
		defer cancel()
		return m.turn(ctx), nil
	})
}

// turn reads the Cluster afresh, as a stale copy could take a move to another management cluster for a deletion.
func (m *member) turn(ctx context.Context) loop.Outcome {
	m.isSettled.Store(false)
	cluster, err := m.fleet.Cluster(ctx, m.name)
	switch {
	case err != nil:
		return m.fail(ctx, nil, err)
	case cluster == nil || cluster.UID != m.uid: // The watch is about to stop this member.
		return loop.Succeeded
	case cluster.Paused:
		m.setMetrics(capi.Paused, reconcile.Result{})
		return loop.Succeeded
	case !cluster.Enabled:
		return m.removeFinalizer(ctx, cluster, capi.Unmanaged, client.Event{
			Reason: "Unmanaged", Message: "the label is gone; the issuer and its provider stay, and no longer follow the cluster's keys",
		})
	case cluster.Deleting && !cluster.HasFinalizer:
		return loop.Succeeded
	case cluster.MachinesDeleted:
		return m.tearDown(ctx, cluster)
	case cluster.Deleting:
		return m.awaitMachineDeletion(ctx, cluster)
	}
	return m.apply(ctx, cluster)
}

// awaitMachineDeletion keeps the issuer while the cluster's controllers still need their roles to clean up.
// A Cluster that was moved here just before its deletion must first show that the issuer is its own, while it still has its Secrets.
func (m *member) awaitMachineDeletion(ctx context.Context, cluster *capi.Cluster) loop.Outcome {
	if err := m.fleet.CheckNamespace(ctx, m.name.Namespace); err != nil {
		return m.fail(ctx, cluster, err)
	}
	isOfOtherUID, err := m.fleet.isIssuerOfOtherUID(ctx, cluster)
	switch {
	case err != nil:
		return m.fail(ctx, cluster, err)
	case isOfOtherUID:
		return m.apply(ctx, cluster)
	}
	return m.writeStatus(ctx, cluster, withState(cluster.Report, capi.Destroying), reconcile.Result{}, loop.Succeeded)
}

// apply makes one pass.
func (m *member) apply(ctx context.Context, cluster *capi.Cluster) loop.Outcome {
	parts, err := m.prepare(ctx, cluster)
	if err != nil {
		return m.fail(ctx, cluster, err)
	}
	began := time.Now()
	if documents := m.controller.documents; documents != nil {
		documents.shareRevocations(m.name, parts.Keeper.Memory)
	}
	result := parts.Apply(ctx, func(step plan.Step) { m.reportStep(ctx, step) })
	m.lastMessage = ""
	m.reporter.Findings(ctx, result.Report, true)
	if report.IsInterrupted(ctx) {
		return loop.Interrupted
	}
	m.hasIssuer = m.memory.IsProven()
	m.reporter.Outcome(result, time.Since(began))

	status := m.statusOf(result)
	if cluster.Deleting {
		status.State = capi.Destroying
	}
	if report.NeedsRetry(result) {
		return m.writeStatus(ctx, cluster, status, result, loop.Failed)
	}
	m.isSettled.Store(true)
	return m.writeStatus(ctx, cluster, status, result, loop.Succeeded)
}

// prepare adds the finalizer before anything is created that a deletion would have to remove.
func (m *member) prepare(ctx context.Context, cluster *capi.Cluster) (*setup.Parts, error) {
	if err := m.fleet.CheckNamespace(ctx, m.name.Namespace); err != nil {
		return nil, err
	}
	if err := m.fleet.AddFinalizer(ctx, cluster); err != nil {
		return nil, err
	}
	s, err := m.fleet.settingsFromCluster(ctx, cluster)
	if err != nil {
		return nil, err
	}
	return s.ForDaemon(&m.memory)
}

func (m *member) reportStep(ctx context.Context, step plan.Step) {
	m.reporter.Step(ctx, step)
	if documents := m.controller.documents; documents != nil && step.Name == plan.StepLedger && step.Status == plan.Changed {
		documents.invalidate(m.name)
	}
}

// tearDown takes the keys away even while a provider cannot be deleted, and keeps the finalizer until that has gone too.
func (m *member) tearDown(ctx context.Context, cluster *capi.Cluster) loop.Outcome {
	teardown, err := m.destroy(ctx, cluster)
	switch {
	case errors.Is(err, errNoIssuer):
		if err := m.fleet.releaseUnused(ctx, cluster); err != nil {
			return m.fail(ctx, cluster, err)
		}
		return m.removeFinalizer(ctx, cluster, capi.Destroying, client.Event{Reason: "Destroyed", Message: err.Error()})
	case errors.Is(err, ledger.ErrOtherMember):
		message := fmt.Sprintf("%v, so irsad did not destroy the issuer; if that Cluster is gone, run `irsad destroy --fleet --member %s`",
			err, m.name)
		return m.removeFinalizer(ctx, cluster, capi.Destroying, client.Event{IsWarning: true, Reason: "IssuerKept", Message: message})
	case err != nil:
		return m.fail(ctx, cluster, err)
	}

	m.reporter.Findings(ctx, teardown.Report, true)
	if !teardown.Done {
		status := withState(cluster.Report, capi.Destroying)
		status.Failing = failingSteps(teardown.Report)
		return m.writeStatus(ctx, cluster, status, reconcile.Result{Report: teardown.Report}, loop.Failed)
	}
	event := client.Event{Reason: "Destroyed", Message: teardown.IssuerURL + " gives no key"}
	if i := slices.IndexFunc(teardown.Steps, func(step plan.Step) bool { return step.Status == plan.Skipped }); i >= 0 {
		event.Message += "; " + teardown.Steps[i].Detail
	}
	return m.removeFinalizer(ctx, cluster, capi.Destroying, event)
}

func (m *member) destroy(ctx context.Context, cluster *capi.Cluster) (reconcile.Teardown, error) {
	s, err := m.fleet.settingsFromLedger(ctx, cluster)
	if err != nil {
		return reconcile.Teardown{}, err
	}
	parts, err := s.ForTeardown(ctx)
	if err != nil {
		return reconcile.Teardown{}, err
	}
	return parts.Destroy(ctx, reconcile.Teardown{}, publisher.TeardownOptions{Force: true}, func(step plan.Step) { m.reportStep(ctx, step) })
}
