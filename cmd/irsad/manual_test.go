package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/irsad/irsad/internal/config"
	"github.com/irsad/irsad/internal/testkeys"
	"github.com/irsad/irsad/internal/testsurface"
)

func manualPages() (pages []string) {
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/*/*.md", "deploy/*/*.md"} {
		for _, page := range testkeys.Must(filepath.Glob(filepath.Join(testsurface.Root, pattern))) {
			pages = append(pages, filepath.ToSlash(testkeys.Must(filepath.Rel(testsurface.Root, page))))
		}
	}
	return pages
}

var (
	fence    = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```$")
	codeSpan = regexp.MustCompile("`([^`]+)`")
	// invocation matches irsad where a shell would run it, and captures its arguments.
	invocation  = regexp.MustCompile(`(?m)(?:^|[|;(]|&&|\$ |sudo |-- /) *(?:bin/)?irsad +((?:"[^"\n]*"|'[^'\n]*'|[^|;&<>#)'"\n])+)`)
	shellWord   = regexp.MustCompile(`(?:"[^"]*"|'[^']*'|[^\s'"])+`)
	placeholder = regexp.MustCompile(`\b[A-Z][A-Z_]+\b|\$`)
)

// commandLines returns the arguments of each irsad command in a script.
func commandLines(script string) (lines [][]string) {
	for _, match := range invocation.FindAllStringSubmatch(strings.ReplaceAll(script, "\\\n", " "), -1) {
		var args []string
		for _, word := range shellWord.FindAllString(match[1], -1) {
			if word != `"$@"` && word != "..." {
				args = append(args, strings.NewReplacer(`"`, "", "'", "").Replace(word))
			}
		}
		lines = append(lines, args)
	}
	return lines
}

// notCommands are texts that follow "irsad" in backquotes in the manual, but are a pattern or a quoted message.
var notCommands = []string{"COMMAND --help", "gets no token"}

// checkMention checks a command within a sentence, which may leave out arguments and values.
func checkMention(args []string) error {
	if slices.Contains(notCommands, strings.Join(args, " ")) {
		return nil
	}
	cmd, rest, err := newRootCommand(io.Discard).Find(args)
	if err != nil {
		return err
	}
	cmd.InitDefaultHelpFlag()
	if err := cmd.ParseFlags(rest); err != nil && !errors.As(err, new(*pflag.ValueRequiredError)) {
		return err
	}
	if len(cmd.Flags().Args()) > 0 {
		return cmd.ValidateArgs(cmd.Flags().Args())
	}
	return nil
}

// checkLine checks a command that readers paste. It also loads the settings, unless some are placeholders or in a file.
func checkLine(args []string) error {
	c := newCLI()
	cmd, rest, err := c.rootCommand(io.Discard).Find(args)
	if err != nil {
		return err
	}
	cmd.InitDefaultHelpFlag()
	if err := errors.Join(cmd.ParseFlags(rest), cmd.ValidateArgs(cmd.Flags().Args())); err != nil {
		return err
	}
	if cmd.HasSubCommands() && !cmd.Flag("help").Changed {
		return requireSubcommand(cmd, nil)
	}
	if !cmd.Flag("config").Changed && !slices.ContainsFunc(args, placeholder.MatchString) {
		_, err = c.loadConfig(cmd, func(string) string { return "" })
	}
	return err
}

// checkConfig loads a YAML block as a config file if its first key is a setting.
func checkConfig(t *testing.T, text string) error {
	t.Helper()
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	loader := config.NewLoader(flags)
	key, _, _ := strings.Cut(strings.TrimSpace(text), ": ")
	if flags.Lookup(key) == nil {
		return nil
	}
	file := filepath.Join(t.TempDir(), "irsad.yaml")
	if err := errors.Join(os.WriteFile(file, []byte(text), 0o600), flags.Set("config", file)); err != nil {
		t.Fatal(err)
	}
	_, err := loader.Load(func(string) string { return "" })
	return err
}

// mistakesInCommands checks the commands and config files on a page, and counts the command lines.
func mistakesInCommands(t *testing.T, page string) (count int, mistakes []error) {
	t.Helper()
	checkAll := func(script string, check func([]string) error) {
		for _, args := range commandLines(script) {
			count++
			if err := check(args); err != nil {
				mistakes = append(mistakes, fmt.Errorf("irsad %s: %w", strings.Join(args, " "), err))
			}
		}
	}
	for _, block := range fence.FindAllStringSubmatch(page, -1) {
		text := block[2]
		switch block[1] {
		case "sh":
			checkAll(text, checkLine)
		case "console":
			checkAll(strings.Join(regexp.MustCompile(`(?m)^\$ (.*\\\n)*.*`).FindAllString(text, -1), "\n"), checkLine)
		case "yaml":
			if err := checkConfig(t, text); err != nil {
				mistakes = append(mistakes, err)
			}
		}
	}
	for _, span := range codeSpan.FindAllStringSubmatch(fence.ReplaceAllString(page, ""), -1) {
		checkAll(strings.ReplaceAll(span[1], "\n", " "), checkMention)
	}
	return count, mistakes
}

// withExampleFiles creates the files that the examples pass to --policy-file, which are read while flags are parsed.
func withExampleFiles(t *testing.T) {
	t.Helper()
	isolate(t)
	const policy = `{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":"s3:PutObject","Resource":"*"}]}`
	for _, name := range []string{"uploads.json", "read-data.json"} {
		if err := os.WriteFile(name, []byte(policy), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func TestCommandsInTheManualParse(t *testing.T) {
	withExampleFiles(t)
	var total int
	for _, page := range manualPages() {
		count, mistakes := mistakesInCommands(t, testsurface.Read(page))
		for _, mistake := range mistakes {
			t.Errorf("%s: %v", page, mistake)
		}
		total += count
	}
	if total < 100 {
		t.Errorf("found only %d command lines, so the patterns miss most of them", total)
	}
}

func TestExamplesInTheHelpParse(t *testing.T) {
	withExampleFiles(t)
	root := newRootCommand(io.Discard)
	for _, cmd := range append([]*cobra.Command{root}, commandsBelow(root)...) {
		if _, mistakes := mistakesInCommands(t, "```sh\n"+cmd.Example+"\n```\n"); mistakes != nil {
			t.Errorf("%s --help: %v", cmd.CommandPath(), mistakes)
		}
	}
}

func TestAWrongCommandInTheManualIsNoticed(t *testing.T) {
	for page, says := range map[string]string{
		"Run `irsad aply`.":                                          `unknown command "aply"`,
		"Run `irsad keys\nrotat` again.":                             `unknown command "rotat"`,
		"Run `irsad plan --dry-run`.":                                "unknown flag: --dry-run",
		"```sh\nirsad apply --bucket b-1 \\\n  --regin a\n```":       "unknown flag: --regin",
		"   ```sh\n   cat a | irsad keys revoke # KID\n   ```":       "takes one key ID",
		"```sh\nsudo sh -c 'set -a; irsad render'\n```":              "needs a command",
		"```console\n$ irsad run --acme\nirsad says no\n```":         "add --listen",
		"```yaml\nbucket: b-1\nregoin: eu-west-1\n```":               `unknown key "regoin"`,
		"```sh\nkubectl exec deploy/irsad -- /irsad status now\n```": `unknown command "now"`,
	} {
		if _, mistakes := mistakesInCommands(t, page); len(mistakes) != 1 || !strings.Contains(mistakes[0].Error(), says) {
			t.Errorf("%q: want %q, got %v", page, says, mistakes)
		}
	}
}

var (
	link        = regexp.MustCompile(`\]\(([^):\s]+)\)`) // This skips absolute links, which have a colon.
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
)

// anchorsOf returns the anchors that GitHub gives to a page's headings.
func anchorsOf(page string) (anchors []string) {
	seen := map[string]int{}
	for _, match := range heading.FindAllStringSubmatch(fence.ReplaceAllString(page, ""), -1) {
		anchor := strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-")
		seen[anchor]++
		if seen[anchor] > 1 {
			anchor += fmt.Sprint("-", seen[anchor]-1)
		}
		anchors = append(anchors, anchor)
	}
	return anchors
}

func brokenLinks(name, page string) (broken []string) {
	for _, match := range link.FindAllStringSubmatch(fence.ReplaceAllString(page, ""), -1) {
		file, anchor, _ := strings.Cut(match[1], "#")
		target := name
		if file != "" {
			target = path.Join(path.Dir(name), file)
		}
		_, err := os.Stat(filepath.Join(testsurface.Root, target))
		if err != nil || anchor != "" && !slices.Contains(anchorsOf(testsurface.Read(target)), anchor) {
			broken = append(broken, match[1])
		}
	}
	return broken
}

func TestLinksInTheManualResolve(t *testing.T) {
	readme := testsurface.Read("README.md")
	for _, page := range manualPages() {
		for _, target := range brokenLinks(page, testsurface.Read(page)) {
			t.Errorf("%s: the link to %s leads nowhere", page, target)
		}
		if strings.HasPrefix(page, "docs/") && !strings.Contains(readme, "]("+page+")") {
			t.Errorf("README.md has no link to %s; add it to the manual's table", page)
		}
	}
}

func TestABrokenLinkIsNoticed(t *testing.T) {
	const page = "[a](keys.md#the-ledger) [b](../../deploy) [c](#settings) [d](https://example.com/a) " +
		"[e](absent.md) [f](keys.md#absent) [g](#the-ledger)"
	want := []string{"absent.md", "keys.md#absent", "#the-ledger"}
	if got := brokenLinks("docs/reference/commands.md", page); !slices.Equal(got, want) {
		t.Errorf("want %q, got %q", want, got)
	}
}
