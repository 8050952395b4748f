package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/irsad/irsad/internal/aws/iam"
	"github.com/irsad/irsad/internal/aws/session"
	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/owner"
	"github.com/irsad/irsad/issuer"
)

func joinAnd(items []string) string { return strings.Join(items, " and ") }

// removeProviders returns the ARNs of those that remain, or may. One of a former URL
// gets no key from an emptied JWKS, so it counts only where the bucket's name is to be freed.
func (t *teardown) removeProviders(ctx context.Context) (remaining []string) {
	listsRoles := t.roles == nil
	providers := t.providersOf(ctx, t.ledger)
	var gone []knownProvider
	for _, provider := range providers {
		if provider.err == nil && listsRoles {
			t.listRoles(ctx, provider)
		}
		switch {
		case t.removeProvider(ctx, provider):
			gone = append(gone, provider)
		case provider.ARN != "" && (!provider.isFormer || t.DeleteBucket):
			remaining = append(remaining, provider.ARN)
		}
	}
	t.forget(ctx, providers, gone)
	if t.DeleteBucket {
		remaining = append(remaining, t.unrecordedProviders(ctx, providers)...)
	}
	return remaining
}

func (t *teardown) listRoles(ctx context.Context, provider knownProvider) {
	roles, err := provider.Roles(ctx)
	t.roles = append(t.roles, roles...)
	if err != nil {
		t.warn(RolesUnknown, fmt.Sprintf("the roles that trust %s could not be listed: %s", provider.ARN, plan.Message(err)))
	}
}

// removeProvider reports whether it is gone, or in a plan, whether it will be.
func (t *teardown) removeProvider(ctx context.Context, provider knownProvider) bool {
	name := provider.step
	if provider.isFormer {
		name = StepName("former-provider/" + strings.TrimPrefix(provider.ARN, "arn:"))
	}
	switch {
	case errors.Is(provider.err, errNoWay):
		t.keep("the provider %s, unless it is gone already: %v", provider.ARN, provider.err)
		return false
	case provider.err != nil:
		t.fail(provider.step, provider.err)
		return false
	}
	var reason string
	err := t.untilSettled(ctx, func() error {
		step := Step{Name: name, Detail: provider.ARN}
		state, err := provider.Read(ctx)
		reason = t.reasonToKeep(ctx, provider, state, err)
		switch {
		case reason != "":
			step.Status, step.Detail = Skipped, provider.ARN+" stays, as "+reason
			t.keep("the provider %s, as %s", provider.ARN, reason)
		case err != nil:
			step.err = fmt.Errorf("%s: %w", provider.ARN, err)
		case !state.Exists:
			step.Detail += " does not exist"
		default:
			remove := func(ctx context.Context) error { return deleteProvider(ctx, provider.Provider) }
			step.Changes = []Change{{Action: Delete, Resource: "provider", Name: provider.ARN, do: remove}}
		}
		return t.carryOut(ctx, step)
	})
	return err == nil && reason == ""
}

func (t *teardown) reasonToKeep(ctx context.Context, provider knownProvider, state iam.State, readErr error) string {
	name, tagged, ledgerTag := t.Sources.ClusterName, state.Tag(owner.ClusterName), state.Tag(owner.LedgerID)
	switch {
	case provider.isFormer && session.IsAccessDenied(readErr):
		return "it is that of a former URL, which these permissions do not cover"
	case readErr != nil || !state.Exists:
		return ""
	case state.Tag(owner.Managed) != owner.Created:
		return "irsad did not create it"
	case t.Member == nil && provider.roleARN == "" && t.NoIAM:
		return "--no-iam leaves it to someone else"
	case name != "" && tagged != "" && name != tagged:
		return fmt.Sprintf("it is tagged for the cluster %q", tagged)
	case t.Host != nil && t.hasLedger() && t.ledger.IsOtherThan(ledgerTag):
		return "it is kept from another ledger"
	case provider.isFormer && t.hostsOthersKeys(ctx, provider.IssuerURL):
		return "its URL is another issuer's by now"
	}
	return ""
}

func (t *teardown) hostsOthersKeys(ctx context.Context, url string) bool {
	iss, err := issuer.New(url, t.issuer().JWKSPath())
	if err != nil {
		return false
	}
	public, err := t.web.fetch(ctx, iss, t.trust())
	return err == nil && !slices.ContainsFunc(public.Keys.Keys(), t.ledger.Knows)
}

// forget keeps the record of a provider that a slow process may yet create, and the way to its account.
func (t *teardown) forget(ctx context.Context, all, gone []knownProvider) {
	if !t.hasLedger() || t.result.Has(Failed, StepLedger) {
		return
	}
	forget := func(l ledger.Ledger, now time.Time) ledger.Ledger {
		if !l.IsLeaving() || l.Owner.Term != t.ledger.Owner.Term {
			return l // Someone has brought the issuer back meanwhile.
		}
		// A provider that was recorded after the teardown began may have been made after it was looked for.
		isDone := func(p knownProvider) bool {
			isGone := slices.ContainsFunc(gone, func(other knownProvider) bool { return other.ARN == p.ARN })
			return isGone && !t.ledger.IsBeingCreated(p.ARN, t.storeTime) && !l.IsBeingCreated(p.ARN, now)
		}
		for _, provider := range all {
			if isDone(provider) {
				l = l.WithoutProvider(provider.ARN)
			}
			if !slices.ContainsFunc(all, func(p knownProvider) bool { return p.roleARN == provider.roleARN && !isDone(p) }) {
				l = l.WithoutAccountRole(provider.roleARN)
			}
		}
		return l
	}
	// A record that stays only has the next teardown look again.
	_, _ = t.execute(ctx, Change{do: func(ctx context.Context) error {
		_, err := t.editLedger(ctx, always(forget))
		return err
	}})
}

// unrecordedProviders finds those that lead to the bucket's own address, whoever made them. An account that may not be listed is not checked.
func (t *teardown) unrecordedProviders(ctx context.Context, known []knownProvider) (found []string) {
	bucket, _ := t.Host.(*Bucket)
	for _, provider := range known {
		if provider.err != nil || provider.isFormer {
			continue
		}
		arns, _ := iam.ProviderARNs(ctx, provider.Client)
		for _, arn := range arns {
			_, name, _ := strings.Cut(arn, "/")
			host, below, _ := strings.Cut(name, "/")
			place, isS3 := session.ParseS3(host, "/"+below)
			if isS3 && place.Bucket == bucket.Name && !slices.ContainsFunc(known, func(k knownProvider) bool { return k.ARN == arn }) {
				found = append(found, arn)
				t.keep("the provider %s, which leads to this bucket too", arn)
			}
		}
	}
	return found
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
