//go:build long

package e2e

import (
	"bytes"
	"net/http"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/irsad/irsad/e2e/lab"
)

// awaitHandover also checks each replica as an API server would that connects anew, and has the bundle of a moment ago.
func (o ownCA) awaitHandover() {
	_, old := servedChain(o.replicas[0].url)
	bundle := o.hooks()[0].ClientConfig.CABundle
	o.replicas[0].await("both serve under another CA", func() bool {
		onOld := 0
		for _, h := range o.replicas {
			if _, ca := servedChain(h.url); bytes.Equal(ca, old) {
				onOld++
			}
			if answer := lab.Get(lab.Trusting(bundle), h.url+"/healthz"); answer.Status != http.StatusOK {
				o.Errorf("a new connection failed: %s", answer.Body)
			}
		}
		bundle = o.hooks()[0].ClientConfig.CABundle
		return onOld == 0
	})
}

func TestNoAdmissionFailsWhileTheCAIsRenewed(t *testing.T) {
	o := newOwnCA(t, "--ca-lifetime=45s")
	first, stop := o.hooks()[0].ClientConfig.CABundle, o.underLoad()
	o.awaitHandover()

	o.must(http.MethodDelete, "secrets/pod-identity-webhook", "")
	o.awaitHandover()
	o.replicas[0].await("the first CA is no longer trusted", func() bool { return !bytes.Contains(o.hooks()[0].ClientConfig.CABundle, first) })

	count, failures := stop()
	equal(t, "failures", failures, nil)
	t.Logf("%d admissions", count)
	secret := decode[corev1.Secret](t, o.must(http.MethodGet, "secrets/pod-identity-webhook", "").Body)
	_, key, _ := strings.Cut(string(secret.Data["ca.pem"]), "PRIVATE KEY-----\n")
	for _, h := range o.replicas {
		if h.reviews("injected") == 0 || strings.Contains(h.Output()+string(o.hooks()[0].ClientConfig.CABundle), key[:64]) {
			t.Errorf("a replica served no pod, or a private key is in its log or the bundle:\n%s", h.Output())
		}
	}
}
