package doctor

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strings"

	"github.com/irsad/irsad/internal/kube/apiissuer"
	"github.com/irsad/irsad/issuer"
)

func (c *checker) checkDiscoveryFetch(ctx context.Context) Check {
	if c.issuer == "" {
		return skip(noIssuer)
	}
	var check Check
	c.discovery, check = c.checkFetch(ctx, discoveryURL(c.issuer))
	c.loadClusterCAs(ctx)
	return check
}

// loadClusterCAs trusts the kubeconfig's CA if the API server is its own issuer, just as `irsad apply` would.
func (c *checker) loadClusterCAs(ctx context.Context) {
	if len(c.IssuerCAs) > 0 || !c.discovery.isFromAPIServer() {
		return
	}
	if iss, err := issuer.New(c.issuer, apiissuer.JWKSPath); err == nil {
		c.IssuerCAs = apiissuer.ClusterCAs(ctx, iss, c.Cluster)
	}
}

func (c *checker) checkDiscoveryDocument(context.Context) Check {
	if c.discovery == nil {
		return skip(noIssuer)
	}
	fix := c.applyOr("Publish what `irsad render discovery` prints for this issuer.")
	document, err := issuer.ParseDiscovery(c.discovery.Body)
	if err != nil {
		return fail("the answer is not a discovery document in JSON; it begins with %.40q", c.discovery.Body).withFix(fix)
	}
	if c.discovery.isFromAPIServer() {
		fix = cmp.Or(c.apiServerFixes().ForDiscovery(document.Issuer, document.JWKSURI), fix)
	}

	hasRequiredLists := slices.Contains(document.ResponseTypes, "id_token") && slices.Contains(document.SubjectTypes, "public") &&
		len(document.Algorithms) > 0
	switch {
	case document.Issuer != c.issuer:
		return fail("expected the issuer %.300q, but the document has %.300q", c.issuer, document.Issuer).withFix(fix)
	case !isPublicJWKSURI(document.JWKSURI):
		return fail("expected a public https URL on port 443 as jwks_uri, but it is %.300q", document.JWKSURI).withFix(fix)
	case !hasRequiredLists:
		return fail("expected id_token in response_types_supported, public in subject_types_supported, and at least one algorithm, "+
			"but the document has %.100q, %.100q and %.100q", document.ResponseTypes, document.SubjectTypes, document.Algorithms).withFix(fix)
	}
	for _, t := range c.tokens {
		if !slices.Contains(document.Algorithms, t.Algorithm) {
			return fail("the token is signed with %s, but the document lists only %.100q", t.Algorithm, document.Algorithms).withFix(fix)
		}
	}

	c.jwksURL = document.JWKSURI
	switch {
	case len(document.Claims) > 0:
		return pass("the document names this issuer, and the JWKS at %.300s", document.JWKSURI)
	case c.discovery.isFromAPIServer():
		return warn("the API server never lists claims_supported, which AWS documents as required; STS is reported to work without it").
			withFix("No fix is needed if sts.exchange passes. Otherwise host the documents with --bucket or --listen, since no flag adds it.")
	}
	return warn("the document lacks claims_supported, which AWS documents as required; STS is reported to work without it").withFix(fix)
}

func isPublicJWKSURI(text string) bool {
	address, err := url.Parse(text)
	if err != nil || address.User != nil {
		return false
	}
	return validateIssuerURL(address.Scheme+"://"+strings.TrimSuffix(address.Host, ":443")) == nil
}
