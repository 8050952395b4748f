package https

import (
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"

	"github.com/irsad/irsad/internal/testkeys"
	"github.com/irsad/irsad/issuer"
	"github.com/irsad/irsad/publisher/publishertest"
)

const (
	jwksURLPath      = "/c1/openid/v1/jwks"
	discoveryURLPath = "/c1/.well-known/openid-configuration"
)

var testIssuer = testkeys.Must(issuer.New("https://oidc.example.com/c1", "openid/v1/jwks"))

func request(t *testing.T, handler *Handler, method, path, ifNoneMatch string) *httptest.ResponseRecorder {
	t.Helper()
	r := httptest.NewRequestWithContext(t.Context(), method, path, nil)
	if ifNoneMatch != "" {
		r.Header.Set("If-None-Match", ifNoneMatch)
	}
	response := httptest.NewRecorder()
	handler.ServeHTTP(response, r)
	return response
}

func TestHandlerServesBothDocuments(t *testing.T) {
	handler := NewHandler(testIssuer)
	set := publishertest.NewKeys()
	handler.Publish(set)
	for path, document := range map[string][]byte{jwksURLPath: issuer.JWKS(set), discoveryURLPath: testIssuer.Discovery()} {
		for method, wantBody := range map[string]string{http.MethodGet: string(document), http.MethodHead: ""} {
			got := request(t, handler, method, path, "")
			if got.Code != http.StatusOK || got.Body.String() != wantBody {
				t.Errorf("%s %s: got %d %q", method, path, got.Code, got.Body)
			}
			for header, want := range map[string]string{
				"Content-Type": "application/json", "Cache-Control": "public, max-age=300", "Content-Length": strconv.Itoa(len(document)),
			} {
				if got := got.Header().Get(header); got != want {
					t.Errorf("%s %s: %s is %q, want %q", method, path, header, got, want)
				}
			}
		}
	}
}

func TestHandlerRefusesEverythingElse(t *testing.T) {
	handler := NewHandler(testIssuer)
	handler.Publish(publishertest.NewKeys())
	for _, path := range []string{"/", "/c1", "/openid/v1/jwks", "/c2/openid/v1/jwks", jwksURLPath + "/", "/c1/openid%2Fv1/jwks", "/metrics"} {
		if got := request(t, handler, http.MethodGet, path, "").Code; got != http.StatusNotFound {
			t.Errorf("GET %s: got %d", path, got)
		}
	}
	for _, method := range []string{http.MethodPut, http.MethodPost, http.MethodDelete} {
		for _, path := range []string{jwksURLPath, discoveryURLPath} {
			if got := request(t, handler, method, path, "").Code; got != http.StatusMethodNotAllowed {
				t.Errorf("%s %s: got %d", method, path, got)
			}
		}
	}
}

func TestHandlerAnswersNotModifiedOnlyForTheCurrentKeys(t *testing.T) {
	handler := NewHandler(testIssuer)
	publishNewKeys := func() (etag string) {
		handler.Publish(publishertest.NewKeys())
		return request(t, handler, http.MethodGet, jwksURLPath, "").Header().Get("ETag")
	}
	stale := publishNewKeys()
	current := publishNewKeys()
	for ifNoneMatch, want := range map[string]int{
		stale: http.StatusOK, current: http.StatusNotModified, stale + ", W/" + current: http.StatusNotModified, "*": http.StatusNotModified,
	} {
		got := request(t, handler, http.MethodGet, jwksURLPath, ifNoneMatch)
		if got.Code != want || (got.Body.Len() > 0) != (want == http.StatusOK) {
			t.Errorf("If-None-Match %s: got %d %q, want %d", ifNoneMatch, got.Code, got.Body, want)
		}
	}
}

func TestHandlerIsUnavailableWhileItHasNoKeys(t *testing.T) {
	handler := NewHandler(testIssuer)
	wantStatus := func(when string, want int) {
		for _, path := range []string{jwksURLPath, discoveryURLPath} {
			got := request(t, handler, http.MethodGet, path, "")
			isCacheable := got.Header().Get("Cache-Control") != "no-store"
			if got.Code != want || isCacheable != (want == http.StatusOK) {
				t.Errorf("%s, GET %s: got %d with the headers %v", when, path, got.Code, got.Header())
			}
		}
	}
	set := publishertest.NewKeys()
	wantStatus("before Publish", http.StatusServiceUnavailable)
	handler.Publish(set)
	wantStatus("after Publish", http.StatusOK)
	handler.Withdraw()
	wantStatus("after Withdraw", http.StatusServiceUnavailable)
	handler.Publish(set)
	wantStatus("after the same keys were published again", http.StatusOK)
}
