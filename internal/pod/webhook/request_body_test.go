package webhook

import (
	"bytes"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/irsad/irsad/internal/serve"
)

func TestEvictionAtTheLastReadEndsTheConnection(t *testing.T) {
	for body, want := range map[string]error{"four": nil, "five.": errEvicted} {
		answer := httptest.NewRecorder()
		request := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", strings.NewReader(body))
		err := readBody(&serve.EvictingLimiter{Capacity: 4}, answer, request, new(bytes.Buffer))
		closes := answer.Header().Get("Connection") == "close"
		if !errors.Is(err, want) || closes != (want != nil) {
			t.Errorf("%q: got %v, want %v; the connection closes: %t", body, err, want, closes)
		}
	}
}
