// Package setup turns a Config into the parts that commands use. It reads local files, and leaves
// network calls to those parts, but for the few that find out what the settings leave open.
package setup

import (
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"strings"
	"sync"

	"github.com/irsad/irsad/internal/aws/session"
	"github.com/irsad/irsad/internal/config"
	"github.com/irsad/irsad/internal/kube/distro"
	"github.com/irsad/irsad/issuer"
	"github.com/irsad/irsad/publisher/s3"
)

// A Setup is a Config together with the AWS SDK's settings, which complete it.
type Setup struct {
	// Say is told what was chosen for the user.
	Say func(string)

	config config.Config
	// store is for S3. It is aws, unless another store has credentials of its own.
	aws, store *session.Session
	foundNode  bool
	// node has the files that --distro chose.
	node distro.Layout
	// tracedID is that of the distribution behind which the bucket was found.
	tracedID string
	assigned func() (string, error)

	// fleet is nil outside one, and member unless these are the settings of one Cluster in it.
	fleet  *shared
	member *Member
}

// New reads the AWS SDK's settings.
func New(ctx context.Context, c config.Config, say func(string)) (*Setup, error) {
	options := session.Options{Profile: c.AWSProfile, Region: c.Region, AccountID: c.AccountID, S3Endpoint: c.S3Endpoint, S3VirtualHosts: c.S3VirtualHosts}
	awsSession, err := session.New(ctx, options)
	s := &Setup{Say: say, config: c, aws: awsSession, store: awsSession}
	s.assigned = sync.OnceValues(func() (string, error) { return s.assignedURL(ctx) })
	if options.Profile = c.S3Profile; err == nil && c.S3Profile != "" {
		s.store, err = session.New(ctx, options)
	}
	return s, err
}

// Config returns the settings, with whatever --distro has added so far.
func (s *Setup) Config() config.Config { return s.config }

var awsRegion = regexp.MustCompile(`^[a-z]+(-[a-z]+)+-\d+$`)

// Issuer returns the one value from which documents, provider and policies derive.
// It makes a call only where CloudFront names the issuer.
func (s *Setup) Issuer() (issuer.Issuer, error) {
	iss, err := s.configuredIssuer()
	if err != nil || !s.isNamedByCloudFront() {
		return iss, err
	}
	url, err := s.assigned()
	if err != nil {
		return iss, err
	}
	return issuer.New(url, iss.JWKSPath())
}

// configuredIssuer has a stand-in for a host that CloudFront assigns.
func (s *Setup) configuredIssuer() (issuer.Issuer, error) {
	if s.isWholeFleet() {
		return issuer.Issuer{}, errNoMember
	}
	return s.issuerOfSettings()
}

// issuerOfSettings is, for a whole fleet, the one above all members'.
func (s *Setup) issuerOfSettings() (issuer.Issuer, error) {
	c := s.config
	url, setting := c.IssuerURL, "--issuer-url"
	switch {
	case c.TLSCert != "" && c.Listen == "":
		return issuer.Issuer{}, errors.New("--tls-cert is for serving; add --listen, or trust another host's CA with --issuer-ca")
	case url != "":
	case c.Bucket == "":
		return issuer.Issuer{}, errors.New("no issuer is set; pass --config FILE, --bucket NAME to publish to S3, --listen ADDRESS with --issuer-url URL to serve, or --issuer-url URL alone for one that is hosted already")
	case s.aws.Region() == "":
		return issuer.Issuer{}, errors.New("--bucket needs a region, which becomes part of the issuer URL; pass --region")
	case !awsRegion.MatchString(s.aws.Region()):
		return issuer.Issuer{}, fmt.Errorf("the region %q is not the code of one of AWS's, such as eu-west-1; pass --region", s.aws.Region())
	case c.CloudFront:
		url, setting = "https://"+path.Join(s3.PlaceholderHost, c.Prefix), "--prefix"
	default:
		url, setting = "https://"+path.Join(session.BucketHost(c.Bucket, s.aws.Region()), c.Prefix), "--bucket"
	}

	iss, err := issuer.New(url, strings.TrimPrefix(c.JWKSPath, "/"))
	if err != nil {
		if issuer.CheckPath(strings.TrimPrefix(c.JWKSPath, "/")) != nil {
			setting = "--jwks-path"
		}
		return iss, fmt.Errorf("%s: %w", setting, err)
	}
	if iss.JWKSPath() == ledgerObject {
		return iss, errors.New("--jwks-path is the ledger's path, which must stay private; use another, such as keys.json")
	}
	if err := iss.CheckPublic(); err != nil && (!c.NoIAM || len(c.AccountRoles) > 0) {
		return iss, fmt.Errorf("%s: %w, or pass --no-iam if the issuer is not for AWS", setting, err)
	}
	return iss, nil
}

// AWS returns the session.
func (s *Setup) AWS() *session.Session { return s.aws }
