//go:build long

package e2e

import (
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/irsad/irsad/e2e/lab"
)

// The helpers here run a fleet beside Cluster API's real controllers. They act only the AWS provider and a node's first boot.

// nodeIP is the address of every control-plane node. kubeadm refuses a loopback one.
const nodeIP = "192.0.2.1"

// withRealControllers runs the test again in a network namespace, and reports whether this is that second run.
func withRealControllers(t *testing.T) bool {
	t.Helper()
	return inOwnNetworkWith(t, func() []string {
		if missing := lab.Missing(lab.ClusterAPIPrograms...); len(missing) > 0 {
			t.Fatalf("this machine lacks %s; `scripts/lab-path long` installs them", missing)
		}
		return clusterAPISourcesEnv()
	}, nodeIP)
}

func clusterAPISourcesEnv() []string {
	clusterAPI, awsProvider := lab.ClusterAPISources()
	return []string{lab.ClusterAPISourcesEnv + "=" + clusterAPI + string(os.PathListSeparator) + awsProvider}
}

// A realFleet is a fleet's daemon on a management cluster that has Cluster API's controllers.
type realFleet struct {
	fleetScenario
	controllers *lab.ManagementCluster
	daemon      daemon
}

func (s *scenario) onRealManagement() realFleet {
	controllers := theLab.NewManagementCluster()
	s.Cleanup(func() {
		if s.Failed() {
			s.Log(controllers.Errors())
		}
		controllers.Kill()
	})
	s.env = append(s.env, "NO_PROXY=127.0.0.1,"+nodeIP)
	f := s.with("--region", lab.Region).managing(controllers.Cluster)
	return realFleet{f, controllers, f.startDaemon().awaitReady()}
}

func newRealFleet(t *testing.T) realFleet {
	t.Helper()
	return newScenario(t, kubernetes...).inBucket().onRealManagement()
}

// A realMember is a Cluster that Cluster API manages.
type realMember struct {
	member
	real realFleet
	// endpoint is the address of its API server, whose files are below root once it has booted.
	endpoint, root string
	apiServer      *lab.Process
}

func (f realFleet) newMember(team, name string) *realMember {
	_, port, _ := net.SplitHostPort(lab.FreeAddress())
	return &realMember{member: f.member(team, name), real: f, endpoint: nodeIP + ":" + port}
}

// generate returns what clusterctl makes of one of the AWS provider's own templates.
func (m *realMember) generate(template string) string {
	m.Helper()
	_, awsProvider := lab.ClusterAPISources()
	variables := []string{
		"AWS_REGION=" + lab.Region, "AWS_SSH_KEY_NAME=default", "AWS_S3_BUCKET_NAME=bootstrap-data", "CNI_RESOURCES={}",
		"AWS_CONTROL_PLANE_MACHINE_TYPE=t3.large", "AWS_NODE_MACHINE_TYPE=t3.large",
	}
	generated := m.real.controllers.Clusterctl(variables, "generate", "cluster", m.cluster, "--target-namespace", m.namespace,
		"--kubernetes-version", "v1.34.3", "--control-plane-machine-count", "1", "--worker-machine-count", "0",
		"--from", filepath.Join(awsProvider, "templates", template))
	return outcome{generated, m.T}.succeeds().Stdout
}

func (m *realMember) kubectl(args ...string) outcome {
	return outcome{m.fleet.management.Kubectl(append([]string{"--namespace", m.namespace}, args...)...), m.T}
}

func (m *realMember) apply(manifests string, args ...string) outcome {
	return m.kubectl(append([]string{"apply", "-f", theLab.File("manifests.yaml", []byte(manifests))}, args...)...)
}

// get returns a JSON path of the Cluster's objects of one kind.
func (m *realMember) get(kind, path string) string {
	return m.kubectl("get", kind, "--selector", "cluster.x-k8s.io/cluster-name="+m.cluster, "-o", "jsonpath={.items[*]"+path+"}").Stdout
}

func (m *realMember) await(what string, holds func() bool) {
	m.Helper()
	if !lab.Eventually(holds) {
		m.Fatalf("waited in vain until %s:\n%s", what, m.kubectl("get", "cluster,kcp,machine", "-o", "yaml").Stdout)
	}
}

func (m *realMember) awaitValue(kind, path string) (value string) {
	m.Helper()
	m.await(kind+" has "+path, func() bool {
		value = m.get(kind, path)
		return value != ""
	})
	return value
}

// provision does what the AWS provider does once it has a load balancer.
func (m *realMember) provision() {
	m.Helper()
	name := m.awaitValue("awscluster", ".metadata.name")
	host, port, _ := net.SplitHostPort(m.endpoint)
	path := capaAPI + "/namespaces/" + m.namespace + "/awsclusters/" + name
	m.fleet.call(http.MethodPatch, path, fmt.Sprintf(`{"spec":{"controlPlaneEndpoint":{"host":%q,"port":%s}}}`, host, port))
	m.fleet.call(http.MethodPatch, path+"/status", `{"status":{"ready":true}}`)
}

// bootstrapFiles returns the files that the first node would write, from cloud-init's format or from Ignition's.
func (m *realMember) bootstrapFiles() map[string]string {
	m.Helper()
	name := m.awaitValue("machine", ".spec.bootstrap.dataSecretName")
	secret := decode[corev1.Secret](m.T, m.fleet.call(http.MethodGet, "/api/v1/namespaces/"+m.namespace+"/secrets/"+name, ""))
	data := decode[struct {
		CloudInit []struct{ Path, Content string } `json:"write_files"`
		Storage   struct {
			Files []struct {
				Path     string
				Contents struct{ Source string }
			}
		}
	}](m.T, string(must(yaml.YAMLToJSON(secret.Data["value"]))))
	files := map[string]string{}
	for _, file := range data.CloudInit {
		files[file.Path] = file.Content
	}
	for _, file := range data.Storage.Files {
		files[file.Path] = must(url.PathUnescape(strings.TrimPrefix(file.Contents.Source, "data:,")))
	}
	return files
}

// nodeName matches how the provider's templates have a node fill in its own name.
var nodeName = regexp.MustCompile(`\{\{ ds.meta_data.local_hostname \}\}|\$\{COREOS_EC2_HOSTNAME\}`)

// runKubeadm writes the bootstrap data below a new root, has kubeadm add the rest, and returns the API server's command line.
func (m *realMember) runKubeadm() []string {
	m.Helper()
	m.root = theLab.Dir()
	var config string
	for path, content := range m.bootstrapFiles() {
		if strings.Contains(content, "kind: InitConfiguration") {
			config = path
			content = nodeName.ReplaceAllString(content, "node")
			// The namespace has no default route from which kubeadm could take the address, and no container runtime.
			content = strings.Replace(content, "localAPIEndpoint: {}\n", "", 1)
			content = strings.Replace(content, "kind: InitConfiguration\n",
				"kind: InitConfiguration\nlocalAPIEndpoint: {advertiseAddress: "+nodeIP+"}\n", 1)
		}
		if err := os.MkdirAll(filepath.Dir(m.root+path), 0o700); err != nil {
			m.Fatal(err)
		}
		replaceFile(m.T, m.root+path, []byte(content))
	}
	for _, phase := range [][]string{{"certs", "all"}, {"kubeconfig", "super-admin"}, {"control-plane", "apiserver"}} {
		args := slices.Concat([]string{"--rootfs", m.root, "init", "phase"}, phase, []string{"--config", config})
		outcome{lab.Run(theLab.Env(), "kubeadm", args...), m.T}.succeeds()
	}
	manifest := must(yaml.YAMLToJSON(read(m.root + "/etc/kubernetes/manifests/kube-apiserver.yaml")))
	return decode[corev1.Pod](m.T, string(manifest)).Spec.Containers[0].Command
}

func issuersIn(command []string) (issuers []string) {
	for _, flag := range command {
		if issuer, isIssuer := strings.CutPrefix(flag, "--service-account-issuer="); isIssuer {
			issuers = append(issuers, issuer)
		}
	}
	return issuers
}

// boot starts the API server of kubeadm's manifest, and returns its issuers. Only its port and its etcd are the lab's.
func (m *realMember) boot() (issuers []string) {
	m.Helper()
	command := m.runKubeadm()
	_, port, _ := net.SplitHostPort(m.endpoint)
	var args []string
	for _, flag := range command[1:] {
		if !strings.HasPrefix(flag, "--etcd-") {
			args = append(args, strings.ReplaceAll(flag, "=/etc/", "="+m.root+"/etc/"))
		}
	}
	args = append(args, "--secure-port="+port, "--etcd-servers="+theLab.Etcd(), "--etcd-prefix=/"+filepath.Base(m.root))
	m.apiServer = theLab.Start(theLab.ToolEnv(), command[0], args...)
	m.Cleanup(m.apiServer.Kill)
	// No controller manager is there to create this ServiceAccount.
	isCreated := func() bool { return m.inWorkload("create", "serviceaccount", "default").Code == 0 }
	if err := m.apiServer.Await("it answers", isCreated); err != nil {
		m.Fatal(err)
	}
	return issuersIn(command)
}

// inWorkload runs kubectl in the member's own cluster.
func (m *realMember) inWorkload(args ...string) outcome {
	env := append(theLab.ToolEnv(), "KUBECONFIG="+m.root+"/etc/kubernetes/super-admin.conf")
	return outcome{lab.Run(env, "kubectl", args...), m.T}
}

// joinNode does what the AWS provider, the kubelet and the rest of `kubeadm init` do before Cluster API calls a cluster provisioned.
func (m *realMember) joinNode() {
	m.Helper()
	const providerID = "aws:///eu-west-1a/i-0123456789abcdef0"
	path := capaAPI + "/namespaces/" + m.namespace + "/awsmachines/" + m.awaitValue("awsmachine", ".metadata.name")
	m.fleet.call(http.MethodPatch, path, `{"spec":{"providerID":"`+providerID+`"}}`)
	m.fleet.call(http.MethodPatch, path+"/status", `{"status":{"ready":true}}`)
	node := `{"apiVersion":"v1","kind":"Node","metadata":{"name":"node","labels":{"node-role.kubernetes.io/control-plane":""}},` +
		`"spec":{"providerID":"` + providerID + `"}}`
	m.inWorkload("create", "-f", theLab.File("node.json", []byte(node))).succeeds()
	m.inWorkload("-n", "kube-system", "create", "configmap", "kubeadm-config").succeeds()
	m.awaitValue("machine", ".status.nodeRef.name")
	m.awaitCondition("cluster", "ControlPlaneInitialized", "True")
}

// conditionOf returns the status and the message of a condition of the Cluster, or of its only object of another kind.
func (m *realMember) conditionOf(kind, condition string) string {
	path := `.status.conditions[?(@.type=="` + condition + `")]['status','message']`
	if kind == "cluster" {
		return m.kubectl("get", kind, m.cluster, "-o", "jsonpath={"+path+"}").Stdout
	}
	return m.get(kind, path)
}

func (m *realMember) awaitCondition(kind, condition, text string) {
	m.Helper()
	m.await(kind+"'s "+condition+" has "+text, func() bool { return strings.Contains(m.conditionOf(kind, condition), text) })
}

// awaitObserved waits until the controllers have seen the present spec of every object of these kinds.
func (m *realMember) awaitObserved(kinds ...string) {
	m.Helper()
	m.await("the controllers have seen "+strings.Join(kinds, ", "), func() bool {
		list := decode[struct{ Items []observedObject }](m.T, m.kubectl("get", strings.Join(kinds, ","), "-o", "json").Stdout)
		return !slices.ContainsFunc(list.Items, observedObject.isBehind)
	})
}

type observedObject struct {
	Metadata struct{ Generation int }
	Status   struct {
		ObservedGeneration int
		Conditions         []struct {
			Type               string
			ObservedGeneration int
		}
	}
}

func (o observedObject) isBehind() bool {
	for _, condition := range o.Status.Conditions {
		if condition.Type == "TopologyReconciled" && condition.ObservedGeneration != o.Metadata.Generation {
			return true
		}
	}
	return o.Status.ObservedGeneration != o.Metadata.Generation
}

// roleAndToken gives shop/api a role with `role create --member`, and returns that with a token of the member's API server.
func (m *realMember) roleAndToken() (role, token string) {
	m.Helper()
	m.inWorkload("create", "namespace", "shop").succeeds()
	m.irsad("role", "create", "--service-account", "shop/api").succeeds()
	role = m.inWorkload("-n", "shop", "get", "serviceaccount", "api",
		"-o", `jsonpath={.metadata.annotations.eks\.amazonaws\.com/role-arn}`).Stdout
	token = m.inWorkload("-n", "shop", "create", "token", "api", "--audience", "sts.amazonaws.com").succeeds().Stdout
	return role, strings.TrimSpace(token)
}

// checkNoLongerTrusted waits until the Cluster is gone, and requires that nothing is left of its trust.
func (m *realMember) checkNoLongerTrusted(role, token string) {
	m.Helper()
	m.await("the Cluster is gone", func() bool { return m.metadata().UID == "" })
	m.hasNoProvider()
	m.publishes()
	contains(m.T, fmt.Sprint(m.exchange(m.STS, role, token)), "No OpenIDConnect provider")
}
