package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
)

// manual returns manual pages and completions, under the paths where they are
// installed. They come from the binary's own help, so they cannot differ from it.
func (r *release) manual(scratch string) ([]file, error) {
	native := filepath.Join(scratch, platform{runtime.GOOS, runtime.GOARCH}.fileName(r.version))
	files, err := r.pages(native, nil)
	if err != nil {
		return nil, err
	}
	for _, completion := range [][2]string{
		{"bash", "/usr/share/bash-completion/completions/irsad"},
		{"fish", "/usr/share/fish/vendor_completions.d/irsad.fish"},
		{"zsh", "/usr/share/zsh/vendor-completions/_irsad"},
	} {
		script, err := output(native, "completion", completion[0])
		if err != nil {
			return nil, err
		}
		files = append(files, file{completion[1], []byte(script), 0o644})
	}
	return files, nil
}

func output(program string, args ...string) (string, error) {
	cmd := exec.CommandContext(context.Background(), program, args...)
	cmd.Stderr = os.Stderr
	text, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("irsad %s: %w", strings.Join(args, " "), err)
	}
	return string(text), nil
}

var (
	heading = regexp.MustCompile(`^(\S.*):$`)
	// An item is a command or a flag, then its description.
	item    = regexp.MustCompile(`^ +(\S.*?)  +(\S.*)$`)
	escaped = strings.NewReplacer(`\`, `\e`, "-", `\-`).Replace
)

// pages returns the manual pages of a command and of all its subcommands.
func (r *release) pages(program string, command []string) ([]file, error) {
	help, err := output(program, append(slices.Clone(command), "--help")...)
	if err != nil {
		return nil, err
	}
	name := strings.Join(append([]string{"irsad"}, command...), "-")
	page, below := r.roff(name, help)
	content, err := gzipped([]byte(page))
	if err != nil {
		return nil, err
	}
	files := []file{{"/usr/share/man/man1/" + name + ".1.gz", content, 0o644}}
	for _, sub := range slices.DeleteFunc(below, func(sub string) bool { return sub == "completion" }) {
		more, err := r.pages(program, append(slices.Clone(command), sub))
		if err != nil {
			return nil, err
		}
		files = append(files, more...)
	}
	return files, nil
}

func (r *release) roff(name, help string) (page string, commands []string) {
	page = fmt.Sprintf(".TH %s 1 %s \"irsad %s\"\n.SH NAME\n%s \\- ",
		strings.ToUpper(name), r.time.Format("2006-01-02"), r.version, escaped(name))
	var section string
	for line := range strings.SplitSeq(help, "\n") {
		title, entry := heading.FindStringSubmatch(line), item.FindStringSubmatch(line)
		switch {
		case line == "":
			page += ".PP\n"
		case title != nil:
			section = title[1]
			page += ".SH " + strings.ToUpper(section) + "\n"
		case section == "Usage" || section == "Examples":
			page += ".nf\n\\&" + escaped(strings.TrimSpace(line)) + "\n.fi\n"
		case entry != nil:
			page += ".TP\n.B " + escaped(entry[1]) + "\n\\&" + escaped(entry[2]) + "\n"
			if section == "Commands" {
				commands = append(commands, entry[1])
			}
		default:
			page += "\\&" + escaped(line) + "\n"
		}
	}
	return page, commands
}
