// Package e2e drives the built binary against the lab's servers.
package e2e

import (
	"flag"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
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

// builtBinary is set for a test that runs again in a process of its own.
const builtBinary = "E2E_BINARY"

func TestMain(m *testing.M) {
	// Some tests mostly wait, so one more than there are cores keeps those busy. -parallel is parsed later, and wins.
	if err := flag.Set("test.parallel", strconv.Itoa(runtime.GOMAXPROCS(0)+1)); err != nil {
		panic(err)
	}
	theLab = lab.New()
	if binary = os.Getenv(builtBinary); binary == "" {
		binary = theLab.BuildIrsad()
	}
	code := m.Run()
	if reports := theLab.Races(); reports != "" {
		fmt.Print(reports)
		code = 1
	}
	theLab.Close()

	if len(leftOut.tests) > 0 {
		slices.Sort(leftOut.tests)
		fmt.Printf("LEFT OUT:\n  %s\n", strings.Join(leftOut.tests, "\n  "))
	}
	os.Exit(code)
}

// needs runs t in parallel with the others. If a program is missing it leaves t
// out, but in CI it fails.
func needs(t *testing.T, programs ...string) {
	t.Helper()
	if missing := strings.Join(lab.Missing(programs...), ", "); missing != "" {
		if os.Getenv("CI") != "" {
			t.Fatalf("CI needs the whole lab, but this machine lacks %s", missing)
		}
		leftOut.Lock()
		leftOut.tests = append(leftOut.tests, t.Name()+", for want of "+missing)
		leftOut.Unlock()
		t.Skip("needs " + missing)
	}
	t.Parallel()
}

var (
	moto       = []string{"moto_server"}
	kubernetes = []string{"moto_server", "etcd", "kube-apiserver", "kubectl"}
)
