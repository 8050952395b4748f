package audit

import (
	"slices"
	"strings"

	"github.com/irsad/irsad/internal/aws/iam"
	"github.com/irsad/irsad/internal/aws/policy"
)

// A role is an IAM role with its parsed trust policy.
type role struct {
	iam.Role
	policy policy.Policy
	// isUnreadable is whether the trust policy could not be parsed.
	isUnreadable bool
}

func (r *role) subjectsOf(providerARN string) (subjects []string) {
	for _, s := range r.policy.Statements {
		for _, c := range s.ConditionsOn(providerARN, "sub") {
			subjects = append(subjects, c.Values...)
		}
	}
	return subjects
}

// check applies every rule to the facts. It makes no call.
func check(known facts) *Report {
	report := &Report{
		Account: known.account.ID, RolesRead: len(known.roles),
		Providers: []Provider{}, Access: []Access{}, Findings: []Finding{}, Skipped: []string{},
	}
	roles := report.parseRoles(known.roles)
	var own *provider
	for _, p := range linkRoles(known.providers, roles) {
		if known.cluster != nil && p.arn == known.account.ProviderARN(strings.TrimPrefix(known.cluster.issuerURL, "https://")) {
			p.isThisCluster = true
			own = p
		}
		kind := p.kind()
		report.checkProvider(p, kind)
		if kind == Other {
			continue
		}
		for _, role := range p.roles {
			report.checkTrust(newRoleTrust(role, p, kind))
		}
	}
	report.checkCluster(known, own, roles)
	report.sort()
	return report
}

func (r *Report) parseRoles(states []iam.RoleState) (roles []*role) {
	for _, state := range states {
		trust, err := policy.Parse(state.Trust)
		parsed := &role{Role: state.Role, policy: trust, isUnreadable: err != nil}
		roles = append(roles, parsed)
		if err != nil {
			r.add(CannotTell, "trust.unknown", state.ARN, adviseReading(parsed), "its trust policy %v", err)
		}
		for i, statement := range trust.Statements {
			if statement.MayAllowAnyone() {
				r.add(CannotTell, "trust.unknown", state.ARN, adviseReading(parsed),
					"statement %d may let in any provider's tokens: %s", i+1, statement.WhyPrincipalUnknown())
			}
		}
	}
	return roles
}

// linkRoles gives each provider the roles that trust it. It adds the providers that roles name but the account lacks.
func linkRoles(providers []*provider, roles []*role) []*provider {
	byARN := map[string]*provider{}
	for _, p := range providers {
		byARN[p.arn] = p
	}
	for _, r := range roles {
		for _, arn := range r.providerARNs() {
			if byARN[arn] == nil {
				byARN[arn] = &provider{arn: arn, probe: probe{state: Missing}}
				providers = append(providers, byARN[arn])
			}
			byARN[arn].roles = append(byARN[arn].roles, r)
		}
	}
	return providers
}

func (r *role) providerARNs() (arns []string) {
	for _, s := range r.policy.Statements {
		for _, arn := range s.Providers() {
			if s.AllowsProvider(arn) && strings.Contains(arn, ":oidc-provider/") && !slices.Contains(arns, arn) {
				arns = append(arns, arn)
			}
		}
	}
	return arns
}
