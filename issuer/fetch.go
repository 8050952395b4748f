package issuer

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"time"

	"github.com/irsad/irsad/keys"
)

const (
	fetchTimeout    = 5 * time.Second // STS gives up after this
	maxDocumentSize = 1 << 20
)

// ErrUnreachable means that the issuer's host gave no HTTP answer in time.
var ErrUnreachable = errors.New("no answer")

// A StatusError is an answer other than 200. A redirect is one too, as STS is
// not known to follow any.
type StatusError struct {
	URL    string
	Status int
	// Code is the error code in an answer from S3, if there is one.
	Code string
}

func (e *StatusError) Error() string {
	text := fmt.Sprintf("anonymous GET %s answered %d %s", e.URL, e.Status, http.StatusText(e.Status))
	if e.Code != "" {
		text += " (" + e.Code + ")"
	}
	return text
}

// Published is what an anonymous client finds at an issuer.
type Published struct {
	// JWKSURL is the address that the discovery document gives.
	JWKSURL string
	Keys    keys.Set
	// Chains has one entry for each different chain behind the two documents.
	Chains []Chain
}

// Fetch reads both documents as STS would: anonymously, without redirects and
// within five seconds each. It honours HTTPS_PROXY.
func (i Issuer) Fetch(ctx context.Context, trust Trust) (Published, error) {
	body, discoveryChain, err := trust.get(ctx, i.DiscoveryURL())
	if err != nil {
		return Published{}, err
	}
	jwksURL, err := i.checkDiscovery(body)
	if err != nil {
		return Published{}, fmt.Errorf("%s %w", i.DiscoveryURL(), err)
	}
	body, jwksChain, err := trust.get(ctx, jwksURL)
	if err != nil {
		return Published{}, err
	}
	set, err := keys.ParseJWKS(body)
	if err != nil {
		return Published{}, fmt.Errorf("%s: %w", jwksURL, err)
	}
	return Published{JWKSURL: jwksURL, Keys: set, Chains: slices.Compact([]Chain{discoveryChain, jwksChain})}, nil
}

func (i Issuer) checkDiscovery(body []byte) (jwksURL string, err error) {
	var document discovery
	if json.Unmarshal(body, &document) != nil {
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
	case len(document.ResponseTypes) == 0 || len(document.SubjectTypes) == 0 || len(document.Algorithms) == 0:
		return "", errors.New("lacks response_types_supported, subject_types_supported or id_token_signing_alg_values_supported; STS needs all three")
	}
	return jwksURI.String(), nil
}

var s3ErrorCode = regexp.MustCompile(`<Code>(\w{1,64})</Code>`)

func (t Trust) get(ctx context.Context, address string) ([]byte, Chain, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, Chain{}, err
	}
	// A bare transport follows no redirect. The request carries no secret, so it
	// can go out before the chain is judged; nothing of the answer is used until then.
	transport := &http.Transport{
		Proxy:             http.ProxyFromEnvironment,
		DisableKeepAlives: true,
		TLSClientConfig:   &tls.Config{InsecureSkipVerify: true}, //nolint:gosec // judge verifies, against three sets of roots.
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, Chain{}, unreachable(address, err)
	}
	defer response.Body.Close()

	chain, err := t.judge(request.URL.Hostname(), response.TLS.PeerCertificates)
	if err != nil {
		return nil, Chain{}, err
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxDocumentSize+1))
	switch {
	case err != nil:
		return nil, Chain{}, unreachable(address, err)
	case response.StatusCode != http.StatusOK:
		refusal := &StatusError{URL: address, Status: response.StatusCode}
		if match := s3ErrorCode.FindSubmatch(body); match != nil {
			refusal.Code = string(match[1])
		}
		return nil, Chain{}, refusal
	case len(body) > maxDocumentSize:
		return nil, Chain{}, fmt.Errorf("%s is larger than the limit of 1 MiB; check what the host serves at that path", address)
	}
	return body, chain, nil
}

func unreachable(address string, err error) error {
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("%w from %s within %s, which is all that STS waits", ErrUnreachable, address, fetchTimeout)
	}
	return fmt.Errorf("%w from %s: %w", ErrUnreachable, address, err)
}
