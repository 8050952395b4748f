package e2e

import (
	"crypto/rand"
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/irsad/irsad/e2e/lab"
)

// A scene is one test's AWS account, and the settings that its irsad runs with.
type scene struct {
	*testing.T
	*lab.Account
	program  string
	env      []string
	settings []string
	// name is unique, for a bucket or a namespace.
	name   string
	issuer string
	// address is the one that irsad serves on, if it does.
	address string
}

func newScene(t *testing.T, programs ...string) *scene {
	t.Helper()
	needs(t, programs...)
	account := theLab.NewAccount()
	return &scene{T: t, Account: account, program: binary, env: account.Env(), name: "t" + strings.ToLower(rand.Text()[:12])}
}

func (s *scene) with(settings ...string) *scene {
	s.settings = append(s.settings, settings...)
	return s
}

func (s *scene) inBucket() *scene {
	s.issuer = "https://" + s.name + ".s3." + lab.Region + ".amazonaws.com"
	return s.with("--bucket", s.name)
}

func (s *scene) underPrefix(prefix string) *scene {
	s.issuer += "/" + prefix
	return s.with("--prefix", prefix)
}

// withKey makes a new key file the only source.
func (s *scene) withKey() *lab.SigningKey {
	key := theLab.NewECKey()
	s.with("--no-cluster", "--key", key.PublicFile)
	return key
}

// withCluster makes a cluster a source, and has the ConfigMap go into a namespace of the scene's own.
func (s *scene) withCluster(cluster *lab.Cluster) *lab.Door {
	cluster.MustKubectl("create", "namespace", s.name)
	door := cluster.NewDoor()
	s.env = append(s.env, "KUBECONFIG="+door.Kubeconfig)
	s.with("--configmap", s.name+"/trust")
	return door
}

// another returns a second irsad for the same account and issuer, with other settings.
func (s *scene) another(settings ...string) *scene {
	other := *s
	other.settings, other.env = settings, slices.Clone(s.env)
	return &other
}

type outcome struct {
	lab.Result
	t *testing.T
}

func (s *scene) irsad(args ...string) outcome {
	return outcome{lab.Run(s.env, s.program, slices.Concat(s.settings, args)...), s.T}
}

func (o outcome) exits(code int, says ...string) outcome {
	o.t.Helper()
	if o.Code != code {
		o.t.Fatalf("want exit status %d, got %s", code, o.Result)
	}
	contains(o.t, o.Stdout+o.Stderr, says...)
	return o
}

func (o outcome) succeeds(says ...string) outcome { o.t.Helper(); return o.exits(0, says...) }
func (o outcome) fails(says ...string) outcome    { o.t.Helper(); return o.exits(1, says...) }

func (o outcome) neverSays(text string) {
	o.t.Helper()
	if strings.Contains(o.Stdout+o.Stderr, text) {
		o.t.Errorf("the output has %q: %s", text, o.Result)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func sorted(items ...string) []string { return slices.Sorted(slices.Values(items)) }

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	return value
}

// must is for a test's own calls to the lab.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// replaceFile is atomic, as a daemon may be reading.
func replaceFile(t *testing.T, path string, content []byte) {
	t.Helper()
	if err := os.Rename(theLab.File("new", content), path); err != nil {
		t.Fatal(err)
	}
}

func (s *scene) wroteNothing() {
	s.Helper()
	if writes := s.Writes(); len(writes) > 0 {
		s.Errorf("want no write to AWS, got %v", writes)
	}
}

type jwks struct {
	Keys []struct{ Kid, Kty, Alg, Use, N, E, Crv, X, Y string }
}

func (j jwks) ids() (ids []string) {
	for _, key := range j.Keys {
		ids = append(ids, key.Kid)
	}
	return ids
}

// publicKeyIDs is nil unless the JWKS can be read anonymously.
func (s *scene) publicKeyIDs() []string {
	s.Helper()
	answer := lab.Get(s.Web, s.issuer+"/keys.json")
	if answer.Status != http.StatusOK {
		return nil
	}
	return decode[jwks](s.T, answer.Body).ids()
}

func (s *scene) publishes(ids ...string) {
	s.Helper()
	equal(s.T, "published keys", s.publicKeyIDs(), sorted(ids...))
}

type status struct {
	IssuerURL     string `json:"issuer_url"`
	ProviderARN   string `json:"provider_arn"`
	Thumbprint    string
	CACertificate string `json:"ca_certificate"`
	Ready         bool
	State         string
	Checks        struct{ Issuer, Token, Exchange string }
	Keys          []struct {
		Kid, State  string
		Sources     []string
		SecondsLeft *int `json:"seconds_left"`
	}
}

func (s *scene) status() status {
	s.Helper()
	return decode[status](s.T, s.irsad("status", "-o", "json").Stdout)
}

type daemon struct {
	*lab.Process
	t       *testing.T
	metrics string
}

func (s *scene) run(args ...string) daemon {
	address := lab.FreeAddress()
	process := theLab.Start(s.env, s.program, slices.Concat([]string{"run", "--metrics-listen", address}, s.settings, args)...)
	s.Cleanup(process.Kill)
	d := daemon{Process: process, t: s.T, metrics: "http://" + address}
	d.await("it is alive", func() bool { return d.get("/healthz").Status == http.StatusOK })
	return d
}

func (d daemon) get(path string) lab.Answer { return lab.Get(lab.Direct, d.metrics+path) }

func (d daemon) await(what string, holds func() bool) {
	d.t.Helper()
	if err := d.Await(what, holds); err != nil {
		d.t.Fatal(err)
	}
}

func (d daemon) awaitReady() daemon {
	d.t.Helper()
	d.await("it is ready", func() bool { return d.get("/readyz").Status == http.StatusOK })
	return d
}

func (d daemon) awaitLog(text string) daemon {
	d.t.Helper()
	d.await("it logs "+text, func() bool { return strings.Contains(d.Output(), text) })
	return d
}

func (d daemon) awaitUpToDate() daemon { d.t.Helper(); return d.awaitLog("issuer is up to date") }

func (d daemon) awaitMetric(line string) {
	d.t.Helper()
	d.await("its metrics have "+line, func() bool { return strings.Contains(d.get("/metrics").Body, "\n"+line+"\n") })
}

func (s *scene) awaitPublished(d daemon, ids ...string) {
	s.Helper()
	d.await("it publishes "+strings.Join(ids, ", "), func() bool { return slices.Equal(s.publicKeyIDs(), sorted(ids...)) })
}

func read(path string) []byte { return must(os.ReadFile(path)) }

func deployed(name string) string { return string(read(filepath.Join("..", "deploy", name))) }

const chart = "../deploy/helm/irsad"

func helmTemplate(t *testing.T, namespace, example string, args ...string) outcome {
	t.Helper()
	args = append([]string{"template", "irsad", chart, "--namespace", namespace, "--values", chart + "/ci/" + example + "-values.yaml"}, args...)
	return outcome{lab.Run(theLab.Env(), "helm", args...), t}
}
