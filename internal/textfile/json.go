package textfile

import (
	"bytes"
	"regexp"
)

// No line of JSON can start like this, since its strings hold no line ends.
var remarkLine = regexp.MustCompile("(?m)^[ \t]*(#|//|```).*$")

// JSON returns the text of data without its comment lines, and whether that
// begins as a JSON object does. Line numbers stay as they were.
func JSON(data []byte) (text []byte, isObject bool) {
	text = remarkLine.ReplaceAll(Unwrap(data), nil)
	return text, bytes.HasPrefix(bytes.TrimSpace(text), []byte("{"))
}
