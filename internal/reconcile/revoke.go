package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/irsad/irsad/internal/aws/iam"
	"github.com/irsad/irsad/internal/aws/session"
	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/keys"
)

// A Revocation is the JSON of `keys revoke`.
type Revocation struct {
	ID        string    `json:"kid"`
	IssuerURL string    `json:"issuer_url"`
	RevokedAt time.Time `json:"revoked_at,omitzero"`
	// Confirmed is whether the issuer URL was seen without the key.
	Confirmed bool `json:"confirmed"`
	// Sources are those that still show the key.
	Sources []string `json:"sources"`
	// SignedBy are the API servers that are known to sign with it.
	SignedBy    []string `json:"signed_by"`
	ProviderARN string   `json:"provider_arn"`
	// ProviderARNs are all that may trust the issuer, in every account of the settings or the ledger.
	ProviderARNs []string `json:"provider_arns"`
	// Roles trust one of those. It is null if no account would say, and lacks an account's if the warning roles-unknown names that.
	Roles    []iam.Role `json:"roles"`
	Warnings []Warning  `json:"warnings"`

	// key is zero if it was revoked before, and only its record is left.
	key keys.Key
}

// PlanRevocation finds the key, and what its loss would stop. It changes nothing.
func (r *Reconciler) PlanRevocation(ctx context.Context, id string) (Revocation, error) {
	stored, err := r.requireLedger(ctx)
	if err != nil {
		return Revocation{}, err
	}
	v := r.Sources.look(ctx, nil)
	published, _ := stored.known.Published() // checked when it was read
	if r.Consent.AdoptDocuments {            // the ledger may not know what is public
		if public, err := r.web.fetch(ctx, r.issuer(), r.newPass(carryOutChange, func(Step) {}).trust()); err == nil {
			published = public.Keys
		}
	}
	candidates := slices.Concat(published.Keys(), v.FromCluster.Keys(), v.FromFiles.Keys())
	plan := Revocation{ID: id, IssuerURL: r.issuer().URL(), Sources: []string{}, SignedBy: []string{}, ProviderARNs: []string{}, Warnings: []Warning{}}

	i := slices.IndexFunc(candidates, func(key keys.Key) bool { return key.ID() == id })
	if i < 0 {
		if !slices.ContainsFunc(stored.known.Revoked, func(r ledger.Revoked) bool { return r.ID == id }) {
			return plan, fmt.Errorf("neither the ledger nor a source has a key with the ID %.200q; the published ones are: %s. To bar a key that is not there, pass it as --key", id, published)
		}
		return plan, nil
	}
	plan.key, plan.Sources = candidates[i], v.sourcesOf(candidates[i])
	r.warnOfSigning(ctx, v, &plan)
	if published.Len() > 0 && stored.known.Revoke(plan.key).Unrevoked(published).Len() == 0 {
		plan.warn(NoKeyLeft, "it is the last published key, so no token gets a role until the cluster has a new one; where irsad has only key files, it takes that one after `irsad apply --take-over`")
	}
	return plan, nil
}

func (r *Revocation) warn(id WarningID, text string) {
	r.Warnings = append(r.Warnings, Warning{id, text})
}

func (r *Reconciler) warnOfSigning(ctx context.Context, v view, plan *Revocation) {
	tokens, err := r.mint(ctx, v, inertAudience)
	for _, t := range tokens {
		if t.IsSignedBy(plan.key) {
			plan.SignedBy = append(plan.SignedBy, t.server)
		}
	}
	for _, server := range v.survey.Servers() {
		if name := v.survey.Name(server); server.Keys.Len() == 1 && server.Keys.Has(plan.key) && !slices.Contains(plan.SignedBy, name) {
			plan.SignedBy = append(plan.SignedBy, name)
		}
	}
	const harm = "AWS will refuse every new token until the cluster signs with another key"
	switch {
	case len(plan.SignedBy) > 0:
		plan.warn(SigningKey, fmt.Sprintf("the key %s is signing, at %s: %s", plan.ID, strings.Join(plan.SignedBy, " and "), harm))
	case err != nil && (len(plan.Sources) > 0 || !v.Complete):
		plan.warn(SigningKey, fmt.Sprintf("the key %s may be signing, and then %s. That was not checked: %v", plan.ID, harm, err))
	}
}

// Revoke is done once the JWKS is written. No source is asked, so none can hold it up.
func (r *Reconciler) Revoke(ctx context.Context, plan Revocation) (Revocation, error) {
	alone := *r
	if !r.Consent.AdoptDocuments {
		alone.Sources = &Sources{}
	}
	p := alone.newPass(carryOutChange, func(Step) {})
	p.isRevoking, p.revoking = true, plan.key
	err := p.amend(ctx, func(_ context.Context, _ *pass, d decision) (ledger.Ledger, error) {
		if plan.key == (keys.Key{}) {
			return d.next, nil
		}
		return d.next.Revoke(plan.key), nil
	})
	if err != nil {
		return plan, fmt.Errorf("the key may still be published: %w. Mend that, and run this again", err)
	}
	plan.RevokedAt = time.Now().UTC().Truncate(time.Second)
	plan.Warnings = append(plan.Warnings, p.result.warningsOf(ProviderUntagged, NoSpare)...)
	p.findRoles(ctx, &plan)

	switch {
	case p.result.Has(Failed, StepCache):
		return plan, fmt.Errorf("the key is revoked, but CloudFront may serve it for five more minutes; run this again: %w", p.result.step(StepCache).err)
	case p.public == nil:
		plan.warn(Unconfirmed, fmt.Sprintf("the key is revoked, but that could not be seen from outside: %v", errors.Join(p.fetchErr, ctx.Err())))
	case slices.ContainsFunc(p.public.Keys.Keys(), p.ledger.IsRevoked):
		return plan, fmt.Errorf("the key is revoked, but %s still has it; purge any cache before it, and check that each `irsad run` that serves it has this ledger", p.public.JWKSURL)
	default:
		plan.Confirmed = true
	}
	return plan, nil
}

func (p *pass) findRoles(ctx context.Context, plan *Revocation) {
	for _, provider := range p.providersOf(ctx, p.ledger) {
		if provider.isFormer {
			if exists, err := provider.exists(ctx); err == nil && !exists {
				continue
			}
		}
		if provider.ARN != "" {
			plan.ProviderARNs = append(plan.ProviderARNs, provider.ARN)
		}
		if !provider.isFormer && provider.roleARN == "" && provider.err == nil {
			plan.ProviderARN = provider.ARN
		}
		roles, err := p.rolesTrusting(ctx, provider)
		if err != nil {
			plan.warn(RolesUnknown, fmt.Sprintf("the roles that trust %s could not be listed: %s", cmp.Or(provider.ARN, "the issuer"), plan.Message(err)))
			continue
		}
		plan.Roles = append(append([]iam.Role{}, plan.Roles...), roles...)
	}
}

func (p *pass) rolesTrusting(ctx context.Context, provider knownProvider) ([]iam.Role, error) {
	switch {
	case provider.err != nil:
		return nil, provider.err
	case p.NoIAM && provider.roleARN == "":
		return nil, errors.New("--no-iam leaves that account to someone else")
	}
	return provider.Roles(ctx)
}

// AreRolesKnown reports whether Roles has those of every provider.
func (r Revocation) AreRolesKnown() bool {
	return r.Roles != nil && !slices.ContainsFunc(r.Warnings, func(w Warning) bool { return w.ID == RolesUnknown })
}
