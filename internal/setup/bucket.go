package setup

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/irsad/irsad/internal/aws/cdn"
	"github.com/irsad/irsad/internal/aws/session"
	"github.com/irsad/irsad/internal/config"
	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/store"
	"github.com/irsad/irsad/internal/store/s3store"
	"github.com/irsad/irsad/issuer"
	"github.com/irsad/irsad/publisher/s3"
)

// bucket returns the host for --bucket.
func (s *Setup) bucket(iss issuer.Issuer, place config.State, memory *s3.Memory) *s3.Publisher {
	c := s.config
	hosting := s.hostingSession()
	s3Client := hosting.S3()
	host := &s3.Publisher{
		Bucket: s3.Bucket{
			Client: s3Client, Name: c.Bucket, Prefix: c.Prefix, Partition: session.Partition(s.aws.Region()), Issuer: iss,
		},
		PublicBy:          s.publicAccess(),
		FollowsJWKSPath:   !c.IsChosen("jwks-path"),
		AllowPublicPolicy: c.AllowPublicPolicy,
		Encryption:        s3.Encryption(c.Encryption),
		Memory:            memory,
		CDN: s3.CDN{
			Client: hosting.CloudFront(), Certificate: c.CloudFrontCertificate, ForeignID: c.CloudFrontID, TracedID: s.tracedDistributionID,
		},
		Document: func(key string, exposure s3store.Exposure) store.Document {
			return s3store.Object{
				Client: s3Client, Bucket: c.Bucket, Key: key, ContentType: issuer.ContentType, CacheControl: issuer.CacheControl, Exposure: exposure,
			}
		},
	}
	if hosting.S3IsAWS() {
		host.Credentials = s.aws
	}
	if place.Bucket == c.Bucket {
		host.Bucket.LedgerKey = ledgerKey(place)
	}
	if s.member != nil {
		s.adaptBucketToFleet(host)
	}
	return host
}

// publicAccess returns how the documents are made public, or nil if the settings leave that to the ledger.
func (s *Setup) publicAccess() *ledger.Access {
	c := s.config
	switch {
	case c.CloudFront:
		return new(ledger.ByCloudFront)
	case c.PublicBy == config.ByPolicy:
		return new(ledger.ByPolicy)
	case c.PublicBy == config.ByACL:
		return new(ledger.ByACL)
	case c.PublicBy == config.ByNothing || c.CloudFrontID != "":
		return new(ledger.Unmanaged)
	}
	return nil
}

// ledgerEncryption returns SSE-S3 wherever the documents in the same bucket use it, so that irsad needs no KMS permission.
// It returns "" for the bucket's default.
func (s *Setup) ledgerEncryption(bucket string) types.ServerSideEncryption {
	c := s.config
	way := s.publicAccess()
	if c.Encryption == config.SSES3 || c.Encryption == "" && bucket == c.Bucket && (way == nil || *way != ledger.Unmanaged) {
		return types.ServerSideEncryptionAes256
	}
	return ""
}

// checkBucket refuses, before any call is made, settings with which a pass would fail halfway or publish in the wrong place.
func (s *Setup) checkBucket(iss issuer.Issuer) error {
	c := s.config
	region := s.aws.Region()
	isOnAWS := s.hostingSession().S3IsAWS()
	inURL, isS3URL := session.ParseS3(iss.Hostname(), iss.Path())
	switch {
	case c.IssuerURL == "" && !isOnAWS && !c.CloudFront:
		return errors.New("S3 calls go to a custom endpoint, so irsad cannot derive the issuer URL: " +
			"at AWS the bucket's name may belong to someone else; pass its public address as --issuer-url")
	case c.S3Profile != "" && s.s3Session.S3IsAWS():
		return errors.New("--s3-profile is for a store other than AWS; add --s3-endpoint, " +
			"or use --aws-profile, with --account-role for a provider in another account")
	case isS3URL && isOnAWS && (inURL.Bucket != c.Bucket || inURL.Prefix != c.Prefix):
		return fmt.Errorf("--issuer-url leads to s3://%s/%s, but the documents would go to s3://%s/%s; make --bucket and --prefix fit it",
			inURL.Bucket, inURL.Prefix, c.Bucket, c.Prefix)
	case isS3URL && isOnAWS && cmp.Or(inURL.Region, region) != region:
		return fmt.Errorf("--issuer-url is in %s, but the region is %s; pass --region %[1]s", inURL.Region, region)
	case c.CloudFront:
		return s.checkCloudFront(iss)
	}
	return nil
}

func (s *Setup) checkCloudFront(iss issuer.Issuer) error {
	region := s.aws.Region()
	partition := session.Partition(region)
	issuerPath := strings.TrimPrefix(iss.Path(), "/")
	_, isS3URL := session.ParseS3(iss.Hostname(), iss.Path())
	switch {
	case !s.hostingSession().S3IsAWS():
		return errors.New("--cloudfront needs a bucket at AWS; for another store, pass its CDN's address as --issuer-url, with --public-by none")
	case partition != "aws":
		return fmt.Errorf("--cloudfront cannot work in %s: the partition %s has no CloudFront with origin access control; "+
			"use a public bucket, or serve with --listen", region, partition)
	case isS3URL:
		return errors.New("--issuer-url is the bucket's own address, which --cloudfront keeps private; " +
			"leave it out, or give a domain of your own")
	case issuerPath != s.config.Prefix:
		return fmt.Errorf("the distribution serves the bucket from its root, so the issuer's path must be the prefix; "+
			"pass --prefix %q, or change --issuer-url", issuerPath)
	case s.config.CloudFrontCertificate != "" && strings.HasSuffix(iss.Hostname(), cdn.DomainSuffix):
		return errors.New("--cloudfront-certificate is for a domain of your own; give that as --issuer-url, or remove the certificate")
	}
	return nil
}
