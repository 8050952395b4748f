package reconcile

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/irsad/irsad/internal/config"
	"github.com/irsad/irsad/internal/iam"
	"github.com/irsad/irsad/internal/owner"
	"github.com/irsad/irsad/issuer"
)

// register is the provider step, in every account. It reads in any case, but changes nothing
// unless the documents were read back.
func (p *pass) register(ctx context.Context) {
	if p.ledger.IsLeaving() {
		p.fail(StepProvider, errWithdrawn)
		return
	}
	defer p.registerElsewhere(ctx)()
	if !p.NoIAM && p.identify(ctx) && p.recordIdentity(ctx) == nil && p.keepProvider(ctx, p.providerAt(p.IAM, p.result.ProviderARN), p.Consent.AdoptProvider) {
		p.Consent.AdoptProvider = false
		p.memory.hadProvider.Store(true)
	}
}

func (p *pass) providerAt(client iam.ProviderAPI, arn string) iam.Provider {
	provider := iam.Provider{Client: client, ARN: arn, IssuerURL: p.issuer().URL(), ClusterName: p.Sources.ClusterName}
	if bucket, inBucket := p.Host.(*Bucket); inBucket {
		provider.Documents = path.Join(bucket.Name, bucket.Prefix)
	}
	return provider
}

// keepProvider reports whether it is now as it should be.
func (p *pass) keepProvider(ctx context.Context, provider iam.Provider, adopt bool) bool {
	want, err := p.wantedProvider(provider.ARN, adopt)
	if err != nil {
		p.record(providerFailure(provider, err))
		return false
	}
	inUse := p.thumbprintsInUse(want)
	_, want.Retire = p.ledger.ObserveThumbprints(provider.ARN, inUse, p.Retention, p.storeTime)

	var state iam.State
	err = p.untilSettled(ctx, func() (err error) {
		if state, err = provider.Read(ctx); err != nil {
			return p.carryOut(ctx, providerFailure(provider, err))
		}
		return p.carryOut(ctx, p.providerStep(provider, state, want))
	})
	if err == nil {
		p.warnOfQuota(ctx, provider, !state.Exists)
	}
	if err != nil || !p.result.Done(StepProvider) {
		return false
	}
	p.ageThumbprints(ctx, provider.ARN, inUse, state)
	return true
}

// keptAudiences are those of an adopted provider that has none of the default's: its roles and pods go by those.
func (p *pass) keptAudiences(provider iam.Provider, state iam.State, want iam.Want) []string {
	isAdopted := state.Tag(owner.Managed) == owner.Adopted || state.Exists && !state.Ours && want.Adopt
	if !p.KeepsAudiences || !isAdopted || len(state.ClientIDs) == 0 || slices.Contains(state.ClientIDs, want.Audiences[0]) {
		return want.Audiences
	}
	kept := slices.Sorted(slices.Values(state.ClientIDs))
	p.audiences, p.result.Audiences = kept, kept
	p.warn(AudiencesKept, fmt.Sprintf("%s keeps its audiences, and does not get %s; add%s to the settings, so that roles and the webhook use the same", provider.ARN, want.Audiences[0], config.AudienceFlags(kept)))
	return kept
}

func providerFailure(provider iam.Provider, err error) Step {
	return Step{Name: StepProvider, err: fmt.Errorf("%s: %w", provider.ARN, err)}
}

func (p *pass) providerStep(provider iam.Provider, state iam.State, want iam.Want) Step {
	step := Step{Name: StepProvider, Detail: provider.ARN}
	if stored := state.Thumbprints; p.result.Thumbprint == "" && len(stored) > 0 {
		p.result.Thumbprint = stored[0]
	}
	if where := state.Tag(owner.Documents); where != "" && p.Host == nil {
		p.warn(DocumentsNotKept, fmt.Sprintf("irsad has adopted this issuer's documents in s3://%s, but these settings only check them, and publish no new key; add that --bucket and --prefix", where))
	}
	want.Audiences = p.keptAudiences(provider, state, want)
	diff, err := iam.Compare(state, want)
	readBack := !p.result.Has(Failed, StepReadBack) && !p.result.Has(Skipped, StepReadBack)
	switch {
	case errors.Is(err, iam.ErrMarked):
		return providerFailure(provider, servedElsewhere(err.Error()))
	case err != nil:
		return providerFailure(provider, err)
	case diff.IsEmpty():
		return step
	case readBack || !diff.ChangesTrust():
	case want.Adopt && !diff.Create && !diff.TagsOnly().IsEmpty():
		// So that a daemon can start, and add the rest once it has read itself back.
		diff = diff.TagsOnly()
	case p.result.Has(Failed, StepReadBack):
		return Step{Name: StepProvider, Status: Skipped, Detail: "not registered until the documents can be read back"}
	default:
		return Step{Name: StepProvider, err: fmt.Errorf("irsad cannot reach its own public URL, and registers only what it has read back; run `%s` on a machine outside this network", p.fromOutside())}
	}
	apply := func(ctx context.Context) error {
		if err := provider.Apply(ctx, diff); err != nil {
			return fmt.Errorf("%s: %w", provider.ARN, err)
		}
		return p.recordThumbprints(ctx, provider.ARN, diff)
	}
	if diff.Create {
		apply = p.unlessLeaving(apply)
	}
	step.Changes = []Change{{Action: actionFor(state.Exists), Resource: "provider", Name: provider.ARN, Details: p.describeProviderChange(diff), do: apply}}
	return step
}

func (p *pass) wantedProvider(arn string, adopt bool) (iam.Want, error) {
	want := iam.Want{Audiences: p.Audiences, Own: p.ledger.ThumbprintsOn(arn), Marks: p.marks(), Adopt: adopt}
	if p.Thumbprints.None {
		return want, nil
	}
	if want.Thumbprints = p.Thumbprints.List; len(want.Thumbprints) > 0 {
		p.checkGivenThumbprints()
		return want, nil
	}
	if ca := p.ownCA(); ca != nil && len(p.chains) == 0 {
		want.Thumbprints = []string{issuer.Thumbprint(ca)}
	}
	want.ThumbprintsOptional = len(p.chains) > 0 && !slices.ContainsFunc(p.chains, issuer.Chain.NeedsThumbprint)
	for _, chain := range p.chains {
		switch {
		case chain.Thumbprint != "":
			want.Thumbprints = append(want.Thumbprints, chain.Thumbprint)
		case chain.NeedsThumbprint():
			return want, fmt.Errorf("the last certificate that %s sends is no part of its verified chain, and IAM would trust whatever that one signs; send the leaf, then its issuers in order, and nothing else", chain.Host)
		case chain.Anchor == issuer.SystemStore:
			p.warn(ThumbprintInDoubt, "only this machine's system store trusts the certificate of "+chain.Host+", so it may be a proxy's; irsad sends no thumbprint, and IAM fetches its own. If the CA is yours, name it with --issuer-ca")
		}
	}
	return want, nil
}

// marks are for servers only. Writers to a bucket meet in the bucket.
func (p *pass) marks() (marks []iam.Tag) {
	if p.servesItself() {
		marks = append(marks, iam.Tag{Key: owner.LedgerID, Value: p.ledger.ID})
	}
	if ca := p.ownCA(); ca != nil {
		marks = append(marks, iam.Tag{Key: owner.CAThumbprint, Value: issuer.Thumbprint(ca)})
	}
	return marks
}

func (p *pass) checkGivenThumbprints() {
	for _, chain := range p.chains {
		if chain.NeedsThumbprint() && !slices.Contains(p.Thumbprints.List, chain.Thumbprint) {
			p.warn(ThumbprintInDoubt, fmt.Sprintf("--thumbprint lacks that of the last certificate that %s sends (%s), so STS may refuse the host; add it", chain.Host, chain.Thumbprint))
		}
	}
	if !slices.Contains(p.Thumbprints.List, p.result.Thumbprint) {
		p.result.Thumbprint = p.Thumbprints.List[0]
	}
}

func (p *pass) describeProviderChange(diff iam.Diff) []string {
	var details []string
	if diff.Adopt {
		details = append(details, "+ tags that mark it as adopted")
	}
	for _, mark := range diff.SetMarks {
		details = append(details, "+ tag "+mark.Key)
	}
	for _, audience := range diff.AddClientIDs {
		details = append(details, "+ audience "+audience)
	}
	for _, thumbprint := range diff.AddThumbprints {
		details = append(details, "+ thumbprint "+thumbprint)
	}
	for _, thumbprint := range diff.RemoveThumbprints {
		details = append(details, "- thumbprint "+thumbprint)
	}
	switch {
	case !diff.Create || len(diff.AddThumbprints) > 0:
	case len(p.chains) == 0 && !p.Thumbprints.None:
		details = append(details, "+ thumbprint (known after apply)")
	default:
		details = append(details, "+ thumbprint (IAM fetches it)")
	}
	return details
}
