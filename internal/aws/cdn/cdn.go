// Package cdn keeps the CloudFront distribution in front of a private bucket.
// Every step can be repeated, and finds what an interrupted one left.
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

// A Front addresses the one distribution of a bucket and a domain, which need not exist.
// Issuers under several prefixes share it, as a domain can be on one distribution only.
type Front struct {
	Client         *cloudfront.Client
	Bucket, Region string
	// Domain is "" for the name that CloudFront assigns.
	Domain string
	// Certificate is the ARN of Domain's. With none, a distribution keeps the one that it has.
	Certificate string
}

// A Distribution is one as CloudFront has it.
type Distribution struct {
	ID, ARN, DomainName string
	Deployed            bool

	etag   string
	config *types.DistributionConfig
}

// name is that of the access control, and begins the distribution's comment and reference.
func (f Front) name() string {
	sum := sha256.Sum256([]byte(f.Bucket + "/" + f.Domain))
	return "irsad-" + hex.EncodeToString(sum[:8])
}

// Find returns irsad's distribution, or nil. With the right ID as a hint it needs no listing.
func (f Front) Find(ctx context.Context, hint string) (*Distribution, error) {
	if hint != "" {
		if found, err := f.get(ctx, hint); found != nil || err != nil {
			return found, err
		}
	}
	summaries, err := list(ctx, f.Client)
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

// get knows irsad's own by its reference, which nobody can edit afterwards.
func (f Front) get(ctx context.Context, id string) (*Distribution, error) {
	out, err := f.Client.GetDistribution(ctx, &cloudfront.GetDistributionInput{Id: &id})
	switch {
	case session.ErrorCode(err) == "NoSuchDistribution":
		return nil, nil
	case err != nil:
		return nil, err
	case out.Distribution == nil || out.Distribution.DistributionConfig == nil:
		return nil, fmt.Errorf("CloudFront's answer for the distribution %s is empty; check AWS_ENDPOINT_URL", id)
	}
	d := out.Distribution
	if !strings.HasPrefix(aws.ToString(d.DistributionConfig.CallerReference), f.name()) {
		return nil, nil
	}
	return &Distribution{
		ID: id, ARN: aws.ToString(d.ARN), DomainName: aws.ToString(d.DomainName), Deployed: aws.ToString(d.Status) == "Deployed",
		etag: aws.ToString(out.ETag), config: d.DistributionConfig,
	}, nil
}

func list(ctx context.Context, client *cloudfront.Client) (summaries []types.DistributionSummary, err error) {
	for pages := cloudfront.NewListDistributionsPaginator(client, &cloudfront.ListDistributionsInput{}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil || page.DistributionList == nil {
			return summaries, err
		}
		summaries = append(summaries, page.DistributionList.Items...)
	}
	return summaries, nil
}

// Invalidate drops paths from any distribution's caches. A reference that was used before does nothing.
func Invalidate(ctx context.Context, client *cloudfront.Client, id, reference string, paths []string) error {
	_, err := client.CreateInvalidation(ctx, &cloudfront.CreateInvalidationInput{DistributionId: &id, InvalidationBatch: &types.InvalidationBatch{
		CallerReference: &reference, Paths: &types.Paths{Quantity: count(paths), Items: paths},
	}})
	return err
}

func count[T any](items []T) *int32 { return new(int32(len(items))) } //nolint:gosec // A handful.
