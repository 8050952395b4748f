package cdn

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudfront"
	"github.com/aws/aws-sdk-go-v2/service/cloudfront/types"

	"github.com/irsad/irsad/internal/aws/session"
)

// Trace follows a public address through the account's distributions to a bucket. It
// returns no ID if no distribution leads to a bucket, or if a cache behavior for some paths might lead elsewhere.
func Trace(ctx context.Context, client *cloudfront.Client, host, path string) (id string, place session.S3Location, err error) {
	summaries, err := listDistributions(ctx, client)
	for _, summary := range summaries {
		serves := aws.ToString(summary.DomainName) == host || slices.Contains(aliasesOf(summary.Aliases), host)
		if !serves || summary.CacheBehaviors != nil && len(summary.CacheBehaviors.Items) > 0 {
			continue
		}
		origin := defaultOrigin(summary.DefaultCacheBehavior, summary.Origins)
		if place, ok := session.ParseS3(aws.ToString(origin.DomainName), aws.ToString(origin.OriginPath)+path); ok {
			return aws.ToString(summary.Id), place, nil
		}
	}
	return "", place, err
}

// defaultOrigin returns the origin that the default cache behavior targets, or a zero Origin.
func defaultOrigin(behavior *types.DefaultCacheBehavior, origins *types.Origins) types.Origin {
	if behavior != nil && origins != nil {
		for _, origin := range origins.Items {
			if aws.ToString(origin.Id) == aws.ToString(behavior.TargetOriginId) {
				return origin
			}
		}
	}
	return types.Origin{}
}
