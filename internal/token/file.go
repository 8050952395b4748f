package token

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/irsad/irsad/internal/textfile"
)

var (
	// beginning is {" in base64, and the rest of the token that is on the same line.
	beginning    = regexp.MustCompile(`\beyJ[\w.-]*`)
	continuation = regexp.MustCompile(`^[ \t]*\n[ \t]*([\w.-]+)`)
)

// InFile returns the token in a file as people save it: in quotes, after "Bearer", below other
// text, wrapped, or in a Secret's base64. With none it returns the text, for Parse to refuse.
func InFile(data []byte) (string, error) {
	text := string(textfile.Unwrap(data))
	var found []string
	for rest := text; len(found) < 2; {
		at := beginning.FindStringIndex(rest)
		if at == nil {
			break
		}
		var candidate string
		candidate, rest = unwrapped(rest[at[0]:at[1]], rest[at[1]:])
		if strings.Count(candidate, ".") == 2 && !slices.Contains(found, candidate) {
			found = append(found, candidate)
		}
	}
	switch len(found) {
	case 0:
		return strings.TrimSpace(text), nil
	case 1:
		return found[0], nil
	}
	return "", errors.New("holds more than one token; keep the one to examine")
}

// unwrapped joins a token's lines. Unless the first is all of it, the last is one that is shorter than the one before.
func unwrapped(first, rest string) (whole, after string) {
	if strings.Count(first, ".") >= 2 {
		return first, rest
	}
	lines, after := []string{first}, rest
	for width := 0; ; {
		next := continuation.FindStringSubmatch(after)
		if next == nil || strings.HasPrefix(next[1], "eyJ") && strings.Count(next[1], ".") == 2 {
			break
		}
		lines, after = append(lines, next[1]), after[len(next[0]):]
		if len(next[1]) < width {
			break
		}
		width = len(next[1])
	}
	return strings.Join(lines, ""), after
}
