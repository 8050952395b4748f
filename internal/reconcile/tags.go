package reconcile

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"

	"github.com/irsad/irsad/internal/aws/iam"
	"github.com/irsad/irsad/internal/aws/session"
	"github.com/irsad/irsad/internal/owner"
	"github.com/irsad/irsad/internal/tls/pki"
	"github.com/irsad/irsad/issuer"
)

// ErrServedElsewhere means that this process has another ledger or CA than one
// that serves the same issuer. STS would get other keys from each.
var ErrServedElsewhere = errors.New("servers of one issuer must share one ledger and CA")

func servedElsewhere(evidence string) error {
	return fmt.Errorf("%s, but %w; pass the --state-dir or --state that it has, and for several nodes --state secret://kube-system/irsad-state on each. "+
		"If its state is lost for good, run `irsad apply --adopt` once", evidence, ErrServedElsewhere)
}

func isAnotherIrsad(fetchErr error) bool {
	untrusted, ok := errors.AsType[*issuer.UntrustedError](fetchErr)
	return ok && pki.LooksLikeIrsads(untrusted.Last) && errors.As(fetchErr, new(x509.UnknownAuthorityError))
}

// errContradicted starts a pass again, as the provider knows of a revocation or a take-over that its ledger lacks.
var errContradicted = errors.New("the provider's tags are ahead of the ledger")

// hearProvider takes the caller's own provider as a witness. A further account's administrator has no say.
func (p *pass) hearProvider(state iam.State) error {
	tags := tagsOf(state)
	if tags.Record == p.overruled {
		tags.Record = ""
	}
	p.memory.update(func(m *memory) { m.provider, m.hasHeardProvider = tags, true })
	if p.Host != nil && p.ledger.IsContradictedBy(tags) {
		return errContradicted
	}
	return nil
}

// withTags adds those that name the ledger and the CA, and the thumbprints of CAs that were replaced.
func (p *pass) withTags(ctx context.Context, want iam.Want, state iam.State, isOwnAccount bool) (iam.Want, error) {
	if p.Host == nil {
		return want, nil
	}
	tags, l := tagsOf(state), p.ledger
	switch {
	case tags.Ledger == "" || l.IsNamedBy(tags.Ledger) || want.Adopt:
	case p.servesItself() && tags.Ledger != l.Replaces:
		return want, servedElsewhere("another process has tagged the provider with another " + owner.LedgerID)
	// After a move of the hosting, the tags follow whichever place the URL leads to.
	case !p.servesItself() && !p.isAnsweredByOwnJWKS(ctx):
		p.warn(HostedElsewhere, fmt.Sprintf("%s does not answer with the JWKS in %s, and the provider is kept from another ledger; "+
			"while the hosting moves, revoke keys in both places", p.issuer().URL(), p.place()))
		return want, nil
	}
	want.Tags = []iam.Tag{{Key: owner.LedgerID, Value: l.Tag()}}
	if record := l.Record(); record != "" && isOwnAccount {
		want.Tags = append(want.Tags, iam.Tag{Key: owner.Record, Value: record})
	}
	ca := p.servingCA()
	if ca == nil || ca.thumbprint != l.CA.Thumbprint {
		return want, nil
	}
	want.Tags, want.Distrust = append(want.Tags, iam.Tag{Key: owner.CAThumbprint, Value: ca.thumbprint}), l.CA.Retired
	if retired := l.RetiredCAs(); retired != "" && isOwnAccount {
		want.Tags = append(want.Tags, iam.Tag{Key: owner.RetiredCAs, Value: retired})
	}
	switch {
	case tags.CA == "" || tags.CA == ca.thumbprint || slices.Contains(l.CA.Retired, tags.CA):
	case want.Adopt:
		want.Distrust = append(slices.Clone(want.Distrust), tags.CA)
	default:
		return want, servedElsewhere("another process has tagged the provider with another " + owner.CAThumbprint)
	}
	return want, nil
}

func (p *pass) isAnsweredByOwnJWKS(ctx context.Context) bool {
	answer, err := p.web.get(ctx, p.issuer().JWKSURL())
	return err == nil && p.ledger.Seals(answer.Body)
}

// tagProvider leaves word of a revocation where no restore of the state can undo it.
func (p *pass) tagProvider(ctx context.Context) {
	if p.NoIAM || p.ledger.IsLeaving() {
		return
	}
	provider, err := p.ownProvider(ctx, p.ledger)
	var state iam.State
	if err == nil {
		state, err = provider.Read(ctx)
	}
	if err == nil && state.Ours && p.hearProvider(state) == nil {
		var diff iam.Diff
		want, _ := p.withTags(ctx, iam.Want{}, state, true) // A pass reports a provider that is another server's.
		if diff, err = iam.Compare(state, iam.Want{Tags: want.Tags}); err == nil {
			err = provider.Apply(ctx, diff)
		}
	}
	p.warnOfUntagged(err)
}

func (p *pass) warnOfUntagged(cause error) {
	if cause != nil {
		p.warn(ProviderUntagged, "irsad could not bring its tags on the IAM provider up to date, "+
			"so they would not show a restored ledger to be old; the next pass tries again: "+plan.Message(cause))
	}
}
