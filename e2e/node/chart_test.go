//go:build node && linux

package node

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/irsad/irsad/e2e/lab"
)

// loadImage stands in for pushing the release's image to the manual's registry.
func (n *node) loadImage() {
	n.Helper()
	archive := "irsad_" + version + "_image.oci.tar"
	n.copyFromRelease(archive)
	n.run("ctr --namespace k8s.io images import --base-name " + registry + "irsad " + archive)
}

// lendCredentials creates the Secret that the Job reads, and that aws.existingSecret can name.
func (n *node) lendCredentials() {
	n.Helper()
	n.putOnWorkstation("credentials", string(lab.CredentialsFile(lab.SecretKey)))
	n.onWorkstation("kubectl create namespace irsad; kubectl -n irsad create secret generic irsad-aws --from-file=credentials")
}

// installCommands returns the manual's `helm install`, which more flags may follow, and its check of the result.
func (n *node) installCommands() (install, status string) {
	n.Helper()
	install, arguments, _ := strings.Cut(n.example("tasks/kubernetes.md", "helm install"), "\nkubectl")
	return install, "kubectl" + arguments
}

// installChart runs the manual's `helm install` with further values, and waits for the pods.
func (n *node) installChart(values string) {
	n.Helper()
	install, _ := n.installCommands()
	n.onWorkstation(install + " --wait --timeout " + patience.String() + " --set " + values)
}

func (n *node) upgradeChart(values string) {
	n.Helper()
	chart := filepath.Join(releaseFolder, "irsad-"+version+".tgz")
	n.onWorkstation("helm upgrade irsad " + chart + " -n irsad --reuse-values --wait --timeout " + patience.String() + " --set " + values)
}

// awaitHealthyStatus waits until the manual's `irsad status` succeeds in a pod.
func (n *node) awaitHealthyStatus() {
	n.Helper()
	_, status := n.installCommands()
	n.await("irsad status succeeds in a pod", func() bool { return n.tryOnWorkstation(status).Code == 0 })
}

func TestJobAndThenTheChart(t *testing.T) {
	n := newNode(t)
	n.loadImage()

	t.Log("The Job sets up the issuer with the credentials of a person's session.")
	fillIn := strings.NewReplacer("REPLACE_IMAGE", registry+"irsad:"+version, "REPLACE_BUCKET", n.bucket, "REPLACE_REGION", lab.Region)
	n.putOnWorkstation("job.yaml", fillIn.Replace(string(must(os.ReadFile("../../deploy/bootstrap/job.yaml")))))
	// The lab's AWS CLI is version 1, which lacks `configure export-credentials`.
	const aws = `aws() { env | grep -e ^AWS_ACCESS_KEY_ID= -e ^AWS_SECRET_ACCESS_KEY=; }` + "\n"
	equal(t, "the provider's thumbprints before the Job", n.thumbprints(n.bucketIssuer), nil)
	n.onWorkstation(aws + n.example("tasks/bootstrap.md", "kubectl apply -f job.yaml"))
	n.awaitKeys(n.account.Web, n.bucketIssuer, n.keyID)
	n.wantRegistered(n.bucketIssuer)
	n.onWorkstation(n.example("tasks/bootstrap.md", "kubectl delete job") + "kubectl delete namespace irsad")

	t.Log("The chart takes up the Job's ledger, and repairs the issuer.")
	n.deleteJWKS()
	n.lendCredentials()
	n.installChart("aws.existingSecret=irsad-aws")
	n.awaitKeys(n.account.Web, n.bucketIssuer, n.keyID)
	n.awaitHealthyStatus()

	t.Log("Removing the chart leaves the issuer.")
	n.onWorkstation("helm uninstall irsad -n irsad --wait")
	n.awaitKeys(n.account.Web, n.bucketIssuer, n.keyID)
	n.wantRegistered(n.bucketIssuer)
}

func TestChartServesThroughItsService(t *testing.T) {
	n := newNode(t)
	n.loadImage()
	n.lendCredentials()
	install, _ := n.installCommands()
	n.onWorkstation(install + " --set s3.bucket=,mode=serve,issuerURL=" + servedIssuer + ",aws.existingSecret=irsad-aws")
	// The test acts as the load balancer's controller, and kube-proxy does the rest.
	n.onWorkstation(`kubectl -n irsad patch service irsad --subresource status --type merge \
		--patch '{"status": {"loadBalancer": {"ingress": [{"ip": "` + guestIP + `"}]}}}'`)

	n.awaitHealthyStatus()
	n.wantRegistered(servedIssuer)
	client := n.clientTrustingSecret("irsad")
	n.awaitKeys(client, servedIssuer, n.keyID)
	contains(t, lab.Get(n.account.Web, servedIssuer+"/keys.json").Body, "unknown authority")

	t.Log("A rolling update fails no request.")
	requests := n.startStream(300*time.Millisecond, func() error { return fetchKeys(client) })
	n.rollOut("irsad", "deployment/irsad")
	equal(t, "failed requests", requests.stop(), nil)
}

// rollOut restarts a Deployment, and waits until its old pods are gone.
func (n *node) rollOut(namespace, deployment string) {
	n.Helper()
	n.onWorkstation("kubectl -n " + namespace + " rollout restart " + deployment)
	n.awaitRollout(namespace, deployment)
}

func (n *node) awaitRollout(namespace, deployment string) {
	n.Helper()
	n.onWorkstation("kubectl -n " + namespace + " rollout status --timeout " + patience.String() + " " + deployment)
	n.await("the old pods of "+deployment+" are gone", func() bool {
		return n.onWorkstation("kubectl -n "+namespace+" get pods -o jsonpath='{.items[*].metadata.deletionTimestamp}'") == ""
	})
}
