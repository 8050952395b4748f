package main

import (
	"io"
	"os"
	"strings"
)

// showsColour reports whether w is a terminal that takes colours, and the user has not turned them off with NO_COLOR.
func showsColour(w io.Writer) bool { return isOnScreen(w) && os.Getenv("NO_COLOR") == "" }

// colourStatuses colours the status that begins a line: that of a step, a check, a finding or a warning.
func colourStatuses(text string) string {
	const reset = "\x1b[0m"
	var coloured strings.Builder
	for line := range strings.Lines(text) {
		word, rest, _ := strings.Cut(line, " ")
		isStatus := strings.HasPrefix(rest, " ") || word == "Warning:" // A status is padded, and a sentence's first word is not.
		if colour := colourOf(word); isStatus && colour != "" {
			line = colour + word + reset + " " + rest
		}
		coloured.WriteString(line)
	}
	return coloured.String()
}

func colourOf(status string) string {
	const red, green, yellow, cyan = "\x1b[31m", "\x1b[32m", "\x1b[33m", "\x1b[36m"
	switch strings.ToLower(status) {
	case "ok", "pass":
		return green
	case "changed":
		return cyan
	case "pending", "waiting", "warn", "warning:", "cannot-tell":
		return yellow
	case "failed", "fail":
		return red
	}
	return ""
}
