package reconcile_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/reconcile"
)

func apply(t *testing.T, process *reconcile.Reconciler) reconcile.Result {
	t.Helper()
	return process.Apply(t.Context(), nil)
}

// wantSteps compares the steps, in order, with a list such as "keys ok, ledger changed".
func wantSteps(t *testing.T, report plan.Report, want string) {
	t.Helper()
	var steps []string
	for _, step := range report.Steps {
		steps = append(steps, fmt.Sprint(step.Name, " ", step.Status))
	}
	if got := strings.Join(steps, ", "); got != want {
		t.Errorf("the steps are %q, want %q; the errors are: %v", got, want, report.Err())
	}
}

func wantWarnings(t *testing.T, report plan.Report, want ...plan.WarningID) {
	t.Helper()
	if !slices.EqualFunc(report.Warnings, want, func(got plan.Warning, id plan.WarningID) bool { return got.ID == id }) {
		t.Errorf("the warnings are %v, want %v", report.Warnings, want)
	}
}

func wantState(t *testing.T, result reconcile.Result, want reconcile.State) {
	t.Helper()
	if result.State != want {
		t.Errorf("the state is %s, want %s; the errors are: %v", result.State, want, result.Err())
	}
}

func wantError(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("the error is %v, want %v", got, want)
	}
}
