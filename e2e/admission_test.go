package e2e

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/irsad/irsad/e2e/lab"
)

const (
	apiRole        = "arn:aws:iam::111122223333:role/api"
	roleAnnotation = "eks.amazonaws.com/role-arn: " + apiRole
	tokenDir       = "/var/run/secrets/eks.amazonaws.com/serviceaccount" //nolint:gosec // A path.
	plainPod       = "spec: {serviceAccountName: api, containers: [{name: app, image: i}]}"
)

var (
	admitting  = []string{"etcd", "kube-apiserver", "kubectl", "helm"}
	inEuropeBy = []string{"--aws-default-region=eu-west-1", "--sts-regional-endpoint=true"}
)

// A space is a namespace whose pods go to one test's webhook or policy. It has the ServiceAccount api, with a role.
type space struct {
	*testing.T
	cluster *lab.Cluster
	name    string
	door    *lab.Door
}

func newSpace(t *testing.T, cluster *lab.Cluster) *space {
	t.Helper()
	s := &space{T: t, cluster: cluster, name: "t" + strings.ToLower(rand.Text()[:12]), door: cluster.NewDoor()}
	s.must(http.MethodPost, "/api/v1/namespaces", "metadata: {name: "+s.name+"}")
	s.account("api", roleAnnotation)
	return s
}

func newCluster(t *testing.T) *lab.Cluster {
	t.Helper()
	cluster := theLab.NewCluster(theLab.NewECKey(), lab.DefaultIssuer)
	t.Cleanup(func() { cluster.Kill() })
	return cluster
}

// call takes YAML, and a path that is in the namespace unless it begins with a slash.
func (s *space) call(method, path, body string) lab.Answer {
	if !strings.HasPrefix(path, "/") {
		path = "/api/v1/namespaces/" + s.name + "/" + path
	}
	return s.cluster.Call(method, path, string(must(yaml.YAMLToJSON([]byte(body)))))
}

func (s *space) must(method, path, body string) lab.Answer {
	s.Helper()
	answer := s.call(method, path, body)
	if answer.Status/100 != 2 {
		s.Fatalf("%s %s: %d %s", method, path, answer.Status, answer.Body)
	}
	return answer
}

func (s *space) account(name, annotations string) {
	s.Helper()
	s.must(http.MethodPost, "serviceaccounts", "metadata: {name: "+name+", annotations: {"+annotations+"}}")
}

func (s *space) annotate(name, annotations string) {
	s.Helper()
	s.must(http.MethodPatch, "serviceaccounts/"+name, "metadata: {annotations: {"+annotations+"}}")
}

func named(pod string) string {
	if strings.Contains(pod, "metadata:") {
		return pod
	}
	return "metadata: {generateName: p-}\n" + pod
}

// try is a dry run.
func (s *space) try(pod string) lab.Answer {
	return s.call(http.MethodPost, "pods?dryRun=All", named(pod))
}

func (s *space) admit(pod string) corev1.Pod {
	s.Helper()
	return decode[corev1.Pod](s.T, s.must(http.MethodPost, "pods?dryRun=All", named(pod)).Body)
}

func (s *space) create(pod string) corev1.Pod {
	s.Helper()
	return decode[corev1.Pod](s.T, s.must(http.MethodPost, "pods", named(pod)).Body)
}

func podOf(account string) string { return strings.Replace(plainPod, "api", account, 1) }

func roleIn(pod corev1.Pod) string {
	for _, variable := range pod.Spec.Containers[0].Env {
		if variable.Name == "AWS_ROLE_ARN" {
			return variable.Value
		}
	}
	return ""
}

func (s *space) awaitRole(account, role string) {
	s.Helper()
	if !lab.Eventually(func() bool {
		answer := s.try(podOf(account))
		return answer.Status == http.StatusCreated && roleIn(decode[corev1.Pod](s.T, answer.Body)) == role
	}) {
		s.Fatalf("pods of %s never got the role %q: %v", account, role, s.try(podOf(account)))
	}
}

func (s *space) apply(manifests string) {
	s.Helper()
	file := theLab.File("manifests.yaml", []byte(manifests))
	outcome{s.cluster.Kubectl("apply", "--warnings-as-errors", "--validate=strict", "-f", file), s.T}.succeeds()
	s.Cleanup(func() { s.cluster.Kubectl("delete", "--wait=false", "-f", file) })
}

// A hook is a running webhook.
type hook struct {
	daemon
	url string
}

func startWebhook(tb testing.TB, kubeconfig string, args ...string) (process *lab.Process, url, metrics string) {
	tb.Helper()
	secure, plain := lab.FreeAddress(), lab.FreeAddress()
	host, port, _ := net.SplitHostPort(secure)
	_, metricsPort, _ := net.SplitHostPort(plain)
	process = theLab.Start(theLab.Env(), binary, append([]string{"webhook", "--kubeconfig", kubeconfig, "--bind-address", host, "--port", port, "--metrics-port", metricsPort}, args...)...)
	tb.Cleanup(process.Kill)
	return process, "https://" + secure, "http://" + plain
}

// startWebhook does not scan, as it would find other tests' pods.
func (s *space) startWebhook(args ...string) hook {
	process, url, metrics := startWebhook(s.T, s.door.Kubeconfig, slices.Concat(inEuropeBy, []string{"--namespace", s.name, "--no-scan"}, args)...)
	return hook{daemon{Process: process, t: s.T, metrics: metrics}, url}
}

func labCertificate() []string {
	certFile, keyFile := theLab.CA.IssueFiles("127.0.0.1")
	return []string{"--tls-cert", certFile, "--tls-key", keyFile}
}

// registration is the chart's, for this namespace alone. Its name is irsad-webhook.RELEASE-SPACE.
func (s *space) registration(release, url string, args ...string) string {
	only := `webhook.namespaceExpressions=[{"key":"kubernetes.io/metadata.name","operator":"In","values":["` + s.name + `"]}]`
	return helmTemplate(s.T, release+"-"+s.name, "webhook", append(args, "--show-only", "templates/webhook/configuration.yaml", "--set", "webhook.url="+url, "--set-json", only)...).succeeds().Stdout
}

func (s *space) register(release, url string) {
	s.apply(s.registration(release, url, "--set", "webhook.tlsSecret=unused", "--set-file", "webhook.caBundle="+theLab.CA.File))
}

func (s *space) withWebhook(args ...string) hook {
	s.Helper()
	h := s.startWebhook(append(labCertificate(), args...)...)
	s.register("m", h.url)
	h.awaitReady()
	s.awaitRole("api", apiRole)
	return h
}

// withPolicy needs a cluster of the test's own.
func (s *space) withPolicy() {
	s.Helper()
	s.apply(outcome{lab.Run(theLab.Env(), binary, append([]string{"render", "admission-policy"}, inEuropeBy...)...), s.T}.succeeds().Stdout)
	s.awaitRole("api", apiRole)
}

// withOtherWebhook registers one that answers with patch, before irsad's if release is below "m" and after it otherwise.
func (s *space) withOtherWebhook(release string, patch func(pod corev1.Pod) string) {
	s.register(release, "https://"+theLab.Serve(new(theLab.CA.Issue("127.0.0.1")), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review struct {
			Request struct {
				UID    string
				Object corev1.Pod
			}
		}
		if json.NewDecoder(r.Body).Decode(&review) == nil {
			fmt.Fprintf(w, `{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","response":{"uid":%q,"allowed":true,"patchType":"JSONPatch","patch":%q}}`,
				review.Request.UID, base64.StdEncoding.EncodeToString([]byte(patch(review.Request.Object))))
		}
	})))
}

var abbreviations = strings.NewReplacer(
	"AWS_STS_REGIONAL_ENDPOINTS=regional", "STS",
	"AWS_DEFAULT_REGION=eu-west-1 AWS_REGION=eu-west-1", "REGION",
	"AWS_ROLE_ARN="+apiRole, "ROLE",
	"AWS_WEB_IDENTITY_TOKEN_FILE="+tokenDir+"/token", "TOKEN",
	"aws-iam-token:"+tokenDir+":ro", "MOUNT",
	"aws-iam-token:sts.amazonaws.com:86400:token", "VOLUME",
)

// summary has a pod's variables, mounts and volumes in their order, less the API server's own token.
func summary(pod corev1.Pod) string {
	isOwnToken := func(name string) bool { return strings.HasPrefix(name, "kube-api-access-") }
	containers := slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers)
	for _, c := range pod.Spec.EphemeralContainers {
		containers = append(containers, corev1.Container(c.EphemeralContainerCommon))
	}
	var words []string
	for _, c := range containers {
		words = append(words, c.Name+":")
		for _, v := range c.Env {
			if v.ValueFrom != nil {
				v.Value = "<" + v.ValueFrom.FieldRef.FieldPath + ">"
			}
			words = append(words, v.Name+"="+v.Value)
		}
		for _, m := range slices.DeleteFunc(slices.Clone(c.VolumeMounts), func(m corev1.VolumeMount) bool { return isOwnToken(m.Name) }) {
			words = append(words, m.Name+":"+m.MountPath+map[bool]string{true: ":ro"}[m.ReadOnly])
		}
	}
	words = append(words, "|")
	for _, v := range slices.DeleteFunc(slices.Clone(pod.Spec.Volumes), func(v corev1.Volume) bool { return isOwnToken(v.Name) }) {
		if v.Projected != nil {
			token := v.Projected.Sources[0].ServiceAccountToken
			v.Name = strings.Join([]string{v.Name, token.Audience, strconv.FormatInt(*token.ExpirationSeconds, 10), token.Path}, ":")
		}
		words = append(words, v.Name)
	}
	return abbreviations.Replace(strings.Join(words, " "))
}
