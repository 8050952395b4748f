package reconcile

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/irsad/irsad/internal/kube/client"
	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/token"
	"github.com/irsad/irsad/keys"
)

// authorize gathers the evidence that the ledger asks for. Every command goes through it before it changes anything.
func (p *pass) authorize(ctx context.Context, intent ledger.Intent, l ledger.Ledger, hosting ledger.HostingEvidence) (ledger.Grant, error) {
	evidence := ledger.Evidence{Sighting: p.view.Sighting, Earlier: p.proof, MemberUID: p.memberUID(), Hosting: hosting}
	grant, err := l.Authorize(intent, evidence)
	if !errors.Is(err, ledger.ErrNeedsToken) {
		return grant, err
	}
	evidence.Token, err = p.askForToken(ctx)
	if err != nil {
		p.view.dropCluster(err)
		evidence.Sighting = p.view.Sighting
	}
	return l.Authorize(intent, evidence)
}

// askForToken names an audience that no token has had before, so that an old one cannot be replayed.
func (p *pass) askForToken(ctx context.Context) (ledger.Token, error) {
	audience := inertAudience + "/" + rand.Text()
	minted, err := p.mint(ctx, p.view, audience)
	var tokens []token.Token
	for _, fresh := range minted {
		if slices.Contains(fresh.Audiences, audience) {
			tokens = append(tokens, fresh.Token)
		}
	}
	if errors.Is(err, kube.ErrNoToken) {
		own, isUsable := p.ownToken()
		if !isUsable {
			return ledger.Token{IsAsked: true}, nil
		}
		tokens, err = append(tokens, own), nil
	}
	if err != nil {
		return ledger.Token{IsAsked: true}, err
	}
	isSignedBy := func(key keys.Key) bool {
		return slices.ContainsFunc(tokens, func(t token.Token) bool { return t.IsSignedBy(key) })
	}
	return ledger.Token{IsAsked: true, IsSignedBy: isSignedBy}, nil
}

// ownToken is that of irsad's pod. In a fleet, the credentials come from a tenant and show nothing.
func (p *pass) ownToken() (token.Token, bool) {
	if p.Member != nil || p.Sources.servers == nil {
		return token.Token{}, false
	}
	return p.Sources.servers.OwnToken()
}

// admit authorizes a pass, or makes its cluster the owner if a person has said so.
func (p *pass) admit(ctx context.Context, l ledger.Ledger) (ledger.Grant, error) {
	intent := ledger.ToPublish
	if p.isRevoking && !p.Consent.AdoptDocuments {
		intent = ledger.ToRevoke
	}
	grant, err := p.authorize(ctx, intent, l, ledger.HostingEvidence{})
	if errors.Is(err, ledger.ErrOtherCluster) {
		p.proof = ledger.Proof{} // Otherwise its files would be believed once its API server is down.
		grant, err = p.takeOver(ctx, l, err)
	}
	if err == nil {
		p.keepToGrant(grant)
	}
	if err := p.view.err(); err != nil && !p.result.Has(Failed, StepKeys) {
		p.fail(StepKeys, err)
	}
	return grant, err
}

func (p *pass) takeOver(ctx context.Context, l ledger.Ledger, refusal error) (ledger.Grant, error) {
	hasOnlyRevoked := len(l.Keys) == 0 || slices.ContainsFunc(p.view.seen.Keys(), l.IsRevoked)
	if !p.Consent.TakeOver && l.Owner.ClusterUID == "" && hasOnlyRevoked {
		return ledger.Grant{}, fmt.Errorf("%w. A revoked key does not count: "+
			"if this is the same cluster, give it a new key and run `irsad apply --take-over` once", refusal)
	}
	if err := p.mayTakeOver(refusal); err != nil {
		return ledger.Grant{}, err
	}
	l, err := p.claim(l, keys.Set{})
	if err != nil {
		return ledger.Grant{}, err
	}
	return p.authorize(ctx, ledger.ToPublish, l, ledger.HostingEvidence{})
}

// mayTakeOver returns refusal, with its fix, unless the former owner's keys may be dropped.
func (p *pass) mayTakeOver(refusal error) error {
	switch {
	case !p.Consent.TakeOver && p.Member != nil:
		return fmt.Errorf("%w; run `irsad apply --take-over --member %s` to drop the other cluster's keys, and give this one its roles",
			refusal, p.Sources.ClusterName)
	case !p.Consent.TakeOver:
		return fmt.Errorf("%w; check --context and --key, publish this cluster's next key with `irsad keys rotate --next`, "+
			"give another cluster an issuer of its own, or run `irsad apply --take-over` to drop the owner's keys", refusal)
	// A Cluster's API server does not exist until its first node boots, and then has the key of its Secret.
	case !p.view.Complete && (p.Member == nil || p.view.fileErr != nil || !errors.Is(p.view.clusterErr, kube.ErrNotYet)):
		return errors.New("--take-over drops keys, so it waits until every source answers")
	}
	return nil
}

func (p *pass) claim(l ledger.Ledger, adopted keys.Set) (ledger.Ledger, error) {
	l.Member.UID = p.memberUID()
	return l.Claim(p.view.Sighting, adopted)
}

// keepToGrant takes out of the view the keys that do not count, and says why.
func (p *pass) keepToGrant(grant ledger.Grant) {
	p.warnOfUnused(grant.Unused)
	if grant.Unproven.Len() > 0 {
		p.view.fileErr = errors.Join(p.view.fileErr, fmt.Errorf("the key files' keys (%s) are not published, as neither the cluster nor the ledger "+
			"has any of them; check --key, or publish the cluster's next key with `irsad keys rotate --next`", grant.Unproven))
	}
	if grant.Ledger.MissesReplicas(p.view.Sighting) {
		p.view.replicaDoubt = errors.New(p.view.survey.Unchecked)
	}
	p.view.narrow(grant.Sighting)
}

func (p *pass) warnOfUnused(unused keys.Set) {
	if unused.Len() > 0 {
		p.warn(UnusedKeyFile, fmt.Sprintf("the API server uses none of the keys in %s (%s), so irsad ignores that file; "+
			"to publish keys while the API server is down, pass its --service-account-key-file as --key",
			strings.Join(p.view.sourcesOf(unused.Keys()[0]), ", "), unused))
	}
}
