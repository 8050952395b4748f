//go:build long

package e2e

import (
	"fmt"
	"net"
	"net/http"
	"path"
	"sync/atomic"
	"testing"
)

// TestTenantCannotHaveALinkLocalAddressCalled has both addresses on the loopback interface of a namespace of its own.
func TestTenantCannotHaveALinkLocalAddressCalled(t *testing.T) {
	const linkLocal, ordinary = "169.254.7.7", "192.0.2.7"
	if !inOwnNetworkWith(t, clusterAPISourcesEnv, linkLocal, ordinary) {
		return
	}
	f := newFleet(t)
	f.env = append(f.env, "NO_PROXY=127.0.0.1,"+linkLocal+","+ordinary)
	calls := map[string]*atomic.Int32{linkLocal: {}, ordinary: {}}
	for host, count := range calls {
		listener := must(new(net.ListenConfig).Listen(t.Context(), "tcp", host+":6443"))
		t.Cleanup(func() { _ = listener.Close() })
		go func() {
			for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
				count.Add(1)
				_ = conn.Close()
			}
		}()
	}
	m := f.member("a", "prod").withKey().create()
	m.withKubeconfig("https://"+linkLocal+":6443", "token: t").irsad("status").fails("link-local")

	// A real API server keeps such an address out of its EndpointSlice, but a tenant's server need not be real.
	announcer := theLab.Serve(new(theLab.CA.Issue("127.0.0.1")), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if path.Base(path.Dir(r.URL.Path)) != "endpointslices" {
			http.NotFound(w, r)
			return
		}
		fmt.Fprintf(w, `{"ports":[{"port":6443}],"endpoints":[{"addresses":[%q]},{"addresses":[%q]}]}`, linkLocal, ordinary)
	}))
	m.withKubeconfig("https://"+announcer, "token: t").irsad("status")
	equal(t, "calls of the link-local address", calls[linkLocal].Load(), 0)
	equal(t, "an ordinary address is called", calls[ordinary].Load() > 0, true)
}
