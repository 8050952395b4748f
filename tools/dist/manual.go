package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// manual returns the manual pages and the shell completions, under the paths where they are installed.
func (r *release) manual(scratch string) ([]file, error) {
	pages, err := r.manPages(scratch)
	if err != nil {
		return nil, err
	}
	completions, err := r.completions(scratch)
	return append(pages, completions...), err
}

// manPages runs the generator in cmd/irsad/manpages.go, which reads the same commands and flags as irsad's help.
func (r *release) manPages(scratch string) ([]file, error) {
	dir := filepath.Join(scratch, "man")
	if err := os.Mkdir(dir, 0o750); err != nil {
		return nil, err
	}
	generate := r.goCommand(nativePlatform, "run", "-tags=manpages", "./cmd/irsad", "-out", dir, "-epoch", fmt.Sprint(r.time.Unix()))
	if err := generate.Run(); err != nil {
		return nil, fmt.Errorf("generate the manual pages: %w", err)
	}
	pages, err := readTree(os.DirFS(dir))
	if err != nil {
		return nil, err
	}
	for i, page := range pages {
		content, err := gzipped(page.content)
		if err != nil {
			return nil, err
		}
		pages[i] = file{"/usr/share/man/man1/" + page.name + ".gz", content, 0o644}
	}
	return pages, nil
}

// completions runs the binary that compileAll has built for this machine.
func (r *release) completions(scratch string) (files []file, err error) {
	irsad := filepath.Join(scratch, nativePlatform.fileName(r.version))
	for _, completion := range []struct{ shell, path string }{
		{"bash", "/usr/share/bash-completion/completions/irsad"},
		{"fish", "/usr/share/fish/vendor_completions.d/irsad.fish"},
		{"zsh", "/usr/share/zsh/vendor-completions/_irsad"},
	} {
		cmd := exec.CommandContext(context.Background(), irsad, "completion", completion.shell)
		cmd.Stderr = os.Stderr
		script, err := cmd.Output()
		if err != nil {
			return nil, fmt.Errorf("irsad completion %s: %w", completion.shell, err)
		}
		files = append(files, file{completion.path, script, 0o644})
	}
	return files, nil
}
