// Package apiissuer is for an API server that is its own public issuer: what to
// set up, which CA may vouch for it, and how to mend it.
package apiissuer

import (
	"fmt"
	"net/netip"

	"github.com/irsad/irsad/issuer"
)

// JWKSPath is where every API server has its keys.
const JWKSPath = "openid/v1/jwks"

// Parse returns the issuer at rawURL, if an API server can be that issuer for STS.
func Parse(rawURL string) (issuer.Issuer, error) {
	iss, err := issuer.New(rawURL, JWKSPath)
	if err != nil {
		return iss, err
	}
	if _, err := netip.ParseAddr(iss.Hostname()); err == nil {
		return iss, fmt.Errorf("issuer URL %q has an address as its host, but the API server chooses a certificate by name; use a public DNS name", rawURL)
	}
	if iss.Path() != "" {
		return iss, fmt.Errorf("issuer URL %q has a path, but the API server serves the documents at the root only; use https://%s", rawURL, iss.Hostname())
	}
	return iss, iss.CheckPublic()
}
