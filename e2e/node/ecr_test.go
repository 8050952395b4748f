//go:build node && linux

package node

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/irsad/irsad/e2e/lab"
)

// ecrPluginModule has Kubernetes's own plugin. Its go.mod has a replacement, so `go install` refuses it.
const ecrPluginModule = "k8s.io/cloud-provider-aws@v1.34.4"

func buildECRPlugin(releaseFolder string) {
	built := cached("ecr-plugin", ecrPluginModule, func(folder string) {
		module := decode[struct{ Dir string }](lab.Run(os.Environ(), "go", "mod", "download", "-json", ecrPluginModule).Stdout)
		runOnHost("env", "CGO_ENABLED=0", "go", "build", "-C", module.Dir, "-ldflags=-s -w", "-o", folder, "./cmd/ecr-credential-provider")
	})
	runOnHost("cp", filepath.Join(built, "ecr-credential-provider"), releaseFolder)
}

func TestKubeletPullsFromECRWithAToken(t *testing.T) {
	n := newNode(t)
	config, layer := image{files: []imageFile{{"workload", filepath.Join(releaseFolder, "workload")}}, command: []string{"/workload"}}.build()
	name := n.account.PushImage("shop/api", config, layer)
	n.putOnWorkstation("irsad.yaml", "bucket: "+n.bucket+"\nregion: "+lab.Region+"\n")
	n.onWorkstation("irsad apply --config irsad.yaml; kubectl create namespace shop; kubectl -n shop create serviceaccount other")

	n.onWorkstation(n.example("tasks/ecr.md", "--as rbac"))
	n.copyFromRelease("ecr-credential-provider")
	n.put("credential-providers.yaml", must(os.ReadFile(filepath.Join(n.workstationFolder, "credential-providers.yaml"))))
	n.run(n.example("tasks/ecr.md", "install -D"))
	flags := n.onWorkstation("irsad render ecr-credential-provider --as flags")
	n.run(`sed -i "s|^ExecStart=.*|& ` + flags + `|" /etc/systemd/system/kubelet.service
		sed -i "s|^\( *\)- --service-account-issuer=|\1- --service-account-issuer=` + n.bucketIssuer + `\n&|" \
			/etc/kubernetes/manifests/kube-apiserver.yaml
		systemctl daemon-reload; systemctl restart kubelet`)
	n.await("the API server signs with the issuer", func() bool {
		discovery := n.tryOnWorkstation("kubectl get --raw /.well-known/openid-configuration --request-timeout 10s")
		return strings.Contains(discovery.Stdout, n.bucketIssuer)
	})
	n.awaitAPIServer()
	n.onWorkstation(n.example("tasks/ecr.md", "--ecr-pull"))

	start := func(account string) {
		n.onWorkstation("kubectl -n shop run " + account + " --image " + name +
			` --overrides '{"spec":{"serviceAccountName":"` + account + `"}}'`)
	}
	status := func(pod, field string) string {
		return n.tryOnWorkstation("kubectl -n shop get pod " + pod + " -o jsonpath='{.status.containerStatuses[0]." + field + "}'").Stdout
	}
	start("api")
	n.await("the kubelet has pulled the image", func() bool { return status("api", "imageID") != "" })
	contains(t, n.onWorkstation("irsad doctor --config irsad.yaml --pod shop/api"), "pass  pull.nodes")

	t.Log("Without the annotation, the pull fails.")
	start("other")
	n.await("the pull has failed", func() bool { return strings.Contains(status("other", "state.waiting.reason"), "ImagePull") })
	t.Log(status("other", "state.waiting.message"))
	diagnosis := n.tryOnWorkstation("irsad doctor --config irsad.yaml --pod shop/other")
	contains(t, diagnosis.Stdout, "has no annotation eks.amazonaws.com/ecr-role-arn")
}
