package sts

import (
	"context"
	"crypto/sha1" //nolint:gosec // IAM defines a thumbprint as SHA-1.
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"
)

var errThumbprint = errors.New("OpenIDConnect provider's HTTPS certificate doesn't match configured thumbprint")

// Thumbprint returns the hash by which IAM identifies a certificate.
func Thumbprint(certificate *x509.Certificate) string {
	sum := sha1.Sum(certificate.Raw) //nolint:gosec // See the import.
	return hex.EncodeToString(sum[:])
}

// client returns a client that fetches as STS does: from port 443, within five seconds, and without following redirects.
func (v Verifier) client(thumbprints []string) *http.Client {
	return &http.Client{
		Timeout:       5 * time.Second,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport:     tlsFallback{v.transport(tls.VersionTLS12, thumbprints), v.transport(tls.VersionTLS13, thumbprints)},
	}
}

// tlsFallback uses TLS 1.3 only with a host that refuses TLS 1.2.
type tlsFallback struct{ tls12, tls13 http.RoundTripper }

func (f tlsFallback) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := f.tls12.RoundTrip(request)
	if err != nil && strings.Contains(err.Error(), "protocol version") {
		return f.tls13.RoundTrip(request)
	}
	return response, err
}

func (v Verifier) transport(version uint16, thumbprints []string) *http.Transport {
	return &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			if !strings.HasSuffix(address, ":443") {
				return nil, errors.New("only port 443 is fetched from")
			}
			return v.Dial(ctx, network, address)
		},
		TLSClientConfig: &tls.Config{
			MaxVersion:         version,
			InsecureSkipVerify: true, //nolint:gosec // checkChain verifies.
			VerifyConnection:   func(state tls.ConnectionState) error { return v.checkChain(state, thumbprints) },
		},
	}
}

func (v Verifier) checkChain(state tls.ConnectionState, thumbprints []string) error {
	sent := state.PeerCertificates
	options := x509.VerifyOptions{DNSName: state.ServerName, Roots: v.PublicRoots, Intermediates: x509.NewCertPool()}
	for i, certificate := range sent[1:] {
		if sent[i].CheckSignatureFrom(certificate) != nil || sent[i].Equal(certificate) {
			return errThumbprint // The certificate is out of order, unrelated or repeated.
		}
		options.Intermediates.AddCert(certificate)
	}
	if _, err := sent[0].Verify(options); err == nil && state.Version == tls.VersionTLS12 {
		return nil
	}

	last := sent[len(sent)-1]
	options.Roots = x509.NewCertPool()
	options.Roots.AddCert(last)
	_, err := sent[0].Verify(options)
	if err != nil || !slices.ContainsFunc(thumbprints, func(t string) bool { return strings.EqualFold(t, Thumbprint(last)) }) {
		return errThumbprint
	}
	return nil
}
