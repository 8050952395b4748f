package awsiam

import (
	"strings"
	"testing"
	"time"

	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/owner"
	"github.com/irsad/irsad/internal/plan"
)

func TestWithdrawDeletesOnce(t *testing.T) {
	f := newRegistered(t)
	f.withdraw(plan.Pending)
	wantList(t, "remaining", f.withdraw(plan.Changed).Remaining)
	wantList(t, "recorded", f.ledger().ProviderARNs())
	if f.provider() != nil {
		t.Error("the provider still exists")
	}
	f.withdraw(plan.OK)
}

func TestWithdrawKeepsAProviderThatIsNotItsToDelete(t *testing.T) {
	for name, test := range map[string]struct {
		arrange func(*fixture)
		want    plan.Status
	}{
		"foreign":           {func(f *fixture) { f.addForeignProvider(audience) }, plan.Skipped},
		"adopted":           {func(f *fixture) { f.provider().tags[owner.Managed] = owner.Adopted }, plan.Skipped},
		"another cluster's": {func(f *fixture) { f.provider().tags[owner.ClusterName] = "staging" }, plan.Skipped},
		"another ledger's":  {func(f *fixture) { f.provider().tags[owner.LedgerID] = "another" }, plan.Skipped},
		"--no-iam":          {func(f *fixture) { f.registrar.ObserveOnly = true }, plan.Skipped},
		"denied":            {func(f *fixture) { f.own.writeErr = apiError("AccessDenied") }, plan.Failed},
	} {
		t.Run(name, func(t *testing.T) {
			f := newRegistered(t)
			test.arrange(f)
			wantList(t, "remaining", f.withdraw(test.want).Remaining, f.arn)
			wantList(t, "recorded", f.ledger().ProviderARNs(), f.arn)
		})
	}
}

func TestWithdrawReachesAnAccountThatOnlyTheLedgerNames(t *testing.T) {
	f := newFixture(t)
	further := newFakeAccount("222222222222")
	f.registrar.Accounts = []Account{further.viaRole()}
	f.register(plan.Changed)
	f.registrar.Accounts = nil
	f.registrar.Assume = func(string) (Account, error) { return further.viaRole(), nil }

	further.assumeErr = apiError("AccessDenied")
	result := f.withdraw(plan.Changed)
	wantList(t, "remaining while the role is denied", result.Remaining, further.id.ProviderARN(issuerName))
	wantList(t, "roles while the role is denied", f.ledger().AccountRoles, further.roleARN())
	if result.Err() == nil {
		t.Error("the denied role failed no step")
	}

	further.assumeErr = nil
	wantList(t, "remaining", f.withdraw(plan.OK).Remaining)
	wantList(t, "roles", f.ledger().AccountRoles)
	if len(further.providers) > 0 {
		t.Error("the provider still exists")
	}
}

func TestProviderThatMayYetBeCreatedStaysOnRecord(t *testing.T) {
	f := newFixture(t)
	f.editLedger(func(l ledger.Ledger) ledger.Ledger { return l.BeginCreation(f.arn, "", "a slow process", time.Now()) })
	f.withdraw(plan.OK)
	wantList(t, "recorded", f.ledger().ProviderARNs(), f.arn)
}

func TestWithdrawFindsOtherProvidersOfAFreedBucket(t *testing.T) {
	f := newRegistered(t)
	sameBucket := f.own.id.ProviderARN("oidc.example.com/staging")
	f.own.providers[sameBucket] = &fakeProvider{}
	f.own.providers[f.own.id.ProviderARN("elsewhere.example.com")] = &fakeProvider{}
	wantList(t, "remaining while the bucket stays", f.withdraw(plan.Changed).Remaining)

	f.withdrawal.IsInDeletedBucket = func(url string) bool { return strings.HasPrefix(url, "https://oidc.example.com/") }
	wantList(t, "remaining", f.withdraw(plan.OK).Remaining, sameBucket)
}

func TestRolesThatCannotBeListedAreOnlyAWarning(t *testing.T) {
	f := newRegistered(t)
	wantWarnings(t, f.withdraw(plan.Pending).Report)
	f.withdrawal.ListRoles = true
	wantWarnings(t, f.withdraw(plan.Changed).Report, plan.RolesUnknown)
}
