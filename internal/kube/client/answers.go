package client

import (
	"net/http"

	"github.com/irsad/irsad/internal/bounded"
)

const (
	// maxObjectSize is ten times what etcd stores by default.
	maxObjectSize = 16 * bounded.MiB
	maxPageSize   = 128 * bounded.MiB
)

// guardAnswers limits what the API server sends, and keeps a credential plugin's output out of errors.
func guardAnswers(next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(request *http.Request) (*http.Response, error) {
		response, err := next.RoundTrip(request)
		switch query := request.URL.Query(); {
		case err != nil:
			return nil, withoutContent(err)
		case response.StatusCode == http.StatusOK && query.Has("watch"): // its reader limits each event
		case response.StatusCode == http.StatusOK && query.Has("limit"):
			response.Body = bounded.NewBody(response.Body, maxPageSize)
		default:
			response.Body = bounded.NewBody(response.Body, maxObjectSize)
		}
		return response, nil
	})
}
