//go:build node && linux

package node

import (
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/irsad/irsad/e2e/lab"
)

const readKubeadmConfig = "kubectl -n kube-system get configmap kubeadm-config -o jsonpath='{.data.ClusterConfiguration}'"

// TestTutorial runs the tutorial's code blocks. The workload stands in for the AWS CLI's image.
func TestTutorial(t *testing.T) {
	n := newNode(t)
	n.loadImage()
	n.loadWorkloadImage()
	const greeting = "Hello from S3."
	dataBucket := "data-" + n.account.ID
	n.putPrivateObject(dataBucket, "hello.txt", greeting)
	fillIn := strings.NewReplacer("my-data", dataBucket, "amazon/aws-cli", registry+"workload:lab", "irsad:0.1.0", "irsad:"+version,
		"10.0.0.1", guestIP)
	step := func(mark string) string { return strings.TrimSpace(fillIn.Replace(n.example("tutorial.md", mark))) }

	// The reader takes each default, at a terminal.
	n.onWorkstation(`printf '\n\n' | script --quiet --return --command '` + step("irsad init") + `' /dev/null`)
	n.workstationEnv = append(n.workstationEnv, "IRSAD_ISSUER_CA=") // init has written the lab's CA into the file.
	contains(t, n.onWorkstation(step("irsad apply")), "irsad migrate --config irsad.yaml")
	// The guest has no kubectl, so the workstation's reads the ConfigMap.
	n.put("cluster-configuration", []byte(n.onWorkstation(readKubeadmConfig)+"\n"))
	contains(t, strings.ReplaceAll(step("cat >> kubeadm.yaml"), "\\\n  ", ""), strings.TrimPrefix(readKubeadmConfig, "kubectl"))
	n.run("kubectl() { cat cluster-configuration; }\n" + step("cat >> kubeadm.yaml"))
	for _, roll := range []string{"accept", "sign"} {
		n.editAsTheTutorialSays(n.awaitMigrationStep(roll))
		n.replaceAPIServer(step("kubeadm init phase"))
	}
	n.awaitMigrationStep("done")
	contains(t, n.onWorkstation(step("irsad migrate")), step("--for-irsad"))
	contains(t, n.onWorkstation(step("--for-irsad")), "irsad render helm-values --config irsad.yaml")
	contains(t, n.onWorkstation(step("helm upgrade")), "irsad role create")

	n.putOnWorkstation("read-data.json", step(`"Statement"`))
	contains(t, n.onWorkstation(step("--policy-file")), step("irsad doctor"))
	contains(t, n.onWorkstation(step("irsad doctor")), "STS accepts the token")
	runPod := func(serviceAccount, wantPhase string) (log string) {
		n.onWorkstation(strings.ReplaceAll(step("run hello"), "reader", serviceAccount))
		var phase string
		n.await("the pod has ended", func() bool {
			phase = n.onWorkstation("kubectl get pod hello -o jsonpath='{.status.phase}'")
			return phase == "Succeeded" || phase == "Failed"
		})
		log = n.onWorkstation(step("logs hello"))
		equal(t, "the phase of the pod that printed "+log, phase, wantPhase)
		n.onWorkstation("kubectl delete pod hello")
		return log
	}
	contains(t, runPod("reader", "Succeeded"), greeting)

	t.Log("The same pod under a ServiceAccount with no role reads nothing.")
	equal(t, "it has read the object", strings.Contains(runPod("default", "Failed"), greeting), false)

	t.Log("irsad has no credentials but its own role.")
	n.awaitHealthyStatus()
	deployment := n.onWorkstation("kubectl -n irsad get deployment irsad -o yaml")
	contains(t, deployment, "AWS_WEB_IDENTITY_TOKEN_FILE")
	equal(t, "it mounts a Secret", strings.Contains(deployment, "secretName"), false)
}

// editAsTheTutorialSays saves a roll's patch file, and merges the apiServer lines into kubeadm.yaml unless it has them.
func (n *node) editAsTheTutorialSays(next guide) {
	n.Helper()
	for _, edit := range next.Change.Edits {
		switch place, _, _ := strings.Cut(edit.Where, ","); {
		case strings.Contains(place, "ClusterConfiguration"):
			n.put("kubeadm.yaml", []byte(strings.Replace(n.run("cat kubeadm.yaml")+"\n", "apiServer: {}\n", edit.Content, 1)))
		case strings.HasPrefix(place, "/"):
			n.put(place, []byte(edit.Content))
		}
	}
}

func (n *node) putPrivateObject(bucket, key, content string) {
	location := &types.CreateBucketConfiguration{LocationConstraint: lab.Region}
	must(n.account.S3.CreateBucket(n.Context(), &s3.CreateBucketInput{Bucket: &bucket, CreateBucketConfiguration: location}))
	n.account.Settle()
	must(n.account.S3.PutObject(n.Context(), &s3.PutObjectInput{Bucket: &bucket, Key: &key, Body: strings.NewReader(content)}))
}
