package fleet

import (
	"context"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/irsad/irsad/internal/kube/capi"
	"github.com/irsad/irsad/internal/loop"
	"github.com/irsad/irsad/keys"
)

func TestWhichClustersGetAnIssuer(t *testing.T) {
	for name, test := range map[string]struct {
		flags      []string
		edits      []clusterEdit
		getsIssuer bool
	}{
		"labelled":                {getsIssuer: true},
		"not labelled":            {edits: []clusterEdit{removeLabel}},
		"paused":                  {edits: []clusterEdit{pause}},
		"being deleted":           {edits: []clusterEdit{beginDeletion}},
		"in a selected namespace": {flags: []string{"--namespace-selector", "kubernetes.io/metadata.name=team-a"}, getsIssuer: true},
		"in another namespace":    {flags: []string{"--namespace-selector", "kubernetes.io/metadata.name=team-b"}},
		"beside the ledgers":      {flags: []string{"--state", "secret://team-a/ledgers"}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, test.flags...)
			key := f.addCluster(prod)
			f.edit(prod, test.edits...)
			f.turn(prod)
			if test.getsIssuer {
				f.wantKeys(prod, key)
				f.wantCluster(prod, capi.Published, true)
			} else {
				f.wantKeys(prod, keys.Set{})
				f.wantCluster(prod, "", false)
			}
		})
	}
}

func TestWhichIssuersAreDestroyed(t *testing.T) {
	for name, test := range map[string]struct {
		edits                     []clusterEdit
		state                     capi.State
		isDestroyed, hasFinalizer bool
		event                     string
	}{
		"machines deleted":      {edits: []clusterEdit{deleteMachines}, state: capi.Destroying, isDestroyed: true, event: "Destroyed"},
		"machines still there":  {edits: []clusterEdit{beginDeletion}, state: capi.Destroying, hasFinalizer: true},
		"deleted while paused":  {edits: []clusterEdit{pause, deleteMachines}, state: capi.Published, hasFinalizer: true},
		"label removed":         {edits: []clusterEdit{removeLabel}, state: capi.Unmanaged, event: "Unmanaged"},
		"deleted with no label": {edits: []clusterEdit{removeLabel, deleteMachines}, state: capi.Unmanaged, event: "Unmanaged"},
		"another Cluster's":     {edits: []clusterEdit{changeUID, deleteMachines}, state: capi.Destroying, event: "IssuerKept"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			key := f.addPublished(prod)
			f.edit(prod, test.edits...)
			if outcome := f.turn(prod); outcome != loop.Succeeded {
				t.Errorf("the turn has the outcome %d", outcome)
			}
			f.wantCluster(prod, test.state, test.hasFinalizer)
			if test.event != "" {
				f.wantEvent(test.event)
			}
			if test.isDestroyed {
				f.wantKeys(prod, keys.Set{})
				f.wantRoster(`{"version":1,"names":[]}`)
			} else {
				f.wantKeys(prod, key)
				f.wantRoster(`{"version":1,"names":["prod"]}`)
			}
		})
	}
}

func TestDeletedClusterWithoutALedgerIsReleased(t *testing.T) {
	f := newFixture(t)
	f.addCluster(prod)
	must(t, f.fleet.reserve(t.Context(), prod))
	f.edit(prod, addFinalizer, deleteMachines)
	f.turn(prod)
	f.wantCluster(prod, capi.Destroying, false)
	f.wantRoster(`{"version":1,"names":[]}`)
}

func TestDeletedClusterIsHeldWhileItsLedgerIsLost(t *testing.T) {
	for name, lose := range map[string]func(path string) error{
		"missing": os.Remove,
		"damaged": func(path string) error { return os.Truncate(path, 10) },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			key := f.addPublished(prod)
			must(t, lose(filepath.Join(f.dir, "state", prod.Namespace, prod.Name, "ledger.json")))
			f.edit(prod, deleteMachines)
			if outcome := f.turn(prod); outcome != loop.Failed {
				t.Errorf("the turn has the outcome %d", outcome)
			}
			f.wantCluster(prod, capi.NeedsPerson, true)
			f.wantKeys(prod, key)
			f.wantRoster(`{"version":1,"names":["prod"]}`)
		})
	}
}

func TestNewClusterGetsAnOldNameOnlyAfterItsTeardown(t *testing.T) {
	f := newFixture(t)
	oldKey := f.addPublished(prod)
	f.addCluster(prod)
	f.turn(prod)
	f.wantKeys(prod, oldKey)

	f.addPublished(staging)
	f.edit(staging, deleteMachines)
	f.turn(staging)
	f.addPublished(staging)
}

func TestMemberIgnoresAClusterWithAnotherUID(t *testing.T) {
	f := newFixture(t)
	f.addCluster(prod)
	stale := f.controller.newMember(prod, memberInputs{WatchedFields: f.cluster(prod).WatchedFields})
	f.edit(prod, changeUID)
	stale.turn(t.Context())
	f.wantCluster(prod, "", false)
}

func TestFullNamespaceGetsNoIssuerUntilOneIsDestroyed(t *testing.T) {
	f := newFixture(t, "--max-per-namespace", "1")
	f.addPublished(prod)
	key := f.addCluster(staging)
	f.turn(staging)
	f.wantKeys(staging, keys.Set{})

	f.edit(prod, deleteMachines)
	f.turn(prod)
	f.turn(staging)
	f.wantKeys(staging, key)
}

func TestStuckAndFailingMembersDoNotHoldUpTheOthers(t *testing.T) {
	f := newFixture(t)
	f.addCluster(prod)
	f.hangingSecret, _ = capi.SecretsOf(prod)
	f.addCluster(staging)
	f.writeFile("state/team-a/staging/ledger.json", "damaged")
	key := f.addCluster(otherProd)

	var running sync.WaitGroup
	defer running.Wait()
	// The timeout is shorter than that of the stuck member's call, which therefore lasts for the whole test.
	ctx, stop := context.WithTimeout(t.Context(), 5*time.Second)
	defer stop()
	running.Go(func() { f.controller.Run(ctx) })
	must(t, wait.PollUntilContextCancel(ctx, 10*time.Millisecond, true, func(context.Context) (bool, error) {
		isStuck := f.cluster(prod).HasFinalizer
		return isStuck && f.cluster(staging).Report.State != "" && f.cluster(otherProd).Report.State != "", nil
	}))
	f.wantCluster(prod, "", true)
	f.wantCluster(staging, capi.NeedsPerson, true)
	f.wantCluster(otherProd, capi.Published, true)
	f.wantKeys(otherProd, key)
}
