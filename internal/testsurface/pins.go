package testsurface

import (
	"slices"
	"strings"
	"testing"
)

func pinFile(name string) string { return "internal/testsurface/pinned/" + name + ".txt" }

// Pinned returns the lines of one file of pins.
func Pinned(name string) []string {
	return strings.FieldsFunc(Read(pinFile(name)), func(r rune) bool { return r == '\n' || r == '\r' })
}

// CheckPins fails for each pinned line that is not among today's. An update adds lines, and removes none.
func CheckPins(t *testing.T, name string, today []string) {
	t.Helper()
	if *update {
		write(t, pinFile(name), strings.Join(slices.Compact(slices.Sorted(slices.Values(append(Pinned(name), today...)))), "\n")+"\n")
	}
	if len(Pinned(name)) == 0 {
		t.Errorf("%s pins nothing; run `make docs`", pinFile(name))
	}
	for _, line := range Lost(Pinned(name), today) {
		t.Errorf("%s: this is gone or has changed, and users rely on it; keep it beside the new form: %s", pinFile(name), line)
	}
}

// Lost returns the pinned lines that today's lack.
func Lost(pinned, today []string) []string {
	return slices.DeleteFunc(slices.Clone(pinned), func(line string) bool { return slices.Contains(today, line) })
}

// WantLost is for the twin of a check: it fails unless a change loses exactly these lines.
func WantLost(t *testing.T, before, after []string, want ...string) {
	t.Helper()
	if got := Lost(before, after); !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		t.Errorf("want the loss of %q, got that of %q", want, got)
	}
}
