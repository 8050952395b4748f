package s3

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/irsad/irsad/internal/aws/policy"
)

const (
	sidPrefix     = "IrsadIssuer"
	maxPolicySize = 20 << 10
)

// sid is derived from the issuer, so that issuers who share a bucket each find their own statement.
func (b Bucket) sid() string {
	sum := sha256.Sum256([]byte(cmp.Or(b.FleetPrefixPattern, b.Issuer.URL())))
	return sidPrefix + hex.EncodeToString(sum[:8])
}

func (b Bucket) objectARN(key string) string {
	return "arn:" + b.Partition + ":s3:::" + b.Name + "/" + key
}

func (b Bucket) documentARNs() []string {
	return []string{b.objectARN(b.DiscoveryKey()), b.objectARN(b.JWKSKey())}
}

// readableARNs returns the resources of irsad's statement. In a fleet they are patterns.
func (b Bucket) readableARNs() []string {
	b.Prefix = cmp.Or(b.FleetPrefixPattern, b.Prefix)
	return b.documentARNs()
}

type servicePrincipal struct{ Service string }

type sourceARNCondition struct {
	StringEquals struct {
		SourceARN string `json:"AWS:SourceArn"`
	}
}

// A getObjectStatement is irsad's statement as it is written. Its principal is "*" or a service.
type getObjectStatement[P string | servicePrincipal] struct {
	Sid, Effect      string
	Principal        P
	Action, Resource []string
	Condition        sourceARNCondition `json:",omitzero"`
}

// ownStatement returns the statement that lets anyone, or else the one distribution, read the two documents.
func (b Bucket) ownStatement() policy.Statement {
	actions := []string{"s3:GetObject"}
	if b.DistributionARN == "" {
		return policy.NewStatement(getObjectStatement[string]{
			Sid: b.sid(), Effect: policy.Allow, Principal: "*", Action: actions, Resource: b.readableARNs(),
		})
	}
	written := getObjectStatement[servicePrincipal]{
		Sid: b.sid(), Effect: policy.Allow, Principal: servicePrincipal{cloudFrontService}, Action: actions, Resource: b.readableARNs(),
	}
	written.Condition.StringEquals.SourceARN = b.DistributionARN
	return policy.NewStatement(written)
}

// formerSids finds the statements that irsad wrote for these documents under another issuer URL.
// It recognises them by the discovery document, which can belong to one issuer only.
func (b Bucket) formerSids(current bucketPolicy) (sids []string) {
	for _, statement := range current.Statements {
		isForDocuments := len(statement.Resource) == 2 && slices.Contains(statement.Resource, b.objectARN(b.DiscoveryKey()))
		if isForDocuments && strings.HasPrefix(statement.Sid, sidPrefix) && statement.Sid != b.sid() {
			sids = append(sids, statement.Sid)
		}
	}
	return sids
}

// A bucketPolicy is the policy of a bucket. It has no statements if the bucket has no policy.
type bucketPolicy struct {
	policy.Policy
	// isUnsupported is whether the store lacks bucket policies altogether.
	isUnsupported bool
}

func (b Bucket) readPolicy(ctx context.Context) (bucketPolicy, error) {
	out, err := b.Client.GetBucketPolicy(ctx, &awss3.GetBucketPolicyInput{Bucket: &b.Name})
	if hasCode(err, "NoSuchBucketPolicy", "NotImplemented") {
		return bucketPolicy{Policy: policy.Policy{Version: policy.LanguageVersion}, isUnsupported: hasCode(err, "NotImplemented")}, nil
	}
	if err != nil {
		return bucketPolicy{}, fmt.Errorf("read the policy of the bucket %s: %w", b.Name, err)
	}
	current, err := parseBucketPolicy(aws.ToString(out.Policy))
	if err != nil {
		return bucketPolicy{}, fmt.Errorf("the policy of the bucket %s has a form that irsad cannot merge into (it %w); "+
			"add the statement yourself, and pass --public-by none", b.Name, err)
	}
	return current, nil
}

func parseBucketPolicy(document string) (bucketPolicy, error) {
	parsed, err := policy.Parse(document)
	if err != nil {
		return bucketPolicy{}, err
	}
	return bucketPolicy{Policy: parsed}, parsed.CheckEditable()
}

// contains compares statements by meaning, since stores return a policy in another form than they were given.
func (p bucketPolicy) contains(want policy.Statement) bool {
	return slices.ContainsFunc(p.Statements, func(got policy.Statement) bool {
		hasPrincipal := got.Principal.IsAnyone() == want.Principal.IsAnyone() &&
			isCloudFrontPrincipal(got.Principal) == isCloudFrontPrincipal(want.Principal)
		hasCondition := slices.Equal(conditionOperators(got), conditionOperators(want)) && sourceARNOf(got) == sourceARNOf(want)
		return got.Sid == want.Sid && got.Effect == want.Effect && hasPrincipal && hasCondition &&
			got.Action.Equal(want.Action) && got.Resource.Equal(want.Resource)
	})
}

func conditionOperators(statement policy.Statement) (operators []string) {
	for _, condition := range statement.Conditions {
		operators = append(operators, condition.Operator)
	}
	return slices.Compact(operators)
}

func (p bucketPolicy) hasAny(sids ...string) bool {
	return len(p.without(sids...).Statements) < len(p.Statements)
}

// with returns the policy with own in place of the statement that has the same Sid, or else at the end.
func (p bucketPolicy) with(own policy.Statement) bucketPolicy {
	p.Statements = slices.Clone(p.Statements)
	if i := slices.IndexFunc(p.Statements, func(s policy.Statement) bool { return s.Sid == own.Sid }); i >= 0 {
		p.Statements[i] = own
	} else {
		p.Statements = append(p.Statements, own)
	}
	return p
}

func (p bucketPolicy) without(sids ...string) bucketPolicy {
	p.Statements = slices.DeleteFunc(slices.Clone(p.Statements), func(s policy.Statement) bool { return slices.Contains(sids, s.Sid) })
	return p
}

// document returns the text to send to S3.
func (p bucketPolicy) document() (string, error) {
	text := p.JSON()
	if len(text) > maxPolicySize {
		return "", fmt.Errorf("would grow to %d bytes, past S3's limit of 20 KB; shorten it, or use another bucket", len(text))
	}
	return text, nil
}
