package cdn

import (
	"context"
	"errors"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudfront"
	"github.com/aws/aws-sdk-go-v2/service/cloudfront/types"

	"github.com/irsad/irsad/internal/aws/session"
	"github.com/irsad/irsad/internal/owner"
)

const (
	originID = "irsad"
	// cachingOptimized is AWS's managed policy. It follows the documents' max-age, and keeps serving while S3 is down.
	cachingOptimized = "658327ea-f89d-4fab-a63d-7e88639e58f6"
)

// Create makes the access control, if it is missing, and the distribution, whose ID it returns.
// former is the ID of the one that it replaces, or "".
func (f Front) Create(ctx context.Context, former string) (string, error) {
	control, err := f.ensureControl(ctx)
	if err != nil {
		return "", err
	}
	readOnly := []types.Method{types.MethodGet, types.MethodHead}
	config := &types.DistributionConfig{
		// These IDs make a second creation fail, yet let one succeed after a teardown or a deletion by hand.
		CallerReference: new(f.name() + "-" + control + former), Comment: new(f.name() + " s3://" + f.Bucket),
		HttpVersion: types.HttpVersionHttp2, IsIPV6Enabled: new(true),
		DefaultCacheBehavior: &types.DefaultCacheBehavior{
			ViewerProtocolPolicy: types.ViewerProtocolPolicyHttpsOnly, CachePolicyId: new(cachingOptimized),
			AllowedMethods: &types.AllowedMethods{Quantity: count(readOnly), Items: readOnly},
		},
	}
	f.complete(config, control)
	out, err := f.Client.CreateDistributionWithTags(ctx, &cloudfront.CreateDistributionWithTagsInput{DistributionConfigWithTags: &types.DistributionConfigWithTags{
		DistributionConfig: config, Tags: &types.Tags{Items: []types.Tag{{Key: new(owner.Managed), Value: new(owner.Created)}}},
	}})
	if err != nil {
		return "", err
	}
	if out.Distribution == nil {
		return "", errors.New("CloudFront's answer names no distribution; check AWS_ENDPOINT_URL")
	}
	return aws.ToString(out.Distribution.Id), nil
}

// complete sets what irsad depends on. All else, such as logging or a firewall, is the user's to add.
func (f Front) complete(config *types.DistributionConfig, control string) {
	config.Enabled, config.DefaultCacheBehavior.TargetOriginId = new(true), new(originID)
	origins := []types.Origin{{
		Id: new(originID), DomainName: new(session.BucketHost(f.Bucket, f.Region)), OriginPath: new(""),
		OriginAccessControlId: &control, S3OriginConfig: &types.S3OriginConfig{OriginAccessIdentity: new("")},
		CustomHeaders: &types.CustomHeaders{Quantity: new(int32(0))},
	}}
	if config.Origins != nil {
		origins = append(origins, slices.DeleteFunc(slices.Clone(config.Origins.Items), isOwnOrigin)...)
	}
	config.Origins = &types.Origins{Quantity: count(origins), Items: origins}
	if aliases := aliasesOf(config.Aliases); f.Domain != "" && !slices.Contains(aliases, f.Domain) {
		aliases = append(aliases, f.Domain)
		config.Aliases = &types.Aliases{Quantity: count(aliases), Items: aliases}
	}
	if f.Certificate != "" {
		config.ViewerCertificate = &types.ViewerCertificate{
			ACMCertificateArn: &f.Certificate, SSLSupportMethod: types.SSLSupportMethodSniOnly, MinimumProtocolVersion: types.MinimumProtocolVersionTLSv122021,
		}
	}
}

func isOwnOrigin(origin types.Origin) bool { return aws.ToString(origin.Id) == originID }

func aliasesOf(aliases *types.Aliases) []string {
	if aliases == nil {
		return nil
	}
	return aliases.Items
}

// Drift says what Repair would set, and nothing for a distribution that is as it should be.
func (f Front) Drift(d *Distribution) (drift []string) {
	config, host := d.config, session.BucketHost(f.Bucket, f.Region)
	if !d.IsEnabled() {
		drift = append(drift, "enabled")
	}
	origin := defaultOrigin(config.DefaultCacheBehavior, config.Origins)
	if !isOwnOrigin(origin) || aws.ToString(origin.DomainName) != host || aws.ToString(origin.OriginPath) != "" || aws.ToString(origin.OriginAccessControlId) == "" {
		drift = append(drift, "origin "+host)
	}
	if f.Domain != "" && !slices.Contains(aliasesOf(config.Aliases), f.Domain) {
		drift = append(drift, "domain "+f.Domain)
	}
	if f.Certificate != "" && (config.ViewerCertificate == nil || aws.ToString(config.ViewerCertificate.ACMCertificateArn) != f.Certificate) {
		drift = append(drift, "certificate "+f.Certificate)
	}
	return drift
}

// Repair fails if the distribution has changed since it was read.
func (f Front) Repair(ctx context.Context, d *Distribution) error {
	control, err := f.ensureControl(ctx)
	if err != nil {
		return err
	}
	f.complete(d.config, control)
	return f.update(ctx, d)
}

// IsEnabled reports whether it serves, once deployed.
func (d *Distribution) IsEnabled() bool { return aws.ToBool(d.config.Enabled) }

// Disable is the first half of a deletion.
func (f Front) Disable(ctx context.Context, d *Distribution) error {
	d.config.Enabled = new(false)
	return f.update(ctx, d)
}

func (f Front) update(ctx context.Context, d *Distribution) error {
	_, err := f.Client.UpdateDistribution(ctx, &cloudfront.UpdateDistributionInput{Id: &d.ID, IfMatch: &d.etag, DistributionConfig: d.config})
	return err
}

// Delete takes a distribution that is disabled and deployed.
func (f Front) Delete(ctx context.Context, d *Distribution) error {
	_, err := f.Client.DeleteDistribution(ctx, &cloudfront.DeleteDistributionInput{Id: &d.ID, IfMatch: &d.etag})
	if session.ErrorCode(err) == "NoSuchDistribution" {
		return nil
	}
	return err
}
