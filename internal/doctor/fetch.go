package doctor

import (
	"bytes"
	"context"
	"crypto/x509"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/irsad/irsad/issuer"
)

// A response is the answer to an anonymous GET. Unlike issuer.Fetch, doctor keeps an answer with a bad status
// or an untrusted certificate, so that it can say what is wrong with it.
type response struct {
	issuer.Answer
	url string
	// date is the time by the host's clock, or zero if the host did not send it.
	date time.Time
	// hasPublicCA is whether the certificate chain verifies under a public root.
	hasPublicCA bool
	// hasPrivateAddress is whether the host's IP address is known to be unreachable from the internet.
	hasPrivateAddress bool
}

func discoveryURL(issuerURL string) string {
	return strings.TrimSuffix(issuerURL, "/") + "/" + issuer.DiscoveryPath
}

func fetch(ctx context.Context, address string) (*response, error) {
	var isPeerPrivate bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(got httptrace.GotConnInfo) {
		peer, ok := got.Conn.RemoteAddr().(*net.TCPAddr)
		isPeerPrivate = ok && (peer.IP.IsPrivate() || !peer.IP.IsGlobalUnicast())
	}})
	answer, err := issuer.Get(ctx, address)
	if err != nil {
		return nil, err
	}
	chain, _ := issuer.Trust{}.Verify(answer) // The TLS and thumbprint checks say what is wrong with a chain.
	return &response{
		Answer:      answer,
		url:         address,
		date:        serverTime(answer.Header),
		hasPublicCA: chain.Anchor == issuer.PublicRoot,
		// Through a proxy, the peer's address is the proxy's, and says nothing about the host.
		hasPrivateAddress: isPeerPrivate && !usesProxy(answer.Host),
	}, nil
}

func usesProxy(host string) bool {
	// An invalid proxy setting would have failed the request already.
	proxy, _ := http.ProxyFromEnvironment(&http.Request{URL: &url.URL{Scheme: "https", Host: host}})
	return proxy != nil
}

// serverTime adds the Age header to the Date header, because a cache repeats the Date of its origin.
func serverTime(header http.Header) time.Time {
	date, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		return time.Time{}
	}
	age, _ := strconv.ParseUint(header.Get("Age"), 10, 31) // A missing Age counts as 0.
	return date.Add(time.Duration(age) * time.Second)
}

// lastCertificate returns the end of the chain that the host sent, whose thumbprint STS compares with the provider's.
func (r *response) lastCertificate() *x509.Certificate { return r.Certificates[len(r.Certificates)-1] }

func (r *response) thumbprint() string { return issuer.Thumbprint(r.lastCertificate()) }

// verify checks the host's certificate against roots, or against this machine's roots if roots is nil.
func (r *response) verify(roots *x509.CertPool) error {
	_, err := r.Certificates[0].Verify(x509.VerifyOptions{DNSName: r.Host, Roots: roots, Intermediates: poolOf(r.Certificates[1:]...)})
	return err
}

// sendsOnlyLeaf reports whether the host sent its own certificate without the CA that signed it.
func (r *response) sendsOnlyLeaf() bool {
	leaf := r.Certificates[0]
	return len(r.Certificates) == 1 && !bytes.Equal(leaf.RawIssuer, leaf.RawSubject)
}

// isFromAPIServer reports whether a Kubernetes API server is the issuer's host. It is false for a nil response.
func (r *response) isFromAPIServer() bool { return r != nil && r.IsByAPIServer() }

// isAPIServerWithoutCA reports whether STS could trust the host only by the thumbprint of its leaf, which every renewal changes.
func (r *response) isAPIServerWithoutCA() bool {
	return r.isFromAPIServer() && r.sendsOnlyLeaf() && !r.hasPublicCA
}

func poolOf(certificates ...*x509.Certificate) *x509.CertPool {
	pool := x509.NewCertPool()
	for _, certificate := range certificates {
		pool.AddCert(certificate)
	}
	return pool
}
