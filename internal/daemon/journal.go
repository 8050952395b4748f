package daemon

import (
	"context"
	"fmt"
	"log/slog"
	"slices"

	"github.com/irsad/irsad/internal/reconcile"
)

// A journal logs what is new, so that a quiet log means a steady issuer.
type journal struct {
	log      *slog.Logger
	failures map[reconcile.StepName]string
	warned   []reconcile.Warning
	ready    bool
}

func newJournal(log *slog.Logger) *journal {
	return &journal{log: log, failures: map[reconcile.StepName]string{}}
}

func (j *journal) step(step reconcile.Step) {
	for _, change := range step.Changes {
		j.log.Info("changed", "step", step.Name, "action", change.Action, "resource", change.Resource, "name", change.Name, "details", change.Details)
	}
	lastFailure, wasFailing := j.failures[step.Name]
	delete(j.failures, step.Name)
	switch {
	case step.Status == reconcile.Failed:
		level := slog.LevelError
		if lastFailure == step.Detail {
			level = slog.LevelDebug
		}
		j.log.Log(context.Background(), level, "step failed", "step", step.Name, "error", step.Detail)
		j.failures[step.Name] = step.Detail
	case wasFailing && step.Status != reconcile.Skipped:
		j.log.Info("step recovered", "step", step.Name)
	default:
		j.log.Debug("step ended", "step", step.Name, "status", step.Status, "detail", step.Detail)
	}
}

// warnings logs and returns those that are new.
func (j *journal) warnings(result reconcile.Result, interrupted bool) (news []reconcile.Warning) {
	for _, warning := range result.Warnings {
		level := slog.LevelWarn
		if warning.ID.IsAlarm() {
			level = slog.LevelError
		}
		if !slices.Contains(j.warned, warning) {
			j.log.Log(context.Background(), level, warning.Text, "warning", warning.ID)
			news = append(news, warning)
		}
	}
	if interrupted { // it did not get to them all
		j.warned = slices.Concat(j.warned, news)
	} else {
		j.warned = result.Warnings
	}
	return news
}

func (j *journal) outcome(result reconcile.Result) {
	if result.Ready && !j.ready {
		j.log.Info("issuer is up to date", "issuer_url", result.IssuerURL, "provider_arn", result.ProviderARN, "thumbprint", result.Thumbprint)
	}
	j.ready = result.Ready
}

// summary is a pass in one line.
func summary(result reconcile.Result) string {
	for _, step := range result.Steps {
		if step.NeedsPerson {
			return fmt.Sprintf("needs a person for %s: %s", step.Name, step.Detail)
		}
	}
	for _, step := range result.Steps {
		if step.Status == reconcile.Failed {
			return fmt.Sprintf("retrying %s: %s", step.Name, step.Detail)
		}
	}
	line := result.IssuerURL + " is up to date"
	if len(result.Warnings) > 0 {
		line += "; warning: " + result.Warnings[0].Text
	}
	return line
}
