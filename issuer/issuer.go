// Package issuer describes an OpenID Connect issuer as AWS STS sees it: its URL,
// its two documents, and what comes back when they are fetched from outside.
// Start with [New].
package issuer

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// DiscoveryPath is where the discovery document lies below the issuer URL.
const DiscoveryPath = ".well-known/openid-configuration"

const maxURLLength = 255 // This is IAM's limit.

var (
	// No character here needs escaping in a URL, an IAM tag, a route or a
	// policy, where * ? and $ would widen what a statement covers.
	pathSegment = regexp.MustCompile(`^[A-Za-z0-9._-]+$`)

	dottedBucketHost = regexp.MustCompile(`^([^.]+\..+)\.s3([.-](dualstack\.)?[a-z]+(-[a-z]+)+-\d+)?\.amazonaws\.(com|com\.cn|eu)$`)
	websiteHost      = regexp.MustCompile(`\.s3-website[.-][a-z0-9-]+\.amazonaws\.(com|com\.cn|eu)$`)
	privateName      = regexp.MustCompile(`^[^.]+$|\.(localhost|local|internal|svc)$|^kubernetes\.default$`)
)

// An Issuer is the one value that tokens, both documents and the IAM provider
// must agree on, byte for byte.
type Issuer struct {
	url      url.URL
	jwksPath string
}

// New checks an issuer URL and the path of the JWKS below it. It refuses a URL that is not in canonical form,
// and does not correct it, because the API server's flag must hold exactly the same string.
func New(rawURL, jwksPath string) (Issuer, error) {
	parsed, err := parseURL(rawURL)
	if err != nil {
		return Issuer{}, fmt.Errorf("issuer URL %q %w", withoutUser(rawURL), err)
	}
	if err := CheckPath(jwksPath); err != nil {
		return Issuer{}, fmt.Errorf("JWKS path %q %w", jwksPath, err)
	}
	if base, ok := strings.CutSuffix(rawURL, "/"+jwksPath); ok && strings.Contains(jwksPath, ".json") {
		return Issuer{}, fmt.Errorf("issuer URL %q is the JWKS's address; use %s", rawURL, base)
	}
	if jwksPath == DiscoveryPath {
		return Issuer{}, fmt.Errorf("JWKS path %q is the path of the discovery document; use another, such as keys.json", jwksPath)
	}
	return Issuer{url: *parsed, jwksPath: jwksPath}, nil
}

var userInfo = regexp.MustCompile(`//[^/]*@`)

func withoutUser(rawURL string) string { return userInfo.ReplaceAllString(rawURL, "//...@") }

func parseURL(raw string) (*url.URL, error) {
	if !strings.HasPrefix(raw, "https://") {
		return nil, errors.New("must start with https://, because STS fetches over HTTPS only")
	}
	parsed, err := url.Parse(raw)
	switch {
	case len(raw) > maxURLLength:
		return nil, fmt.Errorf("is %d characters long, and IAM allows %d; shorten it", len(raw), maxURLLength)
	case err != nil:
		return nil, errors.New("is not a URL; write it as https://HOST or https://HOST/PATH")
	case parsed.User != nil:
		return nil, errors.New("has a user name, but STS fetches anonymously; remove it")
	case strings.ContainsAny(raw, "?#"):
		return nil, errors.New("has a query or fragment, which IAM refuses; remove it")
	case strings.HasSuffix(parsed.Path, "/"):
		return nil, fmt.Errorf("ends in a slash, which IAM would keep as part of the provider's name; use %s", strings.TrimRight(raw, "/"))
	case strings.HasSuffix(raw, "/"+DiscoveryPath):
		return nil, fmt.Errorf("is the discovery document's address; use %s", strings.TrimSuffix(raw, "/"+DiscoveryPath))
	}
	if err := checkHost(parsed); err != nil {
		return nil, err
	}
	if parsed.Path != "" {
		if err := CheckPath(parsed.EscapedPath()[1:]); err != nil {
			return nil, fmt.Errorf("has a path that %w", err)
		}
	}
	return parsed, nil
}

func checkHost(parsed *url.URL) error {
	host := parsed.Hostname()
	address, ipErr := netip.ParseAddr(host)
	port, portErr := strconv.ParseUint(parsed.Port(), 10, 16)
	switch {
	case host != strings.ToLower(host):
		return fmt.Errorf("has capitals in its host, and IAM compares case; use %s", strings.ToLower(host))
	case address.Zone() != "":
		return errors.New("has an address with a zone, which means nothing on another machine; remove the % and what follows")
	case ipErr != nil && !isHostName(host):
		return errors.New("has no valid host name; use letters, digits, hyphens and dots")
	case strings.HasSuffix(parsed.Host, ":"), parsed.Port() != "" && (portErr != nil || port == 0):
		return errors.New("has an invalid port; remove it")
	case websiteHost.MatchString(host):
		return errors.New("is an S3 website endpoint, which has no TLS; use https://BUCKET.s3.REGION.amazonaws.com")
	}
	if match := dottedBucketHost.FindStringSubmatch(host); match != nil {
		return fmt.Errorf("cannot be verified: S3's certificate does not cover a bucket name with dots (%s); "+
			"use a bucket without dots, or a host of your own in front of it", match[1])
	}
	return nil
}

// isHostName checks each label, because validation.IsDNS1123Subdomain does not limit their length.
func isHostName(host string) bool {
	for label := range strings.SplitSeq(host, ".") {
		if len(validation.IsDNS1123Label(label)) > 0 {
			return false
		}
	}
	return true
}

// CheckPath refuses a relative path that is unsafe in a URL or in a policy.
// Its error is the rest of a sentence, which the caller starts with the name of the path.
func CheckPath(path string) error {
	for segment := range strings.SplitSeq(path, "/") {
		if segment == "" || segment == "." || segment == ".." {
			return errors.New(`holds an empty, "." or ".." part; remove it`)
		}
		if !pathSegment.MatchString(segment) {
			return errors.New("holds a character that URLs or policies treat specially; use only letters, digits and . _ - /")
		}
	}
	return nil
}

// CheckPublic refuses an issuer that other verifiers could use, but that STS
// cannot reach.
func (i Issuer) CheckPublic() error {
	if i.url.Port() != "" {
		return fmt.Errorf("issuer URL %q has a port, but STS fetches from port 443 only and IAM accepts no port in the URL; remove it", i.URL())
	}
	private := privateName.MatchString(i.Hostname())
	if address, err := netip.ParseAddr(i.Hostname()); err == nil {
		private = !address.IsGlobalUnicast() || address.IsPrivate()
	}
	if private {
		return fmt.Errorf("issuer URL %q has a private host, but STS fetches from the internet; use a public name", i.URL())
	}
	if strings.Contains(i.Hostname(), ":") {
		return fmt.Errorf("issuer URL %q has an IPv6 address, which STS is not known to reach and no IAM tag can hold; "+
			"use a public name", i.URL())
	}
	return nil
}

// URL returns the issuer as a token's "iss" has it.
func (i Issuer) URL() string { return i.url.String() }

// Name returns the URL without its scheme, as provider ARNs and trust conditions have it.
func (i Issuer) Name() string { return i.url.Host + i.url.Path }

// Hostname returns the host without a port.
func (i Issuer) Hostname() string { return i.url.Hostname() }

// Path returns the URL's path: empty, or starting with a slash.
func (i Issuer) Path() string { return i.url.Path }

// JWKSPath returns where the JWKS lies below the issuer URL.
func (i Issuer) JWKSPath() string { return i.jwksPath }

// DiscoveryURL returns the address of the discovery document.
func (i Issuer) DiscoveryURL() string { return i.URL() + "/" + DiscoveryPath }

// JWKSURL returns the address of the JWKS.
func (i Issuer) JWKSURL() string { return i.URL() + "/" + i.jwksPath }
