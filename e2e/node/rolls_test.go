//go:build node && linux

package node

import (
	"strings"
	"testing"
	"time"

	"github.com/irsad/irsad/e2e/lab"
	"github.com/irsad/irsad/e2e/sts"
)

// stsCacheLifetime is how long the stand-in keeps a JWKS. It never fetches one early.
const stsCacheLifetime = 20 * time.Second

// A guide is the JSON of `irsad migrate` and of `irsad keys rotate`.
type guide struct {
	Step   string
	Change struct {
		Edits []struct{ Where, Content string }
	}
	Restarts []string
}

func (n *node) guide(command string) guide {
	n.Helper()
	return decode[guide](n.onWorkstation(command + " --config irsad.yaml -o json"))
}

func TestMigrationAndRotationUnderARunningPod(t *testing.T) {
	n := newNode(t)
	n.loadImage()
	n.lendCredentials()
	n.installChart("aws.existingSecret=irsad-aws,replicas=1,webhook.enabled=true,webhook.replicas=1")
	n.awaitHealthyStatus()
	n.createWorkload()
	n.putOnWorkstation("irsad.yaml", "bucket: "+n.bucket+"\nregion: "+lab.Region+"\n")
	n.onWorkstation("irsad role create --config irsad.yaml --service-account shop/api; kubectl -n shop scale deployment/api --replicas 1")
	n.awaitRollout("shop", "deployment/api")

	n.migrate()
	n.moveChartToItsOwnIRSA()
	n.rotateKey()
}

func (n *node) migrate() {
	n.Log("Before the migration, STS refuses the pod's token.")
	n.awaitWorkload("No OpenIDConnect provider found")

	for _, step := range []string{"accept", "sign"} {
		n.applyWithKubeadm(n.awaitMigrationStep(step))
		n.awaitWorkload("api 200")
	}
	equal(n.T, "calls that the API server refused", linesWith(n.workloadLog(), "api 401"), []string{})

	done := n.awaitMigrationStep("done")
	n.onWorkstation(strings.Join(done.Restarts, "\n"))
	n.awaitRollout("shop", "deployment/api")
	n.awaitWorkload("sts accepted " + n.keyID)
}

// awaitMigrationStep repeats `irsad migrate`, as the manual says. That also goes by the API server's mirror pod,
// which the kubelet replaces some time after the server itself.
func (n *node) awaitMigrationStep(step string) (next guide) {
	n.Helper()
	n.await("migrate is at the step "+step, func() bool {
		next = n.guide("irsad migrate")
		return next.Step == step
	})
	return next
}

// applyWithKubeadm makes the edits that migrate has printed. The guest's kubeadm files have none of the keys that those set.
func (n *node) applyWithKubeadm(next guide) {
	n.Helper()
	initConfiguration := n.run("cat kubeadm/init.yaml") + "\n"
	clusterConfiguration := n.run("cat kubeadm/cluster.yaml") + "\n"
	for _, edit := range next.Change.Edits {
		switch place, _, _ := strings.Cut(edit.Where, ","); {
		case strings.Contains(place, "InitConfiguration"):
			initConfiguration += edit.Content
		case strings.Contains(place, "ClusterConfiguration"):
			clusterConfiguration += edit.Content
		default:
			n.put(place, []byte(edit.Content))
		}
	}
	n.put("kubeadm.yaml", []byte(initConfiguration+clusterConfiguration))
	n.replaceAPIServer("kubeadm init phase control-plane apiserver --config kubeadm.yaml")
}

// replaceAPIServer runs a script that ends the API server, and waits for the kubelet's next one.
func (n *node) replaceAPIServer(script string) {
	n.Helper()
	before := n.run("pidof kube-apiserver")
	n.run(script)
	n.await("a new API server runs", func() bool {
		now := n.try("pidof kube-apiserver")
		return now.Code == 0 && !strings.Contains(" "+strings.TrimSpace(now.Stdout)+" ", " "+before+" ")
	})
	n.awaitAPIServer()
}

func (n *node) moveChartToItsOwnIRSA() {
	n.Log("irsad gets its own credentials through its issuer, and repairs it with no access key in the cluster.")
	n.onWorkstation(`irsad render permissions --for daemon --config irsad.yaml >irsad-policy.json
		irsad role create irsad --config irsad.yaml --service-account irsad/irsad --role-only --policy-file irsad-policy.json`)
	n.upgradeChart("aws.existingSecret=,aws.roleARN=arn:aws:iam::" + n.account.ID + ":role/irsad")
	n.onWorkstation("kubectl -n irsad delete secret irsad-aws")
	n.awaitRollout("irsad", "deployment/irsad")

	// STS can do without the JWKS only while it has a copy.
	n.account.STSCache.Store(&sts.Cache{Lifetime: time.Hour})
	n.awaitWorkload("sts accepted")
	n.account.TakeCalls()
	n.deleteJWKS()
	n.rollOut("irsad", "deployment/irsad")
	n.awaitKeys(n.account.Web, n.bucketIssuer, n.keyID)
	n.awaitHealthyStatus()
	equal(n.T, "calls with the access key", len(n.account.TakeCalls()), 0)
}

func (n *node) rotateKey() {
	n.Log("The signing key is replaced while the pod exchanges its token each second.")
	n.account.STSCache.Store(&sts.Cache{Lifetime: stsCacheLifetime})
	rotate := "irsad keys rotate --cache-wait " + stsCacheLifetime.String()
	wantStep := func(step string) {
		n.Helper()
		equal(n.T, "the step", n.guide(rotate).Step, step)
	}
	restartAPIServer := func() { n.replaceAPIServer("kill -KILL $(pidof kube-apiserver)") }
	oldKey := n.run("cat " + keyFile)

	n.onWorkstation(strings.TrimSpace(n.example("tasks/rotation.md", "keys generate")) + " --cache-wait " + stsCacheLifetime.String())
	nextKey := n.onWorkstation("cat next/sa.pub")
	nextID := keyIDs(n.onWorkstation("irsad render jwks --no-cluster --key next/sa.pub"))[0]
	n.await("STS's cache has expired", func() bool { return n.guide(rotate).Step != "wait-for-caches" })

	wantStep("verify")
	n.put(keyFile, []byte(oldKey+"\n"+nextKey+"\n"))
	restartAPIServer()

	wantStep("sign")
	n.put("/etc/kubernetes/pki/sa.key", []byte(n.onWorkstation("cat next/sa.key")+"\n"))
	restartAPIServer()

	wantStep("wait-for-tokens")
	n.awaitWorkload("sts accepted " + n.keyID)
	// In place of a day's wait, a restart makes the kubelet renew its tokens, and the store's clock is moved.
	n.run("systemctl restart kubelet")
	n.await("the kubelet has renewed the pod's token", func() bool {
		return strings.Contains(n.tryOnWorkstation("kubectl -n shop logs deployment/api").Stdout, "sts accepted "+nextID)
	})
	n.account.AdvanceS3Clock(26 * time.Hour)

	wantStep("remove")
	n.put(keyFile, []byte(nextKey+"\n"))
	restartAPIServer()

	wantStep("done")
	n.awaitKeys(n.account.Web, n.bucketIssuer, nextID)
	n.account.STSCache.Store(nil)
	n.awaitWorkload("sts accepted " + nextID)
	n.awaitWorkload("api 200")
	n.awaitHealthyStatus()

	log := n.workloadLog()
	equal(n.T, "failed exchanges", linesWith(log, "sts failed"), []string{})
	equal(n.T, "calls that the API server refused", linesWith(log, "api 401"), []string{})
	n.Logf("STS accepted %d tokens of the old key, and %d of the new one.", len(linesWith(log, n.keyID)), len(linesWith(log, nextID)))
}
