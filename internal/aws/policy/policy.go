// Package policy reads a role's trust policy, and decides as IAM would whether a
// token may assume the role. Where it does not know a construct, it says so.
package policy

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Action is the one by which a token gets a role.
const Action = "sts:AssumeRoleWithWebIdentity"

// maxSize is many times IAM's highest quota.
const maxSize = 128 << 10

// A Policy is a trust policy.
type Policy struct {
	Version, ID string
	Statements  []Statement
}

// A Statement has what matters to web identities.
type Statement struct {
	Sid    string
	Allows bool
	// Federated are the providers among its principals.
	Federated []string
	// CoversAction is whether it is about Action.
	CoversAction bool
	// Conditions are in a stable order.
	Conditions []Condition
	// Unknown, if set, is why it cannot be told whom the statement is about.
	Unknown string
	// Raw is the statement as it was written, for keeping it.
	Raw jsontext.Value
}

// values are one or a list, as IAM has them. A number or a Boolean counts as its text.
type values []string

func (v *values) UnmarshalJSON(data []byte) error {
	items := []jsontext.Value{data}
	if jsontext.Value(data).Kind() == jsontext.KindBeginArray && json.Unmarshal(data, &items) != nil {
		return errors.New("is not a list")
	}
	for _, item := range items {
		text := string(item)
		switch item.Kind() {
		case jsontext.KindString:
			if err := json.Unmarshal(item, &text); err != nil {
				return err
			}
		case jsontext.KindNumber, jsontext.KindTrue, jsontext.KindFalse:
		default:
			return errors.New("is neither text nor a list of it")
		}
		*v = append(*v, text)
	}
	return nil
}

// Parse fails only if there is no list of statements to be had.
func Parse(document string) (Policy, error) {
	var outer struct {
		Version   string         `json:"Version"`
		ID        string         `json:"Id"`
		Statement jsontext.Value `json:"Statement"`
	}
	if len(document) > maxSize {
		return Policy{}, errors.New("is larger than the limit of 128 KiB")
	}
	if err := json.Unmarshal([]byte(document), &outer); err != nil {
		return Policy{}, errors.New("is not a JSON object with each name once")
	}
	raws := []jsontext.Value{outer.Statement}
	if kind := outer.Statement.Kind(); kind != jsontext.KindBeginObject && (kind != jsontext.KindBeginArray || json.Unmarshal(outer.Statement.Clone(), &raws) != nil) {
		return Policy{}, errors.New("has no Statement")
	}
	policy := Policy{Version: outer.Version, ID: outer.ID}
	for _, raw := range raws {
		policy.Statements = append(policy.Statements, parseStatement(raw))
	}
	return policy, nil
}

func parseStatement(raw jsontext.Value) Statement {
	var written struct {
		Sid, Effect       string
		Principal         jsontext.Value
		Action, NotAction values
		Condition         map[string]map[string]values
	}
	if json.Unmarshal(raw, &written, json.RejectUnknownMembers(true)) != nil || written.Effect != "Allow" && written.Effect != "Deny" {
		var effect struct{ Effect string }
		_ = json.Unmarshal(raw, &effect) // what has none does not allow
		return Statement{Raw: raw, Allows: effect.Effect == "Allow", CoversAction: true, Unknown: "it has NotPrincipal, or another element or form that irsad does not know"}
	}
	covers := func(patterns values) bool {
		return slices.ContainsFunc(patterns, func(pattern string) bool { return Like(strings.ToLower(pattern), strings.ToLower(Action)) })
	}
	s := Statement{Raw: raw, Sid: written.Sid, Allows: written.Effect == "Allow", CoversAction: covers(written.Action) || written.NotAction != nil && !covers(written.NotAction)}
	s.Federated, s.Unknown = parsePrincipal(written.Principal)
	for _, operator := range slices.Sorted(maps.Keys(written.Condition)) {
		for _, key := range slices.Sorted(maps.Keys(written.Condition[operator])) {
			s.Conditions = append(s.Conditions, Condition{Operator: operator, Key: key, Values: written.Condition[operator][key]})
		}
	}
	return s
}

func parsePrincipal(raw jsontext.Value) (federated []string, unknown string) {
	var byKind map[string]values
	if json.Unmarshal(raw, &byKind) != nil || byKind == nil {
		return nil, fmt.Sprintf("its Principal is %.60s", raw.String())
	}
	if slices.Contains(byKind["AWS"], "*") || slices.ContainsFunc(byKind["Federated"], func(arn string) bool { return strings.Contains(arn, "*") }) {
		unknown = "its Principal has a wildcard"
	}
	return byKind["Federated"], unknown
}

// Like is StringLike: * stands for any text, and ? for one character.
func Like(pattern, text string) bool {
	p, t := []rune(pattern), []rune(text)
	star, resume, i := -1, 0, 0
	for j := 0; j < len(t); {
		switch {
		case i < len(p) && p[i] == '*':
			star, resume = i, j
			i++
		case i < len(p) && (p[i] == '?' || p[i] == t[j]):
			i, j = i+1, j+1
		case star >= 0:
			resume++
			i, j = star+1, resume
		default:
			return false
		}
	}
	return strings.Trim(string(p[i:]), "*") == ""
}
