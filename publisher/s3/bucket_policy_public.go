package s3

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/irsad/irsad/internal/aws/policy"
)

const cloudFrontService = "cloudfront.amazonaws.com"

// restrictingKeys are the condition keys with which S3 does not count a statement as public.
var restrictingKeys = []string{
	"aws:principalaccount", "aws:principalarn", "aws:principalorgid", "aws:sourceaccount", "aws:sourcearn",
	"aws:sourceip", "aws:sourceowner", "aws:sourcevpc", "aws:sourcevpce", "aws:userid",
	"s3:dataaccesspointaccount", "s3:dataaccesspointarn",
}

// restrictingOperator matches the operators that pass only when the key is present and has a listed value.
var restrictingOperator = regexp.MustCompile(
	`^(ForAnyValue:)?(StringEquals|StringEqualsIgnoreCase|StringLike|ArnEquals|ArnLike|IpAddress)$`)

// unrestrictedValue matches the values that restrict nothing: a leading wildcard, a wildcard for
// the account of an ARN or for an ID, or a network larger than /8.
var unrestrictedValue = regexp.MustCompile(`^[*?]|^arn:[^:]*:[^:]*:[^:]*:[^:]*\*|^[a-z]+-\*|/[0-7]$`)

// isPublicStatement follows S3's definition of "public". In doubt, a statement counts as public.
func isPublicStatement(statement policy.Statement) bool {
	allowsAnyone := statement.Effect == policy.Allow && (statement.Principal.IsAnyone() || statement.NotPrincipal.IsSet)
	return allowsAnyone && !slices.ContainsFunc(statement.Conditions, restrictsCallers)
}

func restrictsCallers(condition policy.Condition) bool {
	return restrictingOperator.MatchString(condition.Operator) && slices.Contains(restrictingKeys, strings.ToLower(condition.Key)) &&
		len(condition.Values) > 0 && !slices.ContainsFunc(condition.Values, unrestrictedValue.MatchString)
}

// isCloudFrontPrincipal reports whether the principal is only the CloudFront service, or one origin access identity.
func isCloudFrontPrincipal(principal policy.Principal) bool {
	if len(principal.AWS) == 0 {
		return principal.Service.Equal(policy.Values{cloudFrontService})
	}
	return len(principal.AWS) == 1 && strings.Contains(principal.AWS[0], ":iam::cloudfront:user/")
}

// sourceARNOf returns the single aws:SourceArn that the statement requires, or "".
func sourceARNOf(statement policy.Statement) string {
	for _, condition := range statement.Conditions {
		if condition.Operator == "StringEquals" && strings.EqualFold(condition.Key, "aws:SourceArn") && len(condition.Values) == 1 {
			return condition.Values[0]
		}
	}
	return ""
}

func (p bucketPolicy) hasPublicStatement() bool {
	return slices.ContainsFunc(p.Statements, isPublicStatement)
}

// foreignPublicStatements names other people's statements that would take effect without RestrictPublicBuckets.
func (p bucketPolicy) foreignPublicStatements() (names []string) {
	for i, statement := range p.Statements {
		if isPublicStatement(statement) && !strings.HasPrefix(statement.Sid, sidPrefix) {
			names = append(names, p.statementName(i))
		}
	}
	return names
}

func (p bucketPolicy) letsAnyoneWrite(objectARNs []string) (name string, found bool) {
	for i, statement := range p.Statements {
		if isPublicStatement(statement) && statement.CoversAction("s3:PutObject") && slices.ContainsFunc(objectARNs, statement.CoversResource) {
			return p.statementName(i), true
		}
	}
	return "", false
}

func (p bucketPolicy) statementName(index int) string {
	if sid := p.Statements[index].Sid; sid != "" {
		return fmt.Sprintf("%q", sid)
	}
	return fmt.Sprintf("number %d", index+1)
}
