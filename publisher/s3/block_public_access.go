package s3

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"
)

// The four settings of Block Public Access.
const (
	blockPublicPolicy     = "BlockPublicPolicy"
	restrictPublicBuckets = "RestrictPublicBuckets"
	blockPublicACLs       = "BlockPublicAcls"
	ignorePublicACLs      = "IgnorePublicAcls"
)

// liftBlockPublicAccess turns the named settings off. It is the only code that does so.
// [Bucket.PlanAccess] chooses the settings, and requires consent for a bucket that irsad did not create.
func (b Bucket) liftBlockPublicAccess(ctx context.Context, names []string) error {
	return b.setBlockPublicAccess(ctx, names, false)
}

// restoreBlockPublicAccess turns the named settings on.
func (b Bucket) restoreBlockPublicAccess(ctx context.Context, names []string) error {
	return b.setBlockPublicAccess(ctx, names, true)
}

// setBlockPublicAccess reads first, because S3 replaces all four settings at once and the others must stay as they are.
func (b Bucket) setBlockPublicAccess(ctx context.Context, names []string, isOn bool) error {
	if len(names) == 0 {
		return nil
	}
	block, err := b.readBlockPublicAccess(ctx)
	if err != nil {
		return err
	}
	toChange := block.filter(names, !isOn)
	if len(toChange) == 0 {
		return nil
	}
	for _, name := range toChange {
		*block.setting(name) = &isOn
	}
	_, err = b.Client.PutPublicAccessBlock(ctx, &awss3.PutPublicAccessBlockInput{
		Bucket: &b.Name, PublicAccessBlockConfiguration: block.config,
	})
	if err != nil {
		return fmt.Errorf("change Block Public Access of the bucket %s: %w", b.Name, err)
	}
	return nil
}

func (b Bucket) readBlockPublicAccess(ctx context.Context) (publicAccessBlock, error) {
	out, err := b.Client.GetPublicAccessBlock(ctx, &awss3.GetPublicAccessBlockInput{Bucket: &b.Name})
	switch {
	case hasCode(err, "NotImplemented"):
		return publicAccessBlock{}, nil
	case hasCode(err, "NoSuchPublicAccessBlockConfiguration"):
		return publicAccessBlock{&types.PublicAccessBlockConfiguration{}}, nil
	case err != nil:
		return publicAccessBlock{}, fmt.Errorf("read Block Public Access of the bucket %s: %w", b.Name, err)
	}
	return publicAccessBlock{out.PublicAccessBlockConfiguration}, nil
}

// A publicAccessBlock holds a bucket's Block Public Access settings.
type publicAccessBlock struct {
	// config is nil on a store that lacks the feature. No setting is then either on or off.
	config *types.PublicAccessBlockConfiguration
}

// on returns those of the named settings that are on.
func (p publicAccessBlock) on(names ...string) []string { return p.filter(names, true) }

// off returns those of the named settings that are off.
func (p publicAccessBlock) off(names ...string) []string { return p.filter(names, false) }

func (p publicAccessBlock) filter(names []string, isOn bool) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return p.config == nil || aws.ToBool(*p.setting(name)) != isOn })
}

func (p publicAccessBlock) setting(name string) **bool {
	switch name {
	case blockPublicPolicy:
		return &p.config.BlockPublicPolicy
	case restrictPublicBuckets:
		return &p.config.RestrictPublicBuckets
	case blockPublicACLs:
		return &p.config.BlockPublicAcls
	}
	return &p.config.IgnorePublicAcls
}

// isBlockedBy reports whether S3 refused a call because of a setting. It looks for the name only, as the wording varies.
func isBlockedBy(err error, setting string) bool {
	refusal, ok := errors.AsType[smithy.APIError](err)
	return ok && strings.Contains(refusal.ErrorMessage(), setting)
}
