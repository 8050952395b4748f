package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/irsad/irsad/internal/account"
	"github.com/irsad/irsad/internal/iam"
	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/owner"
)

func joinAnd(items []string) string { return strings.Join(items, " and ") }

// removeProviders returns the ARNs of those that remain, or may.
func (t *teardown) removeProviders(ctx context.Context) (remaining []string) {
	listsRoles := t.roles == nil
	var seen []string
	var reached []iam.Provider
	remove := func(name StepName, provider iam.Provider, roleARN string, err error) {
		if slices.Contains(seen, provider.ARN) {
			return
		}
		seen, reached = append(seen, provider.ARN), append(reached, provider)
		if err != nil {
			t.fail(name, err)
		} else if listsRoles {
			t.listRoles(ctx, provider)
		}
		if err != nil || !t.removeProvider(ctx, name, provider, roleARN) {
			remaining = append(remaining, provider.ARN)
		}
	}

	switch {
	case t.Member != nil && t.NoIAM:
	case t.Member != nil:
		t.memberProviders(ctx, remove)
	// With --no-iam and no account in sight, the issuer need not be for AWS at all.
	case t.result.Caller != "" || t.AWS.NamesAccount():
		own, err := t.AWS.Account(ctx)
		remove(StepProvider, t.providerAt(t.IAM, own.ProviderARN(t.issuer().Name())), "", err)
	}
	for _, roleARN := range slices.Concat(t.accountRoles(), t.ledger.AccountRoles) {
		other, err := t.Assume(roleARN)
		if err != nil {
			t.fail(StepLedger, fmt.Errorf("the ledger %s: %w", t.Ledger, err))
			continue
		}
		if !slices.Contains(seen, other.ProviderARN(t.issuer().Name())) {
			provider, err := t.providerIn(ctx, other)
			remove(accountStep(other.ID), provider, roleARN, err)
		}
	}
	for _, thumbprint := range t.ledger.Thumbprints {
		arn := thumbprint.ProviderARN
		switch {
		case slices.Contains(seen, arn):
		case strings.HasSuffix(arn, ":oidc-provider/"+t.issuer().Name()):
			remaining = append(remaining, arn)
			t.keep("the provider %s, to which no --account-role leads", arn)
		case !isGone(ctx, arn, reached):
			t.keep("the provider %s, unless it is gone already: it is that of this issuer's former URL", arn)
			if t.DeleteBucket { // that URL leads to the bucket, too
				remaining = append(remaining, arn)
			}
		}
		seen = append(seen, arn)
	}
	return remaining
}

// isGone asks with the client of another provider in the same account. With no answer, it may be there.
func isGone(ctx context.Context, arn string, reached []iam.Provider) bool {
	inAccount, _, _ := strings.Cut(arn, "/")
	i := slices.IndexFunc(reached, func(p iam.Provider) bool { return p.Client != nil && strings.HasPrefix(p.ARN, inAccount+"/") })
	if i < 0 {
		return false
	}
	state, err := iam.Provider{Client: reached[i].Client, ARN: arn}.Read(ctx)
	return err == nil && !state.Exists
}

func (t *teardown) listRoles(ctx context.Context, provider iam.Provider) {
	roles, err := provider.Roles(ctx)
	if t.roles = append(t.roles, roles...); err != nil {
		t.warn(RolesUnknown, fmt.Sprintf("the roles that trust %s could not be listed: %s", provider.ARN, account.Plain(err)))
	}
}

// removeProvider reports whether it is gone, or in a plan, whether it will be.
func (t *teardown) removeProvider(ctx context.Context, name StepName, provider iam.Provider, roleARN string) bool {
	var stays bool
	err := t.untilSettled(ctx, func() error {
		step := Step{Name: name, Detail: provider.ARN}
		state, err := provider.Read(ctx)
		reason := t.reasonToKeep(state, roleARN == "")
		switch {
		case err != nil:
			step.err = fmt.Errorf("%s: %w", provider.ARN, err)
		case !state.Exists:
			step.Detail += " does not exist"
		case reason != "":
			stays, step.Status, step.Detail = true, Skipped, provider.ARN+" stays, as "+reason
			t.keep("the provider %s, as %s", provider.ARN, reason)
		default:
			step.Changes = []Change{{Action: Delete, Resource: "provider", Name: provider.ARN, do: func(ctx context.Context) error { return deleteProvider(ctx, provider) }}}
		}
		return t.carryOut(ctx, step)
	})
	if err != nil || stays {
		return false
	}
	forget := func(l ledger.Ledger, _ time.Time) ledger.Ledger { return l.WithoutProvider(provider.ARN, roleARN) }
	if t.hasLedger() && !forget(t.ledger, t.storeTime).Equal(t.ledger) {
		// A record that stays only has the next teardown look again.
		_, _ = t.execute(ctx, Change{do: func(ctx context.Context) error { return t.editLedger(ctx, forget) }})
	}
	return true
}

func (t *teardown) reasonToKeep(state iam.State, isOwnAccount bool) string {
	name, tagged := t.Sources.ClusterName, state.Tag(owner.ClusterName)
	switch {
	case state.Tag(owner.Managed) != owner.Created:
		return "irsad did not create it"
	case isOwnAccount && t.NoIAM:
		return "--no-iam leaves it to someone else"
	case name != "" && tagged != "" && name != tagged:
		return fmt.Sprintf("it is tagged for the cluster %q", tagged)
	}
	return ""
}

// deleteProvider is done only once IAM, which is eventually consistent, no longer shows it.
func deleteProvider(ctx context.Context, provider iam.Provider) error {
	err := provider.Delete(ctx)
	for deadline := time.Now().Add(settleTime); err == nil; {
		var state iam.State
		if state, err = provider.Read(ctx); err == nil && !state.Exists {
			return nil
		}
		if err == nil && (time.Now().After(deadline) || !pause(ctx, 500*time.Millisecond)) {
			err = errors.New("it is still there after its deletion; stop whatever makes it again, and run this again")
		}
	}
	return fmt.Errorf("%s: %w", provider.ARN, err)
}
