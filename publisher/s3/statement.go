package s3

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// A statement is as much of one as it takes to tell whom it lets in.
type statement struct {
	Sid          string
	Effect       string
	Principal    principal
	NotPrincipal json.RawMessage `json:",omitempty"`
	Action       values
	NotAction    values `json:",omitempty"`
	Resource     values
	NotResource  values `json:",omitempty"`
	// Condition maps an operator to condition keys, and those to their values.
	Condition map[string]map[string]json.RawMessage `json:",omitempty"`
}

func (s statement) name(index int) string {
	if s.Sid != "" {
		return fmt.Sprintf("%q", s.Sid)
	}
	return fmt.Sprintf("number %d", index+1)
}

// pinningKeys are the conditions with which S3 does not count a statement as public.
var pinningKeys = []string{
	"aws:principalaccount", "aws:principalarn", "aws:principalorgid", "aws:sourceaccount", "aws:sourcearn",
	"aws:sourceip", "aws:sourceowner", "aws:sourcevpc", "aws:sourcevpce", "aws:userid",
	"s3:dataaccesspointaccount", "s3:dataaccesspointarn",
}

// pinningOperator passes only when the key is present and has a listed value.
var pinningOperator = regexp.MustCompile(`^(ForAnyValue:)?(StringEquals|StringEqualsIgnoreCase|StringLike|ArnEquals|ArnLike|IpAddress)$`)

// openValue is a value that pins nothing: a leading wildcard, a wildcard for
// the account of an ARN or for an ID, or a vast network.
var openValue = regexp.MustCompile(`^[*?]|^arn:[^:]*:[^:]*:[^:]*:[^:]*\*|^[a-z]+-\*|/[0-7]$`)

// isPublic errs toward yes.
func (s statement) isPublic() bool {
	if s.Effect != "Allow" || !s.Principal.anyone && s.NotPrincipal == nil {
		return false
	}
	for operator, tests := range s.Condition {
		for key, raw := range tests {
			var pinned values
			if pinningOperator.MatchString(operator) && slices.Contains(pinningKeys, strings.ToLower(key)) &&
				json.Unmarshal(raw, &pinned) == nil && !slices.ContainsFunc(pinned, openValue.MatchString) {
				return false
			}
		}
	}
	return true
}

// sourceARN returns the one that the statement is pinned to, or "".
func (s statement) sourceARN() string {
	for key, raw := range s.Condition["StringEquals"] {
		var pinned values
		if strings.EqualFold(key, "aws:SourceArn") && json.Unmarshal(raw, &pinned) == nil && len(pinned) == 1 {
			return pinned[0]
		}
	}
	return ""
}

func (s statement) covers(action, resource string) bool {
	return (s.Action.match("(?i)", action) || s.NotAction != nil && !s.NotAction.match("(?i)", action)) &&
		(s.Resource.match("", resource) || s.NotResource != nil && !s.NotResource.match("", resource))
}

// values is a policy element that is one string or a list of them.
type values []string

func (v *values) UnmarshalJSON(data []byte) error {
	var one string
	if json.Unmarshal(data, &one) == nil {
		*v = values{one}
		return nil
	}
	return json.Unmarshal(data, (*[]string)(v))
}

func (v values) sameAs(other values) bool {
	return slices.Equal(slices.Sorted(slices.Values(v)), slices.Sorted(slices.Values(other)))
}

var wildcards = strings.NewReplacer(`\*`, ".*", `\?`, ".")

func (v values) match(flags, text string) bool {
	return slices.ContainsFunc(v, func(pattern string) bool {
		matched, err := regexp.MatchString(flags+"^"+wildcards.Replace(regexp.QuoteMeta(pattern))+"$", text)
		return err == nil && matched
	})
}

// A principal is reduced to whether it is everyone, which has several spellings, or CloudFront alone.
type principal struct {
	anyone, cloudFront bool
}

const cloudFrontService = "cloudfront.amazonaws.com"

// MarshalJSON serves irsad's own statement only; the others are never re-encoded.
func (p principal) MarshalJSON() ([]byte, error) {
	if p.cloudFront {
		return []byte(`{"Service":"` + cloudFrontService + `"}`), nil
	}
	return []byte(`"*"`), nil
}

func (p *principal) UnmarshalJSON(data []byte) error {
	var byKind struct{ AWS, Service values }
	if json.Unmarshal(data, &byKind.AWS) != nil {
		if err := json.Unmarshal(data, &byKind); err != nil {
			return err
		}
	}
	p.anyone = slices.Contains(byKind.AWS, "*")
	p.cloudFront = len(byKind.AWS) == 0 && byKind.Service.sameAs(values{cloudFrontService}) ||
		len(byKind.AWS) == 1 && strings.Contains(byKind.AWS[0], ":iam::cloudfront:user/") // an origin access identity
	return nil
}
