package awsiam

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/readback"
	"github.com/irsad/irsad/internal/state"
	"github.com/irsad/irsad/internal/store/storetest"
	"github.com/irsad/irsad/internal/testkeys"
	"github.com/irsad/irsad/internal/trust"
	"github.com/irsad/irsad/issuer"
)

const (
	issuerName = "oidc.example.com/prod"
	audience   = "sts.amazonaws.com"
	retention  = time.Hour
)

var (
	hostThumbprint  = strings.Repeat("a", 40)
	otherThumbprint = strings.Repeat("b", 40)
)

// A fixture is a Registrar for an issuer whose documents irsad stores, and which has been read back. IAM and the ledger are in memory.
type fixture struct {
	t         *testing.T
	own       *fakeAccount
	arn       string
	registrar *Registrar
	keeper    *state.Keeper
	request   trust.Request
	// withdrawal has the options of a teardown.
	withdrawal trust.Withdrawal
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	iss := testkeys.Must(issuer.New("https://"+issuerName, "keys.json"))
	own := newFakeAccount("111111111111")
	f := &fixture{
		t: t, own: own, arn: own.id.ProviderARN(issuerName),
		registrar: &Registrar{Credentials: own, IAM: own, Audiences: []string{audience}, ClusterName: "prod"},
		keeper: &state.Keeper{
			Storage: state.Storage{Ledger: &storetest.Memory{}}, Memory: &state.Memory{}, Issuer: func() issuer.Issuer { return iss },
		},
		request: trust.Request{
			Issuer: iss, Audiences: []string{audience}, Retention: ledger.Retention(retention),
			IsContradictedBy: func(ledger.ProviderTags) bool { return false },
		},
	}
	// A Keeper without keys creates its ledger at the first edit, which saves these tests the making of a cluster's keys.
	f.editLedger(func(l ledger.Ledger) ledger.Ledger { return l })
	f.keeper.HoldsKeys = true
	f.readBackWith(issuer.Chain{Anchor: issuer.PrivateCA, Thumbprint: hostThumbprint})
	return f
}

// newRegistered returns a fixture whose provider irsad has created.
func newRegistered(t *testing.T) *fixture {
	t.Helper()
	f := newFixture(t)
	f.register(plan.Changed)
	return f
}

func (f *fixture) readBackWith(chain issuer.Chain) {
	f.request.ReadBack = readback.Result{Status: plan.OK, Verdict: readback.Pass, Chains: []issuer.Chain{chain}}
}

func (f *fixture) editLedger(change func(ledger.Ledger) ledger.Ledger) {
	testkeys.Must(f.keeper.Edit(f.t.Context(), func(l ledger.Ledger, _ time.Time) (ledger.Ledger, error) { return change(l), nil }))
}

func (f *fixture) ledger() ledger.Ledger { return testkeys.Must(f.keeper.Read(f.t.Context())).Ledger }

func (f *fixture) provider() *fakeProvider { return f.own.providers[f.arn] }

// addForeignProvider adds a provider that irsad did not create.
func (f *fixture) addForeignProvider(audiences ...string) {
	f.own.providers[f.arn] = &fakeProvider{audiences: audiences, thumbprints: []string{hostThumbprint}, tags: map[string]string{}}
}

// run requires the status of the step "provider", and that the caller's own IAM is written if and only if that status is Changed.
// It makes a dry run if want is Pending.
func (f *fixture) run(want plan.Status, command func(*plan.Recorder, *state.Records)) plan.Report {
	f.t.Helper()
	recorder := plan.NewRecorder(nil)
	if want == plan.Pending {
		recorder = plan.NewDryRun()
	}
	records := f.keeper.NewRecords(recorder)
	records.Ledger = f.ledger()
	records.Now = time.Now()
	f.own.writes = 0
	command(recorder, records)
	if step := recorder.Report().Step(plan.StepProvider); step.Status != want {
		f.t.Fatalf("the step is %q, want %q: %s", step.Status, want, step.Detail)
	}
	if (f.own.writes > 0) != (want == plan.Changed) {
		f.t.Fatalf("the step is %q after %d writes to IAM", want, f.own.writes)
	}
	return recorder.Report()
}

type registered struct {
	trust.Registration
	plan.Report
}

func (f *fixture) register(want plan.Status) (result registered) {
	f.t.Helper()
	result.Report = f.run(want, func(recorder *plan.Recorder, records *state.Records) {
		f.request.Records = records
		result.Registration = f.registrar.Register(f.t.Context(), recorder, f.request)
	})
	return result
}

type withdrawn struct {
	trust.Withdrawn
	plan.Report
}

// withdraw marks the ledger first, as a teardown does.
func (f *fixture) withdraw(want plan.Status) (result withdrawn) {
	f.t.Helper()
	f.editLedger(ledger.Ledger.Withdraw)
	result.Report = f.run(want, func(recorder *plan.Recorder, records *state.Records) {
		f.withdrawal.Issuer = f.request.Issuer
		f.withdrawal.Records = records
		f.withdrawal.Forget = func(ctx context.Context, edit state.Edit) {
			if want != plan.Pending {
				testkeys.Must(f.keeper.Edit(ctx, edit))
			}
		}
		result.Withdrawn = f.registrar.Withdraw(f.t.Context(), recorder, f.withdrawal)
	})
	return result
}

func wantList[T comparable](t *testing.T, what string, got []T, want ...T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func wantWarnings(t *testing.T, report plan.Report, want ...plan.WarningID) {
	t.Helper()
	var got []plan.WarningID
	for _, warning := range report.Warnings {
		got = append(got, warning.ID)
	}
	wantList(t, "warnings", got, want...)
}
