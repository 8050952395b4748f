package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/irsad/irsad/internal/iam"
	"github.com/irsad/irsad/internal/owner"
	"github.com/irsad/irsad/issuer"
)

// register is the provider step. It reads in any case, but changes nothing
// unless the documents were read back.
func (p *pass) register(ctx context.Context) {
	if p.NoIAM || !p.identify(ctx) {
		return
	}
	provider := iam.Provider{Client: p.AWS.IAM(), ARN: p.result.ProviderARN, IssuerURL: p.Issuer.URL(), ClusterName: p.Sources.ClusterName}
	want, err := p.wantedProvider()
	if err != nil {
		p.record(providerFailure(provider, err))
		return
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
	if err == nil && p.result.Done(StepProvider) {
		p.Consent.AdoptProvider = false
		p.ageThumbprints(ctx, inUse, state)
	}
}

func providerFailure(provider iam.Provider, err error) Step {
	return Step{Name: StepProvider, err: fmt.Errorf("%s: %w", provider.ARN, err)}
}

func (p *pass) providerStep(provider iam.Provider, state iam.State, want iam.Want) Step {
	step := Step{Name: StepProvider, Detail: provider.ARN}
	if stored := state.Thumbprints; p.result.Thumbprint == "" && len(stored) > 0 {
		p.result.Thumbprint = stored[0]
	}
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
	step.Changes = []Change{{
		Action: actionFor(state.Exists), Resource: "provider", Name: provider.ARN, Details: p.describeProviderChange(diff),
		do: func(ctx context.Context) error {
			if err := provider.Apply(ctx, diff); err != nil {
				return fmt.Errorf("%s: %w", provider.ARN, err)
			}
			return p.recordThumbprints(ctx, diff)
		},
	}}
	return step
}

func (p *pass) wantedProvider() (iam.Want, error) {
	want := iam.Want{Audiences: p.Audiences, Own: p.ledger.ThumbprintsOn(p.result.ProviderARN), Marks: p.marks(), Adopt: p.Consent.AdoptProvider}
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
	want.ThumbprintsOptional = len(p.chains) > 0 && !slices.ContainsFunc(p.chains, func(c issuer.Chain) bool { return c.Anchor == issuer.PrivateCA })
	for _, chain := range p.chains {
		switch {
		case chain.Thumbprint != "":
			want.Thumbprints = append(want.Thumbprints, chain.Thumbprint)
		case chain.Anchor == issuer.PrivateCA:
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
		if chain.Anchor == issuer.PrivateCA && !slices.Contains(p.Thumbprints.List, chain.Thumbprint) {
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
