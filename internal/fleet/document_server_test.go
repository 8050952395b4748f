package fleet

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"golang.org/x/time/rate"

	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/issuer"
	"github.com/irsad/irsad/keys"
)

// newServedFixture takes only the given names for those of watched Clusters. Nothing binds the address in --listen.
func newServedFixture(t *testing.T, watched ...kube.ObjectName) *fixture {
	t.Helper()
	f := newFixture(t, "--listen", "127.0.0.1:8443", "--plain-http")
	f.controller.documents.isCluster = func(name kube.ObjectName) bool { return slices.Contains(watched, name) }
	return f
}

func (f *fixture) wantStatus(path string, want int) {
	f.t.Helper()
	if got, _ := f.get(path); got != want {
		f.t.Errorf("%s answers %d, want %d", path, got, want)
	}
}

func TestServerRoutesByNamespaceAndName(t *testing.T) {
	members := []kube.ObjectName{prod, staging, otherProd}
	f := newServedFixture(t, members...)
	keyOf := map[kube.ObjectName]keys.Set{}
	for _, name := range members {
		keyOf[name] = f.addPublished(name)
	}
	for name, key := range keyOf {
		f.wantKeys(name, key)
		f.wantStatus("/issuers/"+name.String()+"/"+issuer.DiscoveryPath, http.StatusOK)
	}
	for _, path := range []string{
		"/issuers/" + issuer.DiscoveryPath,
		"/issuers/team-a/" + issuer.DiscoveryPath,
		"/issuers/team-a/prod",
		"/issuers/team-a/prod/ledger.json",
		"/issuers/Team-A/prod/" + issuer.DiscoveryPath,
		"/issuers/team-b/staging/" + issuer.DiscoveryPath,
	} {
		f.wantStatus(path, http.StatusNotFound)
	}
}

func TestServerHasKeysFromTheFirstPassUntilTheTeardown(t *testing.T) {
	f := newServedFixture(t, prod)
	f.wantStatus(f.jwksPath(prod), http.StatusServiceUnavailable)
	f.addPublished(prod)
	f.edit(prod, deleteMachines)
	f.turn(prod)
	f.wantKeys(prod, keys.Set{})
}

func TestServerNeedsALedgerAndNoCluster(t *testing.T) {
	f := newServedFixture(t)
	f.wantStatus(f.jwksPath(prod), http.StatusNotFound)
	if f.controller.documents.lookUp(prod) != nil {
		t.Error("a request for an unknown name left an entry in memory")
	}
	f.addPublished(prod)
}

func TestServerLimitsOnlyRequestsForUnknownNames(t *testing.T) {
	f := newServedFixture(t, prod)
	f.controller.documents.unknownNameLimiter = rate.NewLimiter(0, 1) // This allows one request in all.
	f.wantStatus(f.jwksPath(staging), http.StatusNotFound)
	f.wantStatus(f.jwksPath(staging), http.StatusTooManyRequests)
	f.addPublished(prod)
}

func TestServerForgetsOnlyADeletedCluster(t *testing.T) {
	f := newServedFixture(t)
	key := f.addPublished(prod)
	must(t, os.RemoveAll(filepath.Join(f.dir, "state")))
	const wasDeleted = true
	f.controller.documents.forget(prod, !wasDeleted)
	f.controller.documents.invalidate(prod)
	f.wantKeys(prod, key)
	f.controller.documents.forget(prod, wasDeleted)
	f.wantStatus(f.jwksPath(prod), http.StatusNotFound)
}
