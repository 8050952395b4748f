package awsiam

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/irsad/irsad/internal/aws/iam"
	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/owner"
	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/readback"
	"github.com/irsad/irsad/internal/state"
	"github.com/irsad/irsad/internal/trust"
	"github.com/irsad/irsad/issuer"
	"github.com/irsad/irsad/publisher"
)

func TestRegisterCreatesOnce(t *testing.T) {
	f := newFixture(t)
	f.register(plan.Pending)
	wantList(t, "recorded by a dry run", f.ledger().ProviderARNs())

	result := f.register(plan.Changed)
	if !result.IsTrusted || result.ProviderARN != f.arn {
		t.Errorf("got %+v", result.Registration)
	}
	wantList(t, "audiences", f.provider().audiences, audience)
	wantList(t, "thumbprints", f.provider().thumbprints, hostThumbprint)
	if tags := f.provider().tags; tags[owner.Managed] != owner.Created || tags[owner.LedgerID] != f.ledger().Tag() {
		t.Errorf("got the tags %v", tags)
	}
	wantList(t, "recorded", f.ledger().ProviderARNs(), f.arn)

	steady := f.register(plan.OK)
	wantWarnings(t, steady.Report)
	if changes := steady.Changes(); len(changes) > 0 {
		t.Errorf("a second pass made the changes %v", changes)
	}
}

func TestNoNewTrustWithoutReadBack(t *testing.T) {
	// A skipped read-back is that of a server which cannot reach its own URL.
	for readBack, want := range map[plan.Status]plan.Status{plan.Failed: plan.Skipped, plan.Skipped: plan.Failed} {
		t.Run(string(readBack), func(t *testing.T) {
			f := newFixture(t)
			f.request.ReadBack = readback.Result{Status: readBack}
			if f.register(want).IsTrusted {
				t.Error("a missing provider counts as trusted")
			}

			f = newRegistered(t)
			f.request.ReadBack = readback.Result{Status: readBack}
			f.request.Audiences = []string{audience, "vault"}
			f.register(want)
		})
	}
}

func TestNoProviderIsCreatedAfterATeardown(t *testing.T) {
	f := newFixture(t)
	f.editLedger(ledger.Ledger.Withdraw)
	if err := f.register(plan.Failed).Err(); !errors.Is(err, state.ErrDestroyed) {
		t.Errorf("got %v", err)
	}
}

func TestCreationIsOnRecordUntilIAMAnswers(t *testing.T) {
	for name, test := range map[string]struct {
		answer        error
		status        plan.Status
		staysOnRecord bool
	}{
		"created":   {nil, plan.Changed, false},
		"refused":   {apiError("AccessDenied"), plan.Failed, false},
		"no answer": {errors.New("connection reset"), plan.Failed, true},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.own.writeErr = test.answer
			f.own.beforeCreate = func() {
				if !f.ledger().IsBeingCreated(f.arn, time.Now()) {
					t.Error("IAM was called before the ledger had the attempt")
				}
			}
			f.register(test.status)
			if got := f.ledger().IsBeingCreated(f.arn, time.Now()); got != test.staysOnRecord {
				t.Errorf("IsBeingCreated is %t afterwards", got)
			}
		})
	}
}

func TestLosingTheRaceToCreateIsNoFailure(t *testing.T) {
	f := newFixture(t)
	f.own.beforeCreate = func() { f.addForeignProvider(audience) }
	f.register(plan.OK)
}

func TestRegisterRepairsAndKeepsWhatOthersAdded(t *testing.T) {
	f := newRegistered(t)
	f.provider().audiences = []string{"vault"}
	f.provider().thumbprints = []string{otherThumbprint}
	f.register(plan.Changed)
	wantList(t, "audiences", f.provider().audiences, "vault", audience)
	wantList(t, "thumbprints", f.provider().thumbprints, otherThumbprint, hostThumbprint)
}

func TestDeniedWriteIsAWarningOnlyForTags(t *testing.T) {
	f := newRegistered(t)
	f.own.writeErr = apiError("AccessDenied")
	delete(f.provider().tags, owner.LedgerID)
	recorder := plan.NewRecorder(nil)
	f.registrar.Register(t.Context(), recorder, f.request)
	if err := recorder.Err(); err != nil {
		t.Error(err)
	}
	wantWarnings(t, recorder.Report(), plan.ProviderUntagged)

	f.provider().audiences = nil
	f.register(plan.Failed)
}

func TestOwnThumbprintIsRemovedAfterTheRetention(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newRegistered(t)
		f.readBackWith(issuer.Chain{Anchor: issuer.PrivateCA, Thumbprint: otherThumbprint})
		f.register(plan.Changed)
		passes := time.Tick(retention * 2 / 3) // The clock is synctest's.
		<-passes
		f.register(plan.OK)
		<-passes
		f.register(plan.OK) // The retention is over, so this pass begins the grace period.
		wantList(t, "thumbprints in the grace period", f.provider().thumbprints, hostThumbprint, otherThumbprint)
		<-passes
		f.register(plan.Changed)
		wantList(t, "thumbprints after the retention", f.provider().thumbprints, otherThumbprint)
	})
}

func TestThumbprintsOfANewProvider(t *testing.T) {
	private := issuer.Chain{Anchor: issuer.PrivateCA, Thumbprint: hostThumbprint}
	both := []string{otherThumbprint, hostThumbprint}
	inDoubt := []plan.WarningID{plan.ThumbprintInDoubt}
	for name, test := range map[string]struct {
		chain       issuer.Chain
		given, want []string
		none        bool
		warnings    []plan.WarningID
	}{
		"given":                     {chain: private, given: both, want: both},
		"given, without the host's": {chain: private, given: []string{otherThumbprint}, want: []string{otherThumbprint}, warnings: inDoubt},
		"turned off":                {chain: private, none: true},
		"perhaps a proxy's":         {chain: issuer.Chain{Anchor: issuer.SystemStore}, warnings: inDoubt},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.readBackWith(test.chain)
			f.registrar.Thumbprints = test.given
			f.registrar.NoThumbprints = test.none
			wantWarnings(t, f.register(plan.Changed).Report, test.warnings...)
			wantList(t, "thumbprints", f.provider().thumbprints, test.want...)
		})
	}
}

func TestChainThatEndsInAnUnverifiedCertificateIsRefused(t *testing.T) {
	f := newFixture(t)
	f.readBackWith(issuer.Chain{Anchor: issuer.PrivateCA})
	f.register(plan.Failed)
}

func TestForeignProviderIsChangedOnlyAfterAdoption(t *testing.T) {
	f := newFixture(t)
	f.addForeignProvider(audience)
	if !f.register(plan.OK).IsTrusted {
		t.Error("a foreign provider that works does not count as trusted")
	}
	f.provider().thumbprints = []string{otherThumbprint}
	f.register(plan.Failed)

	f.request.Adopt = f.registrar.Steps()
	wantList(t, "settled", f.register(plan.Changed).Settled, plan.StepProvider)
	wantList(t, "thumbprints", f.provider().thumbprints, otherThumbprint, hostThumbprint)
	if got := f.provider().tags[owner.Managed]; got != owner.Adopted {
		t.Errorf("the provider is tagged %q", got)
	}
}

func TestAdoptedProviderGetsOnlyChosenAudiences(t *testing.T) {
	f := newFixture(t)
	f.addForeignProvider("vault")
	f.request.Adopt = f.registrar.Steps()
	result := f.register(plan.Changed)
	wantWarnings(t, result.Report, plan.AudiencesKept)
	wantList(t, "the issuer's audiences", result.Audiences, "vault")
	wantList(t, "the provider's audiences", f.provider().audiences, "vault")

	f.registrar.AreAudiencesChosen = true
	wantWarnings(t, f.register(plan.Changed).Report)
	wantList(t, "the provider's audiences", f.provider().audiences, "vault", audience)
}

func TestProviderOfAnotherServerRequiresAdoption(t *testing.T) {
	f := newRegistered(t)
	f.request.Host.Mode = publisher.Served
	f.provider().tags[owner.LedgerID] = "another"
	if err := f.register(plan.Failed).Err(); !errors.Is(err, trust.ErrServedElsewhere) {
		t.Errorf("got %v", err)
	}
	f.request.Adopt = f.registrar.Steps()
	f.register(plan.Changed)
}

func TestProviderThatContradictsTheLedgerIsLeftAlone(t *testing.T) {
	f := newRegistered(t)
	f.provider().audiences = nil
	f.request.IsContradictedBy = func(ledger.ProviderTags) bool { return true }
	if f.register("").IsTrusted {
		t.Error("the provider counts as trusted")
	}
}

func TestNoIAMOnlyNamesTheProvider(t *testing.T) {
	f := newFixture(t)
	f.registrar.ObserveOnly = true
	if got := f.register("").ProviderARN; got != f.arn {
		t.Errorf("got %q", got)
	}
}

func TestFailingAccountDoesNotHoldUpTheOthers(t *testing.T) {
	f := newFixture(t)
	broken := newFakeAccount("222222222222")
	broken.assumeErr = apiError("AccessDenied")
	working := newFakeAccount("333333333333")
	f.registrar.Accounts = []Account{broken.viaRole(), working.viaRole()}

	result := f.register(plan.Changed)
	steps := []plan.Status{result.Status("account/222222222222"), result.Status("account/333333333333")}
	wantList(t, "steps", steps, plan.Failed, plan.Changed)
	wantList(t, "accounts", []plan.Status{result.Accounts[0].Status, result.Accounts[1].Status}, plan.Failed, plan.Changed)
	wantList(t, "providers", []int{len(broken.providers), len(working.providers)}, 0, 1)
}

func TestMemberWarnsNearTheProviderQuota(t *testing.T) {
	for quota, want := range map[int][]plan.WarningID{1: {plan.ProviderQuota}, 2: nil} {
		f := newFixture(t)
		f.registrar.Member = &Member{HasCluster: true, Identity: "irsad", Counter: &iam.ProviderCounter{}, ProviderQuota: quota}
		wantWarnings(t, f.register(plan.Changed).Report, want...)
		wantList(t, "identities", f.ledger().Member.Identities, "irsad")
		wantWarnings(t, f.register(plan.OK).Report) // Only the pass that creates a provider warns.
	}
}
