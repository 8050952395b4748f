package role

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/irsad/irsad/internal/aws/policy"
	"github.com/irsad/irsad/internal/textfile"
)

// readPolicyFile reads an inline policy, and passes it through [compactPolicy]. An error gives the line of the mistake, if that is known.
func readPolicyFile(path string) (string, error) {
	data, err := textfile.Read(path)
	if err != nil {
		return "", err
	}
	text, isObject := textfile.JSON(data)
	if !isObject {
		return "", errors.New(`is not a policy in JSON, such as {"Version": "2012-10-17", "Statement": [...]}; ` +
			"check that this is the right file")
	}
	document, err := compactPolicy(text)
	if offset, isKnown := policy.ErrorOffset(err); isKnown {
		line := 1 + bytes.Count(text[:min(offset, len(text))], []byte("\n"))
		return "", fmt.Errorf("line %d: %w", line, err)
	}
	return document, err
}

// compactPolicy checks an inline policy, and returns it without the white space between tokens.
// It changes no character of a string: a character that IAM would refuse is an error, and is never replaced.
func compactPolicy(text []byte) (string, error) {
	if err := policy.CheckIdentityPolicy(string(text)); err != nil {
		return "", err
	}
	document := jsontext.Value(bytes.Clone(text))
	err := document.Compact()
	return string(document), err
}
