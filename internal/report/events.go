package report

import (
	"strings"

	"github.com/irsad/irsad/internal/kube/client"
	"github.com/irsad/irsad/internal/plan"
)

// eventBacklog is how many Events may wait for a slow cluster.
const eventBacklog = 32

// An EventQueue holds the Events that have yet to be sent.
type EventQueue chan client.Event

// Add drops the Event if the queue is full, so that a cluster never holds up a pass. The log has the same facts.
func (q EventQueue) Add(event client.Event) {
	select {
	case q <- event:
	default:
	}
}

func (r *Reporter) queueEvents(steps []plan.Step, newWarnings []plan.Warning, isInterrupted bool) {
	for _, step := range steps {
		for _, change := range step.Changes {
			if change.Resource != "ledger" {
				r.Events.Add(client.Event{Reason: "Changed", Message: describeChange(change)})
			}
		}
		if !isInterrupted && step.Status != plan.Skipped {
			r.queueFailureOrRecovery(step)
		}
	}
	for _, warning := range newWarnings {
		r.Events.Add(client.Event{IsWarning: true, Reason: eventReason(warning.ID), Message: warning.Text})
	}
}

func (r *Reporter) queueFailureOrRecovery(step plan.Step) {
	isFailing := step.Status == plan.Failed
	if isFailing == r.announcedFailures[step.Name] {
		return
	}
	r.announcedFailures[step.Name] = isFailing
	event := client.Event{IsWarning: isFailing, Reason: "StepRecovered", Message: string(step.Name) + ": " + step.Detail}
	if isFailing {
		event.Reason = "StepFailed"
	}
	r.Events.Add(event)
}

func describeChange(change plan.Change) string {
	text := string(change.Action) + " " + change.Resource + " " + change.Name
	if len(change.Details) > 0 {
		text += ": " + strings.Join(change.Details, ", ")
	}
	return text
}

// eventReason turns foreign-key into ForeignKey.
func eventReason(id plan.WarningID) (reason string) {
	for word := range strings.SplitSeq(string(id), "-") {
		reason += strings.ToUpper(word[:1]) + word[1:]
	}
	return reason
}
