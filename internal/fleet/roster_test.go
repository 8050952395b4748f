package fleet

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/irsad/irsad/internal/kube"
)

const rosterFile = "state/team-a.roster"

// wantRoster requires the stored bytes of the roster of team-a. A roster that is missing has none.
func (f *fixture) wantRoster(want string) {
	f.t.Helper()
	got, _ := os.ReadFile(filepath.Join(f.dir, rosterFile))
	if string(got) != want {
		f.t.Errorf("the roster is %s, want %s", got, want)
	}
}

func TestRosterLimitsEachNamespace(t *testing.T) {
	f := newFixture(t, "--max-per-namespace", "1")
	must(t, f.fleet.checkQuota(t.Context(), prod))
	f.wantRoster("")
	must(t, f.fleet.reserve(t.Context(), prod))
	must(t, f.fleet.reserve(t.Context(), prod))
	must(t, f.fleet.reserve(t.Context(), otherProd))
	if f.fleet.checkQuota(t.Context(), staging) == nil || f.fleet.reserve(t.Context(), staging) == nil {
		t.Error("a full namespace accepts another issuer")
	}
	f.wantRoster(`{"version":1,"names":["prod"]}`)

	must(t, f.fleet.release(t.Context(), prod))
	must(t, f.fleet.reserve(t.Context(), staging))
	f.wantRoster(`{"version":1,"names":["staging"]}`)
}

func TestRosterOfFormat1IsReadWhole(t *testing.T) {
	f := newFixture(t)
	f.writeFile(rosterFile, `{"version":1,"names":["dev","staging"]}`)
	must(t, f.fleet.reserve(t.Context(), prod))
	f.wantRoster(`{"version":1,"names":["dev","staging","prod"]}`)
}

func TestUnreadableRosterIsRefusedAndKept(t *testing.T) {
	for name, stored := range map[string]string{
		"a later format": `{"version":2,"names":["prod"]}`,
		"truncated":      `{"version":1,"names":["pr`,
		"a wrong type":   `{"version":1,"names":"prod"}`,
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.writeFile(rosterFile, stored)
			ctx := t.Context()
			if f.fleet.checkQuota(ctx, staging) == nil || f.fleet.reserve(ctx, staging) == nil || f.fleet.release(ctx, prod) == nil {
				t.Error("the roster was accepted")
			}
			f.wantRoster(stored)
		})
	}
}

func TestTwoProcessesKeepToOneLimit(t *testing.T) {
	f := newFixture(t, "--max-per-namespace", "3")
	processes := []*Fleet{f.fleet, f.newController().fleet}
	var accepted atomic.Int32
	var group sync.WaitGroup
	for i := range 10 {
		group.Go(func() {
			if processes[i%2].reserve(t.Context(), kube.ObjectName{Namespace: "team-a", Name: fmt.Sprint("cluster-", i)}) == nil {
				accepted.Add(1)
			}
		})
	}
	group.Wait()
	if got := accepted.Load(); got != 3 {
		t.Errorf("%d issuers were accepted", got)
	}
}
