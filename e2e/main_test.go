// Package e2e drives the built binary against the lab's servers.
package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/irsad/irsad/e2e/lab"
)

var (
	theLab *lab.Lab
	binary string

	// sharedCluster signs as kubeadm's default issuer. Tests keep apart in it by namespace.
	sharedCluster = sync.OnceValue(func() *lab.Cluster { return theLab.NewCluster(theLab.NewRSAKey(), lab.DefaultIssuer) })
	otherCluster  = sync.OnceValue(func() *lab.Cluster { return theLab.NewCluster(theLab.NewECKey(), lab.DefaultIssuer) })

	leftOut struct {
		sync.Mutex
		tests []string
	}
)

func TestMain(m *testing.M) {
	missing := strings.Join(lab.Missing(), ", ")
	if missing != "" && os.Getenv("CI") != "" {
		fmt.Printf("CI needs the whole lab, but PATH lacks %s. Run `make test` with micromamba, mamba or conda on PATH.\n", missing)
		os.Exit(1)
	}
	theLab = lab.New()
	binary = theLab.BuildIrsad()
	code := m.Run()
	theLab.Close()

	if len(leftOut.tests) > 0 {
		slices.Sort(leftOut.tests)
		fmt.Printf("LEFT OUT, as PATH lacks %s:\n  %s\n", missing, strings.Join(leftOut.tests, "\n  "))
	}
	os.Exit(code)
}

// needs runs t in parallel with the others, or leaves it out if a program is missing.
func needs(t *testing.T, programs ...string) {
	t.Helper()
	for _, program := range lab.Missing() {
		if slices.Contains(programs, program) {
			leftOut.Lock()
			leftOut.tests = append(leftOut.tests, t.Name())
			leftOut.Unlock()
			t.Skip("needs " + program)
		}
	}
	t.Parallel()
}

var (
	moto       = []string{"moto_server"}
	kubernetes = []string{"moto_server", "etcd", "kube-apiserver", "kubectl"}
)
