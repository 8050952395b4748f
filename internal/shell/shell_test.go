package shell

import (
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
