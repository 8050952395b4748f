package e2e

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/irsad/irsad/e2e/lab"
)

// A pinnedRoute is a route that probes, scrapers, API servers or STS are configured to call. Routes may be added, but none may change.
type pinnedRoute struct {
	method, path string
	status       int
	says         string
}

const emptyReview = `{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","request":{"uid":"pinned"}}`

func (r pinnedRoute) check(t *testing.T, client *http.Client, base string) error {
	t.Helper()
	var body io.Reader
	if r.method == http.MethodPost {
		body = strings.NewReader(emptyReview)
	}
	request := must(http.NewRequestWithContext(t.Context(), r.method, base+r.path, body))
	request.Header.Set("Content-Type", "application/json")
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if text := string(must(io.ReadAll(response.Body))); response.StatusCode != r.status || !strings.Contains(text, r.says) {
		return fmt.Errorf("%s %s: want %d with %q, got %d: %.200s", r.method, r.path, r.status, r.says, response.StatusCode, text)
	}
	return nil
}

// checkRoutes checks each route, and tries it under another path to show that no catch-all answers for it.
func checkRoutes(t *testing.T, client *http.Client, base string, routes ...pinnedRoute) {
	t.Helper()
	for _, route := range routes {
		if err := route.check(t, client, base); err != nil {
			t.Error(err)
		}
		route.path += "-moved"
		if route.check(t, client, base) == nil {
			t.Errorf("%s %s answers too", route.method, route.path)
		}
	}
}

func TestPinnedRoutesOfTheDaemon(t *testing.T) {
	s := newScenario(t, moto...)
	s.withKey()
	stateDir := s.serving(true)
	d := s.startDaemon("--no-iam").awaitReady()
	s.trustCAIn(stateDir)
	checkRoutes(t, s.Web, s.issuer,
		pinnedRoute{http.MethodGet, "/.well-known/openid-configuration", http.StatusOK, `"jwks_uri"`},
		pinnedRoute{http.MethodHead, "/.well-known/openid-configuration", http.StatusOK, ""},
		pinnedRoute{http.MethodGet, "/keys.json", http.StatusOK, `"kid"`},
		pinnedRoute{http.MethodHead, "/keys.json", http.StatusOK, ""})
	checkRoutes(t, lab.Direct, d.metrics,
		pinnedRoute{http.MethodGet, "/healthz", http.StatusOK, "ok"},
		pinnedRoute{http.MethodGet, "/readyz", http.StatusOK, "ok"},
		pinnedRoute{http.MethodGet, "/metrics", http.StatusOK, "irsad_passes_total"})
}

// TestPinnedRoutesOfTheWebhook gives the webhook an API server that has nothing, so the webhook never gets ready.
func TestPinnedRoutesOfTheWebhook(t *testing.T) {
	s := newScenario(t, moto...)
	secure, plain := lab.FreeAddress(), lab.FreeAddress()
	port := func(address string) string { return strings.TrimPrefix(address, "127.0.0.1:") }
	certFile, keyFile := theLab.CA.IssueFiles("webhook.example.com")
	process := theLab.Start(s.env, binary, "webhook", "--bind-address=127.0.0.1", "--port", port(secure), "--metrics-port", port(plain),
		"--tls-cert", certFile, "--tls-key", keyFile, "--kubeconfig", theLab.Kubeconfig(emptyServer(), "token: a"))
	t.Cleanup(process.Kill)
	d := daemon{Process: process, t: t, metrics: "http://" + plain}
	d.await("it is alive", func() bool { return d.get("/healthz").Status == http.StatusOK })

	probes := []pinnedRoute{{http.MethodGet, "/healthz", http.StatusOK, "ok"}, {http.MethodGet, "/readyz", http.StatusServiceUnavailable, ""}}
	checkRoutes(t, lab.Direct, d.metrics,
		append(probes, pinnedRoute{http.MethodGet, "/metrics", http.StatusOK, "irsad_webhook_reviews_total"})...)
	s.Route("webhook.example.com", secure)
	checkRoutes(t, s.Web, "https://webhook.example.com", append(probes,
		pinnedRoute{http.MethodPost, "/mutate", http.StatusOK, `"uid":"pinned"`},
		pinnedRoute{http.MethodPost, "/mutate/required", http.StatusOK, `"uid":"pinned"`})...)
}
