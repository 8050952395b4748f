//go:build long

package e2e

import (
	"testing"

	"github.com/irsad/irsad/e2e/lab"
)

// bootForTokens adds the ServiceAccount for which irsad asks a token, as no controller in the lab does.
func (m member) bootForTokens(accepted ...*lab.SigningKey) *lab.Cluster {
	workload := m.boot(accepted...)
	workload.MustKubectl("create", "serviceaccount", "default")
	return workload
}

func TestNamesakeWhoseAPIServerAcceptsTheOldKeyGetsNoIssuer(t *testing.T) {
	var workload *lab.Cluster
	newFleet(t).refusesANamesake(func(namesake member, old *lab.SigningKey) {
		if workload == nil {
			workload = namesake.bootForTokens(old)
		}
		namesake.withKey(old).withKubeconfig(workload.URL, "token: "+lab.AdminToken)
	}).takesOver()
}

func TestMovedClusterKeepsItsIssuer(t *testing.T) {
	f := newFleet(t)
	m, next := f.member("a", "prod").withKey().create(), theLab.NewECKey()
	m.bootForTokens()
	m.irsad("apply").succeeds()

	m.moved().withKey(next)
	d := f.run()
	m.awaitState(d, "ready").publishes(m.key.ID, next.ID)

	m.dismantle()
	m.awaitGone(d)
	m.hasNoProvider()
}
