//go:build long

package model

import (
	"cmp"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/irsad/irsad/internal/testkeys"
)

// TestModelCatchesEachBrokenRule builds irsad with one rule broken, and plays the model on that.
func TestModelCatchesEachBrokenRule(t *testing.T) {
	for rule, mutations := range brokenRules {
		t.Run(rule, func(t *testing.T) {
			overlay := overlayFor(t, mutations)
			model := exec.CommandContext(t.Context(), "go", "test", "-overlay", overlay, "-vet=off", "-run", "^TestModel$", "-histories=20000")
			output, err := model.CombinedOutput()
			_, verdict, isCaught := strings.Cut(string(output), "the history with ")
			switch {
			case err == nil:
				t.Fatal("the model did not notice")
			case !isCaught:
				t.Fatalf("the model did not run:\n%s", output)
			}
			t.Log(strings.SplitN(verdict, "\n", 2)[0])
		})
	}
}

// overlayFor returns the file for the -overlay flag of go.
func overlayFor(t *testing.T, mutations []mutation) string {
	t.Helper()
	mutants := map[string]string{}
	for _, m := range mutations {
		path := m.path()
		source := string(testkeys.Must(os.ReadFile(cmp.Or(mutants[path], path))))
		mutants[path] = write(t, "mutant.go", []byte(strings.Replace(source, m.sound, m.broken, 1)))
	}
	return write(t, "overlay.json", testkeys.Must(json.Marshal(struct{ Replace map[string]string }{mutants})))
}

func write(t *testing.T, name string, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
