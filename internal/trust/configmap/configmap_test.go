package configmap

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/kube/client"
	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/owner"
	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/state"
	"github.com/irsad/irsad/internal/store/storetest"
	"github.com/irsad/irsad/internal/testkeys"
	"github.com/irsad/irsad/internal/trust"
	"github.com/irsad/irsad/issuer"
)

const (
	issuerURL   = "https://oidc.example.com/prod"
	providerARN = "arn:aws:iam::111111111111:oidc-provider/oidc.example.com/prod"
	policyKey   = "trust-policy.json"
)

// A fakeCluster holds at most one ConfigMap.
type fakeCluster struct {
	stored            *corev1.ConfigMap
	getErr, deleteErr error
	// beforeSave, if set, runs once in place of the next Save, which then fails with a conflict.
	beforeSave func()
}

func (c *fakeCluster) Get(_ context.Context, _ string, _ kube.ObjectName, into client.Object) (bool, error) {
	if c.getErr != nil || c.stored == nil {
		return false, c.getErr
	}
	c.stored.DeepCopyInto(into.(*corev1.ConfigMap))
	return true, nil
}

func (c *fakeCluster) Save(_ context.Context, _ string, object client.Object) error {
	if otherWrite := c.beforeSave; otherWrite != nil {
		c.beforeSave = nil
		otherWrite()
		return plan.Conflict(errors.New("the object has been modified"))
	}
	c.stored = object.(*corev1.ConfigMap).DeepCopy()
	return nil
}

func (c *fakeCluster) Delete(context.Context, string, client.Object) error {
	if c.deleteErr == nil {
		c.stored = nil
	}
	return c.deleteErr
}

func (*fakeCluster) RedactIssuer(url string) string { return url }

type fixture struct {
	fakeCluster
	t       *testing.T
	keeper  *state.Keeper
	content trust.ConfigMapContent
	// markedLedgers are the Secrets that Remove has asked to mark.
	markedLedgers []kube.ObjectName
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	iss := testkeys.Must(issuer.New(issuerURL, "keys.json"))
	return &fixture{
		t: t,
		keeper: &state.Keeper{
			Storage: state.Storage{Ledger: &storetest.Memory{}}, Memory: &state.Memory{}, Issuer: func() issuer.Issuer { return iss },
		},
		content: trust.ConfigMapContent{IssuerURL: issuerURL, ProviderARN: providerARN, Audiences: []string{"sts.amazonaws.com"}},
	}
}

// newWritten returns a fixture whose ConfigMap irsad has created.
func newWritten(t *testing.T) *fixture {
	t.Helper()
	f := newFixture(t)
	f.write(plan.Changed)
	return f
}

func (f *fixture) configMap() ConfigMap {
	return ConfigMap{Cluster: &f.fakeCluster, Name: kube.ObjectName{Namespace: "default", Name: "trust"}}
}

// run requires the step's status. Unless that is Changed, it also requires that the ConfigMap stays as it was.
func (f *fixture) run(want plan.Status, command func(*plan.Recorder)) *plan.Recorder {
	f.t.Helper()
	recorder := plan.NewRecorder(nil)
	if want == plan.Pending {
		recorder = plan.NewDryRun()
	}
	before := f.stored.DeepCopy()
	command(recorder)
	if step := recorder.Report().Step(plan.StepConfigMap); step.Status != want {
		f.t.Fatalf("the step is %q, want %q: %s", step.Status, want, step.Detail)
	}
	if diff := cmp.Diff(before, f.stored); (diff != "") != (want == plan.Changed) {
		f.t.Fatalf("the step is %q, and the change to the ConfigMap is %q", want, diff)
	}
	return recorder
}

// write makes a dry run if want is Pending. So does remove.
func (f *fixture) write(want plan.Status) *plan.Recorder {
	f.t.Helper()
	return f.run(want, func(recorder *plan.Recorder) {
		f.content.Records = f.keeper.NewRecords(recorder)
		if err := f.configMap().Write(f.t.Context(), recorder, f.content); (err != nil) != (want == plan.Failed) {
			f.t.Errorf("Write returned %v", err)
		}
	})
}

func (f *fixture) remove(want plan.Status) *plan.Recorder {
	f.t.Helper()
	return f.run(want, func(recorder *plan.Recorder) {
		f.configMap().Remove(f.t.Context(), recorder, issuerURL, func(secret kube.ObjectName) {
			f.markedLedgers = append(f.markedLedgers, secret)
		})
	})
}

func (f *fixture) wantKeys(want ...string) {
	f.t.Helper()
	if got := slices.Sorted(maps.Keys(f.stored.Data)); !slices.Equal(got, want) {
		f.t.Errorf("got the keys %q, want %q", got, want)
	}
}

func TestWriteCreatesOnce(t *testing.T) {
	f := newFixture(t)
	f.write(plan.Pending)
	f.write(plan.Changed)
	f.wantKeys("issuer-url", "provider-arn", "trust-policy-strict.json", policyKey)
	if f.stored.Labels[owner.Managed] != owner.Created || !strings.Contains(f.stored.Data[policyKey], providerARN) {
		t.Errorf("got %+v", f.stored)
	}
	f.write(plan.OK)
}

func TestWriteNamesOnlyTheGivenProviders(t *testing.T) {
	f := newFixture(t)
	f.content.ProviderARN = ""
	f.content.Accounts = []trust.AccountStatus{{ID: "222222222222", ProviderARN: strings.ReplaceAll(providerARN, "1", "2")}}
	f.write(plan.Changed)
	f.wantKeys("issuer-url", "provider-arn-222222222222", "trust-policy-222222222222.json", "trust-policy-strict-222222222222.json")
	f.remove(plan.Changed)
	if f.stored != nil {
		t.Errorf("Remove took these keys for someone else's: %v", f.stored.Data)
	}
}

func TestWriteRepairsAndKeepsAConcurrentEdit(t *testing.T) {
	f := newWritten(t)
	want := maps.Clone(f.stored.Data)
	want["notes"] = "theirs"
	f.stored.Data[policyKey] = "{}"
	f.beforeSave = func() { f.stored.Data["notes"] = "theirs" }
	f.write(plan.Changed)
	if diff := cmp.Diff(want, f.stored.Data); diff != "" {
		t.Error(diff)
	}
}

func TestWriteRefusesToRepairAnImmutableConfigMap(t *testing.T) {
	f := newWritten(t)
	f.stored.Immutable = new(true)
	f.write(plan.OK)
	f.stored.Data[policyKey] = "{}"
	f.write(plan.Failed)
}

func TestForeignConfigMapRequiresAdoption(t *testing.T) {
	f := newFixture(t)
	f.stored = &corev1.ConfigMap{Data: map[string]string{policyKey: "{}"}}
	f.write(plan.Failed)
	f.remove(plan.OK)

	f.content.Adopt = true
	f.write(plan.Changed)
	if got := f.stored.Labels[owner.Managed]; got != owner.Adopted {
		t.Errorf("the label is %q", got)
	}
	if kept := f.remove(plan.OK).Kept(); len(kept) != 1 {
		t.Errorf("the adopted ConfigMap is not listed as kept: %q", kept)
	}
}

func TestConfigMapOfAnotherIssuerRequiresAdoption(t *testing.T) {
	f := newWritten(t)
	f.content.IssuerURL = "https://oidc.example.com/staging"
	f.write(plan.Failed)
	f.content.Adopt = true
	f.write(plan.Changed)
	f.remove(plan.OK) // This is the teardown of the first issuer.
}

func TestWriteDoesNotUndoATeardown(t *testing.T) {
	f := newFixture(t)
	testkeys.Must(f.keeper.Edit(t.Context(), state.Always(func(l ledger.Ledger, _ time.Time) ledger.Ledger { return l.Withdraw() })))
	if err := f.write(plan.Failed).Err(); !errors.Is(err, state.ErrDestroyed) {
		t.Errorf("got %v", err)
	}
}

func TestUnreachableClusterFailsWriteButNotRemove(t *testing.T) {
	f := newWritten(t)
	f.getErr = errors.New("connection refused")
	f.write(plan.Failed)
	f.remove(plan.Skipped)
}

func TestRemoveDeletesOnce(t *testing.T) {
	f := newWritten(t)
	f.remove(plan.Pending)
	f.remove(plan.Changed)
	if f.stored != nil || len(f.markedLedgers) > 0 {
		t.Errorf("left %+v, and marked %v", f.stored, f.markedLedgers)
	}
	f.remove(plan.OK)
}

func TestRemoveKeepsTheKeysOfOthers(t *testing.T) {
	f := newWritten(t)
	f.stored.Data["notes"] = "theirs"
	f.remove(plan.Changed)
	f.wantKeys("notes")
	f.content.IssuerURL = "https://oidc.example.com/staging"
	f.write(plan.Changed) // Another issuer may now use the ConfigMap.
}

func TestRemoveEmptiesOnlyIfDeletionIsForbidden(t *testing.T) {
	f := newWritten(t)
	f.deleteErr = errors.New("connection reset")
	f.remove(plan.Failed)
	f.deleteErr = apierrors.NewForbidden(corev1.Resource(resource), "trust", errors.New("no RBAC rule"))
	f.remove(plan.Changed)
	f.wantKeys()
}

func TestRemoveMarksTheFirstRecordedLedger(t *testing.T) {
	f := newWritten(t)
	f.content.Ledger = "secret://kube-system/first"
	f.write(plan.Changed)
	f.content.Ledger = "secret://kube-system/second"
	f.write(plan.OK)
	f.remove(plan.Changed)
	if want := []kube.ObjectName{{Namespace: "kube-system", Name: "first"}}; !slices.Equal(f.markedLedgers, want) {
		t.Errorf("marked %v", f.markedLedgers)
	}
}
