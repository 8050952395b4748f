package https

import (
	"context"
	"crypto/tls"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/irsad/irsad/internal/testkeys"
	"github.com/irsad/irsad/issuer"
)

func TestHandler(t *testing.T) {
	iss := testkeys.Must(issuer.New("https://oidc.example.com/c1", "openid/v1/jwks"))
	handler := NewHandler(iss)
	ask := func(method, path, ifNoneMatch string) *httptest.ResponseRecorder {
		request, answer := httptest.NewRequestWithContext(t.Context(), method, path, nil), httptest.NewRecorder()
		request.Header.Set("If-None-Match", ifNoneMatch)
		handler.ServeHTTP(answer, request)
		return answer
	}
	const jwksPath = "/c1/openid/v1/jwks"
	if got := ask(http.MethodGet, jwksPath, "").Code; got != http.StatusServiceUnavailable {
		t.Errorf("before there are keys: got %d", got)
	}

	handler.Publish(testkeys.Set(testkeys.New()))
	stale := ask(http.MethodGet, jwksPath, "").Header().Get("ETag")
	set := testkeys.Set(testkeys.New())
	handler.Publish(set)
	current := ask(http.MethodGet, jwksPath, "").Header().Get("ETag")

	for _, c := range []struct {
		method, path, ifNoneMatch string
		code                      int
		body                      string
	}{
		{http.MethodGet, jwksPath, "", http.StatusOK, string(issuer.JWKS(set))},
		{http.MethodGet, "/c1/.well-known/openid-configuration", "", http.StatusOK, string(iss.Discovery())},
		{http.MethodHead, jwksPath, "", http.StatusOK, ""},
		{http.MethodGet, jwksPath, stale, http.StatusOK, string(issuer.JWKS(set))},
		{http.MethodGet, jwksPath, stale + ", W/" + current, http.StatusNotModified, ""},
		{http.MethodPut, jwksPath, "", http.StatusMethodNotAllowed, ""},
		{http.MethodGet, "/openid/v1/jwks", "", http.StatusNotFound, "404 page not found\n"},
		{http.MethodGet, "/metrics", "", http.StatusNotFound, "404 page not found\n"},
	} {
		got := ask(c.method, c.path, c.ifNoneMatch)
		if got.Code != c.code || got.Body.String() != c.body {
			t.Errorf("%s %s: got %d %q", c.method, c.path, got.Code, got.Body)
		}
		if h := got.Header(); c.code == http.StatusOK && (h.Get("Content-Type") != "application/json" || h.Get("Cache-Control") != "public, max-age=300" || h.Get("Content-Length") == "") {
			t.Errorf("%s %s: got the headers %v", c.method, c.path, h)
		}
	}
}

// start serves with the certificate of net/http/httptest, and returns settings that trust it.
func start(ctx context.Context, t *testing.T, handler http.Handler) (address string, trusting *tls.Config, ended chan error) {
	t.Helper()
	donor := httptest.NewTLSServer(nil)
	donor.Close()
	listener := testkeys.Must(new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0"))
	ended = make(chan error, 1)
	go func() {
		ended <- Serve(ctx, listener, handler, func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return &donor.TLS.Certificates[0], nil }, slog.New(slog.DiscardHandler))
	}()
	return listener.Addr().String(), donor.Client().Transport.(*http.Transport).TLSClientConfig, ended
}

func TestTLSVersions(t *testing.T) {
	address, trusting, _ := start(t.Context(), t, http.NotFoundHandler())
	for version, served := range map[uint16]bool{tls.VersionTLS11: false, tls.VersionTLS12: true, tls.VersionTLS13: true} {
		trusting.MinVersion, trusting.MaxVersion = version, version
		conn, err := (&tls.Dialer{Config: trusting}).DialContext(t.Context(), "tcp", address)
		if (err == nil) != served {
			t.Errorf("%s: got %v", tls.VersionName(version), err)
		}
		if err == nil {
			_ = conn.Close()
		}
	}
}

func TestShutdownFinishesRequestsInFlight(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	addresses := make(chan string, 1)
	address, trusting, ended := start(ctx, t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		stop()
		for address := <-addresses; ; { // until the port is closed
			conn, err := new(net.Dialer).DialContext(r.Context(), "tcp", address)
			if err != nil {
				break
			}
			_ = conn.Close()
		}
		_, _ = io.WriteString(w, "whole")
	}))
	addresses <- address

	request := testkeys.Must(http.NewRequestWithContext(t.Context(), http.MethodGet, "https://"+address, nil))
	response, err := (&http.Transport{TLSClientConfig: trusting}).RoundTrip(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if body, err := io.ReadAll(response.Body); string(body) != "whole" {
		t.Errorf("got %q, %v", body, err)
	}
	if err := <-ended; err != nil {
		t.Errorf("Serve returned %v", err)
	}
}
