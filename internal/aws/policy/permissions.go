package policy

import (
	"errors"
	"slices"
	"strings"

	"github.com/irsad/irsad/internal/ledger"
)

// A Role is the job that a set of credentials does.
type Role string

const (
	// Bootstrap makes everything from nothing, and repairs anything.
	Bootstrap Role = "bootstrap"
	// Daemon keeps keys and provider current. It cannot change a bucket's
	// policy, with which it could read all else in a shared bucket.
	Daemon Role = "daemon"
	// Destroy removes what Bootstrap made, but for the bucket.
	Destroy Role = "destroy"
	// AccountRole is the role in a further account, which keeps and removes one provider.
	AccountRole Role = "account-role"
)

// Roles returns them all.
func Roles() []Role { return []Role{Bootstrap, Daemon, Destroy, AccountRole} }

// Needs describes what the settings make irsad do in AWS.
type Needs struct {
	// AccountID may be a wildcard.
	Partition, AccountID string
	// Bucket is the one that holds the Documents, or "".
	Bucket    string
	Documents []string
	// Ledger is zero unless that is in S3.
	Ledger Object
	Way    ledger.Way
	// Distribution is the ID of someone else's, which irsad invalidates.
	Distribution            string
	ReadsEncryption, Adopts bool
	// MayFindACLs is whether an adoption leaves the Way open, and Traces whether it finds the Bucket through the Distribution.
	MayFindACLs, Traces bool

	ProviderARN string
	// LeavesProvider is whether the one in the caller's account is someone else's to keep.
	LeavesProvider bool
	// SetsThumbprints is whether irsad ever sends a thumbprint.
	SetsThumbprints bool
	AccountRoles    []string
	// Fleet is whether one daemon begins and ends many issuers.
	Fleet bool
}

// An Object is a place in S3.
type Object struct {
	Bucket, Key string
}

type grant struct {
	Sid      string
	Effect   string
	Action   []string
	Resource []string
}

type grants []grant

func (g *grants) allow(sid string, actions []string, resources ...string) {
	if len(actions) > 0 && len(resources) > 0 {
		*g = append(*g, grant{Sid: sid, Effect: "Allow", Action: actions, Resource: resources})
	}
}

// literals keeps IAM from finding a variable or a wildcard in a role's path.
func literals(arns []string) (escaped []string) {
	escape := strings.NewReplacer("$", "${$}", "*", "${*}", "?", "${?}")
	for _, arn := range arns {
		escaped = append(escaped, escape.Replace(arn))
	}
	return escaped
}

func when(holds bool, actions ...string) []string {
	if holds {
		return actions
	}
	return nil
}

// Permissions returns the least identity policy for a role.
func Permissions(role Role, needs Needs) ([]byte, error) {
	var g grants
	if role != AccountRole {
		g.allowS3(role, needs)
		g.allowCloudFront(role, needs)
		g.allow("IrsadOtherAccounts", []string{"sts:AssumeRole"}, literals(needs.AccountRoles)...)
	}
	g.allow("IrsadProvider", providerActions(role, needs), needs.ProviderARN)
	g.allow("IrsadRolesThatTrustIt", when(role == Destroy || role == AccountRole, "iam:ListRoles"), "*")
	g.allow("IrsadQuota", when(needs.Fleet && role != Destroy && (role == AccountRole || !needs.LeavesProvider), "iam:ListOpenIDConnectProviders"), "*")
	if len(g) == 0 {
		return nil, errors.New("with these settings irsad needs no AWS permission, and IAM takes no empty policy; attach none")
	}
	return document([]grant(g)), nil
}

func (g *grants) allowS3(role Role, needs Needs) {
	s3ARN := "arn:" + needs.Partition + ":s3:::"
	var documents, buckets []string
	for _, key := range needs.Documents {
		documents, buckets = append(documents, s3ARN+needs.Bucket+"/"+key), []string{s3ARN + needs.Bucket}
	}
	objects := documents
	if ledger := needs.Ledger; ledger.Bucket != "" {
		objects, buckets = append(slices.Clone(objects), s3ARN+ledger.Bucket+"/"+ledger.Key), slices.Compact(append(buckets, s3ARN+ledger.Bucket))
	}
	byACL := needs.Way == ledger.ByACL || needs.MayFindACLs
	g.allow("IrsadObjects", []string{"s3:GetObject", "s3:PutObject"}, objects...)
	g.allow("IrsadDocuments", slices.Concat(when(byACL || needs.Adopts, "s3:GetObjectAcl"), when(byACL, "s3:PutObjectAcl"), when(role == Destroy || needs.Fleet, "s3:DeleteObject")), documents...)
	// Without it, S3 answers 403 for an object that does not exist yet.
	g.allow("IrsadTellMissingFromDenied", []string{"s3:ListBucket"}, buckets...)
	g.allow("IrsadWarnOfExpiry", when(role != Destroy, "s3:GetLifecycleConfiguration"), buckets...)
	if needs.Bucket != "" {
		g.allow("IrsadBucket", bucketActions(role, needs), s3ARN+needs.Bucket)
	}
}

func bucketActions(role Role, needs Needs) []string {
	opens, byACL := needs.Way != ledger.ByOthers, needs.Way == ledger.ByACL
	byStatement := opens && !byACL
	reads := when(opens || needs.Adopts, "s3:GetBucketPolicy", "s3:GetBucketPublicAccessBlock")
	if role == Destroy {
		return slices.Concat(reads, when(opens, "s3:GetBucketTagging"), when(byStatement, "s3:PutBucketPolicy", "s3:DeleteBucketPolicy", "s3:PutBucketPublicAccessBlock"))
	}
	if len(reads) == 0 && needs.Ledger.Bucket == needs.Bucket {
		reads = []string{"s3:GetBucketPolicy"} // to warn of a policy that opens the ledger
	}
	reads = append(reads, when(byACL || needs.MayFindACLs || needs.Way == ledger.ByCloudFront && role == Bootstrap, "s3:GetBucketOwnershipControls")...)
	if role == Daemon {
		return reads
	}
	return slices.Concat(reads, []string{"s3:CreateBucket", "s3:TagResource", "s3:GetBucketTagging", "s3:PutBucketTagging"},
		when(byStatement, "s3:PutBucketPolicy"), when(opens, "s3:PutBucketPublicAccessBlock"),
		when(byACL, "s3:GetBucketAcl", "s3:PutBucketOwnershipControls"), when(needs.ReadsEncryption, "s3:GetEncryptionConfiguration"))
}

// allowCloudFront has wildcards for IDs that CloudFront has yet to choose.
func (g *grants) allowCloudFront(role Role, needs Needs) {
	arn := "arn:" + needs.Partition + ":cloudfront::" + needs.AccountID + ":"
	if needs.Distribution != "" {
		g.allow("IrsadDistribution", []string{"cloudfront:CreateInvalidation"}, arn+"distribution/"+needs.Distribution)
	}
	if needs.Way != ledger.ByCloudFront {
		g.allow("IrsadCloudFront", when(needs.Traces, "cloudfront:ListDistributions"), "*")
		return
	}
	g.allow("IrsadDistribution", slices.Concat([]string{"cloudfront:GetDistribution", "cloudfront:CreateInvalidation"},
		when(role != Daemon, "cloudfront:UpdateDistribution"), when(role == Destroy, "cloudfront:DeleteDistribution")), arn+"distribution/*")
	g.allow("IrsadAccessControl", when(role == Destroy, "cloudfront:GetOriginAccessControl", "cloudfront:DeleteOriginAccessControl"), arn+"origin-access-control/*")
	g.allow("IrsadCloudFront", slices.Concat(when(role != Daemon || needs.Fleet, "cloudfront:ListDistributions"), when(role != Daemon, "cloudfront:ListOriginAccessControls"),
		when(role == Bootstrap, "cloudfront:CreateOriginAccessControl", "cloudfront:CreateDistribution", "cloudfront:TagResource")), "*")
}

// providerActions let a daemon make its one provider again, as it can change that one at will anyway.
func providerActions(role Role, needs Needs) []string {
	keeps := role == AccountRole || role != Destroy && !needs.LeavesProvider
	deletes := role == AccountRole || (role == Destroy || needs.Fleet) && !needs.LeavesProvider
	return slices.Concat(when(keeps || role == Destroy, "iam:GetOpenIDConnectProvider"), when(keeps, "iam:AddClientIDToOpenIDConnectProvider"),
		when(keeps && needs.SetsThumbprints, "iam:UpdateOpenIDConnectProviderThumbprint"),
		when(keeps, "iam:CreateOpenIDConnectProvider", "iam:TagOpenIDConnectProvider"), when(deletes, "iam:DeleteOpenIDConnectProvider"))
}
