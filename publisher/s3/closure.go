package s3

import (
	"context"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"
)

// PlanClosure returns the Access that takes the issuer's statement out again. unblocked are the
// settings that were turned off for it: they come back unless another statement is public.
// shared reports whether another statement admits DistributionARN.
func (b Bucket) PlanClosure(ctx context.Context, unblocked []string) (access Access, shared bool, err error) {
	policy, err := b.readPolicy(ctx)
	if err != nil {
		return access, false, err
	}
	rest := policy.without(b.sid())
	if len(rest.parsed) < len(policy.parsed) {
		access.Withdraw = b.sid()
	}
	shared = b.DistributionARN != "" && slices.ContainsFunc(rest.parsed, func(s statement) bool { return s.sourceARN() == b.DistributionARN })
	if slices.ContainsFunc(rest.parsed, statement.isPublic) {
		return access, shared, nil
	}
	tags, err := b.readTags(ctx)
	if tags.createdByIrsad {
		unblocked = []string{blockPublicPolicy, restrictPublicBuckets}
	}
	if err != nil || len(unblocked) == 0 {
		return access, shared, err
	}
	block, err := b.readBlock(ctx)
	access.Block = slices.DeleteFunc(block.off(blockPublicPolicy, restrictPublicBuckets), func(name string) bool { return !slices.Contains(unblocked, name) })
	return access, shared, err
}

// CheckDeletable fails unless irsad created the bucket, and it holds nothing but this issuer.
func (b Bucket) CheckDeletable(ctx context.Context) error {
	tags, err := b.readTags(ctx)
	if err != nil {
		return err
	}
	if !tags.createdByIrsad {
		return fmt.Errorf("irsad did not create the bucket %s", b.Name)
	}
	out, err := b.Client.ListObjectsV2(ctx, &awss3.ListObjectsV2Input{Bucket: &b.Name, MaxKeys: new(int32(10))})
	if err != nil {
		return fmt.Errorf("list the bucket %s: %w", b.Name, err)
	}
	for _, object := range out.Contents {
		if key := aws.ToString(object.Key); !slices.Contains(b.ownKeys(), key) {
			return fmt.Errorf("the bucket %s also holds %.200q", b.Name, key)
		}
	}
	return nil
}

func (b Bucket) ownKeys() []string {
	return slices.DeleteFunc([]string{b.DiscoveryKey(), b.JWKSKey(), b.SourceKey}, func(key string) bool { return key == "" })
}

// Delete removes the issuer's objects, and then the bucket. Any account may then claim its name.
func (b Bucket) Delete(ctx context.Context) error {
	for _, key := range b.ownKeys() {
		if _, err := b.Client.DeleteObject(ctx, &awss3.DeleteObjectInput{Bucket: &b.Name, Key: &key}); err != nil {
			return fmt.Errorf("delete s3://%s/%s: %w", b.Name, key, err)
		}
	}
	if _, err := b.Client.DeleteBucket(ctx, &awss3.DeleteBucketInput{Bucket: &b.Name}); err != nil {
		return fmt.Errorf("delete the bucket %s: %w", b.Name, err)
	}
	return nil
}
