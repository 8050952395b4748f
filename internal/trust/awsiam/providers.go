package awsiam

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/irsad/irsad/internal/aws/iam"
	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/lists"
	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/trust"
	"github.com/irsad/irsad/issuer"
)

var errNoRoute = errors.New("no --account-role leads to its account")

// A knownProvider is a provider that may trust the issuer. It need not exist. Its ARN is "" if the account's ID could not be found out.
type knownProvider struct {
	iam.Provider
	// step is the name under which the report lists the provider.
	step plan.StepName
	// roleARN leads to its account. It is "" for the caller's own, and for a fleet's identity.
	roleARN string
	// isFormer is whether it is for a URL that the documents had before.
	isFormer bool
	// unreachable says why its account is out of reach. With errNoRoute, no setting and no record leads there.
	unreachable error
}

func (k knownProvider) exists(ctx context.Context) (bool, error) {
	if k.unreachable != nil {
		return false, k.unreachable
	}
	current, err := k.Read(ctx)
	return current.Exists, err
}

func (k knownProvider) roles(ctx context.Context) ([]trust.Role, error) {
	if k.unreachable != nil {
		return nil, k.unreachable
	}
	listed, err := k.Roles(ctx)
	roles := make([]trust.Role, len(listed))
	for i, role := range listed {
		roles[i] = trust.Role(role)
	}
	return roles, err
}

func hasARN(providers []knownProvider, arn string) bool {
	return slices.ContainsFunc(providers, func(provider knownProvider) bool { return provider.ARN == arn })
}

// Providers implements trust.Registrar.
func (r *Registrar) Providers(ctx context.Context, recorder *plan.Recorder, iss issuer.Issuer, l ledger.Ledger) []trust.Provider {
	var providers []trust.Provider
	for _, known := range r.knownProviders(ctx, recorder, iss, l) {
		providers = append(providers, trust.Provider{
			ARN: known.ARN, IsFormer: known.isFormer,
			IsOwn:          known.roleARN == "" && known.unreachable == nil,
			IsObservedOnly: known.roleARN == "" && r.ObserveOnly,
			Exists:         known.exists, Roles: known.roles,
		})
	}
	return providers
}

// knownProviders is the one list of providers, for a teardown and a revocation alike.
func (r *Registrar) knownProviders(ctx context.Context, recorder *plan.Recorder, iss issuer.Issuer, l ledger.Ledger) []knownProvider {
	var known []knownProvider
	add := func(provider knownProvider) {
		if !hasARN(known, provider.ARN) {
			provider.isFormer = provider.IssuerURL != iss.URL()
			known = append(known, provider)
		}
	}
	for _, route := range r.routes(ctx, recorder, l) {
		if route.ID == "" {
			known = append(known, knownProvider{step: route.step, unreachable: route.err})
			continue
		}
		if hasARN(known, route.ProviderARN(iss.Name())) {
			continue
		}
		client, err := route.IAM(ctx)
		for _, name := range issuerNames(iss, l) {
			provider := r.providerAt(client, route.ProviderARN(name))
			add(knownProvider{Provider: provider, step: route.step, roleARN: route.RoleARN, unreachable: err})
		}
	}
	for _, arn := range l.ProviderARNs() {
		add(knownProvider{Provider: r.providerAt(nil, arn), step: plan.StepProvider, unreachable: errNoRoute})
	}
	return known
}

// issuerNames returns each URL that the issuer has had, without its scheme, the present one first.
func issuerNames(iss issuer.Issuer, l ledger.Ledger) []string {
	names := []string{iss.Name()}
	for _, former := range l.FormerIssuers {
		names = append(names, strings.TrimPrefix(former.URL, "https://"))
	}
	for _, arn := range l.ProviderARNs() {
		names = append(names, issuerNameOf(arn))
	}
	return lists.Union(names)
}

// A route leads to an Account, or has the error that says why it does not.
type route struct {
	Account
	step plan.StepName
	err  error
}

// routes returns a route to each account of the settings or the ledger.
func (r *Registrar) routes(ctx context.Context, recorder *plan.Recorder, l ledger.Ledger) []route {
	routes := r.ownRoutes(ctx, recorder, l)
	for _, account := range r.Accounts {
		routes = append(routes, route{Account: account, step: accountStep(account.ID)})
	}
	for _, roleARN := range lists.Without(l.AccountRoles, r.accountRoles()...) {
		account, err := r.Assume(roleARN)
		if err != nil {
			routes = append(routes, route{step: plan.StepLedger, err: fmt.Errorf("the ledger names a role that cannot be used: %w", err)})
			continue
		}
		routes = append(routes, route{Account: account, step: accountStep(account.ID)})
	}
	return routes
}

// ownRoutes lead to the caller's own account, or in a fleet to that of each identity which the member has had.
func (r *Registrar) ownRoutes(ctx context.Context, recorder *plan.Recorder, l ledger.Ledger) (routes []route) {
	// With --no-iam and no known account, the issuer need not be for AWS at all.
	isAccountKnown := recorder.Status(plan.StepAWS).IsDone() || r.Credentials.NamesAccount()
	switch {
	case r.ObserveOnly && (r.Member != nil || !isAccountKnown):
		return nil
	case r.Member == nil:
		account, err := r.callersAccount(ctx)
		return []route{{Account: account, step: plan.StepProvider, err: err}}
	}
	for _, identity := range l.Member.Identities {
		account, err := r.Member.AccountOf(ctx, identity)
		if err != nil {
			err = fmt.Errorf("the identity %s, whose account may have a provider, cannot be used: %w; "+
				"restore that identity, with the same name and for the same account", identity, err)
			routes = append(routes, route{step: plan.StepAWS, err: err})
			continue
		}
		routes = append(routes, route{Account: account, step: accountStep(account.ID)})
	}
	return routes
}
