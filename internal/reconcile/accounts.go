package reconcile

import (
	"context"
	"slices"
	"time"

	"github.com/irsad/irsad/internal/kube/client"
)

// accountTime is all that a silent account can add to a pass.
const accountTime = 15 * time.Second

// An AccountStatus is how a pass left a further account.
type AccountStatus struct {
	ID          string `json:"account_id"`
	RoleARN     string `json:"role_arn"`
	ProviderARN string `json:"provider_arn"`
	Status      Status `json:"status"`
	Error       string `json:"error,omitempty"`
}

func accountStep(id string) StepName { return StepName("account/" + id) }

func (r *Reconciler) accountRoles() (roles []string) {
	for _, a := range r.Accounts {
		roles = append(roles, a.RoleARN)
	}
	return roles
}

// registerElsewhere works in all further accounts at once, and returns what waits for them.
func (p *pass) registerElsewhere(ctx context.Context) (join func()) {
	type outcome struct {
		account Account
		result  Result
	}
	outcomes := make(chan outcome, len(p.Accounts))
	for _, a := range p.Accounts {
		branch := p.branch()
		p.spawn(func() {
			ctx, cancel := context.WithTimeout(ctx, accountTime)
			defer cancel()
			if provider, err := branch.providerIn(ctx, a); err != nil {
				branch.fail(StepProvider, err)
			} else if branch.keepProvider(ctx, knownProvider{Provider: provider, roleARN: a.RoleARN}, branch.Consent.AdoptAccounts && !p.memory.isSettled(a.ID)) {
				p.memory.settledAccounts.Store(a.ID, true)
			}
			outcomes <- outcome{a, branch.result}
		})
	}
	return func() {
		for range p.Accounts {
			o := <-outcomes
			p.merge(o.account, o.result)
		}
		for _, a := range p.Accounts {
			step := p.result.step(accountStep(a.ID))
			status := AccountStatus{ID: a.ID, RoleARN: a.RoleARN, ProviderARN: a.ProviderARN(p.issuer().Name()), Status: step.Status}
			if step.Status == Failed {
				status.Error = step.Detail
			}
			p.result.Accounts = append(p.result.Accounts, status)
		}
	}
}

// branch returns a pass that shares nothing that it changes with p, and knows how the read-back went.
func (p *pass) branch() *pass {
	branch := *p
	branch.Reconciler, branch.progress, branch.shown = new(*p.Reconciler), func(Step) {}, nil
	branch.result.Steps, branch.result.Warnings = []Step{p.result.step(StepReadBack)}, nil
	return &branch
}

// merge makes one step of an account's provider and of its record in the ledger.
func (p *pass) merge(a Account, branch Result) {
	step := branch.step(StepProvider)
	step.Name = accountStep(a.ID)
	if record := branch.step(StepLedger); record.err != nil && step.err == nil {
		step.err = record.err
	}
	p.record(step)
	for _, warning := range branch.Warnings {
		p.warn(warning.ID, warning.Text)
	}
}

// otherProviders are those that a role can trust by now.
func (p *pass) otherProviders() (providers []client.OtherProvider) {
	for _, a := range p.result.Accounts {
		if slices.Contains([]Status{OK, Changed, Pending}, a.Status) {
			providers = append(providers, client.OtherProvider{AccountID: a.ID, ARN: a.ProviderARN})
		}
	}
	return providers
}
