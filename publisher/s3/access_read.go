package s3

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/irsad/irsad/internal/aws/policy"
)

// A PolicyExposure says which of an issuer's objects the bucket's policy makes readable.
type PolicyExposure struct {
	// ByOwnStatement is whether the policy has the statement that irsad would write.
	ByOwnStatement bool
	// ExposesLedger is whether the policy lets anyone, or a distribution, read LedgerKey as well.
	ExposesLedger bool
}

// ReadPolicyExposure reads the bucket's policy. It fails for a policy that lets anyone write the issuer's objects.
func (b Bucket) ReadPolicyExposure(ctx context.Context) (PolicyExposure, error) {
	current, err := b.readPolicy(ctx)
	if err != nil {
		return PolicyExposure{}, err
	}
	exposure := PolicyExposure{ByOwnStatement: current.contains(b.ownStatement()), ExposesLedger: b.exposesLedger(current)}
	return exposure, b.checkNoPublicWrite(current)
}

func (b Bucket) exposesLedger(current bucketPolicy) bool {
	return b.LedgerKey != "" && slices.ContainsFunc(current.Statements, func(statement policy.Statement) bool {
		allowsCloudFront := statement.Effect == policy.Allow && isCloudFrontPrincipal(statement.Principal)
		return (isPublicStatement(statement) || allowsCloudFront) &&
			statement.CoversAction("s3:GetObject") && statement.CoversResource(b.objectARN(b.LedgerKey))
	})
}

// AnyoneCanReadLedger asks for LedgerKey with no credentials. That needs no permission, and finds a public ACL as well as
// a public policy, but not a CDN in front of a private bucket. It uses only the Bucket's Client, Name and LedgerKey.
func (b Bucket) AnyoneCanReadLedger(ctx context.Context) (bool, error) {
	anonymously := func(o *awss3.Options) { o.Credentials = nil }
	_, err := b.Client.HeadObject(ctx, &awss3.HeadObjectInput{Bucket: &b.Name, Key: &b.LedgerKey}, anonymously)
	if hasCode(err, "Forbidden", "AccessDenied", "Unauthorized", "NotFound", "BadRequest") {
		return false, nil
	}
	return err == nil, err
}

func (b Bucket) checkNoPublicWrite(current bucketPolicy) error {
	objects := append(b.documentARNs(), b.objectARN(cmp.Or(b.LedgerKey, b.JWKSKey())))
	if name, found := current.letsAnyoneWrite(objects); found {
		return fmt.Errorf("the statement %s in the policy of the bucket %s lets anyone write the issuer's objects, "+
			"and so assume every role; remove it, or use another bucket", name, b.Name)
	}
	return nil
}
