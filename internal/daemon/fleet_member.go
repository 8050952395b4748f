package daemon

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/irsad/irsad/internal/fleet"
	"github.com/irsad/irsad/internal/kube/capi"
	"github.com/irsad/irsad/internal/kube/client"
	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/reconcile"
)

// A member is one Cluster object. Between turns it holds no client and no credentials.
type member struct {
	*manager
	name kube.ObjectName
	uid  string
	// inputs and hasFinalizer are guarded by the manager's mu.
	inputs       inputs
	hasFinalizer bool
	stop         context.CancelFunc
	// wake holds at most one request for a turn.
	wake chan struct{}

	continuity reconcile.Continuity
	// hasIssuer is a guess until the first pass.
	hasIssuer bool
	journal   *journal
	announcer *announcer
	// problem is what last kept a turn from its pass.
	problem string
	tally   []reading
}

func (m *manager) newMember(name kube.ObjectName, now inputs, stop context.CancelFunc) *member {
	return &member{
		manager: m, name: name, uid: now.UID, inputs: now, hasIssuer: now.keyVersion != "", stop: stop, wake: make(chan struct{}, 1),
		journal: newJournal(m.log.With("cluster", name.String())), announcer: newAnnouncer(),
	}
}

func (m *member) requestTurn() {
	select {
	case m.wake <- struct{}{}:
	default:
	}
}

type outcome int

const (
	settled outcome = iota
	failed
	interrupted
)

// turn reads the Cluster afresh, as a stale copy could take a move for a deletion.
func (m *member) turn(ctx context.Context) outcome {
	c, err := m.fleet.Cluster(ctx, m.name)
	switch {
	case err != nil:
		return m.stumble(ctx, nil, err)
	case c == nil || c.UID != m.uid:
		return settled // the watch will say so
	case c.Paused:
		m.count(capi.Paused, reconcile.Result{})
		return settled
	case !c.Enabled:
		return m.letGo(ctx, c, capi.Unmanaged, client.Event{Reason: "Unmanaged", Message: "the label is gone; the issuer and its provider stay, and no longer follow the cluster's keys"})
	case c.Deleted && !c.HasFinalizer:
		return settled
	case c.Dismantled:
		return m.tearDown(ctx, c)
	case c.Deleted:
		return m.linger(ctx, c)
	}
	return m.pass(ctx, c)
}

// linger keeps the issuer while the cluster's controllers need their roles to clean up. One
// that was moved just before must show that the issuer is its own, while it still has its Secrets.
func (m *member) linger(ctx context.Context, c *capi.Cluster) outcome {
	if err := m.fleet.CheckNamespace(ctx, m.name.Namespace); err != nil {
		return m.stumble(ctx, c, err)
	}
	switch isOthers, err := m.fleet.IsKeptForAnother(ctx, c); {
	case err != nil:
		return m.stumble(ctx, c, err)
	case isOthers:
		return m.pass(ctx, c)
	}
	return m.conclude(ctx, c, withState(c.Report, capi.Destroying), reconcile.Result{}, settled)
}

func (m *member) pass(ctx context.Context, c *capi.Cluster) outcome {
	err := m.fleet.CheckNamespace(ctx, m.name.Namespace)
	if err == nil {
		err = m.fleet.Hold(ctx, c)
	}
	var r *reconcile.Reconciler
	if err == nil {
		r, err = m.reconciler(ctx, c)
	}
	if err != nil {
		return m.stumble(ctx, c, err)
	}

	began := time.Now()
	r.Resume(m.continuity)
	if m.front.members != nil {
		m.front.members.tell(m.name, r)
	}
	result := r.Apply(ctx, m.progress(ctx))
	m.continuity, m.problem = r.Continuity(), ""

	wasCut := errors.Is(ctx.Err(), context.Canceled)
	news := m.journal.warnings(result, wasCut)
	m.metrics.countAlarms(result, news)
	if m.announcer.announce(result, news, wasCut); wasCut {
		return interrupted
	}
	m.hasIssuer = m.continuity.IsProven()
	m.journal.outcome(result)
	m.metrics.countPass(result, time.Since(began))
	report := m.reportOn(result)
	if c.Deleted {
		report.State = capi.Destroying
	}
	if result.Err() != nil || result.Warns(reconcile.OwnURLUnreachable) {
		return m.conclude(ctx, c, report, result, failed)
	}
	return m.conclude(ctx, c, report, result, settled)
}

func (m *member) reconciler(ctx context.Context, c *capi.Cluster) (*reconcile.Reconciler, error) {
	s, err := m.fleet.Member(ctx, c)
	if err != nil {
		return nil, err
	}
	r, err := s.ForDaemon()
	if err != nil {
		return nil, err
	}
	if server, serves := r.Host.(*reconcile.Server); serves {
		server.Join(m.server)
	}
	return r, nil
}

func (m *member) progress(ctx context.Context) func(reconcile.Step) {
	return func(step reconcile.Step) {
		if step.Status == reconcile.Failed && errors.Is(ctx.Err(), context.Canceled) {
			return
		}
		m.journal.step(step)
		m.metrics.countChanges(step)
		if m.front.members != nil && step.Name == reconcile.StepLedger && step.Status == reconcile.Changed {
			m.front.members.outdate(m.name)
		}
	}
}

// tearDown takes the keys away even while a provider resists, and holds the Cluster until that has gone, too.
func (m *member) tearDown(ctx context.Context, c *capi.Cluster) outcome {
	done, err := m.destroy(ctx, c)
	switch {
	case errors.Is(err, fleet.ErrNoIssuer):
		if err := m.fleet.Dismiss(ctx, c); err != nil {
			return m.stumble(ctx, c, err)
		}
		return m.letGo(ctx, c, capi.Destroying, client.Event{Reason: "Destroyed", Message: err.Error()})
	case errors.Is(err, ledger.ErrOtherMember):
		return m.letGo(ctx, c, capi.Destroying, client.Event{IsWarning: true, Reason: "IssuerKept", Message: fmt.Sprintf("%v, and so stays; if that is gone, run `irsad destroy --fleet --member %s`", err, m.name)})
	case err != nil:
		return m.stumble(ctx, c, err)
	}
	result := reconcile.Result{Steps: done.Steps, Warnings: done.Warnings}
	wasCut := errors.Is(ctx.Err(), context.Canceled)
	m.announcer.announce(result, m.journal.warnings(result, wasCut), wasCut)
	if !done.Done {
		report := withState(c.Report, capi.Destroying)
		report.Failing = failingSteps(result)
		return m.conclude(ctx, c, report, result, failed)
	}
	event := client.Event{Reason: "Destroyed", Message: done.IssuerURL + " gives no key"}
	if i := slices.IndexFunc(done.Steps, func(s reconcile.Step) bool { return s.Status == reconcile.Skipped }); i >= 0 {
		event.Message += "; " + done.Steps[i].Detail
	}
	return m.letGo(ctx, c, capi.Destroying, event)
}

func (m *member) destroy(ctx context.Context, c *capi.Cluster) (reconcile.Teardown, error) {
	s, err := m.fleet.Departed(ctx, c)
	if err != nil {
		return reconcile.Teardown{}, err
	}
	r, err := s.ForTeardown(ctx)
	if err != nil {
		return reconcile.Teardown{}, err
	}
	if server, serves := r.Host.(*reconcile.Server); serves {
		server.Join(m.server)
	}
	return r.Destroy(ctx, reconcile.Teardown{}, reconcile.TeardownOptions{Force: true}, m.progress(ctx))
}
