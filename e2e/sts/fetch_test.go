package sts

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestWhenAThumbprintCounts(t *testing.T) {
	for name, c := range map[string]struct {
		oldest                       uint16
		isPinned, isSentTwice, works bool
	}{
		"a public CA":                   {oldest: tls.VersionTLS12, works: true},
		"only TLS 1.3":                  {oldest: tls.VersionTLS13},
		"only TLS 1.3, with thumbprint": {oldest: tls.VersionTLS13, isPinned: true, works: true},
		"a certificate twice":           {oldest: tls.VersionTLS12, isPinned: true, isSentTwice: true},
	} {
		server := httptest.NewUnstartedServer(http.NotFoundHandler())
		server.TLS = &tls.Config{MinVersion: c.oldest}
		server.Config.ErrorLog = log.New(io.Discard, "", 0)
		server.StartTLS()
		defer server.Close()
		served := &server.TLS.Certificates[0]
		if c.isSentTwice {
			served.Certificate = [][]byte{served.Certificate[0], served.Certificate[0]}
		}
		v := Verifier{PublicRoots: x509.NewCertPool(), Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, server.Listener.Addr().String())
		}}
		v.PublicRoots.AddCert(server.Certificate())
		var thumbprints []string
		if c.isPinned {
			thumbprints = []string{Thumbprint(server.Certificate())}
		}
		response, err := v.client(thumbprints).Get("https://example.com") //nolint:noctx // The client has a time limit.
		if err == nil {
			defer response.Body.Close()
		}
		if c.works && err != nil || !c.works && !errors.Is(err, errThumbprint) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
