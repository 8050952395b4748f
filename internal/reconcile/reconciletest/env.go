// Package reconciletest runs a real Reconciler and the real folder publisher against fakes in memory. Start with [Run].
package reconciletest

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/irsad/irsad/internal/ledger"
	"github.com/irsad/irsad/internal/readback"
	"github.com/irsad/irsad/internal/reconcile"
	"github.com/irsad/irsad/internal/source"
	"github.com/irsad/irsad/internal/source/sourcetest"
	"github.com/irsad/irsad/internal/state"
	"github.com/irsad/irsad/internal/store"
	"github.com/irsad/irsad/internal/store/storetest"
	"github.com/irsad/irsad/internal/testkeys"
	"github.com/irsad/irsad/issuer"
	"github.com/irsad/irsad/keys"
	"github.com/irsad/irsad/publisher"
	"github.com/irsad/irsad/publisher/folder"
)

// These are the settings of every Reconciler of an Env.
const (
	IssuerURL = "https://oidc.test/prod"
	Retention = 25 * time.Hour
)

// An Env is everything outside irsad. A test changes its fields between passes.
type Env struct {
	Cluster                 *sourcetest.Cluster
	Ledger, JWKS, Discovery *Document
	Web                     *Web
	IAM                     *IAM
	ConfigMap               *ConfigMap
	// Writes lists each write that has succeeded, in order, such as "write ledger" or "delete provider".
	Writes []string

	t *testing.T
}

// Run calls test with an Env in which nothing is published yet. The clock is synctest's, so retries and timeouts take no real time.
func Run(t *testing.T, test func(*testing.T, *Env)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		env := &Env{Cluster: sourcetest.NewCluster(IssuerURL), t: t}
		env.Ledger = env.newDocument("ledger")
		env.JWKS = env.newDocument("jwks")
		env.Discovery = env.newDocument("discovery")
		env.Web = &Web{env: env}
		env.IAM = &IAM{env: env}
		env.ConfigMap = &ConfigMap{env: env}
		test(t, env)
	})
}

// RunPublished is Run for an issuer that an earlier process has set up.
func RunPublished(t *testing.T, test func(*testing.T, *Env)) {
	t.Helper()
	Run(t, func(t *testing.T, env *Env) {
		t.Helper()
		if result := env.NewProcess().Apply(t.Context(), nil); !result.Ready {
			t.Fatalf("the first pass failed: %v", result.Err())
		}
		env.Writes = nil
		test(t, env)
	})
}

// NewProcess returns the Reconciler of an irsad that has just started, and remembers nothing.
func (e *Env) NewProcess() *reconcile.Reconciler {
	document := func(path string) store.Document {
		if path == issuer.DiscoveryPath {
			return e.Discovery
		}
		return e.JWKS
	}
	return reconcile.New(reconcile.Options{
		Location:  publisher.Location{Issuer: testkeys.Must(issuer.New(IssuerURL, "keys.json"))},
		Sources:   source.Sources{Cluster: e.Cluster},
		Publisher: &folder.Publisher{Document: document},
		Registrar: e.IAM,
		ConfigMap: e.ConfigMap,
		Web:       readback.Client{Internet: e.Web},
		Storage:   state.Storage{Ledger: e.Ledger},
		Retention: ledger.Retention(Retention),
		Audiences: []string{"sts.amazonaws.com"},
	})
}

// AdvanceClock moves the fake clock forward, and returns at once.
func (*Env) AdvanceClock(by time.Duration) { time.Sleep(by) }

// WantPublished fails the test unless the stored JWKS has exactly these keys.
func (e *Env) WantPublished(want ...keys.Key) {
	e.t.Helper()
	got, _ := keys.ParseJWKS(e.JWKS.Data()) // A JWKS that is missing or empty has no keys.
	if !got.Equal(testkeys.Set(want...)) {
		e.t.Errorf("the JWKS has the keys %s, want %s", got, testkeys.Set(want...))
	}
}

// WantWrites fails the test unless exactly these writes were made since the last call, separated by ", ".
func (e *Env) WantWrites(want string) {
	e.t.Helper()
	if got := strings.Join(e.Writes, ", "); got != want {
		e.t.Errorf("the writes were %q, want %q", got, want)
	}
	e.Writes = nil
}

// A Document is a store.Document whose writes appear in Env.Writes.
type Document struct {
	// BeforeWrite, if set, runs before each write, and fails that write by returning an error.
	BeforeWrite func() error

	storetest.Memory
	env *Env
}

func (e *Env) newDocument(name string) *Document {
	return &Document{Memory: storetest.Memory{Name: name}, env: e}
}

// Swap implements store.Blob.
func (d *Document) Swap(ctx context.Context, seen store.Snapshot, data []byte) error {
	if d.BeforeWrite != nil {
		if err := d.BeforeWrite(); err != nil {
			return err
		}
	}
	if err := d.Memory.Swap(ctx, seen, data); err != nil {
		return err
	}
	d.env.Writes = append(d.env.Writes, "write "+d.Name)
	return nil
}

// Delete implements store.Document.
func (d *Document) Delete(ctx context.Context) error {
	d.env.Writes = append(d.env.Writes, "delete "+d.Name)
	return d.Memory.Delete(ctx)
}

// Data returns the content, or nil if there is none.
func (d *Document) Data() []byte { return testkeys.Must(d.Read(d.env.t.Context())).Data }

// Set replaces the content behind irsad's back. nil deletes it.
func (d *Document) Set(data []byte) {
	d.env.t.Helper()
	err := d.Memory.Delete(d.env.t.Context())
	if err == nil && data != nil {
		err = store.Put(d.env.t.Context(), &d.Memory, data)
	}
	if err != nil {
		d.env.t.Fatal(err)
	}
}

// Web implements readback.Internet, as a web server that offers the stored documents.
type Web struct {
	// Err fails each request.
	Err error
	// CachedJWKS, if set, is served in place of the stored JWKS. The discovery document then counts as cached too.
	CachedJWKS []byte

	env *Env
}

// Get implements readback.Internet. It answers any URL with the JWKS.
func (w *Web) Get(context.Context, string) (issuer.Answer, error) {
	body := w.env.JWKS.Data()
	if w.CachedJWKS != nil {
		body = w.CachedJWKS
	}
	switch {
	case w.Err != nil:
		return issuer.Answer{}, w.Err
	case body == nil:
		return issuer.Answer{Status: http.StatusNotFound}, nil
	}
	return issuer.Answer{Status: http.StatusOK, Body: body}, nil
}

// Fetch implements readback.Internet.
func (w *Web) Fetch(ctx context.Context, iss issuer.Issuer, _ issuer.Trust) (issuer.Published, error) {
	answer, err := w.Get(ctx, iss.JWKSURL())
	if err != nil {
		return issuer.Published{}, err
	}
	hasDiscovery := w.CachedJWKS != nil || w.env.Discovery.Data() != nil
	if answer.Status != http.StatusOK || !hasDiscovery {
		return issuer.Published{}, &issuer.StatusError{URL: iss.DiscoveryURL(), Status: http.StatusNotFound}
	}
	published, err := keys.ParseJWKS(answer.Body)
	return issuer.Published{JWKSURL: iss.JWKSURL(), Keys: published}, err
}
