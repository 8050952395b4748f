package daemon

import (
	"context"
	"os"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/irsad/irsad/internal/kube/client"
	"github.com/irsad/irsad/internal/reconcile"
)

// eventBacklog is how many Events may wait for a slow cluster. The log has any that are dropped.
const eventBacklog = 32

// An announcer turns what is new in each pass into Events, and never holds up a pass.
type announcer struct {
	queue chan client.Event
	// failing has the steps whose failure was announced. A failure's text may differ at each try.
	failing map[reconcile.StepName]bool
}

func newAnnouncer() *announcer {
	return &announcer{queue: make(chan client.Event, eventBacklog), failing: map[reconcile.StepName]bool{}}
}

func (a *announcer) announce(result reconcile.Result, newWarnings []reconcile.Warning, interrupted bool) {
	for _, step := range result.Steps {
		for _, change := range step.Changes {
			if change.Resource != "ledger" {
				a.send(client.Event{Reason: "Changed", Message: describeChange(change)})
			}
		}
		failed := step.Status == reconcile.Failed
		switch {
		case interrupted || step.Status == reconcile.Skipped || failed == a.failing[step.Name]:
			continue
		case failed:
			a.send(client.Event{IsWarning: true, Reason: "StepFailed", Message: string(step.Name) + ": " + step.Detail})
		default:
			a.send(client.Event{Reason: "StepRecovered", Message: string(step.Name) + ": " + step.Detail})
		}
		a.failing[step.Name] = failed
	}
	for _, warning := range newWarnings {
		a.send(client.Event{IsWarning: true, Reason: reasonFor(warning.ID), Message: warning.Text})
	}
}

func (a *announcer) send(event client.Event) {
	select {
	case a.queue <- event:
	default:
	}
}

func describeChange(change reconcile.Change) string {
	text := string(change.Action) + " " + change.Resource + " " + change.Name
	if len(change.Details) > 0 {
		text += ": " + strings.Join(change.Details, ", ")
	}
	return text
}

// reasonFor makes foreign-key ForeignKey.
func reasonFor(id reconcile.WarningID) (reason string) {
	for word := range strings.SplitSeq(string(id), "-") {
		reason += strings.ToUpper(word[:1]) + word[1:]
	}
	return reason
}

func (w *worker) recordEvents(ctx context.Context, cluster *client.Client) {
	host, _ := os.Hostname() // an Event does without
	for {
		select {
		case <-ctx.Done():
			return
		case event := <-w.announcer.queue:
			w.recordEvent(ctx, cluster, event, host)
		}
	}
}

// recordEvent tries for a minute, as keys change just when API servers restart.
// One that is starting answers Forbidden, so no error counts as final.
func (w *worker) recordEvent(ctx context.Context, cluster *client.Client, event client.Event, host string) {
	patience := wait.Backoff{Duration: time.Second, Factor: 2, Steps: 7}
	_ = wait.ExponentialBackoffWithContext(ctx, patience, func(ctx context.Context) (bool, error) { // each failure is logged
		err := cluster.Record(ctx, event, host)
		if err != nil {
			w.log.Debug("an Event was not recorded", "reason", event.Reason, "error", err.Error())
		}
		return err == nil, nil
	})
}
