package reconcile

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/irsad/irsad/internal/aws/iam"
	"github.com/irsad/irsad/internal/aws/session"
	"github.com/irsad/irsad/internal/config"
	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/lists"
	"github.com/irsad/irsad/internal/owner"
	"github.com/irsad/irsad/issuer"
)

// register is the provider step, in every account. It reads in any case, but adds no trust
// unless the documents were read back.
func (p *pass) register(ctx context.Context) {
	if p.Host == nil {
		p.joinOthersLedger(ctx)
	}
	if err := checkNotLeaving(p.ledger); err != nil {
		p.fail(StepProvider, err)
		return
	}
	defer p.registerElsewhere(ctx)()
	if p.NoIAM || !p.identify(ctx) || p.recordIdentity(ctx) != nil {
		return
	}
	if p.keepProvider(ctx, knownProvider{Provider: p.providerAt(p.IAM, p.result.ProviderARN)}, p.Consent.AdoptProvider) {
		p.Consent.AdoptProvider = false
	}
}

// keepProvider reports whether it is now as it should be.
func (p *pass) keepProvider(ctx context.Context, provider knownProvider, adopt bool) bool {
	want, err := p.wantedProvider(provider.ARN, adopt)
	if err != nil {
		p.record(providerFailure(provider, err))
		return false
	}
	inUse := p.thumbprintsInUse(want)
	_, want.Retire = p.ledger.ObserveThumbprints(provider.ARN, inUse, p.retention, p.storeTime)

	var state iam.State
	err = p.untilSettled(ctx, func() (err error) {
		if state, err = provider.Read(ctx); err != nil {
			return p.carryOut(ctx, providerFailure(provider, err))
		}
		if provider.roleARN == "" && p.hearProvider(state) != nil {
			p.isContradicted = true
			return p.carryOut(ctx, Step{Name: StepProvider, err: errContradicted, mayPass: true})
		}
		return p.changeProvider(ctx, provider, state, want)
	})
	// Only the read-back shows that an issuer which is hosted elsewhere is this cluster's.
	isOwners := p.Host != nil || !p.result.Has(Failed, StepReadBack)
	if state.Exists && isOwners && !p.isContradicted {
		record := func(l ledger.Ledger, _ time.Time) ledger.Ledger {
			if adopt && provider.roleARN == "" && len(l.Settings.Audiences) == 0 {
				l = l.WithAudiences(p.audiences) // Its roles and pods go by those that it was found with.
			}
			return l.WithProvider(provider.ARN, provider.roleARN)
		}
		_ = p.recordChange(ctx, []string{"+ provider " + provider.ARN}, record) // It records its own failure.
	}
	if err == nil {
		p.warnOfQuota(ctx, provider.Provider, !state.Exists)
	}
	if err != nil || !p.result.Done(StepProvider) {
		return false
	}
	p.ageThumbprints(ctx, provider.ARN, inUse, state)
	return true
}

// keptAudiences are those of an adopted provider that has none of the default's: its roles and pods go by those.
func (p *pass) keptAudiences(provider knownProvider, state iam.State, want iam.Want) []string {
	isAdopted := state.Tag(owner.Managed) == owner.Adopted || state.Exists && !state.Ours && want.Adopt
	if !p.KeepsAudiences || len(p.ledger.Settings.Audiences) > 0 || !isAdopted || len(state.ClientIDs) == 0 || slices.Contains(state.ClientIDs, want.Audiences[0]) {
		return want.Audiences
	}
	kept := slices.Sorted(slices.Values(state.ClientIDs))
	p.audiences, p.result.Audiences = kept, kept
	p.warn(AudiencesKept, fmt.Sprintf("%s keeps its audiences, and does not get %s; add%s to the settings, so that roles and the webhook use the same", provider.ARN, want.Audiences[0], config.AudienceSettings(kept)))
	return kept
}

func providerFailure(provider knownProvider, err error) Step {
	return Step{Name: StepProvider, err: fmt.Errorf("%s: %w", provider.ARN, err)}
}

func (p *pass) changeProvider(ctx context.Context, provider knownProvider, state iam.State, want iam.Want) error {
	if stored := state.Thumbprints; p.result.Thumbprint == "" && len(stored) > 0 {
		p.result.Thumbprint = stored[0]
	}
	if where := state.Tag(owner.Documents); where != "" && p.Host == nil {
		p.warn(DocumentsNotKept, fmt.Sprintf("irsad has adopted this issuer's documents in s3://%s, but these settings only check them, "+
			"and publish no new key; add that --bucket and --prefix", where))
	}
	want.Audiences = p.keptAudiences(provider, state, want)
	want, err := p.withTags(ctx, want, state, provider.roleARN == "")
	var diff iam.Diff
	if err == nil {
		diff, err = iam.Compare(state, want)
	}
	switch {
	case err != nil:
		return p.carryOut(ctx, providerFailure(provider, err))
	case !diff.ChangesTrust() || !p.result.Has(Failed, StepReadBack) && !p.result.Has(Skipped, StepReadBack):
		return p.carryOut(ctx, p.providerStep(provider, state, diff))
	}

	// Tags need no read-back, and neither does ending the trust in a replaced CA.
	if safe, err := iam.Compare(state, p.withoutNewTrust(want, state)); err == nil && state.Exists && !safe.IsEmpty() {
		if err := p.carryOut(ctx, p.providerStep(provider, state, safe)); err != nil || safe.HasTrustOf(diff) {
			return err
		}
	}
	if p.result.Has(Failed, StepReadBack) {
		return p.carryOut(ctx, Step{Name: StepProvider, Status: Skipped, Detail: "not registered until the documents can be read back"})
	}
	return p.carryOut(ctx, Step{Name: StepProvider, err: fmt.Errorf("irsad cannot reach its own public URL, and registers only what it has read back; "+
		"run `%s` on a machine outside this network", p.fromOutside())})
}

// withoutNewTrust keeps the new CA's thumbprint where it takes an old one's place, as IAM takes no empty list.
func (p *pass) withoutNewTrust(want iam.Want, state iam.State) iam.Want {
	safe := iam.Want{Tags: want.Tags, Adopt: want.Adopt, Own: want.Own, Distrust: want.Distrust}
	if len(state.Lacks(want.Distrust)) < len(want.Distrust) {
		safe.Thumbprints = []string{p.servingCA().thumbprint}
	}
	return safe
}

func (p *pass) providerStep(provider knownProvider, state iam.State, diff iam.Diff) Step {
	step := Step{Name: StepProvider, Detail: provider.ARN, isBookkeeping: !diff.ChangesTrust() && !diff.Adopt}
	if diff.IsEmpty() {
		return step
	}
	apply := func(ctx context.Context) error {
		err := provider.Apply(ctx, diff)
		switch {
		case step.isBookkeeping && session.IsAccessDenied(err):
			p.warnOfUntagged(err)
			return nil
		case err != nil:
			return fmt.Errorf("%s: %w", provider.ARN, err)
		}
		return p.recordThumbprints(ctx, provider.ARN, diff)
	}
	if diff.Create {
		apply = func(ctx context.Context) error { return p.createProvider(ctx, provider, diff) }
	}
	step.Changes = []Change{{Action: actionFor(state.Exists), Resource: "provider", Name: provider.ARN, Details: p.describeProviderChange(diff), do: apply}}
	return step
}

// createProvider announces the attempt in the ledger first. A teardown then either sees that, or has marked the ledger before.
func (p *pass) createProvider(ctx context.Context, provider knownProvider, diff iam.Diff) error {
	id := rand.Text()
	inTime, cancel := context.WithTimeout(ctx, ledger.CreationTime)
	defer cancel()
	err := p.edit(inTime, func(l ledger.Ledger, now time.Time) (ledger.Ledger, error) {
		return l.BeginCreation(provider.ARN, provider.roleARN, id, now), checkNotLeaving(l)
	})
	if err != nil {
		return err
	}
	if err = provider.Apply(inTime, diff); err != nil {
		err = fmt.Errorf("%s: %w", provider.ARN, err)
	}
	if err != nil && !errors.Is(err, iam.ErrExists) && session.ErrorCode(err) == "" {
		return err // The request may yet take effect, so the announcement is left to run out.
	}
	recordErr := p.recordOutcome(ctx, func(l ledger.Ledger) ledger.Ledger {
		l = l.EndCreation(provider.ARN, provider.roleARN, id)
		if err != nil {
			return l
		}
		return p.withThumbprints(l.WithProvider(provider.ARN, provider.roleARN), provider.ARN, diff)
	})
	if err != nil {
		return err
	}
	return recordErr
}

func (p *pass) wantedProvider(arn string, adopt bool) (iam.Want, error) {
	want := iam.Want{Audiences: p.audiences, Own: p.ledger.ThumbprintsOn(arn), Adopt: adopt}
	if !p.KeepsAudiences { // This process's pods need its own, whatever another has set.
		want.Audiences = lists.Union(p.Audiences, p.audiences)
	}
	if p.Thumbprints.None {
		return want, nil
	}
	if want.Thumbprints = p.Thumbprints.List; len(want.Thumbprints) > 0 {
		p.checkGivenThumbprints()
		return want, nil
	}
	if ca := p.ownCA(); ca != nil && len(p.chains) == 0 {
		want.Thumbprints = []string{cmp.Or(p.ledger.CA.Thumbprint, issuer.Thumbprint(ca))}
	}
	want.ThumbprintsOptional = len(p.chains) > 0 && !slices.ContainsFunc(p.chains, issuer.Chain.NeedsThumbprint)
	for _, chain := range p.chains {
		switch {
		case slices.Contains(p.ledger.CA.Retired, chain.Thumbprint): // A server has yet to get its successor.
			want.Thumbprints = append(want.Thumbprints, p.ledger.CA.Thumbprint)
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
	for _, tag := range diff.SetTags {
		details = append(details, "+ tag "+tag.Key)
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
