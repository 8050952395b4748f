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

// CheckPins fails for each line of the named pin file that current lacks. With -update it adds new lines, and never removes one.
func CheckPins(t *testing.T, name string, current []string) {
	t.Helper()
	if *update {
		lines := append(Pinned(name), current...)
		slices.Sort(lines)
		write(t, pinFile(name), strings.Join(slices.Compact(lines), "\n")+"\n")
	}
	pinned := Pinned(name)
	if len(pinned) == 0 {
		t.Errorf("%s pins nothing; run `make docs`", pinFile(name))
	}
	for _, line := range lost(pinned, current) {
		t.Errorf("%s: this is gone or has changed, and users rely on it; keep it beside the new form: %s", pinFile(name), line)
	}
}

// lost returns the pinned lines that current lacks.
func lost(pinned, current []string) []string {
	return slices.DeleteFunc(slices.Clone(pinned), func(line string) bool { return slices.Contains(current, line) })
}

// WantLost fails unless after lacks exactly the wanted lines of before. Tests use it to show that their pins notice a change.
func WantLost(t *testing.T, before, after []string, want ...string) {
	t.Helper()
	if got := lost(before, after); !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		t.Errorf("want the lost lines %q, got %q", want, got)
	}
}
