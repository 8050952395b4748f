package e2e

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/irsad/irsad/e2e/lab"
)

// The tests that use these helpers do to the objects what Cluster API's controllers would, which lets them choose each moment.
// cluster_api_long_linux_test.go has the real controllers.

const (
	capiAPI        = "/apis/cluster.x-k8s.io/v1beta2"
	capaAPI        = "/apis/infrastructure.cluster.x-k8s.io/v1beta2"
	capiFinalizer  = "cluster.cluster.x-k8s.io"
	irsadFinalizer = "irsad.dev/issuer"
)

// sharedManagement is a management cluster. Each test keeps to its own Clusters with --namespace-selector.
var sharedManagement = sync.OnceValue(func() *lab.Cluster {
	otherCluster().InstallClusterAPI("clusters", "awsclusters", "awsclusterroleidentities",
		"awsclustercontrolleridentities", "awsclusterstaticidentities")
	return otherCluster()
})

// A fleetScenario is a scenario with --fleet. Its issuer is the base URL of all the members' issuers.
type fleetScenario struct {
	*scenario
	management *lab.Cluster
}

func (s *scenario) managing(management *lab.Cluster) fleetScenario {
	s.with("--fleet", "--kubeconfig", management.Kubeconfig, "--namespace-selector", "fleet="+s.name)
	return fleetScenario{s, management}
}

func newFleet(t *testing.T) fleetScenario {
	t.Helper()
	return newScenario(t, kubernetes...).inBucket().underPrefix("fleet").managing(sharedManagement())
}

func (f fleetScenario) call(method, path, body string) string {
	f.Helper()
	answer := f.management.Call(method, path, body)
	if answer.Status >= http.StatusBadRequest {
		f.Fatalf("%s %s: %s", method, path, answer.Body)
	}
	return answer.Body
}

// A member is one Cluster object of a fleet. Its scenario has the fleet's settings, --member, and the member's own issuer.
type member struct {
	*scenario
	fleet              fleetScenario
	namespace, cluster string
	key                *lab.SigningKey
}

// member returns a member, and creates only its namespace.
func (f fleetScenario) member(team, name string) member {
	m := member{fleet: f, namespace: f.name + "-" + team, cluster: name, key: theLab.NewECKey()}
	f.management.Call(http.MethodPost, "/api/v1/namespaces",
		fmt.Sprintf(`{"metadata":{"name":%q,"labels":{"fleet":%q}}}`, m.namespace, f.name))
	m.scenario = f.another(slices.Concat(f.settings, []string{"--member", m.id()})...)
	m.issuer += "/" + m.id()
	return m
}

func (m member) id() string { return m.namespace + "/" + m.cluster }
func (m member) path() string {
	return capiAPI + "/namespaces/" + m.namespace + "/clusters/" + m.cluster
}

func clusterObject(name, spec string) string {
	return fmt.Sprintf(`{"apiVersion":"cluster.x-k8s.io/v1beta2","kind":"Cluster",`+
		`"metadata":{"name":%q,"labels":{"irsad.dev/issuer":"enabled"},"finalizers":[%q]},"spec":%s}`, name, capiFinalizer, spec)
}

func (m member) createWith(spec string) member {
	m.fleet.call(http.MethodPost, capiAPI+"/namespaces/"+m.namespace+"/clusters", clusterObject(m.cluster, spec))
	return m
}

func (m member) create() member { return m.createWith(`{"paused":false}`) }

// createOnAWS creates the Cluster with an AWSCluster, whose spec also has the JSON members in more.
func (m member) createOnAWS(more string) member {
	m.fleet.call(http.MethodPost, capaAPI+"/namespaces/"+m.namespace+"/awsclusters",
		fmt.Sprintf(`{"apiVersion":"infrastructure.cluster.x-k8s.io/v1beta2","kind":"AWSCluster","metadata":{"name":%q},`+
			`"spec":{"region":%q,%s}}`, m.cluster, lab.Region, more))
	return m.createWith(fmt.Sprintf(
		`{"infrastructureRef":{"apiGroup":"infrastructure.cluster.x-k8s.io","kind":"AWSCluster","name":%q}}`, m.cluster))
}

func (m member) patch(patch string) { m.fleet.call(http.MethodPatch, m.path(), patch) }

func encoded(data []byte) string { return base64.StdEncoding.EncodeToString(data) }

func (m member) putSecret(suffix, data string) member {
	secrets := "/api/v1/namespaces/" + m.namespace + "/secrets"
	object := fmt.Sprintf(`{"metadata":{"name":%q},"type":"cluster.x-k8s.io/secret","data":{%s}}`, m.cluster+suffix, data)
	if m.fleet.management.Call(http.MethodPost, secrets, object).Status == http.StatusConflict {
		m.fleet.call(http.MethodPut, secrets+"/"+m.cluster+suffix, object)
	}
	return m
}

// withKey writes the Secret as kubeadm's provider does, with any further public keys after the first.
func (m member) withKey(more ...*lab.SigningKey) member {
	public := slices.Clone(m.key.PublicPEM)
	for _, key := range more {
		public = append(public, key.PublicPEM...)
	}
	return m.putSecret("-sa", fmt.Sprintf(`"tls.crt":%q,"tls.key":%q`, encoded(public), encoded(m.key.PrivatePEM)))
}

// inlineKubeconfig returns a kubeconfig that refers to no file. The user is one line of YAML.
func inlineKubeconfig(server, user string) []byte {
	return fmt.Appendf(nil, "apiVersion: v1\nkind: Config\ncurrent-context: c\ncontexts: [{name: c, context: {cluster: c, user: u}}]\n"+
		"clusters: [{name: c, cluster: {server: %q, certificate-authority-data: %s}}]\nusers: [{name: u, user: {%s}}]\n",
		server, encoded(read(theLab.CA.File)), user)
}

func (m member) withKubeconfig(server, user string) member {
	return m.putSecret("-kubeconfig", fmt.Sprintf(`"value":%q`, encoded(inlineKubeconfig(server, user))))
}

// startAPIServer starts the member's real API server.
func (m member) startAPIServer(accepted ...*lab.SigningKey) *lab.Cluster {
	workload := theLab.NewStoppedCluster(lab.FreeAddress(), m.key, m.issuer)
	workload.Accepted = accepted
	workload.Restart()
	m.Cleanup(workload.Kill)
	m.withKubeconfig(workload.URL, "token: "+lab.AdminToken)
	return workload
}

type clusterMetadata struct {
	UID         string
	Finalizers  []string
	Annotations struct {
		Issuer   string `json:"irsad.dev/issuer-url"`
		Provider string `json:"irsad.dev/provider-arn"`
		State    string `json:"irsad.dev/state"`
		Failing  string `json:"irsad.dev/failing"`
	}
}

// metadata returns the Cluster's metadata, which is empty if the Cluster is gone.
func (m member) metadata() clusterMetadata {
	return decode[struct{ Metadata clusterMetadata }](m.T, m.fleet.management.Call(http.MethodGet, m.path(), "").Body).Metadata
}

func (m member) awaitState(d daemon, state string) member {
	m.Helper()
	d.await(m.id()+" is "+state, func() bool { return m.metadata().Annotations.State == state })
	return m
}

func (m member) awaitEvent(d daemon, text string) {
	m.Helper()
	d.await("an Event of "+m.id()+" says "+text, func() bool {
		return strings.Contains(m.fleet.call(http.MethodGet,
			"/api/v1/namespaces/"+m.namespace+"/events?fieldSelector=involvedObject.kind=Cluster,involvedObject.name="+m.cluster, ""), text)
	})
}

// finishDeletion deletes the Cluster as Cluster API does: first the Secrets, with the control plane, and then Cluster API's finalizer.
func (m member) finishDeletion() {
	for _, suffix := range []string{"-sa", "-kubeconfig"} {
		m.fleet.management.Call(http.MethodDelete, "/api/v1/namespaces/"+m.namespace+"/secrets/"+m.cluster+suffix, "")
	}
	m.fleet.management.Call(http.MethodDelete, capaAPI+"/namespaces/"+m.namespace+"/awsclusters/"+m.cluster, "")
	m.fleet.call(http.MethodDelete, m.path(), "")
	m.patch(`{"metadata":{"finalizers":["` + irsadFinalizer + `"]}}`)
}

func (m member) awaitGone(d daemon) {
	m.Helper()
	d.await(m.id()+" is gone", func() bool { return m.metadata().UID == "" })
}

// refusal returns STS's error for a token of shop/api that key signs as this member's issuer, or "<nil>" if STS accepts it.
func (m member) refusal(role string, key *lab.SigningKey) string {
	return fmt.Sprint(m.exchange(m.STS, role, m.signToken(key, "shop/api", "sts.amazonaws.com")))
}
