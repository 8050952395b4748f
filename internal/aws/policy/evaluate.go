package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// A Request is a verified token's attempt on a role.
type Request struct {
	ProviderARN, Subject, Audience string
}

// A Verdict is on a condition, a statement or a policy.
type Verdict int

// The verdicts.
const (
	No Verdict = iota
	CannotTell
	Yes
)

func verdictOf(holds bool) Verdict {
	if holds {
		return Yes
	}
	return No
}

// A Decision is a policy's.
type Decision struct {
	Verdict Verdict
	// Why is set unless the Verdict is Yes.
	Why string
	// IsExplicit is whether a Deny decided it, so that no further Allow would help.
	IsExplicit bool
}

// Evaluate applies IAM's rule: some statement allows, and none denies.
func (p Policy) Evaluate(r Request) Decision {
	best, mayDeny := Decision{Why: p.describeAbsence(r)}, ""
	for i, s := range p.Statements {
		verdict, why := s.Applies(r)
		why = fmt.Sprintf("in statement %d, %s", i+1, why)
		switch {
		case !s.Allows && verdict == Yes:
			return Decision{Why: fmt.Sprintf("statement %d denies it", i+1), IsExplicit: true}
		case !s.Allows && verdict == CannotTell:
			mayDeny = cmp.Or(mayDeny, why)
		case s.Allows && (verdict > best.Verdict || best.Verdict == No && slices.Contains(s.Federated, r.ProviderARN)):
			best = Decision{Verdict: verdict, Why: why}
		}
	}
	switch {
	case best.Verdict == Yes && mayDeny != "":
		return Decision{Verdict: CannotTell, Why: mayDeny}
	case best.Verdict == Yes:
		return Decision{Verdict: Yes}
	}
	return best
}

func (p Policy) describeAbsence(r Request) string {
	var named []string
	for _, s := range p.Statements {
		named = append(named, s.Federated...)
	}
	return fmt.Sprintf("no statement allows the principal %.300s; the policy names %.600s", r.ProviderARN, cmp.Or(strings.Join(named, ", "), "no provider"))
}

// Applies reports whether the statement is about a request, whatever its effect, and why not.
func (s Statement) Applies(r Request) (Verdict, string) {
	verdict, why := Yes, ""
	switch isNamed := slices.Contains(s.Federated, r.ProviderARN); {
	case !s.CoversAction:
		return No, "Action lacks " + Action
	case !isNamed && s.Unknown == "":
		return No, "the principal is another"
	case !isNamed:
		verdict, why = CannotTell, s.Unknown
	}
	for _, c := range s.Conditions {
		switch c.evaluate(r) {
		case No:
			return No, c.describeFailure(r)
		case CannotTell:
			verdict, why = CannotTell, cmp.Or(why, "irsad cannot evaluate "+c.String())
		case Yes:
		}
	}
	return verdict, why
}

func (c Condition) describeFailure(r Request) string {
	value, isPresent, _ := r.valueOf(c)
	text := fmt.Sprintf("%s, but the token's %s is %.300q", c, c.Claim(r.ProviderARN), value)
	switch {
	case !isPresent:
		return fmt.Sprintf("%s tests a key that the token lacks; its only keys are %s:sub and :aud", c, IssuerName(r.ProviderARN))
	case c.HasIdleWildcard():
		return text + "; a wildcard needs StringLike"
	case strings.Contains(strings.Join(c.Values, ""), "${SERVICE_ACCOUNT_"):
		return text + "; the template was never put through envsubst"
	}
	return text
}
