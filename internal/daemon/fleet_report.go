package daemon

import (
	"context"
	"errors"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/irsad/irsad/internal/aws/session"
	"github.com/irsad/irsad/internal/fleet"
	"github.com/irsad/irsad/internal/kube/capi"
	"github.com/irsad/irsad/internal/kube/client"
	"github.com/irsad/irsad/internal/reconcile"
)

func withState(report capi.Report, state capi.State) capi.Report {
	report.State, report.Failing = state, ""
	return report
}

func failingSteps(result reconcile.Result) string {
	var names []string
	for _, step := range result.Steps {
		if step.Status == reconcile.Failed {
			names = append(names, string(step.Name))
		}
	}
	slices.Sort(names)
	return strings.Join(names, ",")
}

func (m *member) reportOn(result reconcile.Result) capi.Report {
	report := capi.Report{IssuerURL: result.IssuerURL, ProviderARN: result.ProviderARN, State: capi.Retrying, Failing: failingSteps(result)}
	isTrusted := result.Done(reconcile.StepReadBack) && (m.started.NoIAM || result.Done(reconcile.StepProvider))
	switch {
	case result.State == reconcile.StateNeedsPerson:
		report.State = capi.NeedsPerson
	case result.Ready:
		report.State = capi.Ready
	case isTrusted && report.Failing == string(reconcile.StepKeys):
		report.State = capi.Published
	}
	return report
}

// conclude tells the metrics and the Cluster how a turn has ended.
func (m *member) conclude(ctx context.Context, c *capi.Cluster, report capi.Report, result reconcile.Result, ended outcome) outcome {
	m.count(report.State, result)
	m.flushEvents(ctx, c)
	if err := m.fleet.Annotate(ctx, c, report); err != nil {
		return m.stumble(ctx, nil, err)
	}
	return ended
}

// stumble ends a turn that got to no pass. c is nil if the Cluster is out of reach.
func (m *member) stumble(ctx context.Context, c *capi.Cluster, err error) outcome {
	if errors.Is(ctx.Err(), context.Canceled) || apierrors.IsConflict(err) {
		return interrupted
	}
	state := capi.NeedsPerson
	switch {
	case errors.Is(err, fleet.ErrExcluded):
		state, m.hasIssuer = capi.Excluded, false
	case session.IsTransient(err) || !session.IsAWS(err) && client.IsTransient(err):
		state = capi.Retrying
	}
	if problem := plan.Message(err); problem != m.problem {
		m.problem = problem
		m.journal.log.Error("no pass", "error", problem)
		m.announcer.send(client.Event{IsWarning: true, Reason: "NotReconciled", Message: problem})
	}
	if c != nil && state != capi.Excluded {
		return m.conclude(ctx, c, withState(c.Report, state), reconcile.Result{}, failed)
	}
	if c != nil { // its annotations may be another irsad's
		m.flushEvents(ctx, c)
	}
	m.count(state, reconcile.Result{})
	return failed
}

// letGo takes the finalizer off, which ends the member.
func (m *member) letGo(ctx context.Context, c *capi.Cluster, state capi.State, event client.Event) outcome {
	if !c.HasFinalizer {
		return settled
	}
	if event.Message != m.problem { // a conflict below brings the turn here again
		m.problem = event.Message
		m.journal.log.Info("letting the Cluster go", "reason", event.Reason, "detail", event.Message)
		m.announcer.send(event)
	}
	m.flushEvents(ctx, c)
	if err := m.fleet.Release(ctx, c, withState(c.Report, state)); err != nil && !apierrors.IsNotFound(err) {
		return m.stumble(ctx, nil, err)
	}
	return settled
}

// flushEvents tries each once. The log has them all.
func (m *member) flushEvents(ctx context.Context, c *capi.Cluster) {
	for len(m.announcer.queue) > 0 && ctx.Err() == nil {
		event := <-m.announcer.queue
		if err := m.fleet.Record(ctx, c, event); err != nil {
			m.journal.log.Debug("an Event was not recorded", "reason", event.Reason, "error", err.Error())
		}
	}
}
