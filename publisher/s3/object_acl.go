package s3

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
)

// planACL is PlanAccess for documents that are public by their own ACLs.
func (b Bucket) planACL(ctx context.Context, block publicAccessBlock) (access Access, err error) {
	access.Unblock = block.on(blockPublicACLs, ignorePublicACLs)
	access.EnableACLs, err = b.disablesACLs(ctx)
	if err != nil {
		return access, err
	}
	for _, key := range []string{b.DiscoveryKey(), b.JWKSKey()} {
		public, err := b.hasPublicACL(ctx, key)
		switch {
		case hasCode(err, "NoSuchKey"): // The document is about to be written, and gets its ACL then.
		case err != nil:
			return access, err
		case !public:
			access.Grant = append(access.Grant, key)
		}
	}
	if !access.EnableACLs && len(access.Unblock) == 0 {
		return access, nil
	}
	out, err := b.Client.GetBucketAcl(ctx, &awss3.GetBucketAclInput{Bucket: &b.Name})
	if err != nil {
		return access, fmt.Errorf("read the ACL of the bucket %s: %w", b.Name, err)
	}
	if slices.ContainsFunc(out.Grants, isToEveryone) {
		return access, fmt.Errorf("the bucket %s has a public ACL of its own, which would take effect once ACLs are allowed; "+
			"remove it, or use another bucket", b.Name)
	}
	return access, nil
}

// isToEveryone also counts the group of "authenticated users", which is any AWS account.
func isToEveryone(grant types.Grant) bool {
	return grant.Grantee != nil && strings.Contains(aws.ToString(grant.Grantee.URI), "/groups/global/")
}

func (b Bucket) hasPublicACL(ctx context.Context, key string) (bool, error) {
	out, err := b.Client.GetObjectAcl(ctx, &awss3.GetObjectAclInput{Bucket: &b.Name, Key: &key})
	if err != nil {
		return false, fmt.Errorf("read the ACL of s3://%s/%s: %w", b.Name, key, err)
	}
	return slices.ContainsFunc(out.Grants, func(grant types.Grant) bool {
		return isToEveryone(grant) && strings.HasSuffix(*grant.Grantee.URI, "/AllUsers") &&
			(grant.Permission == types.PermissionRead || grant.Permission == types.PermissionFullControl)
	}), nil
}

// IsPublicByACL reports whether the stored JWKS has a public ACL that is in force.
func (b Bucket) IsPublicByACL(ctx context.Context) (bool, error) {
	public, err := b.hasPublicACL(ctx, b.JWKSKey())
	if hasCode(err, "NoSuchKey", "NotImplemented") {
		return false, nil
	}
	if !public {
		return false, err
	}
	block, err := b.readBlockPublicAccess(ctx)
	return len(block.on(ignorePublicACLs)) == 0, err
}

func (b Bucket) disablesACLs(ctx context.Context) (bool, error) {
	out, err := b.Client.GetBucketOwnershipControls(ctx, &awss3.GetBucketOwnershipControlsInput{Bucket: &b.Name})
	if hasCode(err, "OwnershipControlsNotFoundError", "NotImplemented") {
		return false, nil
	}
	if err != nil {
		return false, fmt.Errorf("read the object ownership of the bucket %s: %w", b.Name, err)
	}
	return out.OwnershipControls != nil && slices.ContainsFunc(out.OwnershipControls.Rules, func(rule types.OwnershipControlsRule) bool {
		return rule.ObjectOwnership == types.ObjectOwnershipBucketOwnerEnforced
	}), nil
}

func (b Bucket) applyACL(ctx context.Context, access Access) error {
	if access.EnableACLs {
		rules := []types.OwnershipControlsRule{{ObjectOwnership: types.ObjectOwnershipBucketOwnerPreferred}}
		in := &awss3.PutBucketOwnershipControlsInput{Bucket: &b.Name, OwnershipControls: &types.OwnershipControls{Rules: rules}}
		if _, err := b.Client.PutBucketOwnershipControls(ctx, in); err != nil {
			return fmt.Errorf("enable ACLs on the bucket %s: %w", b.Name, err)
		}
	}
	for _, key := range access.Grant {
		err := access.RetryUntilPropagated(ctx, func(ctx context.Context) error {
			_, err := b.Client.PutObjectAcl(ctx, &awss3.PutObjectAclInput{Bucket: &b.Name, Key: &key, ACL: types.ObjectCannedACLPublicRead})
			return err
		})
		if err != nil {
			return fmt.Errorf("make s3://%s/%s public: %w", b.Name, key, err)
		}
	}
	return nil
}
