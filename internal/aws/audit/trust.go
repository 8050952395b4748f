package audit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/irsad/irsad/internal/aws/policy"
	"github.com/irsad/irsad/internal/shell"
)

// A trustCase is one role, as the tokens of one provider meet it.
type trustCase struct {
	role      *role
	provider  *provider
	kind      Kind
	audiences []string
	// strangers is whether ServiceAccounts that it does not name get in.
	strangers policy.Decision
}

func newTrustCase(r *role, p *provider, kind Kind) trustCase {
	audiences := p.audiences(r)
	return trustCase{role: r, provider: p, kind: kind, audiences: audiences, strangers: r.policy.AdmitsStrangers(p.arn, audiences)}
}

func readIt(r *role) string {
	return "read it yourself: aws iam get-role --role-name=" + shell.Quote(r.Name) + " --query Role.AssumeRolePolicyDocument"
}

func (c trustCase) rewrite(n int) string {
	return fmt.Sprintf("replace statement %d by that of `irsad render trust-policy --issuer-url %s --service-account NAMESPACE/NAME`", n, shell.Quote(c.provider.issuerURL()))
}

func (r *Report) judgeTrust(c trustCase) {
	for _, grant := range c.role.policy.Grants(c.provider.arn, c.audiences) {
		if c.kind == Unknown && !grant.CanMatch() {
			continue // it may well be right for whatever the issuer is
		}
		if !c.provider.registered.Exists {
			grant.Verdict = policy.No
		}
		r.Access = append(r.Access, Access{
			IssuerURL: c.provider.issuerURL(), ServiceAccount: grant.String(), RoleARN: c.role.ARN,
			CanAssume: map[policy.Verdict]string{policy.Yes: "yes", policy.No: "no", policy.CannotTell: string(CannotTell)}[grant.Verdict],
		})
	}
	for i, s := range c.role.policy.Statements {
		if s.AllowsThrough(c.provider.arn) {
			r.judgeSubjects(c, i+1, s)
			r.judgeConditions(c, i+1, s)
		}
	}
}

// judgeSubjects looks at whom statement n lets in by itself.
func (r *Report) judgeSubjects(c trustCase, n int, s policy.Statement) {
	alone := policy.Policy{Statements: []policy.Statement{s}}
	isOpen := alone.AdmitsStrangers(c.provider.arn, c.audiences).Verdict != policy.No
	severity, outcome := c.outcome(isOpen)
	if !s.NamesSubjects(c.provider.arn) {
		r.add(severity, "trust.no-sub", c.role.ARN, c.rewrite(n), "statement %d has no condition that names the subjects of %s%s", n, c.provider.issuerName(), outcome)
		return
	}
	grants := alone.Grants(c.provider.arn, c.audiences)
	if isOpen && !slices.ContainsFunc(grants, policy.Grant.SpansNamespaces) {
		r.add(CannotTell, "trust.unknown", c.role.ARN, readIt(c.role), "statement %d may let in any ServiceAccount: %s", n, c.strangers.Why)
		return
	}
	for _, grant := range grants {
		if grant.SpansNamespaces() {
			r.add(severity, "trust.wide-wildcard", c.role.ARN, c.rewrite(n), "in statement %d, %.300q spans the namespaces of %s%s", n, grant.Subject, c.provider.issuerName(), outcome)
		}
		if !isOpen && c.kind == Kubernetes {
			r.judgeGrant(c, n, grant)
		}
	}
}

// outcome weighs a statement by what the whole policy and the provider make of it.
func (c trustCase) outcome(isOpen bool) (Severity, string) {
	switch {
	case !isOpen || c.strangers.Verdict == policy.No:
		return Warn, ""
	case !c.provider.registered.Exists:
		return Warn, ", so any ServiceAccount could take the role if the provider came back"
	case c.strangers.Verdict == policy.CannotTell:
		return CannotTell, ", so any ServiceAccount may be able to take the role: " + c.strangers.Why
	case c.kind == Unknown && slices.Contains(c.audiences, podAudience):
		return Fail, ", so any of its tokens can take the role, and it has the audience of a cluster's"
	case c.kind == Unknown:
		return CannotTell, ", so any of its tokens can take the role; irsad cannot tell whether they are a cluster's"
	}
	return Fail, ", so any ServiceAccount can take the role"
}

func (r *Report) judgeGrant(c trustCase, n int, grant policy.Grant) {
	if grant.Verdict == policy.No && !grant.CanMatch() {
		if !grant.IsPattern && strings.ContainsAny(grant.Subject, "*?") {
			return // judgeConditions has a better word for it
		}
		r.add(Warn, "trust.no-match", c.role.ARN, c.rewrite(n), "in statement %d, %.300q is no ServiceAccount's subject, which is %sNAMESPACE:NAME", n, grant.Subject, policy.ServiceAccountPrefix)
		return
	}
	switch d := c.role.policy.Admits(c.provider.arn, grant.Example(), c.audiences); {
	case d.Verdict == policy.CannotTell:
		r.add(CannotTell, "trust.unknown", c.role.ARN, readIt(c.role), "%.300q may or may not get in: %s", grant, d.Why)
	case d.Verdict == policy.No && !grant.IsPattern && !d.IsExplicit:
		r.add(Warn, "trust.no-match", c.role.ARN, c.rewrite(n), "statement %d names %.300q, but no token of its passes with an audience of the provider's: %s", n, grant, d.Why)
	}
}

func (r *Report) judgeConditions(c trustCase, n int, s policy.Statement) {
	if len(s.ConditionsOn(c.provider.arn, "aud")) == 0 && len(c.audiences) > 1 && c.provider.registered.Exists {
		r.add(Warn, "trust.no-aud", c.role.ARN, c.rewrite(n), "statement %d does not check the audience, and the provider takes %d", n, len(c.audiences))
	}
	for _, condition := range s.Conditions {
		if condition.HasIdleWildcard() {
			r.add(Warn, "trust.idle-wildcard", c.role.ARN, "use StringLike for it", "in statement %d, %s takes its wildcard literally, and so matches nothing", n, condition)
		}
		if condition.PassesWhenAbsent() {
			r.add(Warn, "trust.passes-when-absent", c.role.ARN, "name what may pass, with plain StringEquals or StringLike", "in statement %d, %s passes for a token that lacks the key", n, condition)
		}
	}
}
