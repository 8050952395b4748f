package session

import (
	"context"

	"github.com/irsad/irsad/internal/plan"
)

// Credentials say who irsad is at AWS. A *Session implements them.
type Credentials interface {
	// Caller fails with ErrOtherAccount if the credentials are not those of the account that the settings name.
	Caller(context.Context) (Caller, error)
	// Account makes no call if NamesAccount is true.
	Account(context.Context) (Account, error)
	NamesAccount() bool
	Region() string
}

// Identify finds the caller, and records that as the step "aws". After a failure it does not ask again in the same pass.
func Identify(ctx context.Context, recorder *plan.Recorder, credentials Credentials) (Caller, error) {
	if earlier := recorder.Report().Step(plan.StepAWS); earlier.Err != nil {
		return Caller{}, plan.InStep(plan.StepAWS, earlier.Err)
	}
	caller, err := credentials.Caller(ctx)
	recorder.Record(plan.Step{Name: plan.StepAWS, Status: plan.OK, Detail: caller.ARN, Err: err})
	return caller, plan.InStep(plan.StepAWS, err)
}
