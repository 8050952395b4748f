package fleet

import (
	"context"
	"errors"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/irsad/irsad/internal/kube/capi"
	"github.com/irsad/irsad/internal/kube/client"
	"github.com/irsad/irsad/internal/loop"
	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/reconcile"
	"github.com/irsad/irsad/internal/report"
)

// A member's status goes into its Cluster's annotations and Events, and into the fleet's metrics.

func withState(status capi.Report, state capi.State) capi.Report {
	status.State = state
	status.Failing = ""
	return status
}

func failingSteps(steps plan.Report) string {
	var names []string
	for _, step := range steps.Steps {
		if step.Status == plan.Failed {
			names = append(names, string(step.Name))
		}
	}
	slices.Sort(names)
	return strings.Join(names, ",")
}

func (m *member) statusOf(result reconcile.Result) capi.Report {
	return capi.Report{
		IssuerURL: result.IssuerURL, ProviderARN: result.ProviderARN,
		State: stateAfter(result, m.fleet.setup.Config().NoIAM), Failing: failingSteps(result.Report),
	}
}

// stateAfter returns the state of a managed Cluster whose pass had this result.
func stateAfter(result reconcile.Result, noIAM bool) capi.State {
	hasProvider := noIAM || result.Status(plan.StepProvider).IsDone()
	// If only the sources fail, the issuer is ready and the cluster has yet to boot.
	onlyAwaitsBoot := hasProvider && result.Status(plan.StepReadBack).IsDone() && failingSteps(result.Report) == string(plan.StepKeys)
	switch {
	case result.State == reconcile.StateNeedsPerson:
		return capi.NeedsPerson
	case result.Ready:
		return capi.Ready
	case onlyAwaitsBoot:
		return capi.Published
	}
	return capi.Retrying
}

func (m *member) setMetrics(state capi.State, result reconcile.Result) {
	m.controller.fleetMetrics.Set(&m.share, state, result)
}

// writeStatus ends a turn with outcome, unless the Cluster cannot be annotated.
func (m *member) writeStatus(
	ctx context.Context, cluster *capi.Cluster, status capi.Report, result reconcile.Result, outcome loop.Outcome,
) loop.Outcome {
	m.setMetrics(status.State, result)
	m.sendEvents(ctx, cluster)
	if err := m.fleet.Annotate(ctx, cluster, status); err != nil {
		return m.fail(ctx, nil, err)
	}
	return outcome
}

// fail ends a turn that did not get as far as a pass. cluster is nil if the Cluster object is out of reach.
func (m *member) fail(ctx context.Context, cluster *capi.Cluster, err error) loop.Outcome {
	if report.IsInterrupted(ctx) || apierrors.IsConflict(err) {
		return loop.Interrupted
	}
	state := capi.NeedsPerson
	switch {
	case errors.Is(err, ErrExcluded):
		state = capi.Excluded
		m.hasIssuer = false
	case plan.IsTransient(err):
		state = capi.Retrying
	}
	if problem := plan.Message(err); problem != m.lastMessage {
		m.lastMessage = problem
		m.reporter.Log.Error("no pass", "error", problem)
		m.reporter.Events.Add(client.Event{IsWarning: true, Reason: "NotReconciled", Message: problem})
	}

	switch {
	case cluster == nil:
	case state == capi.Excluded: // Another irsad may own this Cluster's annotations.
		m.sendEvents(ctx, cluster)
	default:
		return m.writeStatus(ctx, cluster, withState(cluster.Report, state), reconcile.Result{}, loop.Failed)
	}
	m.setMetrics(state, reconcile.Result{})
	return loop.Failed
}

// removeFinalizer ends the member, as the watch then drops its Cluster. event says why.
func (m *member) removeFinalizer(ctx context.Context, cluster *capi.Cluster, state capi.State, event client.Event) loop.Outcome {
	if !cluster.HasFinalizer {
		return loop.Succeeded
	}
	if event.Message != m.lastMessage { // A conflict below brings the next turn here again.
		m.lastMessage = event.Message
		m.reporter.Log.Info("letting the Cluster go", "reason", event.Reason, "detail", event.Message)
		m.reporter.Events.Add(event)
	}
	m.sendEvents(ctx, cluster)
	err := m.fleet.RemoveFinalizer(ctx, cluster, withState(cluster.Report, state))
	if err != nil && !apierrors.IsNotFound(err) {
		return m.fail(ctx, nil, err)
	}
	return loop.Succeeded
}

// sendEvents tries each queued Event once. The log has them all.
func (m *member) sendEvents(ctx context.Context, cluster *capi.Cluster) {
	for len(m.reporter.Events) > 0 && ctx.Err() == nil {
		event := <-m.reporter.Events
		if err := m.fleet.RecordEvent(ctx, cluster, event); err != nil {
			m.reporter.Log.Debug("an Event was not recorded", "reason", event.Reason, "error", err.Error())
		}
	}
}
