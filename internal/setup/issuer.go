package setup

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/irsad/irsad/internal/aws/session"
	"github.com/irsad/irsad/internal/state"
	"github.com/irsad/irsad/issuer"
	"github.com/irsad/irsad/publisher/s3"
)

// Issuer returns the issuer from which the documents, the provider and the policies derive.
// It makes a network call only if CloudFront assigns the host name.
func (s *Setup) Issuer() (issuer.Issuer, error) {
	iss, err := s.configuredIssuer()
	if err != nil || !s.config.IsNamedByCloudFront() {
		return iss, err
	}
	url, err := s.cloudFrontURL()
	if err != nil {
		return iss, err
	}
	return issuer.New(url, iss.JWKSPath())
}

// configuredIssuer is Issuer without any network call: a host name that CloudFront assigns is a placeholder.
func (s *Setup) configuredIssuer() (issuer.Issuer, error) {
	if s.isWholeFleet() {
		return issuer.Issuer{}, errNoMember
	}
	return s.baseIssuer()
}

// baseIssuer is configuredIssuer, but also accepts a whole fleet, whose members' URLs are below the one that it returns.
func (s *Setup) baseIssuer() (issuer.Issuer, error) {
	c := s.config
	if c.TLSCert != "" && c.Listen == "" {
		return issuer.Issuer{}, errors.New("--tls-cert is for serving; add --listen, or trust another host's CA with --issuer-ca")
	}
	url, flag, err := s.issuerURL()
	if err != nil {
		return issuer.Issuer{}, err
	}
	jwksPath := strings.TrimPrefix(c.JWKSPath, "/")
	iss, err := issuer.New(url, jwksPath)
	if err != nil {
		if issuer.CheckPath(jwksPath) != nil {
			flag = "--jwks-path"
		}
		return iss, fmt.Errorf("%s: %w", flag, err)
	}
	if iss.JWKSPath() == ledgerObject {
		return iss, errors.New("--jwks-path is the ledger's path, which must stay private; use another, such as keys.json")
	}
	isForAWS := !c.NoIAM || len(c.AccountRoles) > 0
	if err := iss.CheckPublic(); err != nil && isForAWS {
		return iss, fmt.Errorf("%s: %w, or pass --no-iam if the issuer is not for AWS", flag, err)
	}
	return iss, nil
}

// issuerURL returns --issuer-url, or else derives the URL from the bucket. flag is the one to name if the URL is invalid.
func (s *Setup) issuerURL() (url, flag string, err error) {
	c := s.config
	region := s.aws.Region()
	switch {
	case c.IssuerURL != "":
		return c.IssuerURL, "--issuer-url", nil
	case c.Bucket == "":
		return "", "", errors.New("no issuer is set; pass --config FILE, --bucket NAME to publish to S3, " +
			"--listen ADDRESS with --issuer-url URL to serve, or --issuer-url URL alone for one that is hosted already")
	case region == "":
		return "", "", errors.New("--bucket needs a region, which becomes part of the issuer URL; pass --region")
	case !session.IsRegionCode(region):
		return "", "", fmt.Errorf("the region %q is not an AWS region code such as eu-west-1; pass --region", region)
	case c.CloudFront:
		return "https://" + path.Join(s3.PlaceholderHost, c.Prefix), "--prefix", nil
	}
	return "https://" + path.Join(session.BucketHost(c.Bucket, region), c.Prefix), "--bucket", nil
}

// readCloudFrontURL reads from the ledger the host name that CloudFront has assigned, and returns the issuer URL.
func (s *Setup) readCloudFrontURL(ctx context.Context) (string, error) {
	iss, err := s.configuredIssuer()
	if err != nil {
		return "", err
	}
	place := s.stateLocation(nil)
	if place.Secret.Name != "" && s.member == nil {
		return "", errors.New("CloudFront assigns this issuer's URL, and this command cannot read it from a ledger in a Secret; " +
			"pass the URL that `irsad status` shows as --issuer-url")
	}
	storage, err := s.storage(place, nil)
	if err != nil {
		return "", err
	}
	keeper := state.Keeper{Storage: storage, Memory: &state.Memory{}, Issuer: func() issuer.Issuer { return iss }, HoldsKeys: true}
	stored, err := keeper.Read(ctx)
	host := s3.RecordedHost(stored.Known)
	switch {
	case host != "" && !stored.Destroyed.IsSet():
		return "https://" + host + iss.Path(), nil
	case err != nil:
		return "", fmt.Errorf("CloudFront assigns this issuer's URL, so pass it as --issuer-url, or let irsad %w", err)
	}
	return "", fmt.Errorf("CloudFront assigns this issuer's URL, and %s has no record of it yet; "+
		"run `irsad apply` first, or use a domain of your own as --issuer-url", storage.Ledger)
}
