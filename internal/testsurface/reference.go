// Package testsurface is for tests. It holds what irsad shows its users against
// the reference, which must equal it, and against the pins, which it may only add to.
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

// Root is the repository's folder. It is found before a test can leave its own.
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
	if err := os.WriteFile(filepath.Join(Root, path), []byte(text), 0o644); err != nil { //nolint:gosec // A source file.
		t.Fatal(err)
	}
}

// ReferencePage has the generated parts, between text that is written by hand.
const ReferencePage = "docs/reference.md"

// CheckReference fails unless the named part of the reference is text.
func CheckReference(t *testing.T, part, text string) {
	t.Helper()
	page := Read(ReferencePage)
	current, err := withPart(page, part, text)
	switch {
	case err != nil:
		t.Fatalf("%s: %v", ReferencePage, err)
	case *update:
		write(t, ReferencePage, current)
	case current != page:
		t.Errorf("%s is behind the code; run `make docs` (-page +code):\n%s", ReferencePage, cmp.Diff(page, current))
	}
}

func withPart(page, part, text string) (string, error) {
	begin, end := "<!-- make docs: "+part+" -->\n", "<!-- end -->\n"
	before, rest, _ := strings.Cut(page, begin)
	_, after, found := strings.Cut(rest, end)
	if !found {
		return "", fmt.Errorf("lacks the lines %q and %q; put them where that part belongs", begin, end)
	}
	return before + begin + "\n" + strings.TrimSpace(text) + "\n\n" + end + after, nil
}

// Table begins one in Markdown.
func Table(headings ...string) string {
	return Row(headings...) + strings.Repeat("|---", len(headings)) + "|\n"
}

// Row is one line of a table.
func Row(cells ...string) string {
	row := "|"
	for _, cell := range cells {
		row += strings.TrimRight(" "+strings.ReplaceAll(cell, "|", `\|`), " ") + " |"
	}
	return row + "\n"
}

// Code is text in backquotes, or nothing for none.
func Code(text string) string {
	if text = strings.TrimSpace(text); text == "" {
		return ""
	}
	return "`" + text + "`"
}

// Sentence makes one of a flag's help.
func Sentence(help string) string {
	help = strings.NewReplacer("*", `\*`, "~", `\~`).Replace(strings.TrimSuffix(help, "."))
	return strings.ToUpper(help[:1]) + help[1:] + "."
}

var defaultInWords = regexp.MustCompile(` \(default: ([^)]*)\)`)

// FlagCells returns a flag's spelling, default and meaning. A default that its help puts in words wins over fallback.
func FlagCells(f *pflag.Flag, fallback string) (spelling, byDefault, meaning string) {
	argument, help := pflag.UnquoteUsage(f)
	if spelling = Code("--" + f.Name + " " + argument); f.Shorthand != "" {
		spelling += ", " + Code("-"+f.Shorthand)
	}
	byDefault = Code(fallback)
	if match := defaultInWords.FindStringSubmatch(help); match != nil {
		byDefault = match[1]
	}
	return spelling, byDefault, Sentence(defaultInWords.ReplaceAllString(help, ""))
}
