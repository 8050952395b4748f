package setup

import (
	"cmp"
	"context"
	"path"

	"github.com/irsad/irsad/internal/aws/cdn"
	"github.com/irsad/irsad/internal/aws/session"
	"github.com/irsad/irsad/internal/plan"
)

// withBucketBehind returns the settings for the bucket that --issuer-url leads to, directly or through one of the account's
// CloudFront distributions, which it lists. It returns nil if there is no such bucket, or if the settings already choose a host.
func (s *Setup) withBucketBehind(ctx context.Context) (*Setup, error) {
	c := s.config
	if c.IssuerURL == "" || c.Hosts() || c.IsGiven("bucket") || !s.s3Session.S3IsAWS() {
		return nil, nil
	}
	iss, err := s.configuredIssuer()
	if err != nil {
		return nil, err
	}
	var distributionID string
	location, isS3URL := session.ParseS3(iss.Hostname(), iss.Path())
	if !isS3URL && session.Partition(s.aws.Region()) == "aws" && iss.CheckPublic() == nil {
		distributionID, location, err = cdn.Trace(ctx, s.aws.CloudFront(), iss.Hostname(), iss.Path())
		if err != nil {
			s.Notify("CloudFront was not searched for the issuer's bucket (" + plan.Message(err) + "); if there is one, pass it as --bucket")
		}
	}
	if !isS3URL && distributionID == "" {
		return nil, nil
	}
	if err := cmp.Or(c.Infer("bucket", location.Bucket), c.Infer("prefix", location.Prefix), c.Infer("region", location.Region)); err != nil {
		return nil, err
	}
	withBucket, err := New(ctx, c, s.Notify)
	if err != nil {
		return nil, err
	}
	withBucket.tracedDistributionID = distributionID
	return withBucket, nil
}

// ForAdoption returns the settings for the bucket behind the issuer, if --adopt comes with --issuer-url and no host.
// Otherwise it returns s.
func (s *Setup) ForAdoption(ctx context.Context) (*Setup, error) {
	if !s.config.Adopt || s.config.Fleet.Enabled {
		return s, nil
	}
	withBucket, err := s.withBucketBehind(ctx)
	if withBucket == nil || err != nil {
		return s, err
	}
	location := path.Join(withBucket.config.Bucket, withBucket.config.Prefix)
	s.Notify("the issuer's documents are in s3://" + location + "; to adopt the provider alone, pass --bucket ''")
	return withBucket, nil
}
