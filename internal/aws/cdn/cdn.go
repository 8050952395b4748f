// Package cdn manages the CloudFront distribution in front of a private bucket. Start with [Manager].
//
// Every operation can be repeated, and finds what an interrupted one left behind.
package cdn

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudfront"
	"github.com/aws/aws-sdk-go-v2/service/cloudfront/types"

	"github.com/irsad/irsad/internal/aws/session"
)

// DomainSuffix ends the names that CloudFront assigns.
const DomainSuffix = ".cloudfront.net"

// A Manager addresses irsad's distribution for one bucket and one domain. The distribution need not exist.
// Issuers under several prefixes share it, as a domain can be on one distribution only.
type Manager struct {
	Client         *cloudfront.Client
	Bucket, Region string
	// Domain is "" for the name that CloudFront assigns.
	Domain string
	// Certificate is the ARN of the ACM certificate for Domain. If it is "", a distribution keeps its current certificate.
	Certificate string
}

// A Distribution is a distribution as it was read from CloudFront.
type Distribution struct {
	ID, ARN, DomainName string
	Deployed            bool

	etag   string
	config *types.DistributionConfig
}

// name is the name of the origin access control. The distribution's comment and caller reference begin with it.
func (f Manager) name() string {
	sum := sha256.Sum256([]byte(f.Bucket + "/" + f.Domain))
	return "irsad-" + hex.EncodeToString(sum[:8])
}

// Find returns irsad's distribution, or nil. hint is the ID to try first. If it is right, nothing is listed.
func (f Manager) Find(ctx context.Context, hint string) (*Distribution, error) {
	if hint != "" {
		if found, err := f.get(ctx, hint); found != nil || err != nil {
			return found, err
		}
	}
	summaries, err := listDistributions(ctx, f.Client)
	if err != nil {
		return nil, err
	}
	for _, summary := range summaries {
		if strings.HasPrefix(aws.ToString(summary.Comment), f.name()) {
			if found, err := f.get(ctx, aws.ToString(summary.Id)); found != nil || err != nil {
				return found, err
			}
		}
	}
	return nil, nil
}

// get returns nil for a distribution that is missing or not irsad's. It goes by the caller reference, which nobody can edit.
func (f Manager) get(ctx context.Context, id string) (*Distribution, error) {
	out, err := f.Client.GetDistribution(ctx, &cloudfront.GetDistributionInput{Id: &id})
	switch {
	case session.ErrorCode(err) == "NoSuchDistribution":
		return nil, nil
	case err != nil:
		return nil, err
	case out.Distribution == nil || out.Distribution.DistributionConfig == nil:
		return nil, fmt.Errorf("CloudFront's answer for the distribution %s is empty; check AWS_ENDPOINT_URL", id)
	}
	found := out.Distribution
	if !strings.HasPrefix(aws.ToString(found.DistributionConfig.CallerReference), f.name()) {
		return nil, nil
	}
	return &Distribution{
		ID: id, ARN: aws.ToString(found.ARN), DomainName: aws.ToString(found.DomainName),
		Deployed: aws.ToString(found.Status) == "Deployed",
		etag:     aws.ToString(out.ETag), config: found.DistributionConfig,
	}, nil
}

func listDistributions(ctx context.Context, client *cloudfront.Client) (summaries []types.DistributionSummary, err error) {
	pages := cloudfront.NewListDistributionsPaginator(client, &cloudfront.ListDistributionsInput{})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil || page.DistributionList == nil {
			return summaries, err
		}
		summaries = append(summaries, page.DistributionList.Items...)
	}
	return summaries, nil
}

// Invalidate removes paths from the caches of any distribution. CloudFront ignores a reference that was used before.
func Invalidate(ctx context.Context, client *cloudfront.Client, id, reference string, paths []string) error {
	batch := &types.InvalidationBatch{CallerReference: &reference, Paths: &types.Paths{Quantity: quantity(paths), Items: paths}}
	_, err := client.CreateInvalidation(ctx, &cloudfront.CreateInvalidationInput{DistributionId: &id, InvalidationBatch: batch})
	return err
}

func quantity[T any](items []T) *int32 { return new(int32(len(items))) } //nolint:gosec // The lists have a few items.
