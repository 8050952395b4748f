package doctor

import (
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

// An answer is kept whatever was wrong with it, unlike those of issuer.Fetch.
type answer struct {
	issuer.Answer
	url  string
	date time.Time
	// isPublic is whether its chain verifies under a public root.
	isPublic bool
	// isPrivate is whether it came from an address that the internet cannot reach. A proxy hides that.
	isPrivate bool
}

func discoveryURL(issuerURL string) string {
	return strings.TrimSuffix(issuerURL, "/") + "/" + issuer.DiscoveryPath
}

func fetch(ctx context.Context, address string) (_ *answer, err error) {
	a := &answer{url: address}
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(got httptrace.GotConnInfo) {
		peer, ok := got.Conn.RemoteAddr().(*net.TCPAddr)
		a.isPrivate = ok && (peer.IP.IsPrivate() || !peer.IP.IsGlobalUnicast())
	}})
	if a.Answer, err = issuer.Get(ctx, address); err != nil {
		return nil, err
	}
	if proxy, _ := http.ProxyFromEnvironment(&http.Request{URL: &url.URL{Scheme: "https", Host: a.Host}}); proxy != nil { // a bad one has failed the request
		a.isPrivate = false
	}
	chain, _ := issuer.Trust{}.Judge(a.Answer) // checks of their own say what is wrong with it
	a.isPublic = chain.Anchor == issuer.PublicRoot
	if date, err := http.ParseTime(a.Header.Get("Date")); err == nil {
		age, _ := strconv.ParseUint(a.Header.Get("Age"), 10, 31) // a cache repeats the origin's Date
		a.date = date.Add(time.Duration(age) * time.Second)
	}
	return a, nil
}

func (a *answer) last() *x509.Certificate { return a.Certificates[len(a.Certificates)-1] }

// verify asks the system if roots is nil.
func (a *answer) verify(roots *x509.CertPool) error {
	_, err := a.Certificates[0].Verify(x509.VerifyOptions{DNSName: a.Host, Roots: roots, Intermediates: poolOf(a.Certificates[1:]...)})
	return err
}

func poolOf(certificates ...*x509.Certificate) *x509.CertPool {
	pool := x509.NewCertPool()
	for _, certificate := range certificates {
		pool.AddCert(certificate)
	}
	return pool
}

// checkTLS leaves whether the root is trusted to the provider's thumbprints.
func (a *answer) checkTLS() Check {
	if a == nil {
		return skip("nothing was fetched")
	}
	if n := a.Misplaced(); n > 0 {
		return fail("certificate %d that %s sends (%.100q) has not signed the one before it", n, a.Host, a.Certificates[n-1].Subject).
			withFix("Serve the leaf, then each CA above it in turn, with none twice and no other.")
	}
	if err := a.verify(poolOf(a.last())); err != nil {
		return fail("%s: %v", a.Host, err).withFix("Serve a current certificate for %s.", a.Host)
	}
	if end := a.Certificates[0].NotAfter; time.Until(end) < 14*24*time.Hour {
		return warn("the certificate of %s expires at %s", a.Host, stamp(end)).withFix("Renew it.")
	}
	return pass("%s has a current certificate from %.100q", a.Host, a.Certificates[0].Issuer)
}
