package shell

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"
)

// FuzzQuote unquotes by the rules of POSIX. It uses no real shell, which would run whatever a bug let through.
func FuzzQuote(f *testing.F) {
	f.Add("it's $(a)\n\u009b\U000e0041")
	f.Fuzz(func(t *testing.T, text string) {
		var word strings.Builder
		for rest := Quote(text); rest != ""; {
			part, after, isClosed := strings.Cut(rest[1:], "'")
			switch {
			case rest[0] == '\'' && isClosed:
			case strings.HasPrefix(rest, `\'`):
				part, after = "'", rest[2:]
			case strings.ContainsAny(rest[:1], "|&;<>()$`\\\"' \t\n*?[#~!{}"):
				t.Fatalf("a shell would interpret %s", rest)
			default:
				part, after = rest[:1], rest[1:]
			}
			word.WriteString(part)
			rest = after
		}
		if word.String() != text {
			t.Fatalf("the word is %q", word.String())
		}

		document, _ := json.Marshal(text)
		shown := PrintableJSON(string(document))
		var read string
		if json.Unmarshal([]byte(shown), &read) != nil || utf8.ValidString(text) && read != text || Printable(shown) != shown {
			t.Fatalf("as JSON it is %s", shown)
		}
	})
}
