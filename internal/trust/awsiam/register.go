package awsiam

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/irsad/irsad/internal/aws/session"
	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/trust"
)

// accountTimeout is the most that an account which does not answer can add to a pass.
const accountTimeout = 15 * time.Second

// Register implements trust.Registrar. It works in all accounts at once.
func (r *Registrar) Register(ctx context.Context, recorder *plan.Recorder, request trust.Request) trust.Registration {
	var group sync.WaitGroup
	further := make([]*registration, len(r.Accounts))
	for i, account := range r.Accounts {
		further[i] = r.newRegistration(recorder.Fork(), request, account.RoleARN, accountStep(account.ID))
		further[i].Records = request.Records.Fork(further[i].recorder)
		r.inBackground(&group, func() { further[i].runIn(ctx, account) })
	}
	result := r.registerOwn(ctx, recorder, request)
	group.Wait()

	for i, account := range r.Accounts {
		step := further[i].reportTo(recorder)
		status := trust.AccountStatus{
			ID: account.ID, RoleARN: account.RoleARN, ProviderARN: account.ProviderARN(request.Issuer.Name()), Status: step.Status,
		}
		if step.Status == plan.Failed {
			status.Error = step.Detail
		}
		result.Accounts = append(result.Accounts, status)
		if further[i].isSettled {
			result.Settled = append(result.Settled, step.Name)
		}
	}
	return result
}

func (r *Registrar) inBackground(group *sync.WaitGroup, work func()) {
	if r.Go == nil {
		group.Go(work)
		return
	}
	group.Add(1)
	r.Go(func() {
		defer group.Done()
		work()
	})
}

func (r *Registrar) registerOwn(ctx context.Context, recorder *plan.Recorder, request trust.Request) trust.Registration {
	result := trust.Registration{Audiences: request.Audiences, Thumbprint: request.Thumbprint}
	if r.ObserveOnly {
		// With further accounts, --no-iam says that the caller's own account is only the host of the documents.
		if len(r.Accounts) == 0 {
			result.ProviderARN = r.observedProviderARN(ctx, recorder, request)
			result.IsTrusted = result.ProviderARN != ""
		}
		return result
	}
	caller, err := session.Identify(ctx, recorder, r.Credentials)
	if err != nil {
		return result
	}
	result.ProviderARN = caller.ProviderARN(request.Issuer.Name())
	if err := r.recordIdentity(ctx, request, result.ProviderARN); err != nil {
		return result
	}

	own := r.newRegistration(recorder, request, "", plan.StepProvider)
	own.provider = r.providerAt(r.IAM, result.ProviderARN)
	own.run(ctx)
	result.Audiences = own.Audiences
	result.Thumbprint = own.Thumbprint
	result.IsTrusted = recorder.Status(plan.StepProvider).Succeeded()
	if own.isSettled {
		result.Settled = []plan.StepName{plan.StepProvider}
	}
	return result
}

// observedProviderARN only warns of a failure, as a user of --no-iam may have no AWS credentials at all.
func (r *Registrar) observedProviderARN(ctx context.Context, recorder *plan.Recorder, request trust.Request) string {
	if !r.NeedsProviderARN && !r.Credentials.NamesAccount() {
		return ""
	}
	account, err := r.Credentials.Account(ctx)
	if err != nil {
		recorder.Warnf(plan.AccountUnknown, "the ConfigMap needs the AWS account's ID; pass --account-id or --no-configmap. Tried to %s",
			plan.Message(err))
		return ""
	}
	return account.ProviderARN(request.Issuer.Name())
}

func (r *Registrar) newRegistration(recorder *plan.Recorder, request trust.Request, roleARN string, step plan.StepName) *registration {
	return &registration{
		Request: request, registrar: r, recorder: recorder, roleARN: roleARN, step: step, mayAdopt: slices.Contains(request.Adopt, step),
	}
}

// runIn connects to a further account, and brings the provider there up to date.
func (reg *registration) runIn(ctx context.Context, account Account) {
	ctx, cancel := context.WithTimeout(ctx, accountTimeout)
	defer cancel()
	var err error
	reg.provider, err = reg.registrar.providerIn(ctx, account, reg.Issuer)
	if err != nil {
		reg.recorder.Fail(reg.step, err)
		return
	}
	reg.run(ctx)
}

// reportTo records a further account's provider and its ledger writes as a single step, and returns that step.
func (reg *registration) reportTo(recorder *plan.Recorder) plan.Step {
	report := reg.recorder.Report()
	step := report.Step(reg.step)
	step.Err = cmp.Or(step.Err, report.Step(plan.StepLedger).Err)
	recorder.Record(step)
	recorder.Warn(report.Warnings...)
	return recorder.Report().Step(reg.step)
}
