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
	"strings"
	"sync/atomic"
	"testing"

	"github.com/irsad/irsad/e2e/lab"
)

// inOwnNetwork runs the test again in a network namespace, and reports whether this is that second run.
func inOwnNetwork(t *testing.T, addresses ...string) bool {
	t.Helper()
	if os.Getenv(builtBinaryEnv) != "" {
		lab.SetUpLoopback(addresses...)
		return true
	}
	needs(t, "etcd", "kube-apiserver", "kubectl", "helm", lab.UserNamespaces)
	cmd := lab.CommandInNetworkNamespace(t.Context(), must(os.Executable()), "-test.run=^"+t.Name()+"$", "-test.v")
	cmd.Env = append(theLab.Env(), builtBinaryEnv+"="+binary)
	if output, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(output), "--- PASS") {
		t.Errorf("%v\n%s", err, output)
	}
	return false
}

func TestReplicasAreFoundThroughTheEndpointSlice(t *testing.T) {
	// An EndpointSlice refuses 127.0.0.0/8.
	if !inOwnNetwork(t, "192.0.2.1", "192.0.2.2") {
		return
	}
	first := theLab.NewStoppedCluster("192.0.2.1:6443", theLab.NewRSAKey(), lab.DefaultIssuer)
	first.PublishesEndpoint = true
	first.Restart()
	odd := first.NewReplica("192.0.2.2:6443", theLab.NewECKey())
	s := &scenario{
		T: t, program: binary, env: theLab.Env(), settings: []string{
			"--kubeconfig", theLab.Kubeconfig(theLab.LoadBalance(first.URL), "token: "+lab.AdminToken),
		},
	}
	addresses := func() string {
		return first.Kubectl("get", "endpointslice", "kubernetes", "-o", "jsonpath={.endpoints[*].addresses[0]}").Stdout
	}
	equal(t, "both are announced", lab.Eventually(func() bool { return addresses() == "192.0.2.1 192.0.2.2" }), true)

	s.irsad("keys", "list").succeeds(odd.URL+" lists "+odd.Key.ID, first.URL+" lists "+first.Key.ID)
	equal(t, "keys", decode[jwks](t, s.irsad("render", "jwks").succeeds().Stdout).ids(), sorted(first.Key.ID, odd.Key.ID))

	// Whoever can edit the slice may point it at a node, whose certificate the cluster's CA has signed too.
	odd.Kill()
	first.PublishesEndpoint = false
	first.Restart()
	announce := func(endpoints string) {
		first.MustKubectl("patch", "endpointslice", "kubernetes", "--type=merge", "-p", `{"endpoints":[`+endpoints+`]}`)
	}
	announce(`{"addresses":["192.0.2.1"]},{"addresses":["192.0.2.2"]}`)
	var requests atomic.Int32
	node := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		fmt.Fprint(w, *s.jwksOf(odd.Key))
	}))
	node.Listener = must(new(net.ListenConfig).Listen(context.Background(), "tcp", "192.0.2.2:6443"))
	node.TLS = &tls.Config{Certificates: []tls.Certificate{theLab.CA.Issue("192.0.2.2", "127.0.0.1", "localhost", "node-2")}}
	node.Config.ErrorLog = log.New(io.Discard, "", 0)
	node.StartTLS()
	defer node.Close()
	s.irsad("keys", "list").succeeds("some API servers were not checked", "not kubernetes.default.svc").neverShows(odd.Key.ID)
	equal(t, "requests that the node got", requests.Load(), 0)

	announce(`{"addresses":["192.0.2.2"]}`)
	s.with("--listen", lab.FreeAddress(), "--issuer-url", "https://127.0.0.1:1", "--no-iam", "--no-configmap")
	s.irsad("status").fails("1 from api-server (replicas not checked: cannot reach the API server https://192.0.2.2:6443")
}
