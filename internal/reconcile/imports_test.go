package reconcile

import (
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// forbiddenImport matches a vendor's SDK, the settings and a particular host.
var forbiddenImport = regexp.MustCompile(`^github\.com/aws/|^k8s\.io/client-go|/irsad/internal/config$|/irsad/publisher/`)

// forbiddenDependencies returns what a package imports, directly or not, that the pass must not know.
func forbiddenDependencies(t *testing.T, dir string) []string {
	t.Helper()
	listed, err := exec.CommandContext(t.Context(), "go", "list", "-deps", dir).Output()
	if err != nil {
		t.Fatal(err)
	}
	return slices.DeleteFunc(strings.Fields(string(listed)), func(path string) bool { return !forbiddenImport.MatchString(path) })
}

// The linter sees direct imports only.
func TestNoVendorBelowThePass(t *testing.T) {
	if found := forbiddenDependencies(t, "."); len(found) > 0 {
		t.Errorf("the pass depends on %q; reach them through an interface that internal/setup wires", found)
	}
	if len(forbiddenDependencies(t, "../setup")) == 0 {
		t.Error("internal/setup wires every vendor, yet the check finds none")
	}
}
