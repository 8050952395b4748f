package session

import (
	"io"
	"net/http"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/irsad/irsad/internal/bounded"
)

// maxResponseSize has room for a page of 1,000 roles with the longest trust policies.
const maxResponseSize = 32 * bounded.MiB

// boundedResponses limits the size of each response. That matters most for an S3-compatible store that AWS does not run.
type boundedResponses struct{ aws.HTTPClient }

func (b boundedResponses) Do(r *http.Request) (*http.Response, error) {
	response, err := b.HTTPClient.Do(r)
	if err == nil {
		response.Body = bounded.NewBody(response.Body, maxResponseSize)
	}
	return response, err
}

// plainBodies hides the WriteTo of the SDK's request bodies. The SDK closes a body once the answer's
// headers are in, and WriteTo then fails with io.EOF. If net/http has yet to check the body for
// extra bytes, it takes that for a failed write, and drops the connection in mid-answer.
type plainBodies struct{ aws.HTTPClient }

func (p plainBodies) Do(r *http.Request) (*http.Response, error) {
	if r.Body != nil && r.Body != http.NoBody {
		plain := *r
		plain.Body = struct{ io.ReadCloser }{r.Body}
		r = &plain
	}
	return p.HTTPClient.Do(r)
}
