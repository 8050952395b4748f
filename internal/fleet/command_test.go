package fleet

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/setup"
)

func TestOnlyAChangeRequiresAManagedCluster(t *testing.T) {
	for name, test := range map[string]struct {
		edits []clusterEdit
		flags []string
		want  error
	}{
		"managed":       {},
		"not labelled":  {edits: []clusterEdit{removeLabel}, want: ErrNotManaged},
		"paused":        {edits: []clusterEdit{pause}, want: ErrNotManaged},
		"being deleted": {edits: []clusterEdit{beginDeletion}, want: ErrNotManaged},
		"excluded":      {flags: []string{"--namespace-selector", "irsad=yes"}, want: ErrExcluded},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, test.flags...)
			f.addCluster(prod)
			f.edit(prod, test.edits...)
			for purpose, want := range map[Purpose]error{ToInspect: nil, ToChange: test.want} {
				if _, err := MemberSettings(t.Context(), f.newSetup("--member", prod.String()), purpose); !errors.Is(err, want) {
					t.Errorf("purpose %d: got %v, want %v", purpose, err, want)
				}
			}
		})
	}
}

func TestClusterThatIsGoneIsKnownByItsLedger(t *testing.T) {
	f := newFixture(t)
	f.addPublished(prod)
	f.mu.Lock()
	delete(f.clusters, prod)
	f.mu.Unlock()
	for purpose, isAccepted := range map[Purpose]bool{ToInspect: true, ToDestroy: true, ToChange: false} {
		if _, err := MemberSettings(t.Context(), f.newSetup("--member", prod.String()), purpose); (err == nil) != isAccepted {
			t.Errorf("purpose %d with a ledger: got %v", purpose, err)
		}
		if _, err := MemberSettings(t.Context(), f.newSetup("--member", staging.String()), purpose); err == nil {
			t.Errorf("purpose %d accepts a name that has no Cluster and no ledger", purpose)
		}
	}
}

func TestEachVisitsConcurrentlyAndReportsInOrder(t *testing.T) {
	f := newFixture(t)
	want := []kube.ObjectName{prod, staging, otherProd}
	for _, name := range want {
		f.addCluster(name)
	}
	f.edit(staging, pause)
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
	defer cancel()
	lastIsVisited := make(chan struct{})
	var reported []kube.ObjectName
	must(t, f.fleet.ForEachMember(ctx, ToChange, func(ctx context.Context, name kube.ObjectName, s *setup.Setup, err error) func() {
		if errors.Is(err, ErrNotManaged) != (name == staging) || (s == nil) != (name == staging) {
			t.Errorf("%s: got %v", name, err)
		}
		if name == otherProd {
			close(lastIsVisited)
		}
		select {
		case <-lastIsVisited:
		case <-ctx.Done():
			t.Errorf("%s held up the last visit", name)
		}
		return func() { reported = append(reported, name) }
	}))
	if !slices.Equal(reported, want) {
		t.Errorf("got the reports %v, want %v", reported, want)
	}
}
