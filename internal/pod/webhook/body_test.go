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
	for body, want := range map[string]error{"four": nil, "five.": errCrowdedOut} {
		answer := httptest.NewRecorder()
		err := receive(&serve.Room{Capacity: 4}, answer, httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", strings.NewReader(body)), new(bytes.Buffer))
		if closes := answer.Header().Get("Connection") == "close"; !errors.Is(err, want) || closes != (want != nil) {
			t.Errorf("%q: got %v, want %v; the connection closes: %t", body, err, want, closes)
		}
	}
}
