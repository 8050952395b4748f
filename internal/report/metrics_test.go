package report

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/promhttp"
)

func TestRequestsAreCountedByStatus(t *testing.T) {
	m := NewMetrics("test")
	mux := http.NewServeMux()
	mux.HandleFunc("/there", func(http.ResponseWriter, *http.Request) {})
	get := func(handler http.Handler, path string) string {
		answer := httptest.NewRecorder()
		handler.ServeHTTP(answer, httptest.NewRequestWithContext(t.Context(), http.MethodGet, path, nil))
		return answer.Body.String()
	}
	for _, path := range []string{"/there", "/absent", "/there"} {
		get(m.CountRequests(mux), path)
	}
	const want = "irsad_http_requests_total{code=\"200\"} 2\nirsad_http_requests_total{code=\"404\"} 1\n"
	if got := get(promhttp.HandlerFor(m.Registry, promhttp.HandlerOpts{}), "/"); !strings.Contains(got, want) {
		t.Errorf("got %s", got)
	}
}
