package plan_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/irsad/irsad/internal/plan"
)

// A writer counts the changes that were attempted.
type writer struct{ calls int }

// step returns the step "ledger", with a change for each outcome.
func (w *writer) step(outcomes ...error) plan.Step {
	step := plan.Step{Name: plan.StepLedger}
	for _, outcome := range outcomes {
		step.Changes = append(step.Changes, plan.Change{Do: func(context.Context) error {
			w.calls++
			return outcome
		}})
	}
	return step
}

func wantOnlyStep(t *testing.T, recorder *plan.Recorder, status plan.Status, changes int) {
	t.Helper()
	steps := recorder.Report().Steps
	if len(steps) != 1 || steps[0].Status != status || len(steps[0].Changes) != changes {
		t.Errorf("the steps are %+v, want one that is %s with %d changes", steps, status, changes)
	}
}

func TestDo(t *testing.T) {
	for name, test := range map[string]struct {
		recorder      *plan.Recorder
		outcomes      []error
		status        plan.Status
		calls, listed int
	}{
		"nothing to change":         {plan.NewRecorder(nil), nil, plan.OK, 0, 0},
		"two changes":               {plan.NewRecorder(nil), []error{nil, nil}, plan.Changed, 2, 2},
		"the second of three fails": {plan.NewRecorder(nil), []error{nil, errBroken, nil}, plan.Failed, 2, 1},
		"a dry run":                 {plan.NewDryRun(), []error{nil, nil}, plan.Pending, 0, 2},
		"the fork of a dry run":     {plan.NewDryRun().Fork(), []error{nil}, plan.Pending, 0, 1},
	} {
		t.Run(name, func(t *testing.T) {
			var w writer
			err := test.recorder.Do(t.Context(), w.step(test.outcomes...))

			wantOnlyStep(t, test.recorder, test.status, test.listed)
			if w.calls != test.calls || (err != nil) != (test.status == plan.Failed) || test.recorder.HasWritten() != (test.calls > 0) {
				t.Errorf("got %d calls, the error %v and HasWritten %v", w.calls, err, test.recorder.HasWritten())
			}
		})
	}
}

func TestStepThatHasFailedAlreadyChangesNothing(t *testing.T) {
	var w writer
	step := w.step(nil)
	step.Err = errBroken
	if err := plan.NewRecorder(nil).Do(t.Context(), step); !errors.Is(err, errBroken) || w.calls > 0 {
		t.Errorf("got the error %v after %d calls", err, w.calls)
	}
}

func TestOnlyADryRunSkipsUnlistedWrites(t *testing.T) {
	write := func(context.Context) error { return errBroken }
	if err := plan.NewDryRun().DoUnlisted(t.Context(), write); err != nil {
		t.Error("a dry run made the write")
	}
	if err := plan.NewRecorder(nil).DoUnlisted(t.Context(), write); !errors.Is(err, errBroken) {
		t.Error("a real run did not make the write")
	}
}

func TestAttemptShowsOnlyAConflictThatLasts(t *testing.T) {
	for name, test := range map[string]struct {
		conflicts int
		status    plan.Status
		changes   int
	}{
		"two conflicts":     {2, plan.Changed, 1},
		"endless conflicts": {math.MaxInt, plan.Failed, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			var shown []plan.Status
			recorder := plan.NewRecorder(func(step plan.Step) { shown = append(shown, step.Status) })
			var w writer
			err := recorder.RetryConflicts(t.Context(), func() error {
				if w.calls < test.conflicts {
					return recorder.Do(t.Context(), w.step(plan.Conflict(errBroken)))
				}
				return recorder.Do(t.Context(), w.step(nil))
			})

			wantOnlyStep(t, recorder, test.status, test.changes)
			if !slices.Equal(shown, []plan.Status{test.status}) || plan.IsConflict(err) != (test.status == plan.Failed) {
				t.Errorf("%s: progress showed %v, and the error is %v", name, shown, err)
			}
		})
	}
}

func TestRestartKeepsOnlyWhatWasChanged(t *testing.T) {
	recorder := plan.NewRecorder(nil)
	recorder.Fail(plan.StepKeys, errBroken)
	recorder.Record(plan.Step{Name: plan.StepLedger, Status: plan.Changed, Changes: []plan.Change{{}}})

	recorder.Restart()
	recorder.Record(plan.Step{Name: plan.StepLedger, Status: plan.OK})
	wantOnlyStep(t, recorder, plan.Changed, 1)
}

func TestErrorMayNameTheStepThatItFails(t *testing.T) {
	for want, err := range map[plan.StepName]error{
		plan.StepLedger: errBroken,
		plan.StepKeys:   fmt.Errorf("read: %w", plan.InStep(plan.StepKeys, errBroken)),
	} {
		recorder := plan.NewRecorder(nil)
		recorder.Fail(plan.StepLedger, err)
		if recorder.Status(want) != plan.Failed {
			t.Errorf("the steps are %+v, want %s to have failed", recorder.Report().Steps, want)
		}
	}
}

func TestWarningsAreNotRepeatedAndOnlyAlarmsNeedAPerson(t *testing.T) {
	recorder := plan.NewDryRun()
	recorder.Warnf(plan.RetainedKey, "key a")
	recorder.Warnf(plan.ForeignKey, "key b")
	recorder.Warnf(plan.ForeignKey, "key b")
	recorder.Warnf(plan.ForeignKey, "key c")

	report := recorder.Report()
	if len(report.Warnings) != 3 || !slices.Equal(report.NeedingPerson(), []string{"foreign-key"}) {
		t.Errorf("the warnings are %v, of which %v need a person", report.Warnings, report.NeedingPerson())
	}
}
