package lab

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
)

// DefaultIssuer is the service-account issuer that kubeadm sets.
const DefaultIssuer = "https://kubernetes.default.svc.cluster.local"

// Every cluster accepts these bearer tokens. The user "limited" has no role.
const (
	AdminToken   = "lab-admin-token"
	LimitedToken = "lab-limited-token"
)

// noEarlyCollection lets an API server start without collecting garbage, as its start allocates less than this limit.
var noEarlyCollection = []string{"GOGC=off", "GOMEMLIMIT=600MiB"}

func (l *Lab) startEtcd() string {
	client, peer := "http://"+FreeAddress(), "http://"+FreeAddress()
	l.Start(l.ToolEnv(), "etcd", "--unsafe-no-fsync", "--data-dir", l.Dir(),
		"--listen-client-urls", client, "--advertise-client-urls", client,
		"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default="+peer,
	).awaitOK(Direct, client+"/health")
	return client
}

// Etcd returns the URL of the lab's etcd, for an API server that a test starts itself.
func (l *Lab) Etcd() string { return l.etcd() }

// A Cluster is one kube-apiserver. It has storage of its own in etcd, unless it is a replica.
type Cluster struct {
	*Process
	URL string
	// Kubeconfig is the path of an administrator's kubeconfig.
	Kubeconfig string
	// Key signs the tokens. A change to it, or to any field below, takes effect at the next Restart.
	Key *SigningKey
	// Accepted are further keys whose tokens the server accepts.
	Accepted []*SigningKey
	Issuers  []string
	// Audiences default to the issuers.
	Audiences []string
	// PublishesEndpoint makes the server enter its address in the EndpointSlice "kubernetes". The address must not be a loopback one.
	PublishesEndpoint bool
	// Flags are passed after the lab's own flags, and so override them.
	Flags []string
	// Env is the server's environment.
	Env []string

	lab    *Lab
	prefix string
	// kubectlCache saves each kubectl from fetching the discovery and OpenAPI documents again.
	kubectlCache string
	transport    *http.Transport
}

// NewCluster starts an API server that signs with key, as the first of issuers.
func (l *Lab) NewCluster(key *SigningKey, issuers ...string) *Cluster {
	c := l.NewStoppedCluster(FreeAddress(), key, issuers...)
	c.Restart()
	return c
}

// NewStoppedCluster returns an API server that a test can configure before it starts it with Restart.
func (l *Lab) NewStoppedCluster(address string, key *SigningKey, issuers ...string) *Cluster {
	return &Cluster{
		URL: "https://" + address, Kubeconfig: l.Kubeconfig("https://"+address, "token: "+AdminToken), Key: key, Issuers: issuers,
		Env: append(l.ToolEnv(), noEarlyCollection...), lab: l, prefix: rand.Text(), kubectlCache: l.Dir(),
		transport: &http.Transport{MaxIdleConnsPerHost: 16, TLSClientConfig: &tls.Config{RootCAs: l.CA.Pool()}},
	}
}

// UseCertificate makes the server use an installer's certificate from the next Restart on. The certificate must name the
// server's address.
func (c *Cluster) UseCertificate(caFile, certFile, keyFile string) {
	c.Flags = append(c.Flags, "--tls-cert-file="+certFile, "--tls-private-key-file="+keyFile)
	c.transport.TLSClientConfig.RootCAs = x509.NewCertPool()
	c.transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(must(os.ReadFile(caFile)))
	c.MustKubectl("config", "set-cluster", "lab", "--certificate-authority", caFile, "--embed-certs")
}

// NewReplica starts another server of the same cluster.
func (c *Cluster) NewReplica(address string, key *SigningKey) *Cluster {
	replica := c.lab.NewStoppedCluster(address, key, c.Issuers...)
	replica.prefix = c.prefix
	replica.PublishesEndpoint = c.PublishesEndpoint
	replica.Restart()
	return replica
}

// Restart starts the server, after killing it if it runs, and returns when it is ready.
func (c *Cluster) Restart() {
	if c.Process != nil {
		c.Kill()
	}
	l := c.lab
	host, port, _ := net.SplitHostPort(strings.TrimPrefix(c.URL, "https://"))
	certFile, keyFile := l.CA.IssueFiles(host, "127.0.0.1", "kubernetes.default.svc")
	tokens := AdminToken + ",admin,1,system:masters\n" + LimitedToken + ",limited,2\n"
	args := []string{
		"--etcd-servers=" + l.etcd(), "--etcd-prefix=/" + c.prefix,
		"--bind-address=" + host, "--advertise-address=" + host, "--secure-port=" + port,
		"--tls-cert-file=" + certFile, "--tls-private-key-file=" + keyFile, "--cert-dir=" + l.Dir(),
		"--token-auth-file=" + l.File("tokens.csv", []byte(tokens)), "--authorization-mode=RBAC",
		"--service-cluster-ip-range=10.96.0.0/24", "--enable-priority-and-fairness=false",
		// These three stop periodic calls to etcd, which serve only metrics and the size of its database.
		"--etcd-count-metric-poll-period=0", "--etcd-db-metric-poll-interval=0", "--etcd-compaction-interval=0",
		"--feature-gates=MutatingAdmissionPolicy=true", "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
		"--service-account-key-file=" + l.File("sa.pub", c.PublicKeys()), "--service-account-signing-key-file=" + c.Key.PrivateFile,
	}
	if !c.PublishesEndpoint {
		args = append(args, "--endpoint-reconciler-type=none")
	}
	if len(c.Audiences) > 0 {
		args = append(args, "--api-audiences="+strings.Join(c.Audiences, ","))
	}
	for _, issuer := range c.Issuers {
		args = append(args, "--service-account-issuer="+issuer)
	}
	c.Process = l.Start(c.Env, "kube-apiserver", append(args, c.Flags...)...)
	c.awaitOK(&http.Client{Transport: c.transport}, c.URL+"/readyz")
	for _, name := range []string{"default", "kube-system"} {
		check(c.Await("the namespace "+name, func() bool {
			return c.Call(http.MethodGet, "/api/v1/namespaces/"+name, "").Status == http.StatusOK
		}))
	}
}

// PublicKeys returns the content of the server's key file.
func (c *Cluster) PublicKeys() []byte {
	content := must(os.ReadFile(c.Key.PublicFile))
	for _, key := range c.Accepted {
		content = append(content, key.PublicPEM...)
	}
	return content
}

// Kubeconfig writes a kubeconfig whose context is "lab", and returns its path. The user is one line of YAML.
func (l *Lab) Kubeconfig(server, user string) string {
	return l.File("kubeconfig", fmt.Appendf(nil, `apiVersion: v1
kind: Config
current-context: lab
contexts: [{name: lab, context: {cluster: lab, user: lab}}]
clusters: [{name: lab, cluster: {server: %q, certificate-authority: %q}}]
users: [{name: lab, user: {%s}}]
`, server, l.CA.File, user))
}

// Kubectl runs kubectl as the administrator.
func (c *Cluster) Kubectl(args ...string) Result {
	return Run(append(c.lab.ToolEnv(), "KUBECONFIG="+c.Kubeconfig, "KUBECACHEDIR="+c.kubectlCache), "kubectl", args...)
}

// MustKubectl returns the trimmed output of a command that has to succeed.
func (c *Cluster) MustKubectl(args ...string) string {
	result := c.Kubectl(args...)
	if result.Code != 0 {
		panic(result)
	}
	return strings.TrimSpace(result.Stdout)
}

// Call sends a request as the administrator, which is much quicker than kubectl. A PATCH is a merge patch.
func (c *Cluster) Call(method, path, body string) Response {
	return c.CallAs(AdminToken, method, path, body)
}

// MustCall returns the body of the response to a Call that has to succeed.
func (c *Cluster) MustCall(method, path, body string) string {
	response := c.Call(method, path, body)
	if response.Status/100 != 2 {
		panic(fmt.Sprintf("%s %s: %d %s", method, path, response.Status, response.Body))
	}
	return response.Body
}

// CallAs is Call with another bearer token.
func (c *Cluster) CallAs(token, method, path, body string) Response {
	request := must(http.NewRequestWithContext(context.Background(), method, c.URL+path, strings.NewReader(body)))
	request.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}}
	if method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/merge-patch+json")
	}
	return send(&http.Client{Transport: c.transport, Timeout: waitTimeout}, request)
}

// CreateNamespace creates a namespace that must not exist yet.
func (c *Cluster) CreateNamespace(name string) {
	c.MustCall(http.MethodPost, "/api/v1/namespaces", fmt.Sprintf(`{"metadata":{"name":%q}}`, name))
}

// CreateServiceAccount creates a ServiceAccount that must not exist yet.
func (c *Cluster) CreateServiceAccount(namespace, name string) {
	c.MustCall(http.MethodPost, "/api/v1/namespaces/"+namespace+"/serviceaccounts", fmt.Sprintf(`{"metadata":{"name":%q}}`, name))
}

// Token returns a ServiceAccount's token that this very server has signed, or "" if the server is down.
// If audience is "", the token has the API server's own audiences.
func (c *Cluster) Token(namespace, name, audience string) string {
	body := `{"spec":{}}`
	if audience != "" {
		body = fmt.Sprintf(`{"spec":{"audiences":[%q]}}`, audience)
	}
	var answer struct{ Status struct{ Token string } }
	response := c.Call(http.MethodPost, "/api/v1/namespaces/"+namespace+"/serviceaccounts/"+name+"/token", body)
	if json.Unmarshal([]byte(response.Body), &answer) != nil {
		return ""
	}
	return answer.Status.Token
}
