// Package testsurface helps tests guard irsad's public surface: its commands, flags, settings, JSON and metrics.
//
// Start with [CheckReference], which keeps the generated parts of docs/reference/commands.md equal to the code, and with [CheckPins],
// which fails if something that users rely on is removed. A pin is a line in a file under pinned/. `make docs` updates both.
package testsurface

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/pflag"

	"github.com/irsad/irsad/internal/testkeys"
)

var update = flag.Bool("update", false, "rewrite the reference's generated parts, and pin what is new")

// Root is the repository's folder. It is found at startup, before any test changes the working directory.
var Root = findRoot(testkeys.Must(os.Getwd()))

func findRoot(dir string) string {
	if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil || dir == filepath.Dir(dir) {
		return dir
	}
	return findRoot(filepath.Dir(dir))
}

// Read returns a file of the repository.
func Read(path string) string { return string(testkeys.Must(os.ReadFile(filepath.Join(Root, path)))) }

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(Root, path), []byte(text), 0o644); err != nil { //nolint:gosec // This is a source file.
		t.Fatal(err)
	}
}

// referencePage has generated parts between text that is written by hand.
const referencePage = "docs/reference/commands.md"

// CheckReference fails unless the named part of the reference page equals text. With -update it rewrites that part.
func CheckReference(t *testing.T, part, text string) {
	t.Helper()
	page := Read(referencePage)
	current, err := withPart(page, part, text)
	switch {
	case err != nil:
		t.Fatalf("%s: %v", referencePage, err)
	case *update:
		write(t, referencePage, current)
	case current != page:
		t.Errorf("%s is behind the code; run `make docs` (-page +code):\n%s", referencePage, cmp.Diff(page, current))
	}
}

// withPart returns page with the named part replaced by text.
func withPart(page, part, text string) (string, error) {
	begin := "<!-- make docs: " + part + " -->\n"
	end := "<!-- end -->\n"
	before, rest, _ := strings.Cut(page, begin)
	_, after, found := strings.Cut(rest, end)
	if !found {
		return "", fmt.Errorf("lacks the lines %q and %q; put them where that part belongs", begin, end)
	}
	return before + begin + "\n" + strings.TrimSpace(text) + "\n\n" + end + after, nil
}

// Table returns the header of a Markdown table.
func Table(headings ...string) string {
	return Row(headings...) + strings.Repeat("|---", len(headings)) + "|\n"
}

// Row returns one line of a Markdown table.
func Row(cells ...string) string {
	row := "|"
	for _, cell := range cells {
		row += strings.TrimRight(" "+strings.ReplaceAll(cell, "|", `\|`), " ") + " |"
	}
	return row + "\n"
}

// Code returns text in backquotes, or "" if it is empty.
func Code(text string) string {
	text = strings.TrimSpace(text)
	if text == "" {
		return ""
	}
	return "`" + text + "`"
}

// Sentence turns a help text into a Markdown sentence.
func Sentence(help string) string {
	help = strings.NewReplacer("*", `\*`, "~", `\~`).Replace(strings.TrimSuffix(help, "."))
	return strings.ToUpper(help[:1]) + help[1:] + "."
}

var defaultInWords = regexp.MustCompile(` \(default: ([^)]*)\)`)

// FlagCells returns a flag's spelling, default and meaning. A "(default: ...)" in its help takes precedence over fallback.
func FlagCells(f *pflag.Flag, fallback string) (spelling, byDefault, meaning string) {
	argument, help := pflag.UnquoteUsage(f)
	spelling = Code("--" + f.Name + " " + argument)
	if f.Shorthand != "" {
		spelling += ", " + Code("-"+f.Shorthand)
	}
	byDefault = Code(fallback)
	if match := defaultInWords.FindStringSubmatch(help); match != nil {
		byDefault = match[1]
	}
	return spelling, byDefault, Sentence(defaultInWords.ReplaceAllString(help, ""))
}
