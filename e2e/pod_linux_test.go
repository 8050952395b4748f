package e2e

import (
	"encoding/json"
	"fmt"
	"net"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/irsad/irsad/e2e/lab"
)

// An installation is manifests in a cluster, for whose pods a test plays the kubelet.
type installation struct {
	*scene
	cluster   *lab.Cluster
	namespace string
	// pod is the workload's, as the API server admits it.
	pod    corev1.PodSpec
	labels map[string]string
}

func (s *scene) restrictedNamespace(cluster *lab.Cluster, name string) {
	cluster.MustKubectl("create", "namespace", name, "--save-config")
	cluster.MustKubectl("label", "namespace", name, "pod-security.kubernetes.io/enforce=restricted")
	cluster.MustKubectl("create", "secret", "generic", "-n", name, "irsad-aws", "--from-file=credentials="+theLab.File("credentials", lab.CredentialsFile(lab.SecretKey)))
}

func (s *scene) install(cluster *lab.Cluster, namespace, manifests string) *installation {
	s.Helper()
	outcome{cluster.Kubectl("apply", "--warnings-as-errors", "--validate=strict", "-f", theLab.File("manifests.yaml", []byte(manifests))), s.T}.succeeds()
	workloads := decode[struct {
		Items []struct {
			Spec struct{ Template corev1.PodTemplateSpec }
		}
	}](s.T, cluster.MustKubectl("get", "deployments,jobs", "-n", namespace, "-o", "json"))

	// Pod security is enforced on pods alone.
	in := &installation{scene: s, cluster: cluster, namespace: namespace, labels: workloads.Items[0].Spec.Template.Labels}
	in.pod = decode[corev1.Pod](s.T, in.admit(workloads.Items[0].Spec.Template.Spec).succeeds().Stdout).Spec
	equal(s.T, "enableServiceLinks", *in.pod.EnableServiceLinks, false)
	return in
}

func (in *installation) admit(spec corev1.PodSpec) outcome {
	pod := corev1.Pod{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}, ObjectMeta: metav1.ObjectMeta{Name: "p", Namespace: in.namespace, Labels: in.labels}, Spec: spec}
	return outcome{in.cluster.Kubectl("create", "--dry-run=server", "-o", "json", "-f", theLab.File("pod.json", must(json.Marshal(pod)))), in.T}
}

// podEnv has only what leads a pod to the lab.
func (s *scene) podEnv() []string {
	return slices.DeleteFunc(s.AnonymousEnv(), func(pair string) bool { return strings.Contains(pair, "REGION=") })
}

// A replica is a running pod. Its ports are on loopback.
type replica struct {
	daemon
	https string
}

// start runs the pod's arguments, variables and files under a token of its ServiceAccount.
func (in *installation) start(extraEnv ...string) replica {
	machine, container := theLab.NewMachine(), in.pod.Containers[0]
	machine.Install("/irsad", binary)
	for path, content := range in.mountedFiles() {
		machine.Put(path, content, 0o444)
	}

	host, port, _ := net.SplitHostPort(strings.TrimPrefix(in.cluster.URL, "https://"))
	env := append(in.podEnv(), "KUBERNETES_SERVICE_HOST="+host, "KUBERNETES_SERVICE_PORT="+port, "IRSAD_BIND_ADDRESS=127.0.0.1")
	addresses := map[string]string{}
	for _, variable := range container.Env {
		for _, declared := range container.Ports {
			if variable.Value == fmt.Sprintf(":%d", declared.ContainerPort) {
				variable.Value = lab.FreeAddress()
				addresses[declared.Name] = variable.Value
			} else if variable.Value == fmt.Sprint(declared.ContainerPort) {
				addresses[declared.Name] = lab.FreeAddress()
				_, variable.Value, _ = net.SplitHostPort(addresses[declared.Name])
			}
		}
		env = append(env, variable.Name+"="+variable.Value)
	}
	process := machine.Start(append(env, extraEnv...), append([]string{"/irsad"}, container.Args...)...)
	in.Cleanup(process.Kill)

	r := replica{daemon: daemon{Process: process, t: in.T}, https: addresses["https"]}
	if probe := container.ReadinessProbe; probe != nil {
		r.metrics = "http://" + addresses[probe.HTTPGet.Port.StrVal]
		equal(in.T, "probes", []string{container.LivenessProbe.HTTPGet.Path, probe.HTTPGet.Path}, []string{"/healthz", "/readyz"})
	}
	return r
}

func (in *installation) get(kind, name string) string {
	return in.cluster.MustKubectl("get", kind, name, "-n", in.namespace, "-o", "json")
}

func (in *installation) secret(name string) map[string][]byte {
	return decode[corev1.Secret](in.T, in.get("secret", name)).Data
}

// mountedFiles are the first container's, by path.
func (in *installation) mountedFiles() map[string][]byte {
	mounted := map[string][]byte{}
	for _, mount := range in.pod.Containers[0].VolumeMounts {
		volume := in.pod.Volumes[slices.IndexFunc(in.pod.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })]
		for name, content := range in.files(volume) {
			mounted[path.Join(mount.MountPath, name)] = content
		}
	}
	return mounted
}

func (in *installation) files(volume corev1.Volume) map[string][]byte {
	files := map[string][]byte{}
	switch {
	case volume.Secret != nil:
		return in.secret(volume.Secret.SecretName)
	case volume.ConfigMap != nil:
		for name, text := range decode[corev1.ConfigMap](in.T, in.get("configmap", volume.ConfigMap.Name)).Data {
			files[name] = []byte(text)
		}
		return files
	}
	for _, source := range volume.Projected.Sources {
		switch {
		case source.ServiceAccountToken != nil:
			request := []string{"create", "token", in.pod.ServiceAccountName, "-n", in.namespace}
			if audience := source.ServiceAccountToken.Audience; audience != "" {
				request = append(request, "--audience", audience)
			}
			files[source.ServiceAccountToken.Path] = []byte(in.cluster.MustKubectl(request...))
		case source.ConfigMap != nil:
			files["ca.crt"] = read(theLab.CA.File)
		case source.DownwardAPI != nil:
			files["namespace"] = []byte(in.namespace)
		}
	}
	return files
}
