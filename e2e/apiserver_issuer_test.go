package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/iam"

	"github.com/irsad/irsad/e2e/lab"
	"github.com/irsad/irsad/e2e/sts"
)

const apiServerHost = "api.example.com"

// An apiServerIssuer is an API server with kubeadm's certificates and what `render apiserver-issuer` adds.
type apiServerIssuer struct {
	*scenario
	cluster         *lab.Cluster
	dir, kubeadmCfg string
	ca              *x509.Certificate
	// outside is an anonymous caller that trusts the cluster's CA.
	outside *http.Client
}

// newAPIServerIssuer prepares the server's files and flags. The test still has to start it, and to apply the RBAC binding.
func newAPIServerIssuer(t *testing.T) *apiServerIssuer {
	t.Helper()
	api := &apiServerIssuer{scenario: newScenario(t, slices.Concat(kubernetes, []string{"kubeadm", "openssl", "minio"})...), dir: theLab.Dir()}
	api.issuer = "https://" + apiServerHost
	api.with("--issuer-url", api.issuer)
	api.kubeadmCfg = theLab.File("kubeadm.yaml", []byte(`apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint: {advertiseAddress: 192.0.2.1}
nodeRegistration: {name: node, criSocket: "unix:///nonexistent"}
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: v1.34.3
apiServer: {certSANs: [127.0.0.1]}
certificatesDir: `+api.dir))
	api.kubeadm("init", "phase", "certs", "ca")
	api.kubeadm("init", "phase", "certs", "apiserver")
	block, _ := pem.Decode(read(api.file("ca.crt")))
	api.ca = must(x509.ParseCertificate(block.Bytes))
	roots := x509.NewCertPool()
	roots.AddCert(api.ca)
	api.outside = api.WebTrusting(roots)

	replaceFile(t, api.file("irsad-authentication.yaml"), []byte(api.part("authentication")))
	api.shell(api.part("certificate"))
	address := lab.FreeAddress()
	api.cluster = theLab.NewStoppedCluster(address, theLab.NewECKey())
	api.cluster.UseCertificate(api.file("ca.crt"), api.file("apiserver.crt"), api.file("apiserver.key"))
	api.cluster.Flags = append(api.cluster.Flags, strings.Fields(api.part("flags"))...)
	api.env = append(api.env, "KUBECONFIG="+api.cluster.Kubeconfig)
	api.Route(apiServerHost, address) // This stands for the TCP listener on port 443.
	return api
}

func (api *apiServerIssuer) file(name string) string { return filepath.Join(api.dir, name) }

func (api *apiServerIssuer) kubeadm(args ...string) {
	api.Helper()
	outcome{lab.Run(api.env, "kubeadm", append(args, "--config", api.kubeadmCfg)...), api.T}.succeeds()
}

func (api *apiServerIssuer) part(name string) string {
	api.Helper()
	return api.irsad("render", "apiserver-issuer", "--pki-dir", api.dir, "--part", name).succeeds().Stdout
}

func (api *apiServerIssuer) start(issuers ...string) {
	api.cluster.Issuers = issuers
	api.cluster.Restart()
	api.Cleanup(api.cluster.Kill)
}

func (api *apiServerIssuer) bind() {
	api.cluster.MustKubectl("apply", "-f", theLab.File("rbac.yaml", []byte(api.part("rbac"))))
}

func (api *apiServerIssuer) await(what string, holds func() bool) {
	api.Helper()
	if err := api.cluster.Await(what, holds); err != nil {
		api.Fatal(err)
	}
}

// awaitChain returns once the server has reloaded its certificate file.
func (api *apiServerIssuer) awaitChain() {
	api.Helper()
	want := must(tls.LoadX509KeyPair(api.file("irsad-issuer.crt"), api.file("irsad-issuer.key"))).Certificate
	dialer := tls.Dialer{Config: &tls.Config{ServerName: apiServerHost, InsecureSkipVerify: true}} //nolint:gosec // The chain is compared.
	api.await("it serves the new chain", func() bool {
		conn := must(dialer.DialContext(api.Context(), "tcp", strings.TrimPrefix(api.cluster.URL, "https://"))).(*tls.Conn)
		defer conn.Close()
		return slices.EqualFunc(conn.ConnectionState().PeerCertificates, want,
			func(sent *x509.Certificate, der []byte) bool { return slices.Equal(sent.Raw, der) })
	})
}

// isRefused checks that apply and doctor suggest the same fix, and that nothing was registered.
func (api *apiServerIssuer) isRefused(cause, check, fix string) {
	api.Helper()
	api.irsad("apply").fails(cause, fix)
	contains(api.T, api.doctor("--kubeconfig", api.cluster.Kubeconfig).of(check).Fix, fix)
	api.wroteNothing()
	equal(api.T, "the ConfigMap",
		api.cluster.Call(http.MethodGet, "/api/v1/namespaces/default/configmaps/boilerplate-oidc-trust-policy", "").Status, http.StatusNotFound)
}

func TestAPIServerAsIssuer(t *testing.T) {
	api := newAPIServerIssuer(t)

	// The cluster is running, and has had the first rolling restart of its migration.
	api.start(lab.DefaultIssuer, api.issuer)
	for _, name := range []string{"default", "api"} {
		api.cluster.Call(http.MethodPost, "/api/v1/namespaces/default/serviceaccounts", `{"metadata":{"name":"`+name+`"}}`)
	}
	migrate := []string{"migrate", "--distro", "other", "--api-server", api.cluster.URL, "-o", "json"}
	api.irsad(migrate...).succeeds(`"step": "publish"`, "--part rbac")
	api.irsad("apply").fails("403 Forbidden", "--part rbac")
	api.bind()
	api.await("the binding counts", func() bool { return lab.Get(api.outside, api.issuer+"/openid/v1/jwks").Status == http.StatusOK })
	api.irsad("apply").fails("names the issuer", "irsad migrate")
	api.irsad(migrate...).succeeds(`"step": "sign"`)
	api.start(api.issuer, lab.DefaultIssuer)

	api.checkFaultyChains()
	api.checkOtherHostingGetsNoTrust()
	api.irsad("apply", "--no-cluster", "--key", api.cluster.Key.PublicFile).fails("looks like a cluster's CA", "--issuer-ca")
	api.wroteNothing()
	contains(t, api.doctor("--kubeconfig", api.cluster.Kubeconfig).of("provider.exists").Fix, "--thumbprint-list "+sts.Thumbprint(api.ca))

	api.irsad("apply").succeeds("Done: 2 changes made").neverSays("Warning")
	equal(t, "thumbprints", api.provider().Thumbprints, []string{sts.Thumbprint(api.ca)})
	template := api.cluster.MustKubectl("get", "configmap",
		"boilerplate-oidc-trust-policy", "-o", `jsonpath={.data.trust-policy-strict\.json}`)
	policy := strings.NewReplacer("${SERVICE_ACCOUNT_NAMESPACE}", "default", "${SERVICE_ACCOUNT_NAME}", "api").Replace(template)
	role := *must(api.IAM.CreateRole(t.Context(), &iam.CreateRoleInput{RoleName: new("api"), AssumeRolePolicyDocument: &policy})).Role.Arn
	token := api.cluster.Token("default", "api", "sts.amazonaws.com")
	verdict := func() string { return fmt.Sprint(api.exchange(api.STS, role, token)) }
	// No API server lists claims_supported, and only AWS can settle which reading is right.
	contains(t, verdict(), "the discovery document lacks a required member")
	api.STSWaivesClaims.Store(true)
	equal(t, "the stand-in's refusal", verdict(), "<nil>")
	contains(t, fmt.Sprint(api.exchange(api.STS, role, api.cluster.Token("default", "default", "sts.amazonaws.com"))), "AccessDenied")
	minio := api.NewMinIO(api.issuer, api.file("ca.crt"))
	t.Cleanup(minio.Kill)
	equal(t, "MinIO's refusal", fmt.Sprint(api.exchange(minio.STS, minio.RoleARN, token)), "<nil>")
	if err := api.exchange(minio.STS, minio.RoleARN, theLab.NewECKey().Sign(lab.Claims(token))); errorCode(err) == "" {
		t.Errorf("a stranger's key, at MinIO: want a refusal, got %v", err)
	}
	diagnosis := api.doctor("--token-file", theLab.File("token", []byte(token)), "--role-arn", role, "--kubeconfig", api.cluster.Kubeconfig)
	for _, id := range []string{"discovery.tls", "jwks.signature", "jwks.cluster-keys", "provider.thumbprint", "trust.policy"} {
		equal(t, id, diagnosis.of(id).Status, "pass")
	}
	contains(t, diagnosis.of("discovery.document").Detail, "never lists claims_supported")
	equal(t, "doctor's exchange", diagnosis.of("sts.exchange").Status, "pass")

	// kubeadm's renewal drops a CA that is appended to its own certificate, and leaves the rendered one.
	replaceFile(t, api.file("apiserver.crt"), append(read(api.file("apiserver.crt")), read(api.file("ca.crt"))...))
	api.kubeadm("certs", "renew", "apiserver", "--kubeconfig", api.cluster.Kubeconfig)
	equal(t, "certificates in kubeadm's renewed file", strings.Count(string(read(api.file("apiserver.crt"))), "BEGIN"), 1)
	equal(t, "the stand-in's refusal", verdict(), "<nil>")
	api.shell(api.part("certificate"))
	api.awaitChain()
	equal(t, "the stand-in's refusal", verdict(), "<nil>")
	api.irsad("apply").succeeds("no changes made")

	api.checkAnonymousReach()
	api.cluster.Kill()
	contains(t, verdict(), "Couldn't retrieve verification key", "connection refused")
}

func (api *apiServerIssuer) checkFaultyChains() {
	file := api.file("irsad-issuer.crt")
	leaf, _ := pem.Decode(read(file))
	replaceFile(api.T, file, pem.EncodeToMemory(leaf))
	api.awaitChain()
	api.isRefused("without the CA's", "discovery.tls", "--part certificate")
	api.irsad("apply", "--issuer-ca", api.file("ca.crt")).fails("without the CA's")
	api.shell(api.part("certificate"))
	api.awaitChain()

	// The server has only kubeadm's certificate for any other name.
	unnamed := *api
	unnamed.scenario = api.another("--issuer-url", "https://other.example.com")
	api.Route("other.example.com", strings.TrimPrefix(api.cluster.URL, "https://"))
	unnamed.irsad("apply").fails("not other.example.com", "--part certificate")
	contains(api.T, unnamed.doctor().of("discovery.tls").Fix, "--part certificate")
}

// checkOtherHostingGetsNoTrust has a web server host exact copies of the documents, under a certificate from the cluster's CA.
func (api *apiServerIssuer) checkOtherHostingGetsNoTrust() {
	chain := must(tls.LoadX509KeyPair(api.file("irsad-issuer.crt"), api.file("irsad-issuer.key")))
	api.Route(apiServerHost, theLab.Serve(&chain, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, api.cluster.Call(http.MethodGet, r.URL.Path, "").Body)
	})))
	api.irsad("apply").fails("untrusted certificate", "--issuer-ca")
	api.irsad("plan", "--issuer-ca", api.file("ca.crt")).succeeds("+ thumbprint " + sts.Thumbprint(api.ca))
	api.Route(apiServerHost, strings.TrimPrefix(api.cluster.URL, "https://"))
}

// checkAnonymousReach requests every path that the server lists, after RBAC has granted anonymous callers everything.
func (api *apiServerIssuer) checkAnonymousReach() {
	const clusterInfo = "/api/v1/namespaces/kube-public/configmaps/cluster-info"
	api.cluster.MustKubectl("create", "configmap", "-n", "kube-public", "cluster-info")
	equal(api.T, "cluster-info without kubeadm's own binding", lab.Get(api.outside, api.issuer+clusterInfo).Status, http.StatusForbidden)
	api.cluster.MustKubectl("create", "clusterrolebinding", "mistake", "--clusterrole", "cluster-admin", "--user", "system:anonymous")
	api.await("the mistake counts", func() bool { return lab.Get(api.outside, api.issuer+clusterInfo).Status == http.StatusOK })

	paths := slices.Concat(decode[struct{ Paths []string }](api.T, api.cluster.Call(http.MethodGet, "/", "").Body).Paths,
		[]string{"/", clusterInfo, "/api/v1/secrets", "/api/v1/namespaces/kube-public/configmaps", "/openid/v1/jwks/"})
	open := slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
		return lab.Get(api.outside, api.issuer+path).Status == http.StatusUnauthorized
	})
	api.Logf("tried %d paths", len(paths))
	equal(api.T, "paths that take anonymous callers", sorted(open...),
		sorted("/"+discoveryKey, "/openid/v1/jwks", "/livez", "/readyz", "/healthz", clusterInfo))
}
