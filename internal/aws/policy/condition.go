package policy

import (
	"fmt"
	"slices"
	"strings"
)

// A Condition is one key under one operator.
type Condition struct {
	Operator, Key string
	Values        []string
}

func (c Condition) String() string {
	return fmt.Sprintf("%.60s %.300q %.300q", c.Operator, c.Key, c.Values)
}

// IssuerName is a provider's issuer without https://, which begins its condition keys.
func IssuerName(providerARN string) string {
	_, name, _ := strings.Cut(providerARN, "/")
	return name
}

// Claim returns the claim of this provider's tokens that the condition tests, in lower case, or "".
func (c Condition) Claim(providerARN string) string {
	if claim, ok := strings.CutPrefix(strings.ToLower(c.Key), strings.ToLower(IssuerName(providerARN))+":"); ok {
		return claim
	}
	return ""
}

// Test returns the operator without ForAnyValue:, ForAllValues: and IfExists.
func (c Condition) Test() string {
	return strings.TrimSuffix(strings.TrimPrefix(strings.TrimPrefix(c.Operator, "ForAnyValue:"), "ForAllValues:"), "IfExists")
}

// HasIdleWildcard reports a * or ? under an operator that takes it literally.
func (c Condition) HasIdleWildcard() bool {
	return strings.Contains(c.Test(), "Equals") && slices.ContainsFunc(c.Values, func(v string) bool { return strings.ContainsAny(v, "*?") })
}

// PassesWhenAbsent reports whether a string test holds for a token that lacks the key.
func (c Condition) PassesWhenAbsent() bool {
	return strings.HasSuffix(c.Operator, "IfExists") || strings.HasPrefix(c.Operator, "ForAllValues:") ||
		strings.HasPrefix(c.Operator, "StringNot")
}

func (c Condition) evaluate(r Request) Verdict {
	value, isPresent, isKnown := r.valueOf(c)
	if c.Operator == "Null" && isKnown && len(c.Values) == 1 && (c.Values[0] == "true" || c.Values[0] == "false") {
		return verdictOf(isPresent == (c.Values[0] == "false"))
	}
	test, isNegated := strings.Replace(c.Test(), "StringNot", "String", 1), strings.HasPrefix(c.Test(), "StringNot")
	matches := map[string]func(wanted, got string) bool{
		"StringEquals": func(wanted, got string) bool { return wanted == got }, "StringEqualsIgnoreCase": strings.EqualFold, "StringLike": Like,
	}[test]
	switch {
	case !isKnown || matches == nil || len(c.Values) == 0:
		return CannotTell
	case !isPresent:
		return verdictOf(c.PassesWhenAbsent())
	case slices.ContainsFunc(c.Values, func(wanted string) bool { return !strings.Contains(wanted, "${") && matches(wanted, value) }):
		return verdictOf(!isNegated)
	case slices.ContainsFunc(c.Values, hasVariable):
		return CannotTell
	}
	return verdictOf(isNegated)
}

// hasVariable leaves out the placeholders of a template that was never filled in, which name no key.
func hasVariable(value string) bool {
	return strings.Contains(strings.ReplaceAll(value, "${SERVICE_ACCOUNT_", ""), "${")
}

// valueOf knows that a Kubernetes token gives IAM two keys, and none of another issuer's.
func (r Request) valueOf(c Condition) (value string, isPresent, isKnown bool) {
	switch key := strings.ToLower(c.Key); {
	case c.Claim(r.ProviderARN) == "sub":
		return r.Subject, true, true
	case c.Claim(r.ProviderARN) == "aud":
		return r.Audience, true, true
	default:
		return "", false, c.Claim(r.ProviderARN) != "oaud" && !strings.HasPrefix(key, "aws:") && !strings.HasPrefix(key, "sts:")
	}
}
