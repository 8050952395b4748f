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

const ownIssuerHost = "api.example.com"

// An ownIssuer is an API server with kubeadm's certificates and what `render apiserver-issuer` adds.
type ownIssuer struct {
	*scene
	cluster         *lab.Cluster
	dir, kubeadmCfg string
	ca              *x509.Certificate
	// outside is an anonymous caller that trusts the cluster's CA.
	outside *http.Client
}

// planOwnIssuer leaves out the binding, the issuers and the start.
func planOwnIssuer(t *testing.T) *ownIssuer {
	t.Helper()
	o := &ownIssuer{scene: newScene(t, slices.Concat(kubernetes, []string{"kubeadm", "openssl", "minio"})...), dir: theLab.Dir()}
	o.issuer = "https://" + ownIssuerHost
	o.with("--issuer-url", o.issuer)
	o.kubeadmCfg = theLab.File("kubeadm.yaml", []byte(`apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint: {advertiseAddress: 192.0.2.1}
nodeRegistration: {name: node, criSocket: "unix:///nonexistent"}
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: v1.34.3
apiServer: {certSANs: [127.0.0.1]}
certificatesDir: `+o.dir))
	o.kubeadm("init", "phase", "certs", "ca")
	o.kubeadm("init", "phase", "certs", "apiserver")
	block, _ := pem.Decode(read(o.file("ca.crt")))
	o.ca = must(x509.ParseCertificate(block.Bytes))
	roots := x509.NewCertPool()
	roots.AddCert(o.ca)
	o.outside = o.WebTrusting(roots)

	replaceFile(t, o.file("irsad-authentication.yaml"), []byte(o.part("authentication")))
	o.shell(o.part("certificate"))
	address := lab.FreeAddress()
	o.cluster = theLab.PlanCluster(address, theLab.NewECKey())
	o.cluster.UseCertificate(o.file("ca.crt"), o.file("apiserver.crt"), o.file("apiserver.key"))
	o.cluster.Flags = append(o.cluster.Flags, strings.Fields(o.part("flags"))...)
	o.env = append(o.env, "KUBECONFIG="+o.cluster.Kubeconfig)
	o.Route(ownIssuerHost, address) // the TCP listener on port 443
	return o
}

func (o *ownIssuer) file(name string) string { return filepath.Join(o.dir, name) }

func (o *ownIssuer) kubeadm(args ...string) {
	o.Helper()
	outcome{lab.Run(o.env, "kubeadm", append(args, "--config", o.kubeadmCfg)...), o.T}.succeeds()
}

func (o *ownIssuer) part(name string) string {
	o.Helper()
	return o.irsad("render", "apiserver-issuer", "--pki-dir", o.dir, "--part", name).succeeds().Stdout
}

func (o *ownIssuer) start(issuers ...string) {
	o.cluster.Issuers = issuers
	o.cluster.Restart()
	o.Cleanup(o.cluster.Kill)
}

func (o *ownIssuer) bind() {
	o.cluster.MustKubectl("apply", "-f", theLab.File("rbac.yaml", []byte(o.part("rbac"))))
}

func (o *ownIssuer) await(what string, holds func() bool) {
	o.Helper()
	if err := o.cluster.Await(what, holds); err != nil {
		o.Fatal(err)
	}
}

// awaitChain returns once the server has taken up the file of its certificate.
func (o *ownIssuer) awaitChain() {
	o.Helper()
	want := must(tls.LoadX509KeyPair(o.file("irsad-issuer.crt"), o.file("irsad-issuer.key"))).Certificate
	dialer := tls.Dialer{Config: &tls.Config{ServerName: ownIssuerHost, InsecureSkipVerify: true}} //nolint:gosec // The chain is compared.
	o.await("it serves the new chain", func() bool {
		conn := must(dialer.DialContext(o.Context(), "tcp", strings.TrimPrefix(o.cluster.URL, "https://"))).(*tls.Conn)
		defer conn.Close()
		return slices.EqualFunc(conn.ConnectionState().PeerCertificates, want, func(sent *x509.Certificate, der []byte) bool { return slices.Equal(sent.Raw, der) })
	})
}

// isRefused wants the same fix from apply and from doctor's check, and nothing registered.
func (o *ownIssuer) isRefused(cause, check, fix string) {
	o.Helper()
	o.irsad("apply").fails(cause, fix)
	contains(o.T, o.doctor("--kubeconfig", o.cluster.Kubeconfig).of(check).Fix, fix)
	o.wroteNothing()
	equal(o.T, "the ConfigMap", o.cluster.Call(http.MethodGet, "/api/v1/namespaces/default/configmaps/boilerplate-oidc-trust-policy", "").Status, http.StatusNotFound)
}

func TestAPIServerAsIssuer(t *testing.T) {
	o := planOwnIssuer(t)

	// A running cluster, after the first roll of its migration.
	o.start(lab.DefaultIssuer, o.issuer)
	for _, name := range []string{"default", "api"} {
		o.cluster.Call(http.MethodPost, "/api/v1/namespaces/default/serviceaccounts", `{"metadata":{"name":"`+name+`"}}`)
	}
	migrate := []string{"migrate", "--distro", "other", "--api-server", o.cluster.URL, "-o", "json"}
	o.irsad(migrate...).succeeds(`"step": "publish"`, "--part rbac")
	o.irsad("apply").fails("403 Forbidden", "--part rbac")
	o.bind()
	o.await("the binding counts", func() bool { return lab.Get(o.outside, o.issuer+"/openid/v1/jwks").Status == http.StatusOK })
	o.irsad("apply").fails("names the issuer", "irsad migrate")
	o.irsad(migrate...).succeeds(`"step": "sign"`)
	o.start(o.issuer, lab.DefaultIssuer)

	o.checkFaultyChains()
	o.checkOtherHostingGetsNoTrust()
	o.irsad("apply", "--no-cluster", "--key", o.cluster.Key.PublicFile).fails("looks like a cluster's CA", "--issuer-ca")
	o.wroteNothing()
	contains(t, o.doctor("--kubeconfig", o.cluster.Kubeconfig).of("provider.exists").Fix, "--thumbprint-list "+sts.Thumbprint(o.ca))

	o.irsad("apply").succeeds("Done: 2 changes made").neverSays("Warning")
	equal(t, "thumbprints", o.provider().Thumbprints, []string{sts.Thumbprint(o.ca)})
	template := o.cluster.MustKubectl("get", "configmap", "boilerplate-oidc-trust-policy", "-o", `jsonpath={.data.trust-policy-strict\.json}`)
	policy := strings.NewReplacer("${SERVICE_ACCOUNT_NAMESPACE}", "default", "${SERVICE_ACCOUNT_NAME}", "api").Replace(template)
	role := *must(o.IAM.CreateRole(t.Context(), &iam.CreateRoleInput{RoleName: new("api"), AssumeRolePolicyDocument: &policy})).Role.Arn
	token := o.cluster.Token("default", "api", "sts.amazonaws.com")
	verdict := func() string { return fmt.Sprint(o.exchange(o.STS, role, token)) }
	// No API server lists claims_supported, and only AWS can settle which reading is right.
	contains(t, verdict(), "the discovery document lacks a required member")
	o.STSWaivesClaims.Store(true)
	equal(t, "the stand-in's refusal", verdict(), "<nil>")
	contains(t, fmt.Sprint(o.exchange(o.STS, role, o.cluster.Token("default", "default", "sts.amazonaws.com"))), "AccessDenied")
	minio := o.NewMinIO(o.issuer, o.file("ca.crt"))
	t.Cleanup(minio.Kill)
	equal(t, "MinIO's refusal", fmt.Sprint(o.exchange(minio.STS, minio.RoleARN, token)), "<nil>")
	if err := o.exchange(minio.STS, minio.RoleARN, theLab.NewECKey().Sign(lab.Claims(token))); errorCode(err) == "" {
		t.Errorf("a stranger's key, at MinIO: want a refusal, got %v", err)
	}
	diagnosis := o.doctor("--token-file", theLab.File("token", []byte(token)), "--role-arn", role, "--kubeconfig", o.cluster.Kubeconfig)
	for _, id := range []string{"discovery.tls", "jwks.signature", "jwks.cluster-keys", "provider.thumbprint", "trust.policy"} {
		equal(t, id, diagnosis.of(id).Status, "pass")
	}
	contains(t, diagnosis.of("discovery.document").Detail, "never lists claims_supported")
	equal(t, "doctor's exchange", diagnosis.of("sts.exchange").Status, "pass")

	// kubeadm's renewal drops a CA that is appended to its own certificate, and leaves the rendered one.
	replaceFile(t, o.file("apiserver.crt"), append(read(o.file("apiserver.crt")), read(o.file("ca.crt"))...))
	o.kubeadm("certs", "renew", "apiserver", "--kubeconfig", o.cluster.Kubeconfig)
	equal(t, "certificates in kubeadm's renewed file", strings.Count(string(read(o.file("apiserver.crt"))), "BEGIN"), 1)
	equal(t, "the stand-in's refusal", verdict(), "<nil>")
	o.shell(o.part("certificate"))
	o.awaitChain()
	equal(t, "the stand-in's refusal", verdict(), "<nil>")
	o.irsad("apply").succeeds("no changes made")

	o.checkAnonymousReach()
	o.cluster.Kill()
	contains(t, verdict(), "Couldn't retrieve verification key", "connection refused")
}

func (o *ownIssuer) checkFaultyChains() {
	file := o.file("irsad-issuer.crt")
	leaf, _ := pem.Decode(read(file))
	replaceFile(o.T, file, pem.EncodeToMemory(leaf))
	o.awaitChain()
	o.isRefused("without the CA's", "discovery.tls", "--part certificate")
	o.irsad("apply", "--issuer-ca", o.file("ca.crt")).fails("without the CA's")
	o.shell(o.part("certificate"))
	o.awaitChain()

	// The server has only kubeadm's certificate for any other name.
	unnamed := *o
	unnamed.scene = o.another("--issuer-url", "https://other.example.com")
	o.Route("other.example.com", strings.TrimPrefix(o.cluster.URL, "https://"))
	unnamed.irsad("apply").fails("not other.example.com", "--part certificate")
	contains(o.T, unnamed.doctor().of("discovery.tls").Fix, "--part certificate")
}

// checkOtherHostingGetsNoTrust has a web server hold true copies, under a certificate from the cluster's CA.
func (o *ownIssuer) checkOtherHostingGetsNoTrust() {
	chain := must(tls.LoadX509KeyPair(o.file("irsad-issuer.crt"), o.file("irsad-issuer.key")))
	o.Route(ownIssuerHost, theLab.Serve(&chain, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, o.cluster.Call(http.MethodGet, r.URL.Path, "").Body)
	})))
	o.irsad("apply").fails("untrusted certificate", "--issuer-ca")
	o.irsad("plan", "--issuer-ca", o.file("ca.crt")).succeeds("+ thumbprint " + sts.Thumbprint(o.ca))
	o.Route(ownIssuerHost, strings.TrimPrefix(o.cluster.URL, "https://"))
}

// checkAnonymousReach tries every path that the server lists, even after RBAC gives anonymous callers all.
func (o *ownIssuer) checkAnonymousReach() {
	const clusterInfo = "/api/v1/namespaces/kube-public/configmaps/cluster-info"
	o.cluster.MustKubectl("create", "configmap", "-n", "kube-public", "cluster-info")
	equal(o.T, "cluster-info without kubeadm's own binding", lab.Get(o.outside, o.issuer+clusterInfo).Status, http.StatusForbidden)
	o.cluster.MustKubectl("create", "clusterrolebinding", "mistake", "--clusterrole", "cluster-admin", "--user", "system:anonymous")
	o.await("the mistake counts", func() bool { return lab.Get(o.outside, o.issuer+clusterInfo).Status == http.StatusOK })

	paths := slices.Concat(decode[struct{ Paths []string }](o.T, o.cluster.Call(http.MethodGet, "/", "").Body).Paths,
		[]string{"/", clusterInfo, "/api/v1/secrets", "/api/v1/namespaces/kube-public/configmaps", "/openid/v1/jwks/"})
	open := slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return lab.Get(o.outside, o.issuer+path).Status == http.StatusUnauthorized })
	o.Logf("tried %d paths", len(paths))
	equal(o.T, "paths that take anonymous callers", sorted(open...), sorted("/"+discoveryKey, "/openid/v1/jwks", "/livez", "/readyz", "/healthz", clusterInfo))
}
