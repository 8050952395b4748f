package policy

import (
	"fmt"
	"slices"
	"strings"
)

func (c Condition) String() string {
	return fmt.Sprintf("%.60s %.300q %.300q", c.Operator, c.Key, c.Values)
}

// IssuerName returns a provider's issuer URL without https://. The provider's condition keys begin with it.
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

// baseOperator returns the operator without ForAnyValue:, ForAllValues: and IfExists.
func (c Condition) baseOperator() string {
	operator := strings.TrimPrefix(c.Operator, "ForAnyValue:")
	operator = strings.TrimPrefix(operator, "ForAllValues:")
	return strings.TrimSuffix(operator, "IfExists")
}

// HasLiteralWildcard reports whether a value has a * or ? under an operator that takes it literally.
func (c Condition) HasLiteralWildcard() bool {
	return strings.Contains(c.baseOperator(), "Equals") && slices.ContainsFunc(c.Values, HasWildcard)
}

// PassesWhenAbsent reports whether a string test holds for a token that lacks the key.
func (c Condition) PassesWhenAbsent() bool {
	return strings.HasSuffix(c.Operator, "IfExists") || strings.HasPrefix(c.Operator, "ForAllValues:") ||
		strings.HasPrefix(c.Operator, "StringNot")
}

// stringMatchers has the operators that irsad can evaluate, apart from Null and the negated forms of these.
var stringMatchers = map[string]func(wanted, got string) bool{
	"StringEquals":           func(wanted, got string) bool { return wanted == got },
	"StringEqualsIgnoreCase": strings.EqualFold,
	"StringLike":             Like,
}

func (c Condition) evaluate(request Request) Verdict {
	value, isPresent, isKnown := request.valueOf(c)
	if c.Operator == "Null" && isKnown && len(c.Values) == 1 && (c.Values[0] == "true" || c.Values[0] == "false") {
		return verdictOf(isPresent == (c.Values[0] == "false"))
	}
	isNegated := strings.HasPrefix(c.baseOperator(), "StringNot")
	matches := stringMatchers[strings.Replace(c.baseOperator(), "StringNot", "String", 1)]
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

// hasVariable reports whether a value has a policy variable. The placeholders of irsad's own templates do not count:
// they name no condition key, so they are known to match nothing.
func hasVariable(value string) bool {
	return strings.Contains(strings.ReplaceAll(value, "${SERVICE_ACCOUNT_", ""), "${")
}

// valueOf returns the value that a condition's key has in the request. A Kubernetes token gives IAM only sub and aud.
// The values of oaud and of AWS's own keys cannot be known here.
func (r Request) valueOf(c Condition) (value string, isPresent, isKnown bool) {
	switch c.Claim(r.ProviderARN) {
	case "sub":
		return r.Subject, true, true
	case "aud":
		return r.Audience, true, true
	case "oaud":
		return "", false, false
	}
	key := strings.ToLower(c.Key)
	return "", false, !strings.HasPrefix(key, "aws:") && !strings.HasPrefix(key, "sts:")
}
