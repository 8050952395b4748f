package awsiam

import (
	"context"
	"slices"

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

// The provider's tags name the ledger, its revocations and the CA. They let a process notice that its state is lost or old.

func tagsOf(provider iam.State) ledger.ProviderTags {
	return ledger.ProviderTags{
		IsIrsads: provider.Ours, Ledger: provider.Tag(owner.LedgerID), Record: provider.Tag(owner.Record),
		CA: provider.Tag(owner.CAThumbprint), RetiredCAs: provider.Tag(owner.RetiredCAs),
	}
}

// ReadTags implements state.ProviderWitness. Having no credentials counts as not checked,
// because irsad may be about to get its own through this very issuer.
func (r *Registrar) ReadTags(ctx context.Context, iss issuer.Issuer, l ledger.Ledger) (ledger.ProviderTags, error) {
	if r.ObserveOnly {
		return ledger.ProviderTags{}, state.ErrNotChecked
	}
	_, current, err := r.readOwnProvider(ctx, iss, l)
	if err != nil && (session.IsAccessDenied(err) || session.LacksCredentials(err)) {
		return ledger.ProviderTags{}, state.ErrNotChecked
	}
	return tagsOf(current), err
}

func (r *Registrar) readOwnProvider(ctx context.Context, iss issuer.Issuer, l ledger.Ledger) (iam.Provider, iam.State, error) {
	account, err := r.ownAccount(ctx, l)
	if err != nil {
		return iam.Provider{}, iam.State{}, err
	}
	provider, err := r.providerIn(ctx, account, iss)
	if err != nil {
		return provider, iam.State{}, err
	}
	current, err := provider.Read(ctx)
	return provider, current, err
}

// ownAccount returns the caller's account. For a fleet's member whose Cluster was not read, it uses the ledger's last identity.
func (r *Registrar) ownAccount(ctx context.Context, l ledger.Ledger) (Account, error) {
	identities := l.Member.Identities
	if r.Member != nil && !r.Member.HasCluster && len(identities) > 0 {
		return r.Member.AccountOf(ctx, identities[len(identities)-1])
	}
	return r.callersAccount(ctx)
}

func (r *Registrar) callersAccount(ctx context.Context) (Account, error) {
	account, err := r.Credentials.Account(ctx)
	return Account{Account: account, IAM: func(context.Context) (iam.ProviderAPI, error) { return r.IAM, nil }}, err
}

// withTags adds the tags, and the thumbprints to distrust because their CA was replaced.
// It fails if the tags show that another server has other state for the same issuer.
func (reg *registration) withTags(ctx context.Context, want iam.Want, current iam.State) (iam.Want, error) {
	if !reg.hostsDocuments() {
		return want, nil
	}
	tags := tagsOf(current)
	l := reg.Records.Ledger
	isServed := reg.Host.Mode == publisher.Served
	switch {
	case tags.Ledger == "" || l.IsNamedBy(tags.Ledger) || want.Adopt:
	case isServed && tags.Ledger != l.Replaces:
		return want, trust.ServedElsewhere("another process has tagged the provider with another " + owner.LedgerID)
	case !isServed && !reg.isOwnJWKSPublic(ctx): // After the hosting has moved, the tags follow the place that the URL leads to.
		reg.recorder.Warnf(plan.HostedElsewhere, "%s does not answer with the JWKS in %s, and the provider is kept from another ledger; "+
			"while the hosting moves, revoke keys in both places", reg.Issuer.URL(), reg.Host.Place)
		return want, nil
	}
	want.Tags = []iam.Tag{{Key: owner.LedgerID, Value: l.Tag()}}
	if record := l.Record(); record != "" && reg.isOwnAccount() {
		want.Tags = append(want.Tags, iam.Tag{Key: owner.Record, Value: record})
	}
	if reg.Host.CA == nil || issuer.Thumbprint(reg.Host.CA) != l.CA.Thumbprint {
		return want, nil
	}
	return reg.withCATags(want, tags.CA)
}

func (reg *registration) withCATags(want iam.Want, taggedCA string) (iam.Want, error) {
	l := reg.Records.Ledger
	want.Tags = append(want.Tags, iam.Tag{Key: owner.CAThumbprint, Value: l.CA.Thumbprint})
	want.Distrust = l.CA.Retired
	if retired := l.RetiredCAs(); retired != "" && reg.isOwnAccount() {
		want.Tags = append(want.Tags, iam.Tag{Key: owner.RetiredCAs, Value: retired})
	}
	switch {
	case taggedCA == "" || taggedCA == l.CA.Thumbprint || slices.Contains(l.CA.Retired, taggedCA):
	case want.Adopt:
		want.Distrust = append(slices.Clone(want.Distrust), taggedCA)
	default:
		return want, trust.ServedElsewhere("another process has tagged the provider with another " + owner.CAThumbprint)
	}
	return want, nil
}

func (reg *registration) isOwnJWKSPublic(ctx context.Context) bool {
	answer, err := reg.Web.Internet.Get(ctx, reg.Issuer.JWKSURL())
	return err == nil && reg.Records.Ledger.Seals(answer.Body)
}

// Tag implements trust.Registrar.
func (r *Registrar) Tag(ctx context.Context, recorder *plan.Recorder, request trust.Request) {
	if r.ObserveOnly || request.Records.Ledger.IsInTeardown() {
		return
	}
	tag := func(ctx context.Context) error {
		provider, current, err := r.readOwnProvider(ctx, request.Issuer, request.Records.Ledger)
		if err != nil || !current.Ours || request.IsContradictedBy(tagsOf(current)) {
			return err
		}
		own := r.newRegistration(recorder, request, "", plan.StepProvider)
		// An error here means that another server has tagged the provider. The next full pass reports that.
		want, _ := own.withTags(ctx, iam.Want{}, current)
		diff, err := iam.Compare(current, iam.Want{Tags: want.Tags})
		if err != nil {
			return err
		}
		return provider.Apply(ctx, diff)
	}
	if err := recorder.DoUnlisted(ctx, tag); err != nil {
		warnOfUntagged(recorder, err)
	}
}

func warnOfUntagged(recorder *plan.Recorder, cause error) {
	recorder.Warnf(plan.ProviderUntagged, "irsad could not bring its tags on the IAM provider up to date, "+
		"so they would not show a restored ledger to be old; the next pass tries again: %s", plan.Message(cause))
}
