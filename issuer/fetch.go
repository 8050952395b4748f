package issuer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/irsad/irsad/keys"
)

// A StatusError is an answer other than 200. A redirect is one too, as STS is
// not known to follow any.
type StatusError struct {
	URL    string
	Status int
	// Code is the error code in an answer from S3, if there is one.
	Code string
	// ByAPIServer is as in [Published].
	ByAPIServer bool
}

func (e *StatusError) Error() string {
	text := fmt.Sprintf("anonymous GET %s answered %d %s", e.URL, e.Status, http.StatusText(e.Status))
	if e.Code != "" {
		text += " (" + e.Code + ")"
	}
	return text
}

// A DiscoveryError is a discovery document that STS cannot use.
type DiscoveryError struct {
	URL string
	// Issuer and JWKSURI are what the document has, if anything.
	Issuer, JWKSURI string
	// ByAPIServer is as in [Published].
	ByAPIServer bool
	Err         error
}

func (e *DiscoveryError) Error() string { return e.URL + " " + e.Err.Error() }

func (e *DiscoveryError) Unwrap() error { return e.Err }

// Published is what an anonymous client finds at an issuer.
type Published struct {
	// JWKSURL is the address that the discovery document gives.
	JWKSURL string
	Keys    keys.Set
	// Chains has one entry for each different chain behind the two documents.
	Chains []Chain
	// ByAPIServer is whether the host answers as kube-apiserver does. It tells
	// kinds of hosting apart, and proves nothing: any server can answer so.
	ByAPIServer bool
}

// Fetch reads both documents, each as [Get] does, and verifies them.
func (i Issuer) Fetch(ctx context.Context, trust Trust) (Published, error) {
	got, chain, err := i.get(ctx, trust, i.DiscoveryURL())
	if err != nil {
		return Published{}, err
	}
	var document DiscoveryDocument
	jwksURL, err := i.checkDiscovery(got.Body, &document)
	if err != nil {
		return Published{}, &DiscoveryError{URL: i.DiscoveryURL(), Issuer: document.Issuer, JWKSURI: document.JWKSURI, ByAPIServer: got.IsByAPIServer(), Err: err}
	}
	published, err := i.fetchJWKS(ctx, trust, jwksURL)
	if err != nil {
		return Published{}, err
	}
	published.Chains = slices.Compact([]Chain{chain, published.Chains[0]})
	published.ByAPIServer = published.ByAPIServer && got.IsByAPIServer()
	return published, nil
}

// FetchJWKS is Fetch for [Issuer.JWKSURL] alone.
func (i Issuer) FetchJWKS(ctx context.Context, trust Trust) (Published, error) {
	return i.fetchJWKS(ctx, trust, i.JWKSURL())
}

func (i Issuer) fetchJWKS(ctx context.Context, trust Trust, jwksURL string) (Published, error) {
	got, chain, err := i.get(ctx, trust, jwksURL)
	if err != nil {
		return Published{}, err
	}
	set, err := keys.ParseJWKS(got.Body)
	if err != nil {
		return Published{}, fmt.Errorf("%s: %w", jwksURL, err)
	}
	return Published{JWKSURL: jwksURL, Keys: set, Chains: []Chain{chain}, ByAPIServer: got.IsByAPIServer()}, nil
}

func (i Issuer) checkDiscovery(body []byte, document *DiscoveryDocument) (jwksURL string, err error) {
	if json.Unmarshal(body, document) != nil {
		return "", errors.New("is not a discovery document in JSON; check what the host serves at that path")
	}
	jwksURI, err := url.Parse(document.JWKSURI)
	switch {
	case document.Issuer != i.URL():
		return "", fmt.Errorf("names the issuer %.300q, not %q; the two must be equal, byte for byte", document.Issuer, i.URL())
	case err != nil || jwksURI.Scheme != "https" || jwksURI.Host == "" || jwksURI.User != nil:
		return "", fmt.Errorf("has the jwks_uri %.300q; STS needs a public https URL", document.JWKSURI)
	case i.url.Port() == "" && jwksURI.Port() != "" && jwksURI.Port() != "443":
		return "", fmt.Errorf("has the jwks_uri %.300q; STS fetches from port 443 only", document.JWKSURI)
	case i.CheckPublic() == nil && (Issuer{url: url.URL{Host: hostOf(jwksURI)}}).CheckPublic() != nil:
		return "", fmt.Errorf("has the jwks_uri %.300q; its host is private, and STS fetches from the internet", document.JWKSURI)
	case len(document.ResponseTypes) == 0 || len(document.SubjectTypes) == 0 || len(document.Algorithms) == 0:
		return "", errors.New("lacks response_types_supported, subject_types_supported or id_token_signing_alg_values_supported; STS needs all three")
	}
	return jwksURI.String(), nil
}

func hostOf(address *url.URL) string {
	return strings.TrimSuffix(strings.ToLower(strings.TrimSuffix(address.Host, ":443")), ".")
}

var s3ErrorCode = regexp.MustCompile(`<Code>(\w{1,64})</Code>`)

// get returns only what is fit to use.
func (i Issuer) get(ctx context.Context, t Trust, address string) (Answer, Chain, error) {
	got, err := Get(ctx, address)
	if err != nil {
		return Answer{}, Chain{}, err
	}
	chain, err := t.Judge(got)
	switch {
	case err != nil:
	case got.Status != http.StatusOK:
		refusal := &StatusError{URL: address, Status: got.Status, ByAPIServer: got.IsByAPIServer()}
		if match := s3ErrorCode.FindSubmatch(got.Body); match != nil {
			refusal.Code = string(match[1])
		}
		err = refusal
	case got.IsTooLarge:
		err = fmt.Errorf("%s is larger than the limit of 1 MiB; check what the host serves at that path", address)
	case got.IsByAPIServer() && i.CheckPublic() == nil && t.restsOnLeaf(chain, got.Certificates):
		err = fmt.Errorf("the API server at %s %w", chain.Host, ErrLeafOnly)
	default:
		return got, chain, nil
	}
	return Answer{}, Chain{}, err
}
