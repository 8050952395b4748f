package awsiam

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/irsad/irsad/internal/aws/iam"
	"github.com/irsad/irsad/internal/aws/session"
	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/owner"
	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/state"
	"github.com/irsad/irsad/internal/trust"
	"github.com/irsad/irsad/issuer"
	"github.com/irsad/irsad/publisher"
)

// deletionTimeout is how long IAM, which is eventually consistent, may go on showing a provider that was deleted.
const deletionTimeout = 8 * time.Second

// BeginTeardown implements trust.Registrar.
func (r *Registrar) BeginTeardown(ctx context.Context, recorder *plan.Recorder) error {
	if r.ObserveOnly {
		return nil
	}
	_, err := session.Identify(ctx, recorder, r.Credentials)
	return err
}

// A withdrawal is one call of Withdraw.
type withdrawal struct {
	trust.Withdrawal
	registrar *Registrar
	recorder  *plan.Recorder
}

// Withdraw implements trust.Registrar.
func (r *Registrar) Withdraw(ctx context.Context, recorder *plan.Recorder, request trust.Withdrawal) (result trust.Withdrawn) {
	w := withdrawal{Withdrawal: request, registrar: r, recorder: recorder}
	providers := r.knownProviders(ctx, recorder, w.Issuer, w.Records.Ledger)
	var gone []knownProvider
	for _, provider := range providers {
		if w.ListRoles && provider.unreachable == nil {
			result.Roles = append(result.Roles, w.listRoles(ctx, provider)...)
		}
		isGone := w.remove(ctx, provider)
		switch {
		case isGone:
			gone = append(gone, provider)
		// The provider of a former URL gets no key from an emptied JWKS, so it matters only if the host's name is to be freed.
		case provider.ARN != "" && (!provider.isFormer || w.IsInDeletedBucket != nil):
			result.Remaining = append(result.Remaining, provider.ARN)
		}
	}
	w.Forget(ctx, state.Always(w.forgetDeleted(providers, gone)))
	if w.IsInDeletedBucket != nil {
		result.Remaining = append(result.Remaining, w.unrecordedProviders(ctx, providers)...)
	}
	return result
}

func (w withdrawal) listRoles(ctx context.Context, provider knownProvider) []trust.Role {
	roles, err := provider.roles(ctx)
	if err != nil {
		w.recorder.Warnf(plan.RolesUnknown, "the roles that trust %s could not be listed: %s", provider.ARN, plan.Message(err))
	}
	return roles
}

// remove reports whether the provider is gone, or in a dry run whether it would be.
func (w withdrawal) remove(ctx context.Context, provider knownProvider) bool {
	switch {
	case errors.Is(provider.unreachable, errNoRoute):
		w.recorder.Keepf("the provider %s, unless it is gone already: %v", provider.ARN, provider.unreachable)
		return false
	case provider.unreachable != nil:
		w.recorder.Fail(provider.step, provider.unreachable)
		return false
	}
	var step plan.Step
	err := w.recorder.RetryConflicts(ctx, func() error {
		step = w.planRemoval(ctx, provider)
		return w.recorder.Do(ctx, step)
	})
	return err == nil && step.Status != plan.Skipped
}

func (w withdrawal) planRemoval(ctx context.Context, provider knownProvider) plan.Step {
	step := plan.Step{Name: provider.step, Detail: provider.ARN}
	if provider.isFormer {
		step.Name = plan.StepName("former-provider/" + strings.TrimPrefix(provider.ARN, "arn:"))
	}
	current, err := provider.Read(ctx)
	reason := w.reasonToKeep(ctx, provider, current, err)
	switch {
	case reason != "":
		step.Status = plan.Skipped
		step.Detail = provider.ARN + " stays, as " + reason
		w.recorder.Keepf("the provider %s, as %s", provider.ARN, reason)
	case err != nil:
		step.Err = fmt.Errorf("%s: %w", provider.ARN, err)
	case !current.Exists:
		step.Detail += " does not exist"
	default:
		remove := func(ctx context.Context) error { return deleteAndConfirm(ctx, provider.Provider) }
		step.Changes = []plan.Change{{Action: plan.Delete, Resource: "provider", Name: provider.ARN, Do: remove}}
	}
	return step
}

// reasonToKeep is "" for a provider that is irsad's to delete.
func (w withdrawal) reasonToKeep(ctx context.Context, provider knownProvider, current iam.State, readErr error) string {
	r := w.registrar
	taggedCluster := current.Tag(owner.ClusterName)
	switch {
	case provider.isFormer && session.IsAccessDenied(readErr):
		return "it is for a former issuer URL, which these permissions do not cover"
	case readErr != nil || !current.Exists:
		return ""
	case current.Tag(owner.Managed) != owner.Created:
		return "irsad did not create it"
	case r.ObserveOnly && r.Member == nil && provider.roleARN == "":
		return "--no-iam leaves it to someone else"
	case r.ClusterName != "" && taggedCluster != "" && taggedCluster != r.ClusterName:
		return fmt.Sprintf("it is tagged for the cluster %q", taggedCluster)
	case w.Host.Mode != publisher.External && w.Records.HasLedger() && w.Records.Ledger.IsOtherThan(current.Tag(owner.LedgerID)):
		return "it is kept from another ledger"
	case provider.isFormer && w.hostsOthersKeys(ctx, provider.IssuerURL):
		return "another issuer now uses its URL"
	}
	return ""
}

// hostsOthersKeys reports whether a URL serves keys, none of which is this issuer's.
func (w withdrawal) hostsOthersKeys(ctx context.Context, issuerURL string) bool {
	iss, err := issuer.New(issuerURL, w.Issuer.JWKSPath())
	if err != nil {
		return false
	}
	public, err := w.Web.Fetch(ctx, iss)
	return err == nil && !slices.ContainsFunc(public.Keys.Keys(), w.Records.Ledger.Knows)
}

// forgetDeleted returns the change that takes the providers which are gone off the ledger's record.
// One that a slow process may yet create stays on it, and so does the role that leads to its account.
func (w withdrawal) forgetDeleted(all, gone []knownProvider) func(ledger.Ledger, time.Time) ledger.Ledger {
	marked := w.Records.Ledger
	markedAt := w.Records.Now
	return func(l ledger.Ledger, now time.Time) ledger.Ledger {
		if !l.IsInTeardown() || l.Owner.Term != marked.Owner.Term {
			return l // Someone has brought the issuer back meanwhile.
		}
		// A creation that was under way at either moment may have succeeded after this teardown looked for the provider.
		isSurelyGone := func(provider knownProvider) bool {
			return hasARN(gone, provider.ARN) && !marked.IsBeingCreated(provider.ARN, markedAt) && !l.IsBeingCreated(provider.ARN, now)
		}
		for _, provider := range all {
			if isSurelyGone(provider) {
				l = l.WithoutProvider(provider.ARN)
			}
			needsRole := func(other knownProvider) bool { return other.roleARN == provider.roleARN && !isSurelyGone(other) }
			if !slices.ContainsFunc(all, needsRole) {
				l = l.WithoutAccountRole(provider.roleARN)
			}
		}
		return l
	}
}

// unrecordedProviders finds the other providers whose URL is in the bucket that is to be deleted, whoever created them.
func (w withdrawal) unrecordedProviders(ctx context.Context, known []knownProvider) (found []string) {
	for _, provider := range known {
		if provider.unreachable != nil || provider.isFormer {
			continue
		}
		arns, _ := iam.ProviderARNs(ctx, provider.Client) // An account whose providers may not be listed is not checked.
		for _, arn := range arns {
			if w.IsInDeletedBucket(issuerURLOf(arn)) && !hasARN(known, arn) {
				found = append(found, arn)
				w.recorder.Keepf("the provider %s, which leads to this bucket too", arn)
			}
		}
	}
	return found
}

func deleteAndConfirm(ctx context.Context, provider iam.Provider) error {
	err := provider.Delete(ctx)
	if err != nil {
		return fmt.Errorf("%s: %w", provider.ARN, err)
	}
	var readErr error
	timeout := wait.PollUntilContextTimeout(ctx, 500*time.Millisecond, deletionTimeout, true, func(context.Context) (bool, error) {
		var current iam.State
		current, readErr = provider.Read(ctx)
		return readErr != nil || !current.Exists, nil //nolint:nilerr // readErr is returned below.
	})
	if timeout == nil && readErr == nil {
		return nil
	}
	stillThere := errors.New("it is still there after its deletion; stop whatever creates it again, and run this again")
	return fmt.Errorf("%s: %w", provider.ARN, cmp.Or(readErr, stillThere))
}
