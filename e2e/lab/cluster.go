package lab

import (
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
)

// DefaultIssuer is kubeadm's.
const DefaultIssuer = "https://kubernetes.default.svc.cluster.local"

// The bearer tokens that every cluster takes. The user "limited" has no role.
const (
	AdminToken   = "lab-admin-token"
	LimitedToken = "lab-limited-token"
)

func (l *Lab) startEtcd() string {
	client, peer := "http://"+FreeAddress(), "http://"+FreeAddress()
	l.Start(l.Env(), "etcd", "--data-dir", l.Dir(), "--listen-client-urls", client, "--advertise-client-urls", client,
		"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default="+peer,
	).awaitOK(Direct, client+"/health")
	return client
}

// A Cluster is a kube-apiserver with storage of its own.
type Cluster struct {
	*Process
	URL string
	// Kubeconfig is an administrator's.
	Kubeconfig string
	Key        *SigningKey

	lab       *Lab
	transport *http.Transport
}

// NewCluster starts one that signs with key, as the first of issuers.
func (l *Lab) NewCluster(key *SigningKey, issuers ...string) *Cluster {
	address := FreeAddress()
	host, port, _ := net.SplitHostPort(address)
	certFile, keyFile := l.CA.IssueFiles(host)
	tokens := AdminToken + ",admin,1,system:masters\n" + LimitedToken + ",limited,2\n"
	args := []string{
		"--etcd-servers=" + l.etcd(), "--etcd-prefix=/" + rand.Text(),
		"--bind-address=" + host, "--advertise-address=" + host, "--secure-port=" + port, "--endpoint-reconciler-type=none",
		"--tls-cert-file=" + certFile, "--tls-private-key-file=" + keyFile, "--cert-dir=" + l.Dir(),
		"--token-auth-file=" + l.File("tokens.csv", []byte(tokens)), "--authorization-mode=RBAC",
		"--service-cluster-ip-range=10.96.0.0/24", "--enable-priority-and-fairness=false",
		"--service-account-key-file=" + key.PublicFile, "--service-account-signing-key-file=" + key.PrivateFile,
	}
	for _, issuer := range issuers {
		args = append(args, "--service-account-issuer="+issuer)
	}
	c := &Cluster{
		Process: l.Start(l.Env(), "kube-apiserver", args...), URL: "https://" + address, Key: key,
		lab: l, transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: l.CA.Pool()}},
	}
	c.Kubeconfig = l.Kubeconfig(c.URL, "token: "+AdminToken)
	c.awaitOK(&http.Client{Transport: c.transport}, c.URL+"/readyz")
	check(c.Await("the system namespaces", func() bool { return c.Kubectl("get", "namespace", "default", "kube-system").Code == 0 }))
	return c
}

// Kubeconfig writes one whose context is "lab". user is one line of YAML.
func (l *Lab) Kubeconfig(server, user string) string {
	return l.File("kubeconfig", fmt.Appendf(nil, `apiVersion: v1
kind: Config
current-context: lab
contexts: [{name: lab, context: {cluster: lab, user: lab}}]
clusters: [{name: lab, cluster: {server: %q, certificate-authority: %q}}]
users: [{name: lab, user: {%s}}]
`, server, l.CA.File, user))
}

// Kubectl runs it as the administrator.
func (c *Cluster) Kubectl(args ...string) Result {
	return Run(append(c.lab.Env(), "KUBECONFIG="+c.Kubeconfig), "kubectl", args...)
}

// MustKubectl returns the trimmed output of a command that has to succeed.
func (c *Cluster) MustKubectl(args ...string) string {
	result := c.Kubectl(args...)
	if result.Code != 0 {
		panic(result)
	}
	return strings.TrimSpace(result.Stdout)
}

// A Door is one test's own way to a cluster, which counts writes and can be shut.
type Door struct {
	URL, Kubeconfig string
	Writes          atomic.Int32
	Shut            atomic.Bool
}

// NewDoor returns an open one.
func (c *Cluster) NewDoor() *Door {
	door := &Door{}
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(c.URL)))
	proxy.Transport, proxy.ErrorLog = c.transport, silent
	door.URL = "https://" + c.lab.Serve(new(c.lab.CA.Issue("127.0.0.1")), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if door.Shut.Load() {
			panic(http.ErrAbortHandler)
		}
		if r.Method != http.MethodGet {
			door.Writes.Add(1)
		}
		proxy.ServeHTTP(w, r)
	}))
	door.Kubeconfig = c.lab.Kubeconfig(door.URL, "token: "+AdminToken)
	return door
}
