package plan_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"testing"
	"testing/synctest"

	"github.com/irsad/irsad/internal/plan"
)

var errBroken = errors.New("broken")

func TestKindsOfError(t *testing.T) {
	for name, test := range map[string]struct {
		err                     error
		isConflict, isTransient bool
	}{
		"unmarked":                       {errBroken, false, false},
		"a timeout":                      {context.DeadlineExceeded, false, true},
		"transient":                      {plan.Transient(errBroken), false, true},
		"a wrapped conflict":             {fmt.Errorf("write: %w", plan.Conflict(errBroken)), true, true},
		"a conflict marked transient":    {plan.Transient(plan.Conflict(errBroken)), true, true},
		"a conflict marked permanent":    {plan.Permanent(plan.Conflict(errBroken)), false, false},
		"a timeout marked permanent":     {plan.Permanent(context.DeadlineExceeded), false, false},
		"no error, marked as a conflict": {plan.Conflict(nil), false, false},
	} {
		if plan.IsConflict(test.err) != test.isConflict || plan.IsTransient(test.err) != test.isTransient {
			t.Errorf("%s: IsConflict is %v, and IsTransient is %v", name, plan.IsConflict(test.err), plan.IsTransient(test.err))
		}
	}
}

func TestOnlyConflictsAreRetried(t *testing.T) {
	conflict := plan.Conflict(errBroken)
	for name, outcomes := range map[string][]error{
		"success":                    {nil},
		"an outage":                  {plan.Transient(errBroken)},
		"conflicts, then success":    {conflict, conflict, nil},
		"a conflict, then a failure": {conflict, fs.ErrPermission},
	} {
		synctest.Test(t, func(t *testing.T) {
			calls := 0
			err := plan.RetryConflicts(t.Context(), func() error {
				calls++
				return outcomes[min(calls, len(outcomes))-1]
			})
			if calls != len(outcomes) || !errors.Is(err, outcomes[len(outcomes)-1]) {
				t.Errorf("%s: got %v after %d attempts", name, err, calls)
			}
		})
	}
}

// sdkError has the shape of smithy.OperationError.
type sdkError struct{ cause error }

func (e sdkError) Error() string   { return "operation error S3: PutObject, " + e.cause.Error() }
func (sdkError) Operation() string { return "PutObject" }
func (e sdkError) Unwrap() error   { return e.cause }

func TestMessageLeavesOutOnlyTheSDKsPreamble(t *testing.T) {
	for want, err := range map[string]error{
		"write: broken":         fmt.Errorf("write: %w", sdkError{errBroken}),
		"broken\nEOF":           errors.Join(sdkError{errBroken}, sdkError{io.EOF}),
		"operation error: mine": errors.New("operation error: mine"),
	} {
		if got := plan.Message(err); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
