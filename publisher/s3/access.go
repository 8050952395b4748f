package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"
)

// The two Block Public Access settings that concern policies. The two that
// concern ACLs are never turned off.
const (
	blockPublicPolicy     = "BlockPublicPolicy"
	restrictPublicBuckets = "RestrictPublicBuckets"
)

// ErrBlocked means that Block Public Access is in the way, on a bucket that
// irsad did not create, and that there was no consent to relax it.
var ErrBlocked = errors.New("public access is blocked")

// An Access is what must change before the documents can be read anonymously.
type Access struct {
	// Unblock names the Block Public Access settings to turn off.
	Unblock []string
	// Statement is the Sid of the bucket-policy statement to add or mend, or "".
	Statement string
}

// NewBucketAccess returns the Access for a bucket that [Bucket.Create] is about to make.
func (b Bucket) NewBucketAccess() Access {
	return Access{Unblock: []string{blockPublicPolicy, restrictPublicBuckets}, Statement: b.sid()}
}

// PlanAccess reads the bucket's settings and changes nothing. consent allows
// relaxing Block Public Access on a bucket that irsad did not create.
func (b Bucket) PlanAccess(ctx context.Context, consent bool) (Access, error) {
	policy, err := b.readPolicy(ctx)
	if err != nil {
		return Access{}, err
	}
	block, err := b.readBlock(ctx)
	if err != nil {
		return Access{}, err
	}
	if sid, found := policy.letsAnyoneWrite(append(b.documentARNs(), b.objectARN(cmp.Or(b.SourceKey, b.JWKSKey())))); found {
		return Access{}, fmt.Errorf("the statement %s in the policy of the bucket %s lets anyone write the issuer's objects, and so take every role; remove it, or use another bucket", sid, b.Name)
	}

	var access Access
	if !policy.holds(b.statement()) {
		access.Statement = b.sid()
		if block != nil && aws.ToBool(block.BlockPublicPolicy) {
			access.Unblock = append(access.Unblock, blockPublicPolicy)
		}
	}
	if block != nil && aws.ToBool(block.RestrictPublicBuckets) {
		if dormant := policy.foreignPublicStatements(); len(dormant) > 0 {
			return Access{}, fmt.Errorf("%s on the bucket %s blocks anonymous reads, but it is also all that holds back these public statements of its policy: %s; remove them, or use another bucket",
				restrictPublicBuckets, b.Name, strings.Join(dormant, ", "))
		}
		access.Unblock = append(access.Unblock, restrictPublicBuckets)
	}
	if len(access.Unblock) == 0 || consent {
		return access, nil
	}
	if ours, err := b.createdByIrsad(ctx); err != nil || ours {
		return access, err
	}
	return Access{}, fmt.Errorf("%w: the bucket %s has %s on (Block Public Access), and irsad did not create it", ErrBlocked, b.Name, strings.Join(access.Unblock, " and "))
}

// ApplyAccess makes the changes. Write the documents first, so that no older
// object of the same name is ever public.
func (b Bucket) ApplyAccess(ctx context.Context, access Access) error {
	if len(access.Unblock) > 0 {
		if err := b.unblock(ctx, access.Unblock); err != nil {
			return err
		}
	}
	if access.Statement == "" {
		return nil
	}
	// S3 has no conditional write for policies, so read as late as possible.
	policy, err := b.readPolicy(ctx)
	if err != nil {
		return err
	}
	merged, err := policy.with(b.statement())
	if err != nil {
		return fmt.Errorf("the policy of the bucket %s %w", b.Name, err)
	}
	_, err = b.Client.PutBucketPolicy(ctx, &awss3.PutBucketPolicyInput{Bucket: &b.Name, Policy: &merged}, func(o *awss3.Options) {
		if len(access.Unblock) > 0 {
			o.Retryer = untilUnblocked
		}
	})
	if isBlocked(err) {
		return fmt.Errorf("%s is off on the bucket %s, so it is the account's or the organization's Block Public Access that refuses the policy (%w); have it lifted, or keep the bucket private behind a CDN (--public-by none --issuer-url URL), or serve with --listen",
			blockPublicPolicy, b.Name, err)
	}
	if err != nil {
		return fmt.Errorf("write the policy of the bucket %s: %w", b.Name, err)
	}
	return nil
}

// untilUnblocked waits about eight seconds, as S3 goes on refusing for a moment
// after a block is lifted.
var untilUnblocked = retry.NewStandard(func(o *retry.StandardOptions) {
	o.MaxAttempts = 6
	o.Backoff = retry.BackoffDelayerFunc(func(attempt int, _ error) (time.Duration, error) {
		return 125 * time.Millisecond << attempt, nil
	})
	o.Retryables = append([]retry.IsErrorRetryable{retry.IsErrorRetryableFunc(func(err error) aws.Ternary {
		if isBlocked(err) {
			return aws.TrueTernary
		}
		return aws.UnknownTernary
	})}, o.Retryables...)
})

// isBlocked matches the setting's name only, as the rest of the wording varies.
func isBlocked(err error) bool {
	refusal, ok := errors.AsType[smithy.APIError](err)
	return ok && strings.Contains(refusal.ErrorMessage(), blockPublicPolicy)
}

// readBlock returns nil for a store that has no such feature.
func (b Bucket) readBlock(ctx context.Context) (*types.PublicAccessBlockConfiguration, error) {
	out, err := b.Client.GetPublicAccessBlock(ctx, &awss3.GetPublicAccessBlockInput{Bucket: &b.Name})
	switch {
	case hasCode(err, "NotImplemented"):
		return nil, nil
	case hasCode(err, "NoSuchPublicAccessBlockConfiguration"):
		// Only a bucket that irsad has just made is ever written from this state.
		return &types.PublicAccessBlockConfiguration{BlockPublicAcls: new(true), IgnorePublicAcls: new(true)}, nil
	case err != nil:
		return nil, fmt.Errorf("read Block Public Access of the bucket %s: %w", b.Name, err)
	}
	return out.PublicAccessBlockConfiguration, nil
}

func (b Bucket) unblock(ctx context.Context, settings []string) error {
	block, err := b.readBlock(ctx)
	if block == nil {
		return err
	}
	if slices.Contains(settings, blockPublicPolicy) {
		block.BlockPublicPolicy = new(false)
	}
	if slices.Contains(settings, restrictPublicBuckets) {
		block.RestrictPublicBuckets = new(false)
	}
	_, err = b.Client.PutPublicAccessBlock(ctx, &awss3.PutPublicAccessBlockInput{Bucket: &b.Name, PublicAccessBlockConfiguration: block})
	if err != nil {
		return fmt.Errorf("relax Block Public Access of the bucket %s: %w", b.Name, err)
	}
	return nil
}

func (b Bucket) readPolicy(ctx context.Context) (bucketPolicy, error) {
	out, err := b.Client.GetBucketPolicy(ctx, &awss3.GetBucketPolicyInput{Bucket: &b.Name})
	if hasCode(err, "NoSuchBucketPolicy") {
		return bucketPolicy{Version: "2012-10-17"}, nil
	}
	if err != nil {
		return bucketPolicy{}, fmt.Errorf("read the policy of the bucket %s: %w", b.Name, err)
	}
	policy, err := parsePolicy(aws.ToString(out.Policy))
	if err != nil {
		return bucketPolicy{}, fmt.Errorf("the policy of the bucket %s has a form that irsad cannot merge into (%w); add the statement yourself, and pass --public-by none", b.Name, err)
	}
	return policy, nil
}
