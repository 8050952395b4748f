package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/irsad/irsad/e2e/lab"
)

func TestKubeconfigOfATenantRunsAndReadsNothing(t *testing.T) {
	f := newFleet(t)
	var asked atomic.Int32
	server := "https://" + theLab.Serve(new(theLab.CA.Issue("127.0.0.1")), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer inline" {
			t.Errorf("the tenant's server got %q", r.Header.Get("Authorization"))
		}
		asked.Add(1)
		for r.Context().Err() == nil { // The response never ends.
			fmt.Fprint(w, strings.Repeat(" ", 1<<16))
		}
	}))
	trace := filepath.Join(theLab.Dir(), "ran")
	d := f.startDaemon()
	for name, c := range map[string]struct{ user, says string }{
		"exec": {
			"exec: {apiVersion: client.authentication.k8s.io/v1, command: touch, args: [" + trace + "], interactiveMode: Never}",
			"has a credential plugin",
		},
		"provider": {"auth-provider: {name: oidc}", "has a credential plugin"},
		"file":     {"tokenFile: " + theLab.File("token", []byte("irsad's own")), "has the path of a file"},
	} {
		m := f.member("a", name).withKey().withKubeconfig(server, c.user).create()
		m.awaitEvent(d, c.says)
		m.awaitState(d, "needs-person").publishes(m.key.ID)
	}
	if _, err := os.Stat(trace); err == nil || asked.Load() > 0 {
		t.Errorf("the program ran (%v), or the server was asked (%d times)", err == nil, asked.Load())
	}
	f.member("a", "inline").withKey().withKubeconfig(server, "token: inline").create().awaitEvent(d, "larger than the limit")
}

func TestTenantCannotChooseItsIssuerOrUseUpTheQuota(t *testing.T) {
	f := newFleet(t)
	f.with("--max-per-namespace", "1", "--provider-quota", "3", "--fleet-rate", "100")
	victim := f.member("a", "prod").withKey().create()
	d := f.startDaemon()
	victim.awaitState(d, "published")

	tenant := f.member("b", "prod").create()
	tenant.patch(fmt.Sprintf(`{"metadata":{"annotations":{"irsad.dev/issuer":%q,"irsad.dev/provider-arn":%q}}}`,
		victim.issuer, f.ProviderARN(victim.issuer)))
	tenant.withKey().awaitState(d, "published").publishes(tenant.key.ID)
	victim.publishes(victim.key.ID)

	// Removing the label keeps the provider, so the Cluster still counts towards the limit.
	tenant.patch(`{"metadata":{"labels":{"irsad.dev/issuer":null}}}`)
	tenant.awaitState(d, "unmanaged")
	surplus := f.member("b", "surplus").withKey().create()
	surplus.awaitEvent(d, "all that --max-per-namespace allows")
	surplus.irsad("plan").fails("--max-per-namespace")
	surplus.publishes()

	outsider := f.member("c", "prod")
	f.call(http.MethodPatch, "/api/v1/namespaces/"+outsider.namespace, `{"metadata":{"labels":{"fleet":null}}}`)
	outsider.withKey().create().awaitEvent(d, `does not match --namespace-selector \"fleet=`+f.name)
	outsider.publishes()
	equal(t, "the outsider's finalizers", outsider.metadata().Finalizers, []string{capiFinalizer})

	if strings.Contains(d.Output(), "provider-quota") {
		t.Errorf("a warning came at two providers of three:\n%s", d.Output())
	}
	f.member("d", "third").withKey().create().awaitEvent(d, "has 3 OIDC providers, of the 3 in --provider-quota")
	f.Intercept(func(call lab.Call, w http.ResponseWriter, _ *http.Request) bool {
		isCreation := call.Action == "iam:CreateOpenIDConnectProvider"
		if isCreation {
			call.Refuse(w, http.StatusConflict, "LimitExceeded", "Cannot exceed quota for OpenIdConnectProvidersPerAccount: 3")
		}
		return isCreation
	})
	fourth := f.member("e", "fourth").withKey().create()
	fourth.awaitEvent(d, "100 by default, and 700 at most")
	fourth.awaitState(d, "needs-person").publishes(fourth.key.ID)
}

func TestNamespaceOfTheLedgersGetsNoIssuer(t *testing.T) {
	f := newFleet(t)
	insider := f.member("state", "prod").withKey().create()
	tenant := f.member("a", "prod").withKey().create()
	f.with("--state", "secret://"+insider.namespace+"/irsad-state")
	d := f.startDaemon()
	insider.awaitEvent(d, "it holds every member's ledger")
	insider.publishes()
	tenant.awaitState(d, "published").publishes(tenant.key.ID)
	contains(t, f.call(http.MethodGet, "/api/v1/namespaces/"+insider.namespace+"/secrets", ""), `"ledger.json"`)
	equal(t, "Secrets of the tenant's", f.management.MustKubectl("get", "secrets", "-n", tenant.namespace, "-o", "name"), "secret/prod-sa")
}

// identityIn makes a role in another account, and an identity for it that one namespace may use.
func (f fleetScenario) identityIn(account *lab.Account, namespace string) (identityRef string) {
	other := f.another()
	other.Account = account
	role := other.roleByHand("capa", `{"Effect":"Allow","Action":"sts:AssumeRole","Principal":{"AWS":"arn:aws:iam::`+
		f.ID+`:root"},"Condition":{"StringEquals":{"sts:ExternalId":"team"}}}`)
	f.call(http.MethodPost, capaAPI+"/awsclusterroleidentities",
		fmt.Sprintf(`{"apiVersion":"infrastructure.cluster.x-k8s.io/v1beta2","kind":"AWSClusterRoleIdentity",
		"metadata":{"name":%q},"spec":{"roleARN":%q,"externalID":"team","allowedNamespaces":{"list":[%q]}}}`, f.name, role, namespace))
	return `"identityRef":{"kind":"AWSClusterRoleIdentity","name":"` + f.name + `"}`
}

func TestProviderGoesToTheAccountOfAnAllowedIdentity(t *testing.T) {
	f := newFleet(t)
	allowed, other := f.member("a", "prod").withKey(), f.member("b", "prod").withKey()
	team := f.NewSibling()
	team.Restrict(f.irsad("render", "permissions", "--for", "account-role").succeeds().Stdout)
	identity := f.identityIn(team, allowed.namespace)
	d := f.startDaemon()
	allowed.createOnAWS(identity).awaitState(d, "published").hasNoProvider()
	other.createOnAWS(identity).awaitEvent(d, "is not allowed in the namespace "+other.namespace)
	other.awaitState(d, "needs-person").hasNoProvider()

	allowed.Account, other.Account = team, team
	other.hasNoProvider()
	equal(t, "refusal in the team's account", allowed.refusal(allowed.roleFor("app", "shop/api"), allowed.key), "<nil>")

	// The keys are removed at once, but the Cluster stays until its provider is deleted.
	team.Restrict(denyAll)
	allowed.finishDeletion()
	allowed.awaitEvent(d, "iam:GetOpenIDConnectProvider")
	allowed.awaitState(d, "destroying").publishes()
	equal(t, "finalizers", allowed.metadata().Finalizers, []string{irsadFinalizer})
	team.Restrict("")
	allowed.awaitGone(d)
	allowed.hasNoProvider()
}

func TestFleetInTheClustersOwnBuckets(t *testing.T) {
	f := newScenario(t, kubernetes...).inBucket().managing(sharedManagement())
	f.settings = append(f.settings[2:], "--cluster-buckets", "--state-dir", theLab.Dir())
	f.irsad("run").fails("pass --allow-public-policy")
	f.with("--allow-public-policy")
	bucket := `"s3Bucket":{"name":"` + f.name + `"}`
	prod := f.member("a", "prod").withKey().createOnAWS(bucket)
	thief := f.member("b", "thief").withKey()
	d := f.startDaemon()
	prod.awaitEvent(d, "AWS provider makes it")
	f.wroteNothing()

	f.createBucket()
	f.reconcileAsClusterAPI()
	f.putObject("control-plane/node-1", "the cluster's CA key")
	prod.awaitState(d, "published")
	f.reconcileAsClusterAPI()
	equal(t, "refusal", prod.refusal(prod.roleFor("app", "shop/api"), prod.key), "<nil>")
	equal(t, "status of a node's secrets", f.anonymousStatus("control-plane/node-1"), http.StatusForbidden)
	thief.createOnAWS(bucket).awaitEvent(d, "lacks the tag")
	thief.publishes()

	prod.finishDeletion()
	prod.awaitGone(d)
	prod.hasNoProvider()
	prod.publishes()
}

func TestFleetOpensNothingInABucketOfOthers(t *testing.T) {
	f := newFleet(t)
	m := f.member("a", "prod").withKey().create()
	f.createBucket()
	f.setPublicAccessBlock(publicAccessBlock{})
	m.irsad("apply").fails("could open objects that are not irsad's", "fleet/*/*/keys.json", "--allow-public-policy")
	f.wroteNothing()
	m.irsad("apply", "--allow-public-policy").fails("-kubeconfig does not exist yet")
	m.publishes(m.key.ID)
}

// TestFleetGoesOnWithoutTheListOfSecrets matters because anyone who can write Secrets, in any namespace, can make their
// list too large to read.
func TestFleetGoesOnWithoutTheListOfSecrets(t *testing.T) {
	f := newFleet(t)
	m := f.member("a", "prod").withKey().create()
	f.call(http.MethodPost, "/api/v1/namespaces/"+m.namespace+"/serviceaccounts", `{"metadata":{"name":"irsad"}}`)
	const rbac = "/apis/rbac.authorization.k8s.io/v1/"
	f.call(http.MethodPost, rbac+"clusterroles", fmt.Sprintf(`{"metadata":{"name":%q},"rules":[
		{"apiGroups":["cluster.x-k8s.io"],"resources":["clusters"],"verbs":["*"]},
		{"apiGroups":[""],"resources":["secrets","namespaces"],"verbs":["get"]}]}`, f.name))
	f.call(http.MethodPost, rbac+"clusterrolebindings", fmt.Sprintf(`{"metadata":{"name":%q},"roleRef":{"kind":"ClusterRole","name":%[1]q},
		"subjects":[{"kind":"ServiceAccount","namespace":%q,"name":"irsad"}]}`, f.name, m.namespace))
	d := f.startDaemon("--kubeconfig", theLab.Kubeconfig(f.management.URL,
		"token: "+f.management.Token(m.namespace, "irsad", lab.DefaultIssuer)))
	d.awaitLog("cannot watch Secrets")
	m.awaitState(d, "published").publishes(m.key.ID)
	d.awaitMetric(`irsad_fleet_watching{resource="secrets"} 0`)
}
