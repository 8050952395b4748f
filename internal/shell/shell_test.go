package shell

import (
	"encoding/json"
	"os/exec"
	"testing"
)

func TestQuotedTextReachesAProgramUnchanged(t *testing.T) {
	for _, text := range []string{"", "https://a.example/b", "it's", "$(exit 1) `x` ${y}", "a\nb; c", "*", "~"} {
		if got, err := exec.CommandContext(t.Context(), "sh", "-c", "printf '[%s]' "+Quote(text)).Output(); string(got) != "["+text+"]" {
			t.Errorf("%q: got %q, %v", text, got, err)
		}
	}
}

func TestPrintable(t *testing.T) {
	if got := Printable("é\tb\n\x1b[2J\r"); got != "é\tb\n\ufffd[2J\ufffd" {
		t.Errorf("got %q", got)
	}
}

func TestJSONLosesItsControlCharactersAndKeepsItsMeaning(t *testing.T) {
	const text = "é\u009b2J\u007f\u202e\U000e0041"
	got := PrintableJSON(`"` + text + `"`)
	var read string
	if err := json.Unmarshal([]byte(got), &read); err != nil || read != text || got != Printable(got) {
		t.Errorf("got %q, which reads as %q, %v", got, read, err)
	}
}
