package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/irsad/irsad/e2e/lab"
)

// applied gives the member an issuer and irsad's finalizer, as a daemon that has since stopped would leave it.
func (m member) applied() member {
	m.Helper()
	m.irsad("apply").fails("-kubeconfig does not exist yet")
	m.patch(`{"metadata":{"finalizers":["` + capiFinalizer + `","` + irsadFinalizer + `"]}}`)
	return m
}

func TestDeletionWaitsForALostLedger(t *testing.T) {
	f := newFleet(t)
	m := f.member("a", "prod").withKey().create().applied()
	key := "fleet/.irsad/" + m.id() + "/ledger.json"
	backup := f.object(key)
	f.deleteObject(key)
	m.finishDeletion()
	d := f.startDaemon()
	m.awaitEvent(d, "still has keys, but there is no ledger")
	equal(t, "finalizers", m.awaitState(d, "needs-person").metadata().Finalizers, []string{irsadFinalizer})

	f.putObject(key, backup)
	m.putSecret("-kubeconfig", "") // A changed Secret starts a pass at once.
	m.awaitGone(d)
	m.hasNoProvider()
	m.publishes()
}

func TestServerForgetsADeletedClusterWhoseLedgerIsLost(t *testing.T) {
	s := newScenario(t, kubernetes...)
	stateDir := s.serving(true)
	f := s.managing(sharedManagement())
	m := f.member("a", "prod").withKey().create()
	d := f.startDaemon().awaitReady()
	m.trustCAIn(stateDir)
	m.awaitState(d, "published").publishes(m.key.ID)
	f.call(http.MethodDelete, m.path(), "")
	m.awaitState(d, "destroying")
	if err := os.RemoveAll(filepath.Join(stateDir, m.namespace)); err != nil {
		t.Fatal(err)
	}
	m.finishDeletion()
	m.awaitGone(d)
	d.await("the keys are gone", func() bool { return lab.Get(m.Web, m.issuer+"/keys.json").Status == http.StatusNotFound })
}
