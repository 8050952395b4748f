package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/irsad/irsad/e2e/lab"
)

// TestCommandLineOfAWS runs in a network namespace, because the command line of AWS's webhook listens on every address.
func TestCommandLineOfAWS(t *testing.T) {
	if !inOwnNetwork(t) {
		return
	}
	ns := newNamespace(t, newCluster(t))
	certFile, keyFile := theLab.CA.IssueFiles("127.0.0.1")
	line := "webhook --in-cluster=false --kubeconfig=" + ns.cluster.Kubeconfig +
		" --port=8443 --tls-cert=" + certFile + " --tls-key=" + keyFile +
		" --aws-default-region=eu-west-1 --sts-regional-endpoint=true"
	start := func(line string) daemon {
		d := daemon{Process: theLab.Start(theLab.Env(), binary, strings.Fields(line)...), t: t, metrics: "http://127.0.0.1:9999"}
		return d.awaitReady()
	}
	d := start(line)
	equal(t, "/healthz", lab.Get(theLab.CA.Client(), "https://127.0.0.1:8443/healthz").Status, http.StatusOK)
	outcome{lab.Run(theLab.Env(), binary, strings.Fields(line)...), t}.fails("--port", "choose a free address")

	ns.apply(strings.ReplaceAll(ns.registration("m", "https://127.0.0.1:8443", "--set", "webhook.tlsSecret=unused",
		"--set-file", "webhook.caBundle="+theLab.CA.File), "[v1, v1beta1]", "[v1beta1]"))
	ns.awaitRole("api", apiRole)
	equal(t, "by a review of v1beta1", podSummary(ns.admit(plainPod)), injectedPod)
	equal(t, "exit status", d.Stop(), 0)

	start(line + " --kube-api=" + ns.cluster.URL + " --logtostderr -v=4 --v 4 --resync-period=60s" +
		" --service-account-lookup-grace-period=100ms --enable-debugging-handlers --namespace=default --service-name=hook --tls-secret=hook" +
		" --tls-min-version=VersionTLS12 --tls-cipher-suites=TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256 --annotation-prefix=example.com" +
		" --token-audience=a --token-expiration=700 --token-mount-path=/t/ --compose-role-arn --account-id=111122223333")
	ns.createServiceAccount("short", "example.com/role-arn: api")
	equal(t, "under other flags", podSummary(ns.admit(podOf("short"))),
		"app: STS REGION ROLE AWS_WEB_IDENTITY_TOKEN_FILE=/t/token aws-iam-token:/t:ro | aws-iam-token:a:700:token")
	equal(t, "under the usual prefix", roleIn(ns.admit(plainPod)), "")
}

// TestChartsWebhookFromAColdStart puts the Service's address on a loopback interface of its own, and acts as kube-proxy there.
func TestChartsWebhookFromAColdStart(t *testing.T) {
	if !inOwnNetwork(t, "10.96.0.1") {
		return
	}
	cluster := newCluster(t)
	s := &scenario{T: t, Account: theLab.NewAccount(), name: "irsad"}
	release := s.installChart(cluster, "webhook", "--set", "networkPolicy.enabled=true")
	manifests := helmTemplate(t, "irsad", "webhook", "--set", "aws.existingSecret=aws").Stdout
	if strings.Contains(manifests, "name: AWS_") || strings.Contains(manifests, "issuer") {
		t.Errorf("the webhook alone has AWS credentials, or an issuer:\n%s", manifests)
	}

	ordinary, required := newNamespace(t, cluster), newNamespace(t, cluster)
	system := &testNamespace{T: t, cluster: cluster, name: "kube-system"}
	system.createServiceAccount("api", roleAnnotation)
	for _, namespace := range []string{required.name, "kube-system", "irsad"} {
		cluster.MustKubectl("label", "namespace", namespace, "irsad.dev/required=true")
	}
	equal(t, "the label takes effect",
		lab.Eventually(func() bool { return strings.Contains(required.dryRun(plainPod).Body, "failed calling webhook") }), true)
	contains(t, ordinary.dryRun(requiredPod+plainPod).Body, "failed calling webhook")
	missed := ordinary.create(plainPod)
	system.admit(requiredPod + plainPod)
	release.admit(release.pod).succeeds()

	r := release.start()
	address := decode[corev1.Service](t, release.get("service", "irsad-webhook")).Spec.ClusterIP + ":443"
	theLab.LoadBalanceAt(address, r.https)
	r.awaitReady()
	for _, ns := range []*testNamespace{ordinary, required, system} {
		ns.awaitRole("api", apiRole)
	}
	r.awaitMetric("irsad_webhook_pods_missing_role 1")
	r.await("it records an Event", func() bool {
		return strings.Contains(cluster.MustKubectl("get", "events", "-n", ordinary.name), "pod/"+missed.Name)
	})
	ordinary.createServiceAccount("mapped", "")
	cluster.MustKubectl("create", "configmap", "-n", "irsad", "pod-identity-webhook",
		`--from-literal=config={"*/mapped":{"RoleARN":"`+apiRole+`"}}`)
	ordinary.awaitRole("mapped", apiRole)
	if strings.Contains(r.Output(), `"ERROR"`) {
		t.Errorf("with the chart's rules:\n%s", r.Output())
	}
	r.Stop()
	release.checkEachRuleIsNeeded()
}

func (release *installation) checkEachRuleIsNeeded() {
	rules := []struct{ role, resource string }{
		{"clusterrole/irsad:irsad-webhook", "serviceaccounts"}, {"clusterrole/irsad:irsad-webhook", "pods"},
		{"clusterrole/irsad:irsad-webhook", "events"}, {"clusterrole/irsad:irsad-webhook", "mutatingwebhookconfigurations"},
		{"role/irsad-webhook", "configmaps"}, {"role/irsad-webhook", "secrets"}, {"role/irsad-webhook", "secrets"},
	}
	manifests := helmTemplate(release.T, "irsad", "webhook", "--show-only", "templates/webhook/rbac.yaml").Stdout
	equal(release.T, "rules in the chart", strings.Count(manifests, "- apiGroups:"), len(rules))
	for i, rule := range rules {
		release.cluster.MustKubectl("apply", "-f", theLab.File("rbac.yaml", []byte(manifests)))
		release.cluster.MustKubectl("patch", rule.role, "-n", "irsad", "--type=json",
			"-p", fmt.Sprintf(`[{"op":"remove","path":"/rules/%d"}]`, i%4))
		release.cluster.MustKubectl("delete", "secret", "-n", "irsad", "irsad-webhook-ca", "--ignore-not-found")
		release.start().awaitLog(`\" on ` + rule.resource).Kill()
	}
}

func TestChartsWebhookBesideTheIssuerAndWithOtherCertificates(t *testing.T) {
	s := newScenario(t, forPods...)
	both := helmTemplate(t, "a", "s3", "--set", "webhook.enabled=true,webhook.hostNetwork=true,webhook.certManager.enabled=true").
		succeeds("hostNetwork: true", "cert-manager.io/inject-ca-from: a/irsad-webhook",
			`secretName: "irsad-webhook-tls"`, "secretName: irsad-webhook-tls")
	both.neverShows("mutatingwebhookconfigurations")
	equal(t, "Deployments and budgets",
		[]int{strings.Count(both.Stdout, "kind: Deployment"), strings.Count(both.Stdout, "kind: PodDisruptionBudget")}, []int{2, 2})

	cluster := newCluster(t)
	loadBalancer := lab.FreeAddress()
	release := s.installChart(cluster, "webhook", "--set", "webhook.url=https://"+loadBalancer+",webhook.tlsSecret=tls",
		"--set-file", "webhook.caBundle="+theLab.CA.File)
	files := labCertificate()
	cluster.MustKubectl("create", "secret", "tls", "tls", "-n", s.name, "--cert", files[1], "--key", files[3])
	r := release.start()
	theLab.LoadBalanceAt(loadBalancer, r.https)
	newNamespace(t, cluster).awaitRole("api", apiRole)
}
