package session

import (
	"fmt"
	"net/http"
	"os"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/irsad/irsad/internal/bounded"
)

const (
	// maxFileSize has room for some 50,000 profiles.
	maxFileSize = 16 * bounded.MiB
	// maxAnswerSize has room for a page of 1,000 roles with the longest trust policies.
	maxAnswerSize = 32 * bounded.MiB
)

// checkFiles looks at those that the SDK would read without end.
func checkFiles() error {
	settings, secrets := sharedFiles()
	for _, path := range []string{settings, secrets, os.Getenv("AWS_CA_BUNDLE"), os.Getenv("AWS_WEB_IDENTITY_TOKEN_FILE")} {
		if err := bounded.CheckFile(path, maxFileSize); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	return nil
}

// boundedAnswers matter most for a store that is not AWS's.
type boundedAnswers struct{ aws.HTTPClient }

func (b boundedAnswers) Do(r *http.Request) (*http.Response, error) {
	response, err := b.HTTPClient.Do(r)
	if err == nil {
		response.Body = bounded.NewBody(response.Body, maxAnswerSize)
	}
	return response, err
}
