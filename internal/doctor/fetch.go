package doctor

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/crypto/x509roots/fallback/bundle"

	"github.com/irsad/irsad/issuer"
)

const (
	fetchTimeout    = 5 * time.Second // STS gives up after this
	maxDocumentSize = 1 << 20
)

// An answer is an anonymous GET's. Unlike issuer.Fetch, it keeps what was wrong with it.
type answer struct {
	url, host string
	status    int
	header    http.Header
	date      time.Time
	body      []byte
	chain     []*x509.Certificate
	// isPrivate is whether it came from an address that the internet cannot reach. A proxy hides that.
	isPrivate bool
}

func discoveryURL(issuerURL string) string {
	return strings.TrimSuffix(issuerURL, "/") + "/" + issuer.DiscoveryPath
}

func fetch(ctx context.Context, url string) (*answer, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, fetchTimeout, fmt.Errorf("no whole answer within %s, which is all that STS waits", fetchTimeout))
	defer cancel()
	a := &answer{url: url}
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(got httptrace.GotConnInfo) {
		address, ok := got.Conn.RemoteAddr().(*net.TCPAddr)
		a.isPrivate = ok && (address.IP.IsPrivate() || !address.IP.IsGlobalUnicast())
	}})
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	transport := &http.Transport{
		Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true, MaxResponseHeaderBytes: 64 << 10,
		TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, //nolint:gosec // The request has no secret, and the chain is judged by checks of its own.
	}
	response, err := transport.RoundTrip(request)
	if err == nil {
		defer response.Body.Close()
		a.body, err = io.ReadAll(io.LimitReader(response.Body, maxDocumentSize+1))
	}
	if err != nil {
		return nil, errors.Join(context.Cause(ctx), err)
	}
	if proxy, _ := http.ProxyFromEnvironment(request); proxy != nil { // a bad one has failed the request
		a.isPrivate = false
	}
	a.host, a.status, a.header, a.chain = request.URL.Hostname(), response.StatusCode, response.Header, response.TLS.PeerCertificates
	if date, err := http.ParseTime(a.header.Get("Date")); err == nil {
		age, _ := strconv.ParseUint(a.header.Get("Age"), 10, 31) // a cache repeats the origin's Date
		a.date = date.Add(time.Duration(age) * time.Second)
	}
	return a, nil
}

func (a *answer) last() *x509.Certificate { return a.chain[len(a.chain)-1] }

// verify asks the system if roots is nil.
func (a *answer) verify(roots *x509.CertPool) error {
	_, err := a.chain[0].Verify(x509.VerifyOptions{DNSName: a.host, Roots: roots, Intermediates: poolOf(a.chain[1:]...)})
	return err
}

func poolOf(certificates ...*x509.Certificate) *x509.CertPool {
	pool := x509.NewCertPool()
	for _, certificate := range certificates {
		pool.AddCert(certificate)
	}
	return pool
}

var publicRoots = sync.OnceValue(func() *x509.CertPool {
	pool := x509.NewCertPool()
	for root := range bundle.Roots() {
		pool.AppendCertsFromPEM(pemOf(root.Certificate))
	}
	return pool
})

func pemOf(der []byte) []byte { return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}) }

// checkTLS leaves whether the root is trusted to the provider's thumbprints.
func (a *answer) checkTLS() Check {
	if a == nil {
		return skip("nothing was fetched")
	}
	for i, next := range a.chain[1:] {
		if a.chain[i].CheckSignatureFrom(next) != nil || a.chain[i].Equal(next) {
			return fail("certificate %d that %s sends (%.100q) has not signed the one before it", i+2, a.host, next.Subject).
				withFix("Serve the leaf, then each CA above it in turn, with none twice and no other.")
		}
	}
	if err := a.verify(poolOf(a.last())); err != nil {
		return fail("%s: %v", a.host, err).withFix("Serve a current certificate for %s.", a.host)
	}
	if end := a.chain[0].NotAfter; time.Until(end) < 14*24*time.Hour {
		return warn("the certificate of %s expires at %s", a.host, stamp(end)).withFix("Renew it.")
	}
	return pass("%s has a current certificate from %.100q", a.host, a.chain[0].Issuer)
}
