package e2e

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/irsad/irsad/e2e/lab"
)

// inOwnNetwork runs the test again in a network namespace, and reports whether this is that second run.
func inOwnNetwork(t *testing.T, addresses ...string) bool {
	t.Helper()
	return inOwnNetworkWith(t, func() []string { return nil }, addresses...)
}

// inOwnNetworkWith calls prepare while there is a network still. That returns further variables for the second run.
func inOwnNetworkWith(t *testing.T, prepare func() (env []string), addresses ...string) bool {
	t.Helper()
	if os.Getenv(builtBinaryEnv) != "" {
		lab.SetUpLoopback(addresses...)
		return true
	}
	needs(t, "etcd", "kube-apiserver", "kubectl", "helm", lab.UserNamespaces)
	cmd := lab.CommandInNetworkNamespace(t.Context(), must(os.Executable()), "-test.run=^"+t.Name()+"$", "-test.v")
	cmd.Env = slices.Concat(theLab.Env(), []string{builtBinaryEnv + "=" + binary}, prepare())
	if output, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(output), "--- PASS") {
		t.Errorf("%v\n%s", err, output)
	}
	return false
}

func behindLoadBalancer(t *testing.T, cluster *lab.Cluster) *scenario {
	t.Helper()
	kubeconfig := theLab.Kubeconfig(theLab.LoadBalance(cluster.URL), "token: "+lab.AdminToken)
	return &scenario{T: t, program: binary, env: theLab.Env(), settings: []string{"--kubeconfig", kubeconfig}}
}

// checkListsBoth requires the key of first, and the one that only the server at 192.0.2.2 has.
func (s *scenario) checkListsBoth(first *lab.Cluster, odd *lab.SigningKey) {
	s.Helper()
	s.irsad("keys", "list").succeeds("https://192.0.2.2:6443 lists "+odd.ID, first.URL+" lists "+first.Key.ID)
	equal(s.T, "keys", decode[jwks](s.T, s.irsad("render", "jwks").succeeds().Stdout).ids(), sorted(first.Key.ID, odd.ID))
}

// TestReplicasAreFoundThroughTheEndpointSlice writes the slice itself, and plays the second server. A long test has two real ones.
func TestReplicasAreFoundThroughTheEndpointSlice(t *testing.T) {
	// An EndpointSlice refuses 127.0.0.0/8.
	if !inOwnNetwork(t, "192.0.2.1", "192.0.2.2") {
		return
	}
	first := theLab.NewStoppedCluster("192.0.2.1:6443", theLab.NewECKey(), lab.DefaultIssuer)
	first.Restart()
	const slices = "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices"
	first.MustCall(http.MethodPost, slices, `{"metadata":{"name":"kubernetes"},"addressType":"IPv4","ports":[{"name":"https","port":6443}]}`)
	announce := func(endpoints string) {
		first.MustCall(http.MethodPatch, slices+"/kubernetes", `{"endpoints":[`+endpoints+`]}`)
	}
	announce(`{"addresses":["192.0.2.1"]},{"addresses":["192.0.2.2"]}`)

	s := behindLoadBalancer(t, first)
	odd := theLab.NewECKey()
	var requests atomic.Int32
	serveAs := func(names ...string) *httptest.Server {
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			requests.Add(1)
			if r.URL.Path != "/openid/v1/jwks" {
				answer := first.Call(r.Method, r.URL.RequestURI(), string(must(io.ReadAll(r.Body))))
				w.Header().Set("Content-Type", "application/json")
				w.WriteHeader(answer.Status)
				fmt.Fprint(w, answer.Body)
				return
			}
			fmt.Fprint(w, *s.jwksOf(odd))
		}))
		server.Listener = must(new(net.ListenConfig).Listen(context.Background(), "tcp", "192.0.2.2:6443"))
		server.TLS = &tls.Config{Certificates: []tls.Certificate{theLab.CA.Issue(names...)}}
		server.Config.ErrorLog = log.New(io.Discard, "", 0)
		server.StartTLS()
		return server
	}
	replica := serveAs("kubernetes.default.svc")
	s.checkListsBoth(first, odd)
	replica.Close()

	// Whoever can edit the slice may point it at a node, whose certificate the cluster's CA has signed too.
	requests.Store(0)
	defer serveAs("192.0.2.2", "127.0.0.1", "localhost", "node-2").Close()
	s.irsad("keys", "list").succeeds("some API servers were not checked", "not kubernetes.default.svc").neverShows(odd.ID)
	equal(t, "requests that the node got", requests.Load(), 0)

	announce(`{"addresses":["192.0.2.2"]}`)
	s.with("--listen", lab.FreeAddress(), "--issuer-url", "https://127.0.0.1:1", "--no-iam", "--no-configmap")
	s.irsad("status").fails("1 from api-server (replicas not checked: cannot reach the API server https://192.0.2.2:6443")
}
