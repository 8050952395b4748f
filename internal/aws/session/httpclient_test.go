package session

import (
	"errors"
	"io"
	"net/http"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sts"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

func TestBodyCanBeDrainedAfterTheAnswerHasBegun(t *testing.T) {
	var body io.Reader
	quick := smithyhttp.ClientDoFunc(func(r *http.Request) (*http.Response, error) {
		body = r.Body
		return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
	})
	drainLate := func(client sts.HTTPClient) error {
		if _, err := sts.New(sts.Options{Region: "eu-west-1", HTTPClient: client}).GetCallerIdentity(t.Context(), nil); err != nil {
			t.Fatal(err)
		}
		_, err := io.Copy(io.Discard, body)
		return err
	}
	if err := drainLate(plainBodies{quick}); err != nil {
		t.Errorf("net/http would drop the connection: %v", err)
	}
	if err := drainLate(quick); !errors.Is(err, io.EOF) {
		t.Errorf("the SDK's own body gave %v; if the SDK is fixed, remove plainBodies", err)
	}
}
