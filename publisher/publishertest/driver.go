package publishertest

import (
	"context"
	"slices"
	"testing"

	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/readback"
	"github.com/irsad/irsad/internal/state"
	"github.com/irsad/irsad/internal/store/storetest"
	"github.com/irsad/irsad/internal/testkeys"
	"github.com/irsad/irsad/issuer"
	"github.com/irsad/irsad/keys"
	"github.com/irsad/irsad/publisher"
)

// A Driver calls a Publisher in the order in which the package reconcile does, with a ledger in memory.
// The test says which keys to publish, so there are no sources, no aging of keys, no IAM and no retries.
type Driver struct {
	// Host may be replaced between passes, to stand for a restart or for other settings.
	Host
	// Adopt, IsAmendment and Web go into each Decision.
	Adopt, IsAmendment bool
	Web                readback.Client
	// IsUnproven makes each Decision say that the sources have not been shown to be the issuer's cluster.
	IsUnproven bool

	tb          testing.TB
	ledgerStore storetest.Memory
}

// NewDriver returns a Driver for an issuer that has no ledger yet.
func NewDriver(tb testing.TB, host Host) *Driver {
	tb.Helper()
	return &Driver{Host: host, tb: tb}
}

// NewKeys returns a set with one new key.
func NewKeys() keys.Set { return testkeys.Set(testkeys.New()) }

// Location returns the issuer's address.
func (d *Driver) Location() publisher.Location { return publisher.Location{Issuer: d.Issuer} }

// Ledger returns the stored ledger, or the zero Ledger.
func (d *Driver) Ledger() ledger.Ledger {
	return testkeys.Must(d.newKeeper().Read(d.tb.Context())).Ledger
}

// Read returns the host as it is now.
func (d *Driver) Read() publisher.Site {
	d.tb.Helper()
	return d.read(plan.NewDryRun())
}

func (d *Driver) read(recorder *plan.Recorder) publisher.Site {
	d.tb.Helper()
	site, err := d.Publisher.Read(d.tb.Context(), recorder, d.Location())
	if err != nil {
		d.tb.Fatalf("Read: %v", err)
	}
	return site
}

// newKeeper returns a Keeper that remembers nothing, so that each pass goes by the stored ledger alone.
func (d *Driver) newKeeper() *state.Keeper {
	mode := d.Publisher.Facts().Mode
	return &state.Keeper{
		Storage: state.Storage{Ledger: &d.ledgerStore}, Memory: &state.Memory{}, Provider: noProvider{},
		Issuer:    func() issuer.Issuer { return d.Issuer },
		HoldsKeys: mode != publisher.External, IsServed: mode == publisher.Served, Server: d.KeyServer,
	}
}

type noProvider struct{}

func (noProvider) ReadTags(context.Context, issuer.Issuer, ledger.Ledger) (ledger.ProviderTags, error) {
	return ledger.ProviderTags{}, state.ErrNotChecked
}

// A Pass has been planned, and not yet carried out. A test can let another writer act in between.
type Pass struct {
	publisher.Publication
	Site publisher.Site

	recorder   *plan.Recorder
	isFirst    bool
	ledgerStep plan.Step
}

// Plan reads the host and the ledger, and plans to publish exactly the keys of set.
func (d *Driver) Plan(recorder *plan.Recorder, set keys.Set) Pass {
	d.tb.Helper()
	ctx := d.tb.Context()
	keeper := d.newKeeper()
	site := d.read(recorder)
	stored := testkeys.Must(keeper.Read(ctx))
	keeper.Recover(ctx, state.Reading{Hosted: site.Hosted(), Stored: stored})
	site.Resume(ctx, stored.Ledger, ledger.ProviderTags{})

	next := d.nextLedger(stored.Ledger, set)
	pass := Pass{Site: site, recorder: recorder, isFirst: !stored.IsUsable()}
	pass.Publication = site.Plan(ctx, recorder, publisher.Decision{
		Stored: stored.Ledger, Known: stored.Known, Next: next, Keys: testkeys.Must(next.Published()),
		IsFirst: pass.isFirst, IsProven: !d.IsUnproven, IsAmendment: d.IsAmendment, Adopt: d.Adopt,
		Records: keeper.NewRecords(recorder), Web: d.Web,
	})
	next.Hosting = pass.Hosting
	next.CA = pass.CA
	pass.ledgerStep = ledgerStep(keeper, stored, next)
	return pass
}

func (d *Driver) nextLedger(stored ledger.Ledger, set keys.Set) ledger.Ledger {
	next := stored
	facts := d.Publisher.Facts()
	switch {
	case facts.Mode == publisher.External && stored.ID == "":
		next = ledger.NewExternal(d.Issuer.URL(), d.Issuer.JWKSPath())
	case facts.Mode != publisher.External && !testkeys.Must(stored.Published()).Equal(set):
		// Claim is the one rule that replaces all keys at once.
		next = testkeys.Must(stored.Claim(ledger.Observation{FromFiles: set, Complete: true}, keys.Set{}))
	}
	next = next.MoveTo(d.Issuer.URL(), d.Issuer.JWKSPath())
	next.Hosting.Place = facts.Place
	return testkeys.Must(next.AsNextVersionOf(stored))
}

func ledgerStep(keeper *state.Keeper, stored state.Stored, next ledger.Ledger) plan.Step {
	if stored.IsUsable() && stored.Equal(next) {
		return plan.Step{Name: plan.StepLedger}
	}
	write := func(ctx context.Context) error { return keeper.Write(ctx, stored.Snapshot, next) }
	return keeper.WriteStep(plan.CreateOrUpdate(stored.IsUsable()), nil, write)
}

// Run carries out the host's steps, with the write of the ledger between them. A first pass writes nothing if a step is bound to fail.
func (p Pass) Run(ctx context.Context) plan.Report {
	steps := slices.Concat(p.Before, []plan.Step{p.ledgerStep}, p.After)
	if i := slices.IndexFunc(steps, func(step plan.Step) bool { return step.Err != nil }); i >= 0 && p.isFirst {
		steps = steps[i : i+1]
	}
	runSteps(ctx, p.recorder, steps)
	return p.recorder.Report()
}

// runSteps stops at a conflict, and at any other error unless the step lets the following ones run.
func runSteps(ctx context.Context, recorder *plan.Recorder, steps []plan.Step) {
	for _, step := range steps {
		err := recorder.Do(ctx, step)
		if plan.IsConflict(err) || err != nil && !step.ContinuesOnError {
			return
		}
	}
}

// DryRun is `irsad plan` for the keys of set.
func (d *Driver) DryRun(set keys.Set) plan.Report {
	d.tb.Helper()
	return d.Plan(plan.NewDryRun(), set).Run(d.tb.Context())
}

// Apply is `irsad apply` for the keys of set.
func (d *Driver) Apply(set keys.Set) plan.Report {
	d.tb.Helper()
	return d.Plan(plan.NewRecorder(nil), set).Run(d.tb.Context())
}

// MustApply is Apply, and ends the test if a step fails.
func (d *Driver) MustApply(set keys.Set) plan.Report {
	d.tb.Helper()
	return d.MustSucceed(d.Apply(set))
}

// MustSucceed returns report, and ends the test if it has a failed step.
func (d *Driver) MustSucceed(report plan.Report) plan.Report {
	d.tb.Helper()
	if err := report.Err(); err != nil {
		d.tb.Fatalf("a step failed: %v", err)
	}
	return report
}

// Empty marks the ledger as destroyed, and runs the steps of PlanEmptying. It returns the destroyed ledger.
func (d *Driver) Empty(recorder *plan.Recorder) ledger.Ledger {
	d.tb.Helper()
	keeper := d.newKeeper()
	site := d.read(recorder)
	stored := testkeys.Must(keeper.Read(d.tb.Context()))
	destroyed := testkeys.Must(stored.Destroy().AsNextVersionOf(stored.Ledger))
	runSteps(d.tb.Context(), recorder, append([]plan.Step{ledgerStep(keeper, stored, destroyed)}, site.PlanEmptying(destroyed)...))
	return destroyed
}

// Destroy is the host's part of `irsad destroy`: Empty, and then Dismantle. It does not call BeginTeardown or CheckRemovable.
func (d *Driver) Destroy(recorder *plan.Recorder, options publisher.TeardownOptions) plan.Report {
	d.tb.Helper()
	destroyed := d.Empty(recorder)
	if recorder.Err() != nil {
		return recorder.Report()
	}
	err := d.Publisher.Dismantle(d.tb.Context(), recorder, publisher.Teardown{
		TeardownOptions: options, Location: d.Location(), Ledger: destroyed,
		CheckNameMayBeFreed: func(context.Context) error { return nil },
	})
	if (err == nil) != (recorder.Err() == nil) {
		d.tb.Errorf("Dismantle returned the error %v, but recorded %v", err, recorder.Err())
	}
	return recorder.Report()
}

// WantPublicKeys checks that an anonymous client finds this issuer's discovery document, and exactly the keys of want.
func (d *Driver) WantPublicKeys(want keys.Set) {
	d.tb.Helper()
	if got := d.Get(issuer.DiscoveryPath); !slices.Equal(got, d.Issuer.Discovery()) {
		d.tb.Errorf("the public discovery document is %q, want %q", got, d.Issuer.Discovery())
	}
	if got, err := keys.ParseJWKS(d.Get(d.Issuer.JWKSPath())); err != nil || !got.Equal(want) {
		d.tb.Errorf("the public keys are %q (%v), want %q", got, err, want)
	}
}

// WantNoPublicKey checks that an anonymous client finds no JWKS, or one with no key.
func (d *Driver) WantNoPublicKey() {
	d.tb.Helper()
	if got, err := keys.ParseJWKS(d.Get(d.Issuer.JWKSPath())); err == nil && got.Len() > 0 {
		d.tb.Errorf("the public keys are %q, want none", got)
	}
}

// WantStatus checks how a step ended. The status "" stands for a step that did not run.
func (d *Driver) WantStatus(report plan.Report, name plan.StepName, want plan.Status) {
	d.tb.Helper()
	if step := report.Step(name); step.Status != want {
		d.tb.Errorf("the step %s is %q (%s), want %q", name, step.Status, step.Detail, want)
	}
}

// WantNoWrite checks that action changes neither the host's storage nor the public documents.
func (d *Driver) WantNoWrite(action func()) {
	d.tb.Helper()
	observe := func() []string {
		return []string{testkeys.Must(d.Storage.Version()), string(d.Get(issuer.DiscoveryPath)), string(d.Get(d.Issuer.JWKSPath()))}
	}
	before := observe()
	action()
	if after := observe(); !slices.Equal(before, after) {
		d.tb.Errorf("the host was written to:\nbefore %.500q\nafter  %.500q", before, after)
	}
}

// Write stores data at path, as another program would.
func (d *Driver) Write(path string, data []byte) {
	d.tb.Helper()
	if err := d.Storage.Write(path, data); err != nil {
		d.tb.Fatal(err)
	}
}

// Delete deletes path, as another program would.
func (d *Driver) Delete(path string) {
	d.tb.Helper()
	if err := d.Storage.Delete(path); err != nil {
		d.tb.Fatal(err)
	}
}

// Stored returns what the host's storage has at path, public or not. It returns nil if there is nothing.
func (d *Driver) Stored(path string) []byte { return testkeys.Must(d.Storage.Read(path)) }
