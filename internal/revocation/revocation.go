// Package revocation is `irsad keys revoke`. It unpublishes a key at once and for good, even if a source still lists it.
// Start with [Plan], which says what the revocation would stop, and then [Revoke].
package revocation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/reconcile"
	"github.com/irsad/irsad/internal/source"
	"github.com/irsad/irsad/internal/trust"
	"github.com/irsad/irsad/keys"
)

// A Revocation is the JSON of `irsad keys revoke`.
type Revocation struct {
	ID        string    `json:"kid"`
	IssuerURL string    `json:"issuer_url"`
	RevokedAt time.Time `json:"revoked_at,omitzero"`
	// Confirmed is whether the issuer URL was seen without the key.
	Confirmed bool `json:"confirmed"`
	// Sources names the key sources that still show the key.
	Sources []string `json:"sources"`
	// SignedBy are the API servers that are known to sign with it.
	SignedBy    []string `json:"signed_by"`
	ProviderARN string   `json:"provider_arn"`
	// ProviderARNs names every provider that may trust the issuer, in every account of the settings or the ledger.
	ProviderARNs []string `json:"provider_arns"`
	// Roles are the IAM roles that trust those providers. It is null if no account's roles could be listed.
	// A warning names each provider whose roles are missing.
	Roles    []trust.Role   `json:"roles"`
	Warnings []plan.Warning `json:"warnings"`

	// key is zero if it was revoked before, so that only the record of it is left.
	key keys.Key
}

func (r *Revocation) warnf(id plan.WarningID, format string, args ...any) {
	r.Warnings = append(r.Warnings, plan.Warning{ID: id, Text: fmt.Sprintf(format, args...)})
}

// AreRolesKnown reports whether the roles of every provider could be listed.
func (r Revocation) AreRolesKnown() bool {
	return r.Roles != nil && !plan.Report{Warnings: r.Warnings}.Warns(plan.RolesUnknown)
}

// Changes returns what revoking would change, which is nothing for a key that only the record of its revocation has.
func (r Revocation) Changes() []plan.Change {
	if r.key == (keys.Key{}) {
		return nil
	}
	return []plan.Change{{Action: plan.Delete, Resource: "key", Name: r.ID, Details: []string{"- revoked for good at " + r.IssuerURL}}}
}

// Plan finds the key with an ID, and what its loss would stop. It changes nothing.
func Plan(ctx context.Context, r *reconcile.Reconciler, id string) (Revocation, error) {
	stored, err := r.RequireLedger(ctx)
	if err != nil {
		return Revocation{}, err
	}
	view := r.Sources.Look(ctx)
	published, _ := stored.Known.Published() // It was checked when it was read.
	// With --adopt, the ledger is lost or old, and may not know what is public.
	if r.Consent.AdoptDocuments {
		if public, err := r.Client().Fetch(ctx, r.Issuer()); err == nil {
			published = public.Keys
		}
	}
	planned := Revocation{
		ID: id, IssuerURL: r.Issuer().URL(), Sources: []string{}, SignedBy: []string{}, ProviderARNs: []string{}, Warnings: []plan.Warning{},
	}

	candidates := slices.Concat(published.Keys(), view.FromCluster.Keys(), view.FromFiles.Keys())
	i := slices.IndexFunc(candidates, func(key keys.Key) bool { return key.ID() == id })
	wasRevoked := slices.ContainsFunc(stored.Known.Revoked, func(revoked ledger.Revoked) bool { return revoked.ID == id })
	switch {
	case i < 0 && wasRevoked:
		return planned, nil
	case i < 0:
		return planned, fmt.Errorf("neither the ledger nor a source has a key with the ID %.200q; the published ones are: %s. "+
			"To revoke any other key, pass it as --key", id, published)
	}
	planned.key = candidates[i]
	planned.Sources = view.SourcesOf(planned.key)
	planned.findSigners(ctx, r.Sources, view)
	if published.Len() > 0 && stored.Known.Revoke(planned.key).Unrevoked(published).Len() == 0 {
		planned.warnf(plan.NoKeyLeft, "it is the last published key, so no token gets a role until the cluster has a new one; "+
			"where irsad has only key files, it takes that one after `irsad apply --take-over`")
	}
	return planned, nil
}

func (r *Revocation) findSigners(ctx context.Context, sources source.Sources, view source.View) {
	tokens, err := sources.FreshTokens(ctx, view, source.InertAudience)
	for _, token := range tokens {
		if token.IsSignedBy(r.key) {
			r.SignedBy = append(r.SignedBy, token.Server)
		}
	}
	// A server that has only this key must be signing with it, even if it gave no token.
	for _, server := range view.Survey.Servers() {
		name := view.Survey.ServerName(server)
		if server.Keys.Len() == 1 && server.Keys.Has(r.key) && !slices.Contains(r.SignedBy, name) {
			r.SignedBy = append(r.SignedBy, name)
		}
	}
	const harm = "AWS will refuse every new token until the cluster signs with another key"
	switch {
	case len(r.SignedBy) > 0:
		r.warnf(plan.SigningKey, "the key %s is signing, at %s: %s", r.ID, strings.Join(r.SignedBy, " and "), harm)
	case err != nil && (len(r.Sources) > 0 || !view.Complete):
		r.warnf(plan.SigningKey, "the key %s may be signing, and then %s. That was not checked: %v", r.ID, harm, err)
	}
}

// Revoke carries out what Plan has returned. The key is revoked if the result has RevokedAt, even with an error.
func Revoke(ctx context.Context, r *reconcile.Reconciler, planned Revocation) (Revocation, error) {
	revoke := func(_ context.Context, draft reconcile.Draft) (ledger.Ledger, error) {
		if planned.key == (keys.Key{}) {
			return draft.Ledger, nil
		}
		return draft.Ledger.Revoke(planned.key), nil
	}
	amended, err := r.Amend(ctx, reconcile.Amendment{Change: revoke, IsRevocation: true, RevokedKey: planned.key})
	if err != nil {
		return planned, fmt.Errorf("the key may still be published: %w. Fix that, and run this again", err)
	}
	done := planned
	done.RevokedAt = time.Now().UTC().Truncate(time.Second)
	done.Warnings = append(done.Warnings, amended.WarningsOf(plan.ProviderUntagged, plan.NoSpare)...)
	for _, provider := range amended.Providers(ctx) {
		done.addProvider(ctx, provider)
	}

	public := amended.ReadBack.Public
	switch {
	case amended.Status(plan.StepCache) == plan.Failed:
		return done, fmt.Errorf("the key is revoked, but CloudFront may serve it for five more minutes; run this again: %w",
			amended.Step(plan.StepCache).Err)
	case public == nil:
		done.warnf(plan.Unconfirmed, "the key is revoked, but that could not be seen from outside: %v",
			errors.Join(amended.ReadBack.FetchErr, ctx.Err()))
	case slices.ContainsFunc(public.Keys.Keys(), amended.Ledger.IsRevoked):
		return done, fmt.Errorf("the key was revoked, but %s still has it; purge any cache in front of it, "+
			"check that each `irsad run` that serves it has this ledger, and run this again", public.JWKSURL)
	default:
		done.Confirmed = true
	}
	return done, nil
}

// addProvider lists a provider and the roles that trust it, as whoever holds the key may have assumed those.
func (r *Revocation) addProvider(ctx context.Context, provider trust.Provider) {
	if provider.IsFormer {
		if exists, err := provider.Exists(ctx); err == nil && !exists {
			return
		}
	}
	if provider.ARN != "" {
		r.ProviderARNs = append(r.ProviderARNs, provider.ARN)
	}
	if provider.IsOwn && !provider.IsFormer {
		r.ProviderARN = provider.ARN
	}
	roles, err := rolesTrusting(ctx, provider)
	if err != nil {
		r.warnf(plan.RolesUnknown, "the roles that trust %s could not be listed: %s", cmp.Or(provider.ARN, "the issuer"), plan.Message(err))
		return
	}
	r.Roles = append(append([]trust.Role{}, r.Roles...), roles...) // An empty list says that an account has answered.
}

func rolesTrusting(ctx context.Context, provider trust.Provider) ([]trust.Role, error) {
	if provider.IsObservedOnly {
		return nil, errors.New("--no-iam leaves that account to someone else")
	}
	return provider.Roles(ctx)
}
