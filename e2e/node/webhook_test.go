//go:build node && linux

package node

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/irsad/irsad/e2e/lab"
)

func TestWebhookRollsLoseNoReview(t *testing.T) {
	n := newNode(t)
	n.loadImage()
	n.createWorkload()
	n.onWorkstation(n.example("tasks/injection.md", "helm upgrade --install"))
	n.awaitRollout("irsad", "deployment/irsad-webhook")

	proxyAddress := lab.FreeAddress()
	_, port, _ := strings.Cut(proxyAddress, ":")
	t.Cleanup(theLab.Start(n.workstationEnv, "kubectl", "proxy", "--port", port).Kill)
	createPod := func(serviceAccount string) lab.Response {
		const pod = `{"metadata": {"generateName": "pod-"}, "spec": {"serviceAccountName": %q, "containers": [{"name": "app", "image": "app"}]}}`
		return lab.Post(lab.Direct, "http://"+proxyAddress+"/api/v1/namespaces/shop/pods?dryRun=All", fmt.Sprintf(pod, serviceAccount))
	}
	createPodWithRole := func() error {
		if response := createPod("api"); response.Status != http.StatusCreated || !strings.Contains(response.Body, "AWS_ROLE_ARN") {
			return fmt.Errorf("status %d: %.300s", response.Status, response.Body)
		}
		return nil
	}
	n.await("a pod gets its role", func() bool { return createPodWithRole() == nil })

	pods := n.startStream(time.Second, createPodWithRole)
	for range 6 {
		n.rollOut("irsad", "deployment/irsad-webhook")
	}
	equal(t, "pods that were refused or missed", pods.stop(), nil)

	t.Log("While the webhook is down, a pod with a role is refused and one without is not. Its controller tries again.")
	n.onWorkstation("kubectl -n irsad scale deployment/irsad-webhook --replicas 0")
	n.awaitRollout("irsad", "deployment/irsad-webhook")
	equal(t, "the status for a pod with a role", createPod("api").Status, http.StatusForbidden)
	equal(t, "the status for a pod with no role", createPod("default").Status, http.StatusCreated)
	n.onWorkstation("kubectl -n shop scale deployment/api --replicas 1")
	n.await("the workload's pod was refused", func() bool {
		return n.onWorkstation("kubectl -n shop get events --field-selector reason=FailedCreate -o name") != ""
	})
	n.onWorkstation("kubectl -n irsad scale deployment/irsad-webhook --replicas 1")
	n.awaitRollout("shop", "deployment/api")
	// The cluster has no issuer at AWS, so STS's refusal shows that the pod has asked for its role.
	n.awaitWorkload("No OpenIDConnect provider found")
}
