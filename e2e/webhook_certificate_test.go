package e2e

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/base64"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/irsad/irsad/e2e/lab"
)

// underLoad admits required pods until stop, which returns how many, and the failures.
func (s *space) underLoad() (stop func() (int, []string)) {
	ctx, cancel := context.WithCancel(s.Context())
	var group sync.WaitGroup
	var count int
	var failures []string
	group.Go(func() {
		for tick := time.Tick(20 * time.Millisecond); ctx.Err() == nil; <-tick {
			if answer := s.try(requiredPod + plainPod); !strings.Contains(answer.Body, apiRole) {
				failures = append(failures, answer.Body)
			}
			count++
		}
	})
	return func() (int, []string) {
		cancel()
		group.Wait()
		return count, failures
	}
}

// servedChain returns the leaf and its CA.
func servedChain(url string) (leaf, ca []byte) {
	dialer := tls.Dialer{Config: &tls.Config{InsecureSkipVerify: true}} //nolint:gosec // It only looks.
	conn, err := dialer.DialContext(context.Background(), "tcp", strings.TrimPrefix(url, "https://"))
	if err != nil {
		return nil, nil
	}
	defer conn.Close()
	chain := conn.(*tls.Conn).ConnectionState().PeerCertificates
	return chain[0].Raw, chain[1].Raw
}

// An ownCA is two replicas with a CA of their own, behind a balancer.
type ownCA struct {
	*space
	replicas      []hook
	configuration string
}

func newOwnCA(t *testing.T, args ...string) ownCA {
	t.Helper()
	needs(t, admitting...)
	o := ownCA{space: newSpace(t, sharedCluster())}
	name := "irsad-webhook.m-" + o.name
	o.configuration = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/" + name
	for range 2 {
		o.replicas = append(o.replicas, o.startWebhook(append(args, "--tls-host", "127.0.0.1", "--webhook-configuration", name)...))
	}
	o.replicas[0].awaitLog("there is no MutatingWebhookConfiguration")
	equal(t, "readiness before anyone trusts it", o.replicas[0].get("/readyz").Status, http.StatusServiceUnavailable)

	balancer := theLab.Balance(o.replicas[0].url, o.replicas[1].url)
	registration := o.registration("m", balancer)
	if strings.Contains(registration, "caBundle") {
		t.Error("the manifest has a caBundle")
	}
	o.apply(registration)
	for _, h := range o.replicas {
		h.awaitReady()
	}
	o.awaitRole("api", apiRole)
	return o
}

func (o ownCA) hooks() []admissionv1.MutatingWebhook {
	return decode[admissionv1.MutatingWebhookConfiguration](o.T, o.must(http.MethodGet, o.configuration, "").Body).Webhooks
}

func TestCABundleIsRepaired(t *testing.T) {
	o := newOwnCA(t)
	right := o.hooks()[0].ClientConfig.CABundle
	foreign := `{"op":"add","path":"/webhooks/-","value":{"name":"other.example.com","clientConfig":{"url":"https://other.example.com"},"sideEffects":"None","admissionReviewVersions":["v1"]}}`
	patch := func(operations ...string) {
		o.cluster.MustKubectl("patch", "mutatingwebhookconfiguration", "irsad-webhook.m-"+o.name, "--type=json", "-p", "["+strings.Join(operations, ",")+"]")
	}
	patch(foreign)
	for _, wrong := range [][]byte{nil, []byte("\n"), read(theLab.CA.File)} {
		value := `/clientConfig/caBundle","value":"` + base64.StdEncoding.EncodeToString(wrong) + `"}`
		patch(`{"op":"replace","path":"/webhooks/1`+value, `{"op":"replace","path":"/webhooks/2`+value)
		o.replicas[0].await("it is repaired", func() bool {
			return !slices.ContainsFunc(o.hooks()[:3], func(h admissionv1.MutatingWebhook) bool { return !bytes.Contains(h.ClientConfig.CABundle, right) })
		})
		o.awaitRole("api", apiRole)
	}
	equal(t, "another server's hook", o.hooks()[3].ClientConfig.CABundle, nil)

	for _, h := range o.replicas {
		h.Stop()
	}
	o.must(http.MethodPost, "secrets", "{metadata: {name: theirs}, stringData: {tls.key: k}}")
	o.startWebhook("--tls-secret=theirs").awaitLog("holds someone else's data; name another with --tls-secret")
	o.startWebhook("--webhook-configuration=irsad-webhook.m-" + o.name).awaitLog("add its url's host as --tls-host")
}

func TestCertificateFilesAreReloadedUnderLoad(t *testing.T) {
	needs(t, admitting...)
	s := newSpace(t, sharedCluster())
	files := labCertificate()
	h := s.withWebhook(files...)
	old, _ := servedChain(h.url)
	stop := s.underLoad()

	certFile, keyFile := theLab.CA.IssueFiles("127.0.0.1")
	replaceFile(t, files[1], read(certFile))
	h.awaitLog("are not a pair")
	equal(t, "a new connection while only one file is new", lab.Get(theLab.CA.Client(), h.url+"/healthz").Status, http.StatusOK)
	replaceFile(t, files[3], read(keyFile))
	h.await("it serves the new one", func() bool { leaf, _ := servedChain(h.url); return leaf != nil && !bytes.Equal(leaf, old) })

	_, failures := stop()
	equal(t, "failures", failures, nil)
	if left := time.Until(time.Unix(int64(h.metric("irsad_webhook_certificate_expiry_timestamp_seconds")), 0)); left < 20*time.Hour || left > 24*time.Hour {
		t.Errorf("by its metric, the certificate has %s left", left)
	}

	// The twin: load does notice a certificate that the API server does not trust.
	certFile, keyFile = theLab.NewCA("stranger").IssueFiles("127.0.0.1")
	s.register("z", s.startWebhook("--tls-cert", certFile, "--tls-key", keyFile).url)
	h.await("admission fails", func() bool { return strings.Contains(s.try(requiredPod+plainPod).Body, "unknown authority") })
}
