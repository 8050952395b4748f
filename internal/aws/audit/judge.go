package audit

import (
	"slices"
	"strings"

	"github.com/irsad/irsad/internal/aws/iam"
	"github.com/irsad/irsad/internal/aws/policy"
)

type role struct {
	iam.Role
	policy policy.Policy
	// isUnreadable is whether its policy could not be parsed.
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

func judge(f facts) *Report {
	r := &Report{Account: f.account.ID, RolesRead: len(f.roles), Providers: []Provider{}, Access: []Access{}, Findings: []Finding{}, Skipped: []string{}}
	roles := r.parseRoles(f.roles)
	var own *provider
	for _, p := range link(f.providers, roles) {
		if f.cluster != nil && p.arn == f.account.ProviderARN(strings.TrimPrefix(f.cluster.issuerURL, "https://")) {
			p.isThisCluster, own = true, p
		}
		kind := p.kind()
		r.judgeProvider(p, kind)
		for i := 0; kind != Other && i < len(p.roles); i++ {
			r.judgeTrust(newTrustCase(p.roles[i], p, kind))
		}
	}
	r.judgeCluster(f, own, roles)
	r.sort()
	return r
}

func (r *Report) parseRoles(states []iam.RoleState) (roles []*role) {
	for _, state := range states {
		policy, err := policy.Parse(state.Trust)
		parsed := &role{Role: state.Role, policy: policy, isUnreadable: err != nil}
		if roles = append(roles, parsed); err != nil {
			r.add(CannotTell, "trust.unknown", state.ARN, readIt(parsed), "its trust policy %v", err)
		}
		for i, s := range policy.Statements {
			if s.MayAllowAnyone() {
				r.add(CannotTell, "trust.unknown", state.ARN, readIt(parsed), "statement %d may let in any provider's tokens: %s", i+1, s.Unknown)
			}
		}
	}
	return roles
}

// link gives each provider its roles, and adds the providers that only roles know of.
func link(providers []*provider, roles []*role) []*provider {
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
		for _, arn := range s.Federated {
			if s.AllowsThrough(arn) && strings.Contains(arn, ":oidc-provider/") && !slices.Contains(arns, arn) {
				arns = append(arns, arn)
			}
		}
	}
	return arns
}
