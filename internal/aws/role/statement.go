package role

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/irsad/irsad/internal/aws/policy"
	"github.com/irsad/irsad/internal/lists"
)

// A statement is the one that irsad keeps in a trust policy for one cluster.
// All its subjects share it, as the issuer's name is most of its size.
type statement struct {
	providerARN         string
	subjects, audiences []string
}

// withChange returns s with what after adds to before, and without what it removes.
func (s statement) withChange(before, after statement) statement {
	if len(s.subjects) == 0 {
		s.audiences = after.audiences // a statement that is absent has no audiences to keep
	}
	s.subjects = applyDifference(s.subjects, before.subjects, after.subjects)
	s.audiences = applyDifference(s.audiences, before.audiences, after.audiences)
	if len(s.audiences) == 0 {
		s.audiences = after.audiences // each writer removed the other's
	}
	return s
}

func applyDifference(current, before, after []string) []string {
	added, removed := lists.Without(after, before...), lists.Without(before, after...)
	return lists.SortedUnion(lists.Without(current, removed...), added)
}

// admitsSameAs takes sorted statements. One with no subject admits nobody, whatever its audiences.
func (s statement) admitsSameAs(other statement) bool {
	return slices.Equal(s.subjects, other.subjects) && (len(s.subjects) == 0 || slices.Equal(s.audiences, other.audiences))
}

// sid marks the statement as irsad's, in a role that bears no other mark.
func sid(providerARN string) string {
	return fmt.Sprintf("irsad%.4x", sha256.Sum256([]byte(policy.IssuerName(providerARN))))
}

// oneOrList is written as IAM writes it, which is also shortest.
type oneOrList []string

func (o oneOrList) MarshalJSON() ([]byte, error) {
	if len(o) == 1 {
		return json.Marshal(o[0])
	}
	return json.Marshal([]string(o))
}

type claims map[string]oneOrList

type writtenStatement struct {
	Sid       string `json:",omitzero"`
	Effect    string
	Principal struct{ Federated string }
	Action    string
	Condition struct {
		StringEquals, StringLike claims `json:",omitzero"`
	} `json:",omitzero"`
}

func (s statement) encode() policy.Statement {
	written, key := writtenStatement{Sid: sid(s.providerARN), Effect: "Allow", Action: policy.Action}, policy.IssuerName(s.providerARN)
	written.Principal.Federated = s.providerARN
	written.Condition.StringEquals = claims{key + ":aud": s.audiences}
	// Under StringEquals a wildcard would match nothing.
	if strings.ContainsAny(strings.Join(s.subjects, ""), "*?") {
		written.Condition.StringLike = claims{key + ":sub": s.subjects}
	} else {
		written.Condition.StringEquals[key+":sub"] = s.subjects
	}
	return written.encode()
}

func (w writtenStatement) encode() policy.Statement {
	data, err := json.Marshal(w, json.Deterministic(true))
	if err != nil {
		panic(err) // strings always encode
	}
	return policy.Statement{Raw: data}
}

// A document is a trust policy, seen from one cluster.
type document struct {
	policy.Policy
	ours   statement
	others []policy.Statement
	// isEdited is whether someone changed more in ours than its subjects and audiences.
	isEdited bool
}

func parseDocument(text, providerARN string) (document, error) {
	policy, err := policy.Parse(text)
	if err != nil {
		return document{}, fmt.Errorf("its trust policy %w; mend it with `aws iam update-assume-role-policy`", err)
	}
	d := document{Policy: policy, ours: statement{providerARN: providerARN}}
	for _, s := range policy.Statements {
		if s.Sid != sid(providerARN) {
			d.others = append(d.others, s)
			continue
		}
		sub, aud := s.ConditionsOn(providerARN, "sub"), s.ConditionsOn(providerARN, "aud")
		if d.isEdited = d.isEdited || !isAsWritten(s, providerARN); !d.isEdited {
			d.ours.subjects, d.ours.audiences = lists.SortedUnion(d.ours.subjects, sub[0].Values), lists.SortedUnion(d.ours.audiences, aud[0].Values)
		}
	}
	return d, nil
}

func isAsWritten(s policy.Statement, providerARN string) bool {
	var single struct{ Action oneAction }
	sub, aud := s.ConditionsOn(providerARN, "sub"), s.ConditionsOn(providerARN, "aud")
	return s.AllowsThrough(providerARN) && len(s.Federated) == 1 && json.Unmarshal(s.Raw, &single) == nil && bool(single.Action) &&
		len(s.Conditions) == 2 && len(sub) == 1 && len(aud) == 1 && aud[0].Operator == "StringEquals" &&
		(sub[0].Operator == "StringLike" || sub[0].Operator == "StringEquals" && !sub[0].HasIdleWildcard())
}

// oneAction is whether an Action is trust.Action alone, bare or in a list.
type oneAction bool

func (o *oneAction) UnmarshalJSON(data []byte) error {
	*o = strings.Trim(string(data), "[]\" \t\r\n") == policy.Action
	return nil
}

func (d document) checkUnedited() error {
	return unless(!d.isEdited, fmt.Errorf("the statement %s of its trust policy was edited, and irsad would undo that; give it another Sid, and irsad will leave it alone", sid(d.ours.providerARN)))
}

// with returns the policy with another statement of ours, or with none if that has no subject.
func (d document) with(ours statement) string {
	written := policy.Policy{Version: d.Version, ID: d.ID, Statements: slices.Clone(d.others)}
	if len(d.others) == 0 {
		written.Version = "2012-10-17" // beside others' statements, it could turn their text into variables
	}
	switch {
	case len(ours.subjects) > 0:
		written.Statements = append(written.Statements, ours.encode())
	case len(d.others) == 0:
		// IAM takes no policy without a statement. This one is about no token.
		idle := writtenStatement{Effect: "Deny", Action: "sts:AssumeRoleWithSAML"}
		idle.Principal.Federated = ours.providerARN
		written.Statements = append(written.Statements, idle.encode())
	}
	return written.Encode()
}

// admitsAll reports whether the policy lets in every subject of s, for every audience. It cannot know that of a pattern.
func (d document) admitsAll(s statement) bool {
	return len(serviceAccountsOf(s.subjects)) == len(s.subjects) && !slices.ContainsFunc(s.subjects, func(subject string) bool {
		return slices.ContainsFunc(s.audiences, func(audience string) bool {
			return d.Evaluate(policy.Request{ProviderARN: s.providerARN, Subject: subject, Audience: audience}).Verdict != policy.Yes
		})
	})
}
