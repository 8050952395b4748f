package token

import (
	"errors"
	"regexp"
	"strings"

	"github.com/irsad/irsad/internal/textfile"
)

// jwtStart is {" in base64, with which every JWT begins.
const jwtStart = "eyJ"

var bareToken = regexp.MustCompile(`^[\w.-]+$`)

// InFile returns the token in a file, which may have comment lines or be the base64 of a Secret.
// If the file has no token, InFile returns its text for [Parse] to refuse.
func InFile(data []byte) (string, error) {
	lines := textfile.Lines(textfile.DecodeSecret(data))
	text := strings.TrimSpace(strings.Join(lines, "\n"))
	switch {
	case !strings.Contains(text, jwtStart) || bareToken.MatchString(text):
		return text, nil
	case strings.Contains(text, "\n"):
		return "", errors.New("has more than one line of text; keep only one token, with no line breaks in it")
	default:
		return "", errors.New(`has other text around the token, such as quotes or "Bearer"; keep only the token`)
	}
}
