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

// awaitHandover waits until both replicas serve under a new CA. Meanwhile it connects to each as an API server would
// that has a slightly old caBundle.
func (pair webhookPair) awaitHandover() {
	_, old := servedChain(pair.replicas[0].url)
	bundle := pair.hooks()[0].ClientConfig.CABundle
	pair.replicas[0].await("both serve under another CA", func() bool {
		onOld := 0
		for _, webhook := range pair.replicas {
			if _, ca := servedChain(webhook.url); bytes.Equal(ca, old) {
				onOld++
			}
			if answer := lab.Get(lab.ClientTrusting(bundle), webhook.url+"/healthz"); answer.Status != http.StatusOK {
				pair.Errorf("a new connection failed: %s", answer.Body)
			}
		}
		bundle = pair.hooks()[0].ClientConfig.CABundle
		return onOld == 0
	})
}

func TestNoAdmissionFailsWhileTheCAIsRenewed(t *testing.T) {
	pair := newWebhookPair(t, "--ca-lifetime=45s")
	first := pair.hooks()[0].ClientConfig.CABundle
	stop := pair.underLoad()
	pair.awaitHandover()

	pair.mustCall(http.MethodDelete, "secrets/pod-identity-webhook", "")
	pair.awaitHandover()
	pair.replicas[0].await("the first CA is no longer trusted", func() bool {
		return !bytes.Contains(pair.hooks()[0].ClientConfig.CABundle, first)
	})

	count, failures := stop()
	equal(t, "failures", failures, nil)
	t.Logf("%d admissions", count)
	secret := decode[corev1.Secret](t, pair.mustCall(http.MethodGet, "secrets/pod-identity-webhook", "").Body)
	_, key, _ := strings.Cut(string(secret.Data["ca.pem"]), "PRIVATE KEY-----\n")
	for _, webhook := range pair.replicas {
		if webhook.reviews("injected") == 0 || strings.Contains(webhook.Output()+string(pair.hooks()[0].ClientConfig.CABundle), key[:64]) {
			t.Errorf("a replica served no pod, or a private key is in its log or the bundle:\n%s", webhook.Output())
		}
	}
}
