package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/irsad/irsad/e2e/lab"
)

// A manualReader pastes the manual's examples into a shell, in a folder of their own.
type manualReader struct {
	*scene
	dir string
	// ownNames are pairs: a name in the manual, and what this reader puts for it.
	ownNames []string
}

func newManualReader(s *scene) *manualReader {
	s.issuer = "https://" + s.name + ".s3." + lab.Region + ".amazonaws.com"
	s.env = append(s.env, "PATH="+filepath.Dir(binary)+string(os.PathListSeparator)+os.Getenv("PATH"), "IRSAD_ISSUER_CA="+theLab.CA.File)
	return &manualReader{scene: s, dir: theLab.Dir(), ownNames: []string{"my-oidc", s.name}}
}

var fencedExample = regexp.MustCompile("(?ms)^ *```\\w+\n(.*?)^ *```$")

// example returns the page's first block of code that has mark.
func (r *manualReader) example(page, mark string) string {
	r.Helper()
	blocks := fencedExample.FindAllStringSubmatch(string(read(filepath.Join("..", page))), -1)
	i := slices.IndexFunc(blocks, func(block []string) bool { return strings.Contains(block[1], mark) })
	if i < 0 {
		r.Fatalf("%s has no example with %q", page, mark)
	}
	return strings.NewReplacer(r.ownNames...).Replace(blocks[i][1])
}

// types runs a script up to its first failure, and says yes to a question.
func (r *manualReader) types(script string) outcome {
	return outcome{lab.Run(r.env, "bash", "-e", "-o", "pipefail", "-c", "cd \"$0\"; exec <<<yes\n"+script, r.dir), r.T}
}

func (r *manualReader) pastes(page, mark string) outcome {
	r.Helper()
	return r.types(r.example(page, mark))
}

func TestREADMEsFirstStepsRun(t *testing.T) {
	r := newManualReader(newScene(t, kubernetes...))
	r.withCluster(sharedCluster())
	r.env = append(r.env, "IRSAD_CONFIGMAP="+r.name+"/trust", "IRSAD_CANARY_SERVICE_ACCOUNT="+r.name+"/default")
	sharedCluster().MustKubectl("-n", r.name, "create", "serviceaccount", "default")

	r.pastes("README.md", "irsad destroy").fails("irsad.yaml")
	r.pastes("README.md", "irsad init").succeeds("Wrote irsad.yaml", "7 to create", "Done: 7 changes made", "next  1. First roll")
	r.publishes(sharedCluster().Key.ID)
	r.pastes("README.md", "irsad destroy").succeeds("Destroyed")
	r.publishes()
}
