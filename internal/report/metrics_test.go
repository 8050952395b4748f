package report

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/promhttp"
)

func get(t *testing.T, handler http.Handler, path string) string {
	t.Helper()
	answer := httptest.NewRecorder()
	handler.ServeHTTP(answer, httptest.NewRequestWithContext(t.Context(), http.MethodGet, path, nil))
	return answer.Body.String()
}

// wantSeries requires that a scrape has each of the lines.
func wantSeries(t *testing.T, metrics *Metrics, lines ...string) {
	t.Helper()
	scraped := get(t, promhttp.HandlerFor(metrics.Registry, promhttp.HandlerOpts{}), "/")
	for _, line := range lines {
		if !strings.Contains(scraped, "\n"+line+"\n") {
			t.Errorf("the scrape lacks %s:\n%s", line, scraped)
		}
	}
}

func TestRequestsAreCountedByStatus(t *testing.T) {
	metrics := NewMetrics("test")
	mux := http.NewServeMux()
	mux.HandleFunc("/there", func(http.ResponseWriter, *http.Request) {})
	for _, path := range []string{"/there", "/absent", "/there"} {
		get(t, metrics.CountRequests(mux), path)
	}
	wantSeries(t, metrics, `irsad_http_requests_total{code="200"} 2`, `irsad_http_requests_total{code="404"} 1`)
}
