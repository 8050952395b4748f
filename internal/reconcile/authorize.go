package reconcile

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/source"
	"github.com/irsad/irsad/internal/token"
	"github.com/irsad/irsad/keys"
)

// authorize gathers the evidence that ledger.Ledger.Authorize asks for. Every command goes through it before it changes anything.
func (p *pass) authorize(ctx context.Context, intent ledger.Intent, l ledger.Ledger, hosting ledger.HostingEvidence) (ledger.Grant, error) {
	evidence := ledger.Evidence{Observation: p.view.Observation, Earlier: p.proof, MemberUID: p.memberUID(), Hosting: hosting}
	grant, err := l.Authorize(intent, evidence)
	if !errors.Is(err, ledger.ErrNeedsToken) {
		return grant, err
	}
	evidence.Token, err = p.challengeCluster(ctx)
	if err != nil {
		p.view.DropCluster(err)
		evidence.Observation = p.view.Observation
	}
	return l.Authorize(intent, evidence)
}

// challengeCluster has the cluster show which private key it holds, as anyone can list a public one.
// The token is for an audience that no token has had before, so that an old one cannot be replayed.
func (p *pass) challengeCluster(ctx context.Context) (ledger.Token, error) {
	audience := source.InertAudience + "/" + rand.Text()
	issued, err := p.sources.FreshTokens(ctx, p.view, audience)
	var tokens []token.Token
	for _, fresh := range issued {
		if slices.Contains(fresh.Audiences, audience) {
			tokens = append(tokens, fresh.Token)
		}
	}
	if errors.Is(err, kube.ErrNoToken) {
		own, hasOwn := p.ownToken()
		if !hasOwn {
			return ledger.Token{WasRequested: true}, nil
		}
		tokens = append(tokens, own)
	} else if err != nil {
		return ledger.Token{WasRequested: true}, err
	}
	isSignedBy := func(key keys.Key) bool {
		return slices.ContainsFunc(tokens, func(t token.Token) bool { return t.IsSignedBy(key) })
	}
	return ledger.Token{WasRequested: true, IsSignedBy: isSignedBy}, nil
}

// ownToken returns the ServiceAccount token of irsad's pod. In a fleet the credentials come from a tenant, and prove nothing.
func (p *pass) ownToken() (token.Token, bool) {
	if p.Member != nil || p.sources.Cluster == nil {
		return token.Token{}, false
	}
	own := p.sources.Cluster.Connection().Token
	return own, own.Subject != ""
}

// authorizeOrTakeOver authorizes a pass, or makes its cluster the issuer's owner if a person has said so.
func (p *pass) authorizeOrTakeOver(ctx context.Context, l ledger.Ledger) (ledger.Grant, error) {
	intent := ledger.ToPublish
	if p.isRevocation() && !p.consent.AdoptDocuments {
		intent = ledger.ToRevoke
	}
	grant, err := p.authorize(ctx, intent, l, ledger.HostingEvidence{})
	if errors.Is(err, ledger.ErrOtherCluster) {
		p.proof = ledger.Proof{} // Otherwise the other cluster's key files would be trusted once its API server is down.
		grant, err = p.takeOver(ctx, l, err)
	}
	if err == nil {
		p.narrowToGrant(grant)
	}
	if p.view.Err() != nil && p.recorder.Status(plan.StepKeys) != plan.Failed {
		p.recorder.Record(p.view.Step())
	}
	return grant, err
}

func (p *pass) takeOver(ctx context.Context, l ledger.Ledger, refusal error) (ledger.Grant, error) {
	hasOnlyRevokedKeys := len(l.Keys) == 0 || slices.ContainsFunc(p.view.Seen.Keys(), l.IsRevoked)
	if !p.consent.TakeOver && l.Owner.ClusterUID == "" && hasOnlyRevokedKeys {
		return ledger.Grant{}, fmt.Errorf("%w. A revoked key does not count: "+
			"if this is the same cluster, give it a new key and run `%s` once", refusal, p.takeOverCommand())
	}
	if err := p.checkMayTakeOver(refusal); err != nil {
		return ledger.Grant{}, err
	}
	l, err := p.claim(l, keys.Set{})
	if err != nil {
		return ledger.Grant{}, err
	}
	return p.authorize(ctx, ledger.ToPublish, l, ledger.HostingEvidence{})
}

func (p *pass) takeOverCommand() string {
	if p.Member != nil {
		return "irsad apply --take-over --member " + p.sources.ClusterName
	}
	return "irsad apply --take-over"
}

// checkMayTakeOver returns nil if the former owner's keys may be dropped, and otherwise adds the fix to refusal.
func (p *pass) checkMayTakeOver(refusal error) error {
	// A fleet's new cluster has no API server until its first node boots, and that server will have the key of its Secret.
	isBeforeFirstBoot := p.Member != nil && p.view.FileErr == nil && errors.Is(p.view.ClusterErr, kube.ErrNotYet)
	switch {
	case !p.consent.TakeOver && p.Member != nil:
		return fmt.Errorf("%w; run `%s` to drop the other cluster's keys, and give this one its roles", refusal, p.takeOverCommand())
	case !p.consent.TakeOver:
		return fmt.Errorf("%w; check --context and --key, publish this cluster's next key with `irsad keys rotate --next`, "+
			"give another cluster an issuer of its own, or run `irsad apply --take-over` to drop the owner's keys", refusal)
	case !p.view.Complete && !isBeforeFirstBoot:
		return errors.New("--take-over drops keys, so it waits until every source answers")
	}
	return nil
}

// claim makes this pass's cluster the owner. adopted are the keys that are published already, if there is no ledger for them.
func (p *pass) claim(l ledger.Ledger, adopted keys.Set) (ledger.Ledger, error) {
	l.Member.UID = p.memberUID()
	return l.Claim(p.view.Observation, adopted)
}

// narrowToGrant takes the keys that do not count out of the view, and says why.
func (p *pass) narrowToGrant(grant ledger.Grant) {
	p.view.WarnOfUnused(p.recorder, grant.Unused)
	if grant.Unproven.Len() > 0 {
		fix := "check --key, or publish the cluster's next key with `irsad keys rotate --next`"
		if p.Member != nil {
			fix = "put the cluster's own key back into its Secret, or publish its next key with `irsad keys rotate --next FILE --member " +
				p.sources.ClusterName + "`"
		}
		unproven := fmt.Errorf("the key files' keys (%s) are not published, as neither the cluster nor the ledger has any of them; %s",
			grant.Unproven, fix)
		p.view.FileErr = errors.Join(p.view.FileErr, unproven)
	}
	if grant.Ledger.HasLostReplicas(p.view.Observation) {
		p.view.MissingReplicas = errors.New(p.view.Survey.NoReplicasReason)
	}
	p.view.Narrow(grant.Observation)
}
