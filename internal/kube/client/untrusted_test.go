package client

import (
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/plan"
	"github.com/irsad/irsad/internal/testkeys"
	"github.com/irsad/irsad/internal/tls/pki"
)

// tenantClient returns an untrusted client for a server with this handler. clusterFields are added to the kubeconfig's cluster.
func tenantClient(t *testing.T, clusterFields string, handler http.HandlerFunc) *Client {
	t.Helper()
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	ca := base64.StdEncoding.EncodeToString(pki.EncodeCertificates([]*x509.Certificate{server.Certificate()}))
	kubeconfig := fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: c, contexts: [{name: c, context: {cluster: c, user: u}}],
  users: [{name: u, user: {token: t}}],
  clusters: [{name: c, cluster: {server: %q, certificate-authority-data: %s, %s}}]}`, server.URL, ca, clusterFields)
	return testkeys.Must(ConnectUntrusted(t.Context(), []byte(kubeconfig), Options{Timeout: time.Minute}))
}

func answering(code int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Location", "/PRIVATE")
		w.WriteHeader(code)
		fmt.Fprint(w, body)
	}
}

func sendingRaw(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		conn, _, err := http.NewResponseController(w).Hijack()
		if err == nil {
			fmt.Fprint(conn, text)
			_ = conn.Close()
		}
	}
}

func statusBody(reason string) string {
	return `{"apiVersion":"v1","kind":"Status","status":"Failure","message":"PRIVATE","reason":"` + reason + `"}`
}

func TestTenantsServerIsNotQuoted(t *testing.T) {
	for name, handler := range map[string]http.HandlerFunc{
		"403 with text":     answering(http.StatusForbidden, "PRIVATE"),
		"403 with a Status": answering(http.StatusForbidden, statusBody("Forbidden")),
		"500":               answering(http.StatusInternalServerError, statusBody("PRIVATE")),
		"a redirect":        answering(http.StatusFound, "PRIVATE"),
		"200 with a Status": answering(http.StatusOK, statusBody("PRIVATE")),
		"200 with a kind":   answering(http.StatusOK, `{"apiVersion":"v1","kind":"PRIVATE","issuer":"PRIVATE"}`),
		"200 with a time":   answering(http.StatusOK, `{"metadata":{"creationTimestamp":"PRIVATE"}}`),
		"200 with a key":    answering(http.StatusOK, `{"keys":[{"kty":"EC","crv":"PRIVATE","x":"AA","y":"AA"}]}`),
		"another protocol":  sendingRaw("PRIVATE\r\n\r\n"),
		"a bad trailer":     sendingRaw("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n0\r\nPRIVATE\r\n\r\n"),
	} {
		c := tenantClient(t, "", handler)
		object := kube.ObjectName{Namespace: "a", Name: "b"}
		_, keysErr := c.SigningKeys(t.Context())
		_, getErr := c.Get(t.Context(), "configmaps", object, &corev1.ConfigMap{})
		_, tokenErr := c.RequestToken(t.Context(), object, "a")
		saveErr := c.Save(t.Context(), "configmaps", &corev1.ConfigMap{ObjectMeta: object.Meta()})
		said := fmt.Sprintln(keysErr, getErr, tokenErr, saveErr, c.SigningIssuer(t.Context()))
		if keysErr == nil || strings.Contains(said, "PRIVATE") {
			t.Errorf("%s: got %s", name, said)
		}
	}
}

func TestNamesInTheCertificateOfATenantsServerAreNotQuoted(t *testing.T) {
	_, err := tenantClient(t, "tls-server-name: other.test", http.NotFound).SigningKeys(t.Context())
	if !IsCertificateError(err) || strings.Contains(err.Error(), "example.com") {
		t.Errorf("got %v", err)
	}
}

func TestRefusalsOfATenantsServerKeepTheirKind(t *testing.T) {
	for _, c := range []struct {
		code   int
		reason string
		is     func(error) bool
	}{
		{http.StatusNotFound, "NotFound", apierrors.IsNotFound},
		{http.StatusForbidden, "Forbidden", apierrors.IsForbidden},
		{http.StatusConflict, "Conflict", apierrors.IsConflict},
		{http.StatusConflict, "AlreadyExists", apierrors.IsAlreadyExists},
		{http.StatusServiceUnavailable, "ServiceUnavailable", plan.IsTransient},
	} {
		client := tenantClient(t, "", answering(c.code, statusBody(c.reason)))
		err := client.Save(t.Context(), "configmaps", &corev1.ConfigMap{ObjectMeta: kube.ObjectName{Namespace: "a", Name: "b"}.Meta()})
		if !c.is(err) {
			t.Errorf("%s: got %v", c.reason, err)
		}
	}
	const issuerURL = "https://oidc.example.com/a/b"
	if got := tenantClient(t, "", answering(http.StatusOK, `{"issuer":"`+issuerURL+`"}`)).SigningIssuer(t.Context()); got != issuerURL {
		t.Errorf("got the issuer %q", got)
	}
}

// The guard is called directly, so that no fault of its own could make this test reach such an address.
func TestLinkLocalAddressesAreRefused(t *testing.T) {
	for address, isRefused := range map[string]bool{
		"169.254.1.1:443": true, "[::ffff:169.254.1.1]:443": true, "[fe80::1%lo]:443": true, "[fd00:ec2::1]:443": true,
		"10.0.0.1:6443": false, "127.0.0.1:6443": false, "[fd00:1::1]:6443": false,
	} {
		if err := refuseLinkLocalSocket("tcp", address, nil); (err != nil) != isRefused {
			t.Errorf("%s: got %v", address, err)
		}
	}
}

func TestTenantsLargeListComesInSmallerPages(t *testing.T) {
	cluster := tenantClient(t, "", func(w http.ResponseWriter, r *http.Request) {
		size, _ := strconv.Atoi(r.URL.Query().Get("limit"))
		pod := `{"metadata":{"name":"` + strings.Repeat("a", 10_000) + `"}}`
		fmt.Fprintf(w, `{"items":[%s%s]}`, strings.Repeat(pod+",", size-1), pod)
	})
	count := 0
	if _, err := List(t.Context(), cluster, Collection{Resource: "pods"}, func(*Summary) { count++ }); err != nil || count != smallPageSize {
		t.Errorf("got %d pods and %v", count, err)
	}
}
