package fleet

import (
	"context"

	"github.com/irsad/irsad/internal/doctor"
	"github.com/irsad/irsad/internal/kube/capi"
	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/readback"
	"github.com/irsad/irsad/internal/reconcile"
	"github.com/irsad/irsad/internal/setup"
)

// A Summary says how far a member is on the way from its label to pods with credentials. It is part of the JSON of `irsad status`.
type Summary struct {
	State     capi.State `json:"state"`
	Published Answer     `json:"published"`
	Provider  Answer     `json:"provider"`
	Signs     Answer     `json:"signs"`
	Webhook   Answer     `json:"webhook"`
	Canary    Answer     `json:"canary"`
}

// An Answer says whether one link of a Summary holds.
type Answer string

// The answers.
const (
	Yes Answer = "yes"
	No  Answer = "no"
	// Unknown means that something before this link kept irsad from looking.
	Unknown Answer = "unknown"
	// Off means that the settings leave the link out.
	Off Answer = "off"
	// Down is for a webhook that is installed, and has no ready pod.
	Down Answer = "down"
)

// Gone is the state of an issuer whose Cluster no longer exists. The daemon has no member for it, so no annotation or metric has it.
const Gone capi.State = "gone"

// Summarize returns the Summary of the member that s is for, given the result of its status. It asks the member for its webhook.
func Summarize(ctx context.Context, s *setup.Setup, result reconcile.Result) Summary {
	settings := s.Config()
	summary := Summary{
		State:     stateOf(s.Member().Cluster, result, settings.NoIAM),
		Published: answerOnPublication(result),
		Provider:  answerOnStep(result.Status(plan.StepProvider)),
		Signs:     Unknown,
		Webhook:   Unknown,
		Canary:    answerOnCanary(result.Checks),
	}
	if settings.NoIAM {
		summary.Provider = Off
	}
	if settings.NoCanary {
		summary.Canary = Off
	}
	if result.Cluster != nil && result.Cluster.SigningIssuer != "" {
		summary.Signs = yesIf(result.Cluster.SigningIssuer == result.IssuerURL && !result.Checks.HasOtherIssuer)
	}
	if result.Cluster != nil && result.Cluster.UID != "" { // A cluster that is silent would cost another timeout.
		summary.Webhook = answerOnWebhook(doctor.CheckWebhookInstalled(ctx, s.Member().Workload))
	}
	return summary
}

func stateOf(cluster *capi.Cluster, result reconcile.Result, noIAM bool) capi.State {
	switch {
	case cluster == nil:
		return Gone
	case cluster.Paused:
		return capi.Paused
	case !cluster.Enabled:
		return capi.Unmanaged
	case cluster.Deleting:
		return capi.Destroying
	}
	return stateAfter(result, noIAM)
}

func yesIf(holds bool) Answer {
	if holds {
		return Yes
	}
	return No
}

func answerOnPublication(result reconcile.Result) Answer {
	if result.Checks.Issuer == readback.Fail || result.Status(plan.StepDocuments) == plan.Pending {
		return No
	}
	return answerOnStep(result.Status(plan.StepReadBack))
}

func answerOnStep(status plan.Status) Answer {
	if status != plan.OK && status != plan.Pending {
		return Unknown
	}
	return yesIf(status == plan.OK)
}

func answerOnCanary(checks reconcile.Checks) Answer {
	if checks.Token == "" {
		return Unknown
	}
	return yesIf(checks.Token == readback.Pass && checks.Exchange != readback.Fail)
}

func answerOnWebhook(isInstalled, isUp bool, err error) Answer {
	switch {
	case err != nil:
		return Unknown
	case isInstalled && !isUp:
		return Down
	}
	return yesIf(isInstalled)
}
