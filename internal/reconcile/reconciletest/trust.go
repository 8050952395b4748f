package reconciletest

import (
	"context"

	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/trust"
	"github.com/irsad/irsad/issuer"
)

// ProviderARN names the one provider of IAM.
const ProviderARN = "arn:aws:iam::111122223333:oidc-provider/oidc.test/prod"

// IAM implements trust.Registrar for one account.
type IAM struct {
	HasProvider bool
	Tags        ledger.ProviderTags
	// Roles are the roles that trust the provider.
	Roles []trust.Role
	// Err fails each call, and DeleteErr only the deletion of the provider.
	Err, DeleteErr error

	env *Env
}

// Prepare implements trust.Registrar.
func (*IAM) Prepare(context.Context) {}

// WithAccounts implements trust.Registrar.
func (*IAM) WithAccounts(_ *plan.Recorder, l ledger.Ledger) ledger.Ledger { return l }

// Identity implements trust.Registrar.
func (*IAM) Identity(context.Context, *plan.Recorder, issuer.Issuer) trust.Identity {
	return trust.Identity{ProviderARN: ProviderARN}
}

// ReadTags implements trust.Registrar.
func (i *IAM) ReadTags(context.Context, issuer.Issuer, ledger.Ledger) (ledger.ProviderTags, error) {
	return i.Tags, i.Err
}

func tagsFor(l ledger.Ledger) ledger.ProviderTags {
	return ledger.ProviderTags{IsIrsads: true, Ledger: l.Tag(), Record: l.Record()}
}

// Register implements trust.Registrar.
func (i *IAM) Register(ctx context.Context, recorder *plan.Recorder, request trust.Request) trust.Registration {
	registration := trust.Registration{ProviderARN: ProviderARN, Audiences: request.Audiences}
	write := func(context.Context) error {
		i.HasProvider = true
		i.Tags = tagsFor(request.Records.Ledger)
		i.env.Writes = append(i.env.Writes, "write provider")
		return nil
	}
	step := plan.Step{Name: plan.StepProvider}
	switch {
	case i.Err != nil:
		step.Err = i.Err
	case i.HasProvider && request.IsContradictedBy(i.Tags):
		return registration
	case !i.HasProvider && !request.ReadBack.AllowsNewTrust():
		step.Status = plan.Skipped
	case i.Tags != tagsFor(request.Records.Ledger):
		step.Changes = []plan.Change{{Action: plan.CreateOrUpdate(i.HasProvider), Resource: "provider", Do: write}}
	}
	_ = recorder.Do(ctx, step) // The report has any failure.
	registration.IsTrusted = recorder.Status(plan.StepProvider).Succeeded()
	return registration
}

// Tag implements trust.Registrar.
func (i *IAM) Tag(_ context.Context, recorder *plan.Recorder, request trust.Request) {
	if i.Err != nil {
		recorder.Warnf(plan.ProviderUntagged, "%v", i.Err)
		return
	}
	i.Tags = tagsFor(request.Records.Ledger)
	i.env.Writes = append(i.env.Writes, "write provider")
}

// Providers implements trust.Registrar.
func (i *IAM) Providers(context.Context, *plan.Recorder, issuer.Issuer, ledger.Ledger) []trust.Provider {
	return []trust.Provider{{
		ARN:    ProviderARN,
		IsOwn:  true,
		Exists: func(context.Context) (bool, error) { return i.HasProvider, i.Err },
		Roles:  func(context.Context) ([]trust.Role, error) { return i.Roles, i.Err },
	}}
}

// BeginTeardown implements trust.Registrar.
func (i *IAM) BeginTeardown(context.Context, *plan.Recorder) error { return i.Err }

// Withdraw implements trust.Registrar.
func (i *IAM) Withdraw(ctx context.Context, recorder *plan.Recorder, request trust.Withdrawal) (result trust.Withdrawn) {
	if request.ListRoles {
		result.Roles = i.Roles
	}
	remove := func(context.Context) error {
		if i.DeleteErr != nil {
			return i.DeleteErr
		}
		i.HasProvider = false
		i.Tags = ledger.ProviderTags{}
		i.env.Writes = append(i.env.Writes, "delete provider")
		return nil
	}
	step := plan.Step{Name: plan.StepProvider}
	if i.HasProvider {
		step.Changes = []plan.Change{{Action: plan.Delete, Resource: "provider", Do: remove}}
	}
	if err := recorder.Do(ctx, step); err != nil {
		result.Remaining = []string{ProviderARN}
	}
	return result
}

// ConfigMap implements trust.ConfigMap.
type ConfigMap struct {
	exists bool
	env    *Env
}

func (*ConfigMap) String() string { return "kube-system/irsad" }

// Write implements trust.ConfigMap.
func (c *ConfigMap) Write(ctx context.Context, recorder *plan.Recorder, _ trust.ConfigMapContent) error {
	return recorder.Do(ctx, c.stepTo(true, plan.Create, "write configmap"))
}

// Remove implements trust.ConfigMap.
func (c *ConfigMap) Remove(ctx context.Context, recorder *plan.Recorder, _ string, _ func(kube.ObjectName)) {
	_ = recorder.Do(ctx, c.stepTo(false, plan.Delete, "delete configmap")) // This fake never fails.
}

func (c *ConfigMap) stepTo(shouldExist bool, action plan.Action, logEntry string) plan.Step {
	write := func(context.Context) error {
		c.exists = shouldExist
		c.env.Writes = append(c.env.Writes, logEntry)
		return nil
	}
	step := plan.Step{Name: plan.StepConfigMap}
	if c.exists != shouldExist {
		step.Changes = []plan.Change{{Action: action, Resource: "configmap", Do: write}}
	}
	return step
}
