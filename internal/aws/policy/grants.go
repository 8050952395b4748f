package policy

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
)

// ServiceAccountPrefix begins the subject of every Kubernetes token.
const ServiceAccountPrefix = "system:serviceaccount:"

// strangers are ServiceAccounts that no policy means, and that have no letter or length in common.
var strangers = []string{ServiceAccountPrefix + "q7zx0kq:jw9q4z", ServiceAccountPrefix + "8vy3:5uf1p6hg2"}

// A Grant is one subject, or pattern of subjects, that an Allow names.
type Grant struct {
	Subject   string
	IsPattern bool
	// Verdict is the whole policy's.
	Verdict Verdict
}

// Covers reports whether a token's subject is among the grant's.
func (g Grant) Covers(subject string) bool {
	return g.Subject == subject || g.IsPattern && Like(g.Subject, subject)
}

// Example returns one subject that the grant covers.
func (g Grant) Example() string {
	return strings.NewReplacer("*", "q7zx0kq", "?", "q").Replace(g.Subject)
}

// String gives NAMESPACE/NAME where the subject has that form.
func (g Grant) String() string {
	if rest, ok := strings.CutPrefix(g.Subject, ServiceAccountPrefix); ok {
		return strings.Replace(rest, ":", "/", 1)
	}
	return g.Subject
}

// AllowsThrough reports whether the statement lets in some of a provider's tokens.
func (s Statement) AllowsThrough(providerARN string) bool {
	return s.Allows && s.CoversAction && slices.Contains(s.Federated, providerARN)
}

// MayAllowAnyone reports a statement whose principal is unknown, and that is not plainly a Deny.
func (s Statement) MayAllowAnyone() bool {
	var written struct{ Effect string }
	return s.CoversAction && s.Unknown != "" && (json.Unmarshal(s.Raw, &written) != nil || written.Effect != "Deny")
}

// ConditionsOn returns those that test a claim of the provider's tokens.
func (s Statement) ConditionsOn(providerARN, claim string) []Condition {
	return slices.DeleteFunc(slices.Clone(s.Conditions), func(c Condition) bool { return c.Claim(providerARN) != claim })
}

// Admits is Evaluate for the best of several audiences, as a pod may ask for any.
func (p Policy) Admits(providerARN, subject string, audiences []string) Decision {
	best := Decision{Why: "the provider has no audience"}
	for i, audience := range audiences {
		if d := p.Evaluate(Request{ProviderARN: providerARN, Subject: subject, Audience: audience}); i == 0 || d.Verdict > best.Verdict {
			best = d
		}
	}
	return best
}

// AdmitsStrangers decides whether ServiceAccounts that the policy does not name get in.
func (p Policy) AdmitsStrangers(providerARN string, audiences []string) Decision {
	first, second := p.Admits(providerARN, strangers[0], audiences), p.Admits(providerARN, strangers[1], audiences)
	if second.Verdict < first.Verdict {
		return second
	}
	return first
}

// Grants lists whom the policy names among a provider's subjects.
func (p Policy) Grants(providerARN string, audiences []string) (grants []Grant) {
	for _, s := range p.Statements {
		if !s.AllowsThrough(providerARN) {
			continue
		}
		for _, g := range s.subjects(providerARN) {
			if g.Verdict = p.judgeGrant(g, s, providerARN, audiences); !slices.Contains(grants, g) {
				grants = append(grants, g)
			}
		}
	}
	return grants
}

// NamesSubjects reports whether a condition says which subjects pass, rather than which do not.
func (s Statement) NamesSubjects(providerARN string) bool {
	return slices.ContainsFunc(s.ConditionsOn(providerARN, "sub"), Condition.namesValues)
}

func (c Condition) namesValues() bool {
	return len(c.Values) > 0 && slices.Contains([]string{"StringEquals", "StringEqualsIgnoreCase", "StringLike"}, c.Test())
}

// subjects takes the first test that names any. The others can only narrow it.
func (s Statement) subjects(providerARN string) (grants []Grant) {
	for _, c := range s.ConditionsOn(providerARN, "sub") {
		if !c.namesValues() {
			continue
		}
		for _, value := range c.Values {
			if c.Test() == "StringEqualsIgnoreCase" {
				value = strings.ToLower(value)
			}
			grants = append(grants, Grant{Subject: value, IsPattern: c.Test() == "StringLike" && strings.ContainsAny(value, "*?")})
		}
		return grants
	}
	return []Grant{{Subject: ServiceAccountPrefix + "*:*", IsPattern: true}}
}

// judgeGrant tries one subject of a pattern's. A refusal of that one may not hold for the rest.
func (p Policy) judgeGrant(g Grant, s Statement, providerARN string, audiences []string) Verdict {
	switch {
	case hasVariable(g.Subject):
		return CannotTell
	case !g.CanMatch():
		return No
	}
	d := p.Admits(providerARN, g.Example(), audiences)
	if d.Verdict == No && g.IsPattern && (d.IsExplicit || len(s.ConditionsOn(providerARN, "sub")) > 1) {
		return CannotTell
	}
	return d.Verdict
}

// CanMatch reports whether the subject could be a ServiceAccount's.
func (g Grant) CanMatch() bool {
	if strings.Trim(g.Subject, "abcdefghijklmnopqrstuvwxyz0123456789.:-*?") != "" {
		return false
	}
	if head, _, hasStar := strings.Cut(g.Subject, "*"); g.IsPattern && hasStar {
		n := min(len(head), len(ServiceAccountPrefix))
		return Like(head[:n], ServiceAccountPrefix[:n])
	}
	return Like(g.Subject[:min(len(g.Subject), len(ServiceAccountPrefix))], ServiceAccountPrefix) &&
		strings.Count(g.Subject, ":") == 3 && (g.IsPattern || !strings.ContainsAny(g.Subject, "*?"))
}

// SpansNamespaces reports a wildcard in or before the namespace.
func (g Grant) SpansNamespaces() bool {
	wildcard := strings.IndexAny(g.Subject, "*?")
	return g.IsPattern && g.CanMatch() && strings.Count(g.Subject[:wildcard], ":") < 3
}
