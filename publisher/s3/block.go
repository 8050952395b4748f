package s3

import (
	"context"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
)

// The four settings of Block Public Access.
const (
	blockPublicPolicy     = "BlockPublicPolicy"
	restrictPublicBuckets = "RestrictPublicBuckets"
	blockPublicACLs       = "BlockPublicAcls"
	ignorePublicACLs      = "IgnorePublicAcls"
)

// blocks has no configuration on a store that lacks the feature.
type blocks struct {
	config *types.PublicAccessBlockConfiguration
}

func (b blocks) setting(name string) **bool {
	switch name {
	case blockPublicPolicy:
		return &b.config.BlockPublicPolicy
	case restrictPublicBuckets:
		return &b.config.RestrictPublicBuckets
	case blockPublicACLs:
		return &b.config.BlockPublicAcls
	}
	return &b.config.IgnorePublicAcls
}

func (b blocks) on(names ...string) []string  { return b.those(true, names) }
func (b blocks) off(names ...string) []string { return b.those(false, names) }

func (b blocks) those(on bool, names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return b.config == nil || aws.ToBool(*b.setting(name)) != on })
}

func (b Bucket) readBlock(ctx context.Context) (blocks, error) {
	out, err := b.Client.GetPublicAccessBlock(ctx, &awss3.GetPublicAccessBlockInput{Bucket: &b.Name})
	switch {
	case hasCode(err, "NotImplemented"):
		return blocks{}, nil
	case hasCode(err, "NoSuchPublicAccessBlockConfiguration"):
		return blocks{&types.PublicAccessBlockConfiguration{}}, nil
	case err != nil:
		return blocks{}, fmt.Errorf("read Block Public Access of the bucket %s: %w", b.Name, err)
	}
	return blocks{out.PublicAccessBlockConfiguration}, nil
}

// setBlocks leaves the other settings as they are.
func (b Bucket) setBlocks(ctx context.Context, names []string, on bool) error {
	if len(names) == 0 {
		return nil
	}
	block, err := b.readBlock(ctx)
	if names = block.those(!on, names); len(names) == 0 {
		return err
	}
	for _, name := range names {
		*block.setting(name) = &on
	}
	_, err = b.Client.PutPublicAccessBlock(ctx, &awss3.PutPublicAccessBlockInput{Bucket: &b.Name, PublicAccessBlockConfiguration: block.config})
	if err != nil {
		return fmt.Errorf("change Block Public Access of the bucket %s: %w", b.Name, err)
	}
	return nil
}
