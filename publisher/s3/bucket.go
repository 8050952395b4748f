// Package s3 prepares a bucket to host an issuer: it creates the bucket, and
// makes the two documents in it public and nothing else. Start with [Bucket].
package s3

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"

	"github.com/irsad/irsad/internal/owner"
	"github.com/irsad/irsad/issuer"
)

// A Bucket is the place of one issuer. Other issuers, and anything else, may share it.
type Bucket struct {
	// Client should send ExpectedBucketOwner with every call.
	Client *awss3.Client
	Name   string
	// Prefix has no slash at either end, and may be empty.
	Prefix string
	// Partition is the one in the bucket's ARN, such as "aws".
	Partition string
	Issuer    issuer.Issuer
	// SourceKey, if set, is that of a private object from which the documents are made.
	SourceKey string
}

// ErrExists means that the caller's account made the bucket in the meantime.
var ErrExists = errors.New("the bucket exists already")

// DiscoveryKey returns the object key of the discovery document.
func (b Bucket) DiscoveryKey() string { return path.Join(b.Prefix, issuer.DiscoveryPath) }

// JWKSKey returns the object key of the JWKS.
func (b Bucket) JWKSKey() string { return path.Join(b.Prefix, b.Issuer.JWKSPath()) }

// Create makes the bucket in the client's region, tagged as irsad's. Call it only
// for a bucket just found missing: in us-east-1, S3 lets one's own be "created" again.
func (b Bucket) Create(ctx context.Context) error {
	// Tags that come with the bucket leave no moment in which it looks like someone else's.
	tags := []types.Tag{{Key: new(owner.Managed), Value: new(owner.Created)}}
	settings := &types.CreateBucketConfiguration{Tags: tags}
	if region := b.Client.Options().Region; region != "us-east-1" {
		settings.LocationConstraint = types.BucketLocationConstraint(region)
	}
	_, err := b.Client.CreateBucket(ctx, &awss3.CreateBucketInput{Bucket: &b.Name, CreateBucketConfiguration: settings})
	if hasCode(err, "BucketAlreadyOwnedByYou") {
		return ErrExists
	}
	if err != nil {
		return fmt.Errorf("create the bucket %s: %w", b.Name, err)
	}

	// Stores other than AWS ignore tags at creation.
	if tagged, err := b.createdByIrsad(ctx); err != nil || tagged {
		return err
	}
	_, err = b.Client.PutBucketTagging(ctx, &awss3.PutBucketTaggingInput{Bucket: &b.Name, Tagging: &types.Tagging{TagSet: tags}})
	if err != nil && !hasCode(err, "NotImplemented") {
		return fmt.Errorf("tag the bucket %s: %w", b.Name, err)
	}
	return nil
}

func (b Bucket) createdByIrsad(ctx context.Context) (bool, error) {
	out, err := b.Client.GetBucketTagging(ctx, &awss3.GetBucketTaggingInput{Bucket: &b.Name})
	if hasCode(err, "NoSuchTagSet", "NotImplemented") {
		return false, nil
	}
	if err != nil {
		return false, fmt.Errorf("read the tags of the bucket %s: %w", b.Name, err)
	}
	return slices.ContainsFunc(out.TagSet, func(tag types.Tag) bool {
		return aws.ToString(tag.Key) == owner.Managed && aws.ToString(tag.Value) == owner.Created
	}), nil
}

func hasCode(err error, codes ...string) bool {
	refusal, ok := errors.AsType[smithy.APIError](err)
	return ok && slices.Contains(codes, refusal.ErrorCode())
}
