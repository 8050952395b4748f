package setup

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/irsad/irsad/internal/aws/cdn"
	"github.com/irsad/irsad/internal/aws/session"
	"github.com/irsad/irsad/internal/config"
	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/store"
	"github.com/irsad/irsad/internal/store/s3store"
	"github.com/irsad/irsad/issuer"
	"github.com/irsad/irsad/publisher/folder"
	"github.com/irsad/irsad/publisher/s3"
)

func (s *Setup) bucket(iss issuer.Issuer, state config.State, memory *s3.Memory) *s3.Publisher {
	c, hosting := s.config, s.hostingSession()
	s3Client := hosting.S3()
	host := &s3.Publisher{
		Bucket: s3.Bucket{Client: s3Client, Name: c.Bucket, Prefix: c.Prefix, Partition: session.Partition(s.aws.Region()), Issuer: iss},
		Way:    s.way(), FollowsJWKSPath: !c.IsChosen("jwks-path"), AllowPublicPolicy: c.AllowPublicPolicy,
		Encryption: s3.Encryption(c.Encryption), Memory: memory,
		CDN: s3.CDN{Client: hosting.CloudFront(), Certificate: c.CloudFrontCertificate, ForeignID: c.CloudFrontID, TracedID: s.tracedID},
		Document: func(key string, exposure s3store.Exposure) store.Document {
			return s3store.Object{
				Client: s3Client, Bucket: c.Bucket, Key: key, ContentType: issuer.ContentType, CacheControl: issuer.CacheControl, Exposure: exposure,
			}
		},
	}
	if hosting.S3IsAWS() {
		host.Credentials = s.aws
	}
	if state.Bucket == c.Bucket {
		host.Bucket.LedgerKey = ledgerKey(state)
	}
	if s.member != nil {
		s.makeMembersBucket(host)
	}
	return host
}

func (s *Setup) isNamedByCloudFront() bool { return s.config.CloudFront && s.config.IssuerURL == "" }

// way is nil if the settings leave it to the ledger.
func (s *Setup) way() *ledger.Way {
	switch c := s.config; {
	case c.CloudFront:
		return new(ledger.ByCloudFront)
	case c.PublicBy == config.ByPolicy:
		return new(ledger.ByPolicy)
	case c.PublicBy == config.ByACL:
		return new(ledger.ByACL)
	case c.PublicBy == config.ByNothing || c.CloudFrontID != "":
		return new(ledger.ByOthers)
	}
	return nil
}

// ledgerEncryption is SSE-S3 wherever the documents beside it have that, so that no KMS permission is needed.
func (s *Setup) ledgerEncryption(bucket string) types.ServerSideEncryption {
	c, way := s.config, s.way()
	if c.Encryption == config.SSES3 || c.Encryption == "" && bucket == c.Bucket && (way == nil || *way != ledger.ByOthers) {
		return types.ServerSideEncryptionAes256
	}
	return ""
}

// checkBucket refuses, before any call, what S3 or CloudFront would refuse halfway.
func (s *Setup) checkBucket(iss issuer.Issuer) error {
	c, region := s.config, s.aws.Region()
	place, isS3 := session.ParseS3(iss.Hostname(), iss.Path())
	switch onAWS := s.hostingSession().S3IsAWS(); {
	case c.IssuerURL == "" && !onAWS && !c.CloudFront:
		return errors.New("S3 calls go to an endpoint of your own, so the bucket's name at AWS may be a stranger's; pass its public address as --issuer-url")
	case c.S3Profile != "" && s.store.S3IsAWS():
		return errors.New("--s3-profile is for a store other than AWS; add --s3-endpoint, or use --aws-profile, with --account-role for a provider in another account")
	case isS3 && onAWS && (place.Bucket != c.Bucket || place.Prefix != c.Prefix):
		return fmt.Errorf("--issuer-url leads to s3://%s/%s, but the documents would go to s3://%s/%s; make --bucket and --prefix fit it", place.Bucket, place.Prefix, c.Bucket, c.Prefix)
	case isS3 && onAWS && cmp.Or(place.Region, region) != region:
		return fmt.Errorf("--issuer-url is in %s, but the region is %s; pass --region %[1]s", place.Region, region)
	case !c.CloudFront:
	case !onAWS:
		return errors.New("--cloudfront needs a bucket at AWS; for another store, pass its CDN's address as --issuer-url, with --public-by none")
	case session.Partition(region) != "aws":
		return fmt.Errorf("--cloudfront cannot work in %s: the partition %s has no CloudFront with origin access control; use a public bucket, or serve with --listen", region, session.Partition(region))
	case isS3:
		return errors.New("--issuer-url is the bucket's own address, which --cloudfront keeps private; leave it out, or give a domain of your own")
	case strings.TrimPrefix(iss.Path(), "/") != c.Prefix:
		return fmt.Errorf("the distribution serves the bucket from its root, so the issuer's path must be the prefix; pass --prefix %q, or change --issuer-url", strings.TrimPrefix(iss.Path(), "/"))
	case c.CloudFrontCertificate != "" && strings.HasSuffix(iss.Hostname(), cdn.DomainSuffix):
		return errors.New("--cloudfront-certificate is for a domain of your own; give that as --issuer-url, or remove the certificate")
	}
	return nil
}

// folder refuses state that the web server would offer, too.
func (s *Setup) folder(state config.State) (*folder.Publisher, error) {
	root, err := filepath.Abs(s.config.WebRoot)
	if dir, dirErr := s.stateDir(); err == nil && dirErr == nil && state.InDir {
		dir, err = filepath.Abs(dir)
		if within, relErr := filepath.Rel(root, dir); relErr == nil && filepath.IsLocal(within) {
			return nil, fmt.Errorf("the ledger's folder %s is inside --web-root, where anyone could read it; pass another --state-dir", dir)
		}
	}
	return folder.New(root), err
}
