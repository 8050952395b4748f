// Package apiissuer supports a cluster whose API server is its own public issuer, so that nothing else hosts the documents.
//
// [Recipe] renders the configuration for that set-up, [ClusterCAs] decides which CA may vouch for the API server,
// and [Explain] and [Fixes] say how to fix a set-up that does not work.
package apiissuer

import (
	"fmt"
	"net/netip"

	"github.com/irsad/irsad/issuer"
)

// JWKSPath is the path at which every API server serves its public keys.
const JWKSPath = "openid/v1/jwks"

// Parse returns the issuer at rawURL, if an API server can be that issuer for STS.
func Parse(rawURL string) (issuer.Issuer, error) {
	iss, err := issuer.New(rawURL, JWKSPath)
	if err != nil {
		return iss, err
	}
	if _, err := netip.ParseAddr(iss.Hostname()); err == nil {
		return iss, fmt.Errorf("issuer URL %q has an IP address as its host, but the API server chooses a certificate by name; "+
			"use a public DNS name", rawURL)
	}
	if iss.Path() != "" {
		return iss, fmt.Errorf("issuer URL %q has a path, but the API server serves the documents at the root only; use https://%s",
			rawURL, iss.Hostname())
	}
	return iss, iss.CheckPublic()
}
