package textfile

import (
	"bytes"
	"regexp"
)

// commentLine never matches within valid JSON, because a JSON string cannot hold a line end.
var commentLine = regexp.MustCompile(`(?m)^[ \t]*(#|//)[^\r\n]*`)

// JSON returns data as UTF-8 with its comment lines emptied, and reports whether the text begins like a JSON object.
// It changes no character of the JSON itself, because that may be an IAM policy. Line numbers stay the same.
func JSON(data []byte) (text []byte, isObject bool) {
	text = commentLine.ReplaceAll(decode(data), nil)
	return text, bytes.HasPrefix(bytes.TrimSpace(text), []byte("{"))
}
