package reconcile

import (
	"context"

	"github.com/irsad/irsad/internal/aws/session"
	"github.com/irsad/irsad/internal/kube/client"
)

// writeConfigMap is the last step, since automation takes the ConfigMap as the
// sign that roles can be made.
func (p *pass) writeConfigMap(ctx context.Context) {
	if p.NoIAM && len(p.Accounts) == 0 && (p.ConfigMap != nil || p.AWS.NamesAccount()) {
		p.deriveProviderARN(ctx)
	}
	skip := func(reason string) { p.record(Step{Name: StepConfigMap, Status: Skipped, Detail: reason}) }
	want := client.TrustConfigMap{IssuerURL: p.issuer().URL(), Others: p.otherProviders(), Audiences: p.audiences}
	// With further accounts, --no-iam says that the caller's own is only the host.
	if p.NoIAM && len(p.Accounts) == 0 || p.result.Done(StepProvider) || p.result.Has(Pending, StepProvider) {
		want.ProviderARN = p.result.ProviderARN
	}
	switch {
	case p.ConfigMap == nil:
	case p.ledger.IsLeaving():
		skip("not written for an issuer that is being destroyed")
	case !p.view.clusterAnswered:
		skip("not written until the API server answers")
	case len(want.Others) == 0 && p.result.ProviderARN == "":
		skip("not written until the AWS account is known")
	case len(want.Others) == 0 && want.ProviderARN == "":
		skip("not written until the provider is registered")
	case p.result.Has(Failed, StepReadBack):
		skip("not written until the documents can be read back")
	default:
		want.Name, want.Ledger = *p.ConfigMap, p.ledgerToPointTo()
		err := p.untilSettled(ctx, func() error { return p.carryOut(ctx, p.configMapStep(ctx, want)) })
		if err == nil && p.result.Done(StepConfigMap) {
			p.Consent.AdoptConfigMap, p.result.ConfigMap = false, p.ConfigMap.String()
		}
	}
}

// deriveProviderARN only warns, as a user of --no-iam may have no AWS credentials at all.
func (p *pass) deriveProviderARN(ctx context.Context) {
	if p.result.ProviderARN != "" {
		return
	}
	known, err := p.AWS.Account(ctx)
	if err != nil {
		p.warn(AccountUnknown, "the ConfigMap needs the AWS account's ID; pass --account-id or --no-configmap. Tried to "+plan.Message(err))
		return
	}
	p.result.ProviderARN = known.ProviderARN(p.issuer().Name())
}

func (p *pass) configMapStep(ctx context.Context, want client.TrustConfigMap) Step {
	cluster := p.Sources.Cluster
	diff, err := cluster.CompareConfigMap(ctx, want, p.Consent.AdoptConfigMap)
	step := Step{Name: StepConfigMap, Detail: want.Name.String(), err: err}
	if len(diff.Keys) == 0 {
		return step
	}

	sign := "~ "
	if diff.Create {
		sign = "+ "
	}
	var details []string
	if diff.Adopt {
		details = append(details, "+ a label that marks it as adopted")
	}
	for _, key := range diff.Keys {
		details = append(details, sign+key)
	}
	step.Changes = []Change{{
		Action: actionFor(!diff.Create), Resource: "configmap", Name: want.Name.String(), Details: details,
		do: p.unlessLeaving(func(ctx context.Context) error { return cluster.ApplyConfigMap(ctx, diff) }),
	}}
	return step
}
