package reconcile

import (
	"context"
	"errors"
	"fmt"

	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/state"
	"github.com/irsad/irsad/internal/trust"
	"github.com/irsad/irsad/publisher"
)

// A Teardown is the outcome of `irsad destroy`, and its JSON.
type Teardown struct {
	// IssuerURL is "" if the host never named the issuer.
	IssuerURL string `json:"issuer_url"`
	// Done is whether nothing is left that the teardown was to remove.
	Done bool `json:"done"`
	// Roles are the IAM roles that trust the issuer, in the accounts where they could be listed. A teardown changes none of them.
	Roles []trust.Role `json:"roles"`
	// Kept says what stays, and why.
	Kept []string `json:"kept"`
	plan.Report
}

// PlanTeardown works out what Destroy would do, and changes nothing. An error means that Destroy would refuse to begin.
func (r *Reconciler) PlanTeardown(ctx context.Context, options publisher.TeardownOptions) (Teardown, error) {
	t := &teardown{pass: r.newPass(plan.NewDryRun()), TeardownOptions: options, listsRoles: true}
	return t.run(ctx)
}

// Destroy takes the issuer down. It takes the roles from an earlier plan, which may be zero, as listing them is slow.
func (r *Reconciler) Destroy(ctx context.Context, planned Teardown, options publisher.TeardownOptions, progress func(plan.Step)) (
	Teardown, error,
) {
	t := &teardown{pass: r.newPass(plan.NewRecorder(progress)), TeardownOptions: options, roles: planned.Roles}
	return t.run(ctx)
}

// A teardown is one run of PlanTeardown or Destroy.
type teardown struct {
	*pass
	publisher.TeardownOptions
	listsRoles bool
	roles      []trust.Role
	// movedReason is set if the issuer is live on another host. Only this old host is then emptied: the providers and the ConfigMap stay.
	movedReason error
	// hasStoredLedger is whether the store has a ledger, in which a running daemon would see the teardown's mark.
	hasStoredLedger bool
}

// run is a pass in reverse. Trust goes before hosting, so that no provider ever leads to a name that a stranger could claim.
func (t *teardown) run(ctx context.Context) (Teardown, error) {
	if err := t.checkMayBegin(ctx); err != nil {
		return Teardown{}, err
	}
	var result Teardown
	var remainingProviders []string
	if !t.location().IsUnnamed { // No provider can exist for an issuer that has no name.
		// The mark comes first, or a running daemon would take the deletions for drift and undo them.
		err := t.markLedger(ctx)
		if errors.Is(err, ledger.ErrOtherCluster) || errors.Is(err, ledger.ErrOtherMember) {
			return Teardown{}, err
		}
		remainingProviders = t.removeTrust(ctx)
		result.IssuerURL = t.Issuer().URL()
	}
	t.removeHosting(ctx, remainingProviders)
	t.releaseFleetQuota(ctx)
	t.saveSpares(ctx)

	result.Report = t.recorder.Report()
	result.Done = result.Err() == nil
	result.Roles = append([]trust.Role{}, t.roles...)
	result.Kept = t.recorder.Kept()
	return result, nil
}

// removeTrust deletes the ConfigMap and the providers. It returns the ARNs of the providers that remain or could not be checked.
func (t *teardown) removeTrust(ctx context.Context) []string {
	if t.movedReason != nil {
		t.recorder.Skip(plan.StepProvider, "the providers stay, as "+t.movedReason.Error())
		t.recorder.Keepf("the providers and the ConfigMap, as %v", t.movedReason)
		return nil
	}
	if t.ConfigMap != nil {
		t.ConfigMap.Remove(ctx, t.recorder, t.Issuer().URL(), func(secret kube.ObjectName) { t.markDaemonsLedger(ctx, secret) })
	}
	if !t.Keeper.HoldsKeys && !t.hasStoredLedger {
		t.recorder.Warnf(plan.Unmarked, "these settings lead to no ledger that irsad has kept for this issuer, "+
			"so a running irsad would make the provider again; stop it first, or pass its --state or --state-dir")
	}

	withdrawal := trust.Withdrawal{
		Issuer: t.Issuer(), Host: t.Publisher.Facts(), Web: t.Client(), Records: t.records, ListRoles: t.listsRoles, Forget: t.forgetProviders,
	}
	if t.DeleteBucket {
		withdrawal.IsInDeletedBucket = t.Publisher.HasAddress
	}
	withdrawn := t.Registrar.Withdraw(ctx, t.recorder, withdrawal)
	t.roles = append(t.roles, withdrawn.Roles...)
	return withdrawn.Remaining
}

func (t *teardown) forgetProviders(ctx context.Context, forget state.Edit) {
	if !t.records.HasLedger() || t.hasLedgerFailed() {
		return
	}
	// A record that stays only makes the next teardown look for that provider again.
	_ = t.recorder.DoUnlisted(ctx, func(ctx context.Context) error {
		_, err := t.Keeper.Edit(ctx, forget)
		return err
	})
}

// hasLedgerFailed reports whether the ledger could not be read or marked. Trust may then go, but hosting may not.
func (t *teardown) hasLedgerFailed() bool { return t.recorder.Status(plan.StepLedger) == plan.Failed }

// releaseFleetQuota stops counting a fleet's member against its namespace's quota, but only if the whole teardown has succeeded.
func (t *teardown) releaseFleetQuota(ctx context.Context) {
	if t.Member == nil || t.recorder.Err() != nil {
		return
	}
	if err := t.recorder.DoUnlisted(ctx, t.Member.Release); err != nil {
		t.recorder.Fail(plan.StepLedger, err)
	}
}

// CheckNoKeysHosted fails if the host has a JWKS with keys. Call it for a fleet's member that has no ledger,
// because the ledger may have been lost while AWS still trusts the issuer.
func (r *Reconciler) CheckNoKeysHosted(ctx context.Context) error {
	if r.mode() != publisher.Stored {
		return nil
	}
	site, err := r.Publisher.Read(ctx, plan.NewDryRun(), r.location())
	if err != nil {
		return err
	}
	if hosted := site.Hosted(); hosted.Keys.Len() > 0 {
		return fmt.Errorf("%s still has keys, but there is no ledger to say which accounts trust it; "+
			"restore %s, or delete the providers and that document yourself", hosted.Where, r.Storage.Ledger)
	}
	return nil
}
