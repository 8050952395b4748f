package main

import (
	"errors"
	"strings"
	"testing"

	"github.com/irsad/irsad/internal/config"
	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/reconcile"
	"github.com/irsad/irsad/internal/source"
)

func TestVerdictSaysWhetherRetryingHelps(t *testing.T) {
	const noRetry = "Retrying will not fix"
	failed := func(name plan.StepName, needsPerson bool) plan.Step {
		return plan.Step{Name: name, Status: plan.Failed, Err: errors.New("failed"), NeedsPerson: needsPerson}
	}
	for name, test := range map[string]struct {
		state       reconcile.State
		ready       bool
		steps       []plan.Step
		says, omits []string
	}{
		"ready":                             {state: reconcile.StateReady, ready: true, says: []string{"Ready."}},
		"ready, with a lasting warning":     {state: reconcile.StateNeedsPerson, ready: true, says: []string{"Ready", "warning", noRetry}},
		"not ready, with a lasting warning": {state: reconcile.StateNeedsPerson, says: []string{"Not ready", "warning", noRetry}},
		"pending changes": {
			state: reconcile.StateRetrying, says: []string{"Not ready", "irsad plan"}, omits: []string{noRetry},
		},
		"a temporary failure": {
			state: reconcile.StateRetrying, steps: []plan.Step{failed(plan.StepKeys, false)},
			says: []string{"Not ready, retrying"}, omits: []string{noRetry, "irsad plan"},
		},
		"a permanent failure beside a temporary one": {
			state: reconcile.StateNeedsPerson, steps: []plan.Step{failed(plan.StepKeys, false), failed(plan.StepCanary, true)},
			says: []string{"Not ready", "canary", noRetry}, omits: []string{"keys"},
		},
		"two permanent failures": {
			state: reconcile.StateNeedsPerson, steps: []plan.Step{failed(plan.StepKeys, true), failed(plan.StepCanary, true)},
			says: []string{"Not ready", "keys, canary", noRetry},
		},
	} {
		t.Run(name, func(t *testing.T) {
			result := reconcile.Result{State: test.state, Ready: test.ready, Report: plan.Report{Steps: test.steps}}
			checkText(t, verdict(result), test.says, test.omits)
		})
	}
}

// Replacing the issuer of a running cluster invalidates its tokens, so the bare flag is offered only where there is no cluster.
func TestApplyNamesTheNextCommands(t *testing.T) {
	const (
		issuerURL = "https://oidc.example.com"
		flag      = "--service-account-issuer"
		migrate   = "irsad migrate"
	)
	otherIssuer := plan.Report{Warnings: []plan.Warning{{ID: plan.OtherIssuer}}}
	for name, test := range map[string]struct {
		cluster     *source.ClusterStatus
		report      plan.Report
		says, omits []string
	}{
		"no cluster":              {says: []string{flag + "=" + issuerURL, migrate}},
		"another issuer signs":    {&source.ClusterStatus{SigningIssuer: "https://old"}, otherIssuer, []string{migrate}, []string{flag}},
		"an unknown issuer signs": {&source.ClusterStatus{}, otherIssuer, []string{migrate}, []string{flag}},
		"this issuer signs":       {cluster: &source.ClusterStatus{SigningIssuer: issuerURL}, omits: []string{flag, migrate}},
	} {
		t.Run(name, func(t *testing.T) {
			var out strings.Builder
			printApplied(&out, reconcile.Result{IssuerURL: issuerURL, Cluster: test.cluster, Report: test.report}, config.Config{})
			checkText(t, out.String(), append(test.says, "irsad role create"), test.omits)
		})
	}
}

func checkText(t *testing.T, text string, says, omits []string) {
	t.Helper()
	for _, phrase := range says {
		if !strings.Contains(text, phrase) {
			t.Errorf("want %q in:\n%s", phrase, text)
		}
	}
	for _, phrase := range omits {
		if strings.Contains(text, phrase) {
			t.Errorf("want no %q in:\n%s", phrase, text)
		}
	}
}

func TestOnlyAStatusGetsAColour(t *testing.T) {
	for text, want := range map[string]string{
		"ok       aws   ok  x\nfailed   keys\n": "\x1b[32mok\x1b[0m       aws   ok  x\n\x1b[31mfailed\x1b[0m   keys\n",
		"Warning: a\n":                          "\x1b[33mWarning:\x1b[0m a\n",
		"waiting for keys\n":                    "waiting for keys\n",
		"    failed  x\n":                       "    failed  x\n",
	} {
		if got := colourStatuses(text); got != want {
			t.Errorf("want %q, got %q", want, got)
		}
	}
}
