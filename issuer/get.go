package issuer

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"
)

const (
	fetchTimeout    = 5 * time.Second // STS gives up after this long.
	maxDocumentSize = 1 << 20
	maxHeaderSize   = 64 << 10
)

// ErrUnreachable means that the issuer's host gave no HTTP answer in time.
var ErrUnreachable = errors.New("no answer")

// An Answer is a host's response to an anonymous GET. Nothing in it is verified until it is passed to [Trust.Verify].
type Answer struct {
	Host   string
	Status int
	Header http.Header
	// IsTooLarge reports that the body was over 1 MiB, in which case Body holds only its start.
	Body       []byte
	IsTooLarge bool
	// Certificates are in the order in which the host sent them. There is at least one.
	Certificates []*x509.Certificate
	// NeedsTLS13 is whether the host refused TLS 1.2.
	NeedsTLS13 bool
}

// Get fetches an https URL as STS would: anonymously, without redirects, within
// five seconds, and over TLS 1.2 if the host takes that. It honours HTTPS_PROXY.
// Its error matches [ErrUnreachable].
func Get(ctx context.Context, address string) (Answer, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	var handshakeFailed atomic.Bool
	trace := &httptrace.ClientTrace{
		TLSHandshakeDone: func(_ tls.ConnectionState, err error) { handshakeFailed.Store(err != nil) },
	}
	answer, err := getOver(httptrace.WithClientTrace(ctx, trace), address, tls.VersionTLS12)
	if err != nil && handshakeFailed.Load() {
		answer, err = getOver(ctx, address, tls.VersionTLS13)
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return Answer{}, fmt.Errorf("%w from %s within %s, after which STS gives up", ErrUnreachable, address, fetchTimeout)
	case err != nil:
		return Answer{}, fmt.Errorf("%w from %s: %w", ErrUnreachable, address, err)
	}
	return answer, nil
}

func getOver(ctx context.Context, address string, newestTLS uint16) (Answer, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return Answer{}, err
	}
	if request.URL.Scheme != "https" {
		return Answer{}, errors.New("STS fetches over https only")
	}
	// A bare transport follows no redirect.
	transport := &http.Transport{
		Proxy:                  http.ProxyFromEnvironment,
		DisableKeepAlives:      true,
		MaxResponseHeaderBytes: maxHeaderSize,
		//nolint:gosec // The request holds no secret, and Trust.Verify verifies the certificates afterwards.
		TLSClientConfig: &tls.Config{MaxVersion: newestTLS, InsecureSkipVerify: true},
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return Answer{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxDocumentSize+1))
	return Answer{
		Host:         request.URL.Hostname(),
		Status:       response.StatusCode,
		Header:       response.Header,
		Body:         body,
		IsTooLarge:   len(body) > maxDocumentSize,
		Certificates: response.TLS.PeerCertificates,
		NeedsTLS13:   response.TLS.Version == tls.VersionTLS13,
	}, err
}

// IsByAPIServer reports whether the response has the header that kube-apiserver adds.
// That tells kinds of hosting apart, but proves nothing, because any server can send the header.
func (a Answer) IsByAPIServer() bool { return a.Header.Get("Audit-Id") != "" }

// Misplaced returns the position, from 1, of the first certificate that repeats the one before it or has not signed it.
// It returns 0 if the chain is in order. Most clients skip such a certificate, but AWS documents that STS does not.
func (a Answer) Misplaced() int {
	for i, next := range a.Certificates[1:] {
		if a.Certificates[i].CheckSignatureFrom(next) != nil || a.Certificates[i].Equal(next) {
			return i + 2
		}
	}
	return 0
}
