//go:build long

package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/irsad/irsad/e2e/lab"
)

// moved gives the Cluster another UID, as `clusterctl move` does.
func (m member) moved() member {
	m.patch(`{"metadata":{"finalizers":null}}`)
	m.fleet.call(http.MethodDelete, m.path(), "")
	m.create().patch(`{"metadata":{"finalizers":["` + capiFinalizer + `","` + irsadFinalizer + `"]}}`)
	return m
}

func TestDeletionRightAfterAMoveEndsTheTrust(t *testing.T) {
	f := newFleet(t)
	same := f.member("a", "prod").withKey().create().applied().moved()
	same.startAPIServer().MustKubectl("create", "serviceaccount", "default")
	unproven := f.member("a", "unproven").withKey().create().applied().moved() // It has no API server to sign a token.
	other := f.member("a", "other").withKey().create().applied().moved()
	former := other.key
	other.key = theLab.NewECKey()
	other.withKey()
	for _, m := range []member{same, unproven, other} {
		f.call(http.MethodDelete, m.path(), "")
	}
	d := f.startDaemon()
	for _, m := range []member{same, unproven, other} {
		m.awaitState(d, "destroying").finishDeletion()
		m.awaitGone(d)
	}
	same.hasNoProvider()
	same.publishes()
	unproven.awaitEvent(d, "last kept for another Cluster")
	unproven.publishes(unproven.key.ID)
	other.awaitEvent(d, "last kept for another Cluster")
	other.publishes(former.ID)
}

func TestClusterThatGotNoIssuerLeavesNothing(t *testing.T) {
	f := newFleet(t)
	former := f.member("a", "heir").withKey().create().applied()
	former.irsad("destroy", "--yes").succeeds()
	successor := former.moved()
	f.Intercept(func(call lab.Call, w http.ResponseWriter, _ *http.Request) bool {
		isLedger := call.Action == "s3:PutObject" && strings.HasSuffix(call.String(), "/ledger.json")
		if isLedger {
			call.Refuse(w, http.StatusForbidden, "AccessDenied", "Access Denied")
		}
		return isLedger
	})
	unlucky := f.member("a", "unlucky").withKey().create()
	unlucky.irsad("apply").fails("ledger.json")
	unlucky.patch(`{"metadata":{"finalizers":["` + irsadFinalizer + `"]}}`)
	roster := "fleet/.irsad/" + unlucky.namespace + ".roster"
	contains(t, f.object(roster), "unlucky")

	successor.finishDeletion()
	unlucky.finishDeletion()
	d := f.startDaemon()
	for _, m := range []member{unlucky, successor} {
		m.awaitGone(d)
		equal(t, "the roster", f.object(roster), `{"version":1,"names":[]}`)
		m.awaitEvent(d, "has no issuer")
	}
}

func TestLostFinalizerIsPutBack(t *testing.T) {
	f := newFleet(t)
	workload := sharedCluster()
	m := f.member("a", "prod").withKubeconfig(workload.URL, "token: "+lab.AdminToken).create()
	f.with("--no-configmap")
	d := f.startDaemon()
	m.awaitState(d, "ready").patch(`{"metadata":{"finalizers":["` + capiFinalizer + `"]}}`)
	d.await("the finalizer is back", func() bool { return slices.Contains(m.metadata().Finalizers, irsadFinalizer) })
	m.publishes(workload.Key.ID)
}

func TestDeletionNeedsNoFormerIdentityOfTheSameAccount(t *testing.T) {
	f := newFleet(t)
	m := f.member("a", "prod").withKey()
	team := f.NewSibling()
	m.createOnAWS(f.identityIn(team, m.namespace)).applied()

	// The next identity is a chain: static keys, then the same role.
	f.call(http.MethodPost, "/api/v1/namespaces/"+m.namespace+"/secrets",
		fmt.Sprintf(`{"metadata":{"name":"keys"},"stringData":{"AccessKeyID":%q,"SecretAccessKey":%q}}`, lab.UserKey, lab.SecretKey))
	identity := func(kind, spec string) string {
		f.call(http.MethodPost, capaAPI+"/"+strings.ToLower(kind[:len(kind)-1])+"ies",
			fmt.Sprintf(`{"apiVersion":"infrastructure.cluster.x-k8s.io/v1beta2","kind":%q,"metadata":{"name":%q},`+
				`"spec":{"allowedNamespaces":{},%s}}`, kind, m.namespace, spec))
		return fmt.Sprintf(`{"kind":%q,"name":%q}`, kind, m.namespace)
	}
	chain := identity("AWSClusterRoleIdentity", `"roleARN":"arn:aws:iam::`+team.ID+
		`:role/capa","externalID":"team","sourceIdentityRef":`+identity("AWSClusterStaticIdentity", `"secretRef":"keys"`))
	awsCluster := capaAPI + "/namespaces/" + m.namespace + "/awsclusters/prod"
	f.with("--provider-namespace", m.namespace)
	m.with("--provider-namespace", m.namespace)
	// On the way, the Cluster has a provider in irsad's own account.
	for _, ref := range []string{"null", chain} {
		f.call(http.MethodPatch, awsCluster, `{"spec":{"identityRef":`+ref+`}}`)
		m.applied()
	}
	if ledger := f.object("fleet/.irsad/" + m.id() + "/ledger.json"); strings.Contains(ledger, "Identity/"+f.name+`"`) {
		t.Fatalf("the former identity is still recorded:\n%s", ledger)
	}
	f.call(http.MethodDelete, capaAPI+"/awsclusterroleidentities/"+f.name, "")

	m.finishDeletion()
	m.awaitGone(f.startDaemon())
	for _, account := range []*lab.Account{f.Account, team} {
		m.Account = account
		m.hasNoProvider()
	}
}

func TestSlowTeardownSparesAnHeir(t *testing.T) {
	f := newFleet(t)
	m := f.member("a", "prod").withKey().create()
	d := f.startDaemon()
	m.awaitState(d, "published")
	key := "fleet/.irsad/" + m.id() + "/ledger.json"
	// An heir takes the ledger over. Without the later generation, the teardown would rightly take this for a restored backup.
	successorsLedger := strings.NewReplacer(m.metadata().UID, "uid-of-the-heir", `"generation": 0`, `"generation": 1`).Replace(f.object(key))

	stalled, resume := make(chan struct{}), make(chan struct{})
	stall := sync.OnceFunc(func() {
		close(stalled)
		<-resume
	})
	f.Intercept(func(call lab.Call, _ http.ResponseWriter, _ *http.Request) bool {
		if call.Action == "iam:DeleteOpenIDConnectProvider" {
			stall()
		}
		return false
	})
	m.finishDeletion()
	<-stalled
	f.putObject(key, successorsLedger)
	close(resume)
	m.awaitGone(d)
	m.publishes(m.key.ID)
	equal(t, "the heir's ledger", f.object(key), successorsLedger)
}

func TestDeletionInAnotherIrsadsNamespaceIsNotReported(t *testing.T) {
	f := newFleet(t)
	own := f.member("a", "prod").withKey().create().moved()
	outsider := f.member("b", "prod").withKey().create().moved()
	f.call(http.MethodPatch, "/api/v1/namespaces/"+outsider.namespace, `{"metadata":{"labels":{"fleet":"another"}}}`)
	for _, m := range []member{own, outsider} {
		f.call(http.MethodDelete, m.path(), "")
	}
	d := f.startDaemon()
	own.awaitState(d, "destroying")
	d.await("the outsider has had a turn", func() bool {
		return outsider.metadata().Annotations.State != "" || strings.Contains(d.Output(), "the namespace "+outsider.namespace+" gets no issuer")
	})
	equal(t, "the outsider's state", outsider.metadata().Annotations.State, "")
}
