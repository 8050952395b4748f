//go:build long

package e2e

import (
	"testing"

	"github.com/irsad/irsad/e2e/lab"
)

// startAPIServerForTokens also creates the ServiceAccount for which irsad requests a token, because no controller in the lab does.
func (m member) startAPIServerForTokens(accepted ...*lab.SigningKey) *lab.Cluster {
	workload := m.startAPIServer(accepted...)
	workload.MustKubectl("create", "serviceaccount", "default")
	return workload
}

func TestNamesakeWhoseAPIServerAcceptsTheOldKeyGetsNoIssuer(t *testing.T) {
	var workload *lab.Cluster
	newFleet(t).refusesANamesake(func(namesake member, old *lab.SigningKey) {
		if workload == nil {
			workload = namesake.startAPIServerForTokens(old)
		}
		namesake.withKey(old).withKubeconfig(workload.URL, "token: "+lab.AdminToken)
	}).takesOver()
}

func TestMovedClusterKeepsItsIssuer(t *testing.T) {
	f := newFleet(t)
	m := f.member("a", "prod").withKey().create()
	next := theLab.NewECKey()
	m.startAPIServerForTokens()
	m.irsad("apply").succeeds()

	m.moved().withKey(next)
	d := f.startDaemon()
	m.awaitState(d, "ready").publishes(m.key.ID, next.ID)

	m.finishDeletion()
	m.awaitGone(d)
	m.hasNoProvider()
}
