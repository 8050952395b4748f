package s3

import (
	"context"
	"fmt"
	"net/url"
	"strings"

	"github.com/irsad/irsad/internal/aws/cdn"
	"github.com/irsad/irsad/internal/aws/session"
	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/issuer"
	"github.com/irsad/irsad/publisher"
)

// PlaceholderHost stands for a distribution's name in a plan, until CloudFront has chosen the real one.
const PlaceholderHost = "known-after-apply" + cdn.DomainSuffix

// Locate implements publisher.Publisher. The settings may leave two things open: the name that CloudFront assigns, and the JWKS's path.
func (p *Publisher) Locate(ctx context.Context, hints publisher.Hints) (publisher.Location, error) {
	configured := hints.Configured.Issuer
	issuerURL := configured.URL()
	isUnnamed := false
	if hints.Configured.IsUnnamed {
		host, err := p.assignedHost(ctx, hints)
		if err != nil {
			return hints.Configured, err
		}
		issuerURL = "https://" + host + configured.Path()
		isUnnamed = host == PlaceholderHost
	}

	iss, err := issuer.New(issuerURL, p.jwksPath(issuerURL, hints))
	if err != nil {
		return hints.Configured, fmt.Errorf("the issuer in s3://%s: %w; pass --jwks-path", p.Bucket.Name, err)
	}
	if p.bucketFor(iss).JWKSKey() == p.Bucket.LedgerKey {
		return hints.Configured, fmt.Errorf("the issuer in s3://%s has the ledger's path for its JWKS, and that must stay private; "+
			"pass --jwks-path", p.Bucket.Name)
	}
	return publisher.Location{Issuer: iss, IsUnnamed: isUnnamed}, nil
}

// jwksPath prefers the user's choice, then the ledger's path, and then the path in the discovery document being adopted.
func (p *Publisher) jwksPath(issuerURL string, hints publisher.Hints) string {
	var discoveredURL string
	if read, isRead := hints.Site.(*site); isRead {
		discoveredURL = read.StoredDiscovery().JWKSURI
	}
	discoveredPath, isBelowIssuer := strings.CutPrefix(discoveredURL, issuerURL+"/")
	switch {
	case !p.FollowsJWKSPath: // The user has chosen the path.
	case hints.Ledger.Issuer == issuerURL:
		return hints.Ledger.JWKSPath
	case hints.Ledger.ID == "" && hints.Adopt && isBelowIssuer:
		return discoveredPath
	}
	return hints.Configured.Issuer.JWKSPath()
}

// assignedHost returns the host name that CloudFront has assigned, or PlaceholderHost.
// It takes the name from the ledger where it can, so that CloudFront's API never holds up a key.
func (p *Publisher) assignedHost(ctx context.Context, hints publisher.Hints) (string, error) {
	mayMove := hints.Adopt || hints.Ledger.Destroyed.IsSet() && hints.Revive
	if host := RecordedHost(hints.Ledger); host != "" && !mayMove {
		return host, nil
	}
	found, err := p.findDistribution(ctx, hints.Configured.Issuer, hints.Ledger, hints.Adopt)
	if found == nil {
		return PlaceholderHost, err
	}
	return found.DomainName, nil
}

// RecordedHost returns the name that CloudFront has assigned to a ledger's issuer, or "".
func RecordedHost(l ledger.Ledger) string {
	host, _, _ := strings.Cut(strings.TrimPrefix(l.Issuer, "https://"), "/")
	if l.Hosting.Access == ledger.ByCloudFront && strings.HasSuffix(host, cdn.DomainSuffix) {
		return host
	}
	return ""
}

// HasAddress implements publisher.Publisher.
func (p *Publisher) HasAddress(issuerURL string) bool {
	parsed, err := url.Parse(issuerURL)
	if err != nil {
		return false
	}
	place, isS3 := session.ParseS3(parsed.Host, parsed.Path)
	return isS3 && place.Bucket == p.Bucket.Name
}
