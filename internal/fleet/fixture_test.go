package fleet

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/irsad/irsad/internal/config"
	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/kube/capi"
	"github.com/irsad/irsad/internal/loop"
	"github.com/irsad/irsad/internal/report"
	"github.com/irsad/irsad/internal/setup"
	"github.com/irsad/irsad/internal/testkeys"
	"github.com/irsad/irsad/keys"
)

const clusterAPIFinalizer = "cluster.cluster.x-k8s.io"

var (
	prod    = kube.ObjectName{Namespace: "team-a", Name: "prod"}
	staging = kube.ObjectName{Namespace: "team-a", Name: "staging"}
	// otherProd has the same name as prod, in another namespace.
	otherProd = kube.ObjectName{Namespace: "team-b", Name: "prod"}
)

// A fixture is a fleet with --no-iam. One TLS server on loopback is both its management cluster and the host of its issuers.
// The Clusters have signing keys and no kubeconfigs, like Clusters that have yet to boot.
type fixture struct {
	t          *testing.T
	dir        string
	server     *httptest.Server
	flags      []string
	controller *Controller
	fleet      *Fleet

	mu       sync.Mutex
	clusters map[kube.ObjectName]*metav1.PartialObjectMetadata
	// publicKeys maps the name of a Secret to its tls.crt.
	publicKeys map[kube.ObjectName][]byte
	// A request for hangingSecret gets no answer.
	hangingSecret kube.ObjectName
	// events has the reasons of the Events so far.
	events []string
}

// newFixture publishes to a folder, unless flags has --listen.
func newFixture(t *testing.T, flags ...string) *fixture {
	t.Helper()
	f := &fixture{
		t: t, dir: t.TempDir(),
		clusters: map[kube.ObjectName]*metav1.PartialObjectMetadata{}, publicKeys: map[kube.ObjectName][]byte{},
	}
	mux := f.managementAPI()
	f.server = httptest.NewUnstartedServer(mux)
	f.server.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	f.server.StartTLS()
	t.Cleanup(f.server.Close)
	f.isolateEnvironment()

	ca := f.writeFile("ca.crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: f.server.Certificate().Raw})))
	kubeconfig := f.writeFile("kubeconfig", fmt.Sprintf(`{"current-context": "test",
		"contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
		"users": [{"name": "test", "user": {"token": "test"}}],
		"clusters": [{"name": "test", "cluster": {"server": %q, "certificate-authority": %q}}]}`, f.server.URL, ca))
	f.flags = append([]string{
		"--fleet", "--no-iam", "--no-configmap", "--no-canary", "--kubeconfig", kubeconfig,
		"--issuer-url", f.server.URL + "/issuers", "--issuer-ca", ca, "--state-dir", filepath.Join(f.dir, "state"),
	}, flags...)
	webRoot := t.TempDir()
	if !slices.Contains(flags, "--listen") {
		f.flags = append(f.flags, "--web-root", webRoot)
	}

	f.controller = f.newController()
	f.fleet = f.controller.fleet
	if f.controller.Server != nil {
		mux.Handle("/issuers/", f.controller.Handler())
	} else {
		mux.Handle("/issuers/", http.StripPrefix("/issuers", http.FileServer(http.Dir(webRoot))))
	}
	return f
}

// isolateEnvironment keeps the settings of the machine out of the test. Any call to AWS would reach the fixture's server.
func (f *fixture) isolateEnvironment() {
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if strings.HasPrefix(name, "AWS_") || strings.HasPrefix(name, "KUBE") {
			f.t.Setenv(name, "") // This restores the variable after the test.
			must(f.t, os.Unsetenv(name))
		}
	}
	f.t.Setenv("HOME", f.dir)
	f.t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	f.t.Setenv("AWS_ENDPOINT_URL", f.server.URL)
}

func (f *fixture) writeFile(name, content string) (path string) {
	f.t.Helper()
	path = filepath.Join(f.dir, name)
	must(f.t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(f.t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func (f *fixture) newSetup(extraFlags ...string) *setup.Setup {
	f.t.Helper()
	flags := pflag.NewFlagSet("test", pflag.ContinueOnError)
	loader := config.NewLoader(flags)
	must(f.t, flags.Parse(slices.Concat(f.flags, extraFlags)))
	settings := testkeys.Must(loader.Load(func(string) string { return "" }))
	return testkeys.Must(setup.New(f.t.Context(), settings, func(string) {}))
}

// newController returns one that is not running, so that a test can take its members' turns one by one.
func (f *fixture) newController(extraFlags ...string) *Controller {
	controller := testkeys.Must(NewController(f.newSetup(extraFlags...), ControllerOptions{
		Log: slog.New(slog.NewTextHandler(f.t.Output(), nil)), Metrics: report.NewMetrics("test"), SetStatus: func(string) {},
		PassTimeout: time.Hour,
	}))
	testkeys.Must(controller.fleet.Discover(f.t.Context()))
	return controller
}

func (f *fixture) managementAPI() *http.ServeMux {
	const api = "/apis/cluster.x-k8s.io"
	const cluster = api + "/v1beta2/namespaces/{namespace}/clusters/{name}"
	mux := http.NewServeMux()
	// A handler runs with f.mu held. It returns the object to answer with, or nil for 404.
	handle := func(pattern string, handler func(name kube.ObjectName, body []byte) any) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			name := kube.ObjectName{Namespace: r.PathValue("namespace"), Name: r.PathValue("name")}
			if r.URL.Query().Has("watch") || f.hangsOn(name) {
				<-r.Context().Done()
				return
			}
			body, _ := io.ReadAll(r.Body) // A client that has left gets no answer anyway.
			f.mu.Lock()
			defer f.mu.Unlock()
			object := handler(name, body)
			if object == nil {
				http.NotFound(w, r)
				return
			}
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(object)
		})
	}
	handle("GET "+api, func(kube.ObjectName, []byte) any {
		return metav1.APIGroup{Versions: []metav1.GroupVersionForDiscovery{{Version: "v1beta2"}}}
	})
	handle("GET "+api+"/v1beta2/clusters", f.listClusters)
	handle("GET "+cluster, f.getCluster)
	handle("PATCH "+cluster, f.patchCluster)
	handle("GET /api/v1/secrets", func(kube.ObjectName, []byte) any { return metav1.PartialObjectMetadataList{} })
	handle("GET /api/v1/namespaces/{namespace}/secrets/{name}", f.getSecret)
	handle("GET /api/v1/namespaces/{name}", func(name kube.ObjectName, _ []byte) any {
		return corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{corev1.LabelMetadataName: name.Name}}}
	})
	handle("POST /api/v1/namespaces/{namespace}/events", f.createEvent)
	return mux
}

func (f *fixture) hangsOn(name kube.ObjectName) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return name.Name != "" && name == f.hangingSecret
}

func (f *fixture) listClusters(kube.ObjectName, []byte) any {
	var list metav1.PartialObjectMetadataList
	byName := func(a, b kube.ObjectName) int { return strings.Compare(a.String(), b.String()) }
	for _, name := range slices.SortedFunc(maps.Keys(f.clusters), byName) {
		list.Items = append(list.Items, *f.clusters[name])
	}
	return list
}

func (f *fixture) getCluster(name kube.ObjectName, _ []byte) any {
	if f.clusters[name] == nil {
		return nil
	}
	return f.clusters[name]
}

func (f *fixture) patchCluster(name kube.ObjectName, patch []byte) any {
	merged := testkeys.Must(jsonpatch.MergePatch(testkeys.Must(json.Marshal(f.clusters[name])), patch))
	f.clusters[name] = &metav1.PartialObjectMetadata{}
	if err := json.Unmarshal(merged, f.clusters[name]); err != nil {
		f.t.Error(err)
	}
	return f.clusters[name]
}

func (f *fixture) getSecret(name kube.ObjectName, _ []byte) any {
	if f.publicKeys[name] == nil {
		return nil
	}
	return corev1.Secret{Data: map[string][]byte{corev1.TLSCertKey: f.publicKeys[name]}}
}

func (f *fixture) createEvent(_ kube.ObjectName, body []byte) any {
	var event corev1.Event
	if err := json.Unmarshal(body, &event); err != nil {
		f.t.Error(err)
	}
	f.events = append(f.events, event.Reason)
	return event
}

// addCluster creates a labelled Cluster with a new UID and a new signing key, and returns that key.
func (f *fixture) addCluster(name kube.ObjectName) keys.Set {
	private := testkeys.Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	public := pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: testkeys.Must(x509.MarshalPKIXPublicKey(private.Public()))})
	keySecret, _ := capi.SecretsOf(name)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.publicKeys[keySecret] = public
	f.clusters[name] = &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{
		Namespace: name.Namespace, Name: name.Name, UID: types.UID(rand.Text()),
		Labels: map[string]string{capi.Label: capi.LabelEnabled}, Finalizers: []string{clusterAPIFinalizer},
	}}
	return testkeys.Must(keys.Parse(public))
}

// addPublished adds a Cluster, and gives it its first pass.
func (f *fixture) addPublished(name kube.ObjectName) keys.Set {
	f.t.Helper()
	key := f.addCluster(name)
	f.turn(name)
	f.wantKeys(name, key)
	return key
}

// A clusterEdit is something that a user or Cluster API does to a Cluster.
type clusterEdit func(*metav1.ObjectMeta)

func pause(meta *metav1.ObjectMeta) {
	metav1.SetMetaDataAnnotation(meta, "cluster.x-k8s.io/paused", "")
}
func removeLabel(meta *metav1.ObjectMeta)   { meta.Labels = nil }
func beginDeletion(meta *metav1.ObjectMeta) { meta.DeletionTimestamp = new(metav1.Now()) }
func addFinalizer(meta *metav1.ObjectMeta)  { meta.Finalizers = append(meta.Finalizers, capi.Finalizer) }
func changeUID(meta *metav1.ObjectMeta)     { meta.UID = types.UID(rand.Text()) }

// deleteMachines leaves a Cluster as Cluster API does when its part of a deletion is done.
func deleteMachines(meta *metav1.ObjectMeta) {
	beginDeletion(meta)
	meta.Finalizers = slices.DeleteFunc(meta.Finalizers, func(finalizer string) bool { return finalizer == clusterAPIFinalizer })
}

func (f *fixture) edit(name kube.ObjectName, edits ...clusterEdit) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, edit := range edits {
		edit(&f.clusters[name].ObjectMeta)
	}
}

func (f *fixture) cluster(name kube.ObjectName) *capi.Cluster {
	return testkeys.Must(f.fleet.Cluster(f.t.Context(), name))
}

// turn takes one turn of a new member, as a daemon does after a restart.
func (f *fixture) turn(name kube.ObjectName) loop.Outcome {
	return f.controller.newMember(name, memberInputs{WatchedFields: f.cluster(name).WatchedFields}).turn(f.t.Context())
}

func (f *fixture) get(path string) (status int, body []byte) {
	f.t.Helper()
	request := testkeys.Must(http.NewRequestWithContext(f.t.Context(), http.MethodGet, f.server.URL+path, nil))
	response, err := f.server.Client().Do(request)
	must(f.t, err)
	defer response.Body.Close()
	return response.StatusCode, testkeys.Must(io.ReadAll(response.Body))
}

func (f *fixture) jwksPath(name kube.ObjectName) string {
	return "/issuers/" + name.String() + "/" + strings.TrimPrefix(f.fleet.setup.Config().JWKSPath, "/")
}

// wantKeys requires that a member's public JWKS has exactly these keys. A JWKS that is missing has none.
func (f *fixture) wantKeys(name kube.ObjectName, want keys.Set) {
	f.t.Helper()
	status, body := f.get(f.jwksPath(name))
	got, _ := keys.ParseJWKS(body)
	if !got.Equal(want) {
		f.t.Errorf("%s answers %d with the keys [%s], want [%s]", name, status, got, want)
	}
}

func (f *fixture) wantCluster(name kube.ObjectName, state capi.State, hasFinalizer bool) {
	f.t.Helper()
	cluster := f.cluster(name)
	if cluster.Report.State != state || cluster.HasFinalizer != hasFinalizer {
		f.t.Errorf("%s is %q with HasFinalizer %t, want %q and %t", name, cluster.Report.State, cluster.HasFinalizer, state, hasFinalizer)
	}
}

func (f *fixture) wantEvent(reason string) {
	f.t.Helper()
	f.mu.Lock()
	defer f.mu.Unlock()
	if !slices.Contains(f.events, reason) {
		f.t.Errorf("the Events %q lack %s", f.events, reason)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
