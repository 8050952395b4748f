package lab

import (
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"sigs.k8s.io/yaml"
)

// A manager is one of Cluster API's three programs. folder is its place in that module.
type manager struct{ program, folder string }

var managers = []manager{
	{"capi-core", "core"},
	{"capi-bootstrap", "bootstrap/kubeadm"},
	{"capi-control-plane", "controlplane/kubeadm"},
}

// ClusterAPIPrograms are what [Lab.NewManagementCluster] and its tests need. `scripts/lab-path long` builds those of Cluster API.
var ClusterAPIPrograms = []string{
	"capi-core", "capi-bootstrap", "capi-control-plane", "capi-clusterctl", "kube-controller-manager", "kubeadm", "moto_server",
}

// awsProviderPlurals are the CRDs of the AWS provider that its templates use. Its controller needs EC2, so a test acts its part.
var awsProviderPlurals = []string{
	"awsclusters", "awsclustertemplates", "awsmachines", "awsmachinetemplates",
	"awsclustercontrolleridentities", "awsclusterroleidentities", "awsclusterstaticidentities",
}

// A ManagementCluster is an API server with Cluster API's controllers and webhooks, garbage collection and namespace deletion.
type ManagementCluster struct {
	*Cluster
	controllers []*Process
}

// NewManagementCluster must run in a network namespace of its own, because the managers' webhooks listen on every interface.
func (l *Lab) NewManagementCluster() *ManagementCluster {
	m := &ManagementCluster{Cluster: l.NewCluster(l.NewECKey(), DefaultIssuer)}
	clusterAPI, _ := ClusterAPISources()
	m.createCRD(filepath.Join(clusterAPI, "cmd/clusterctl/config/crd/bases/clusterctl.cluster.x-k8s.io_providers.yaml"), "", "")
	for _, plural := range awsProviderPlurals {
		m.createCRD(crdFile(plural), `"cluster.x-k8s.io/v1beta1": "v1beta1_v1beta2", `+movedByClusterctl, "")
	}
	addresses := map[manager]string{}
	for _, each := range managers {
		addresses[each] = FreeAddress()
		const contracts = `"cluster.x-k8s.io/v1beta1": "v1beta1", "cluster.x-k8s.io/v1beta2": "v1beta2", `
		for _, file := range must(filepath.Glob(filepath.Join(clusterAPI, each.folder, "config/crd/bases/*.yaml"))) {
			m.createCRD(file, contracts+movedByClusterctl, addresses[each])
		}
	}
	m.MustKubectl("wait", "--for", "condition=Established", "--timeout", waitTimeout.String(), "crd", "--all")

	for _, each := range managers {
		m.startManager(each, addresses[each])
		m.createWebhooks(each, addresses[each])
	}
	for i, each := range managers {
		check(m.controllers[i].Await("its webhooks", func() bool { return Get(l.CA.Client(), "https://"+addresses[each]).Status != 0 }))
	}
	m.controllers = append(m.controllers, l.Start(l.ToolEnv(), "kube-controller-manager", "--kubeconfig", m.Kubeconfig,
		"--controllers=garbagecollector,namespace", "--leader-elect=false", "--secure-port=0", "--kube-api-qps=200", "--kube-api-burst=400"))
	return m
}

const movedByClusterctl = `"clusterctl.cluster.x-k8s.io": ""`

// createCRD adds what Cluster API's kustomize files would: labels, as JSON members, and the webhook at converter, unless that is "".
func (m *ManagementCluster) createCRD(file, labels, converter string) {
	crd := string(must(yaml.YAMLToJSON(must(os.ReadFile(file)))))
	crd = strings.Replace(crd, `"metadata":{`, `"metadata":{"labels":{`+labels+`},`, 1)
	if converter != "" {
		conversion := fmt.Sprintf(`{"strategy":"Webhook","webhook":{"conversionReviewVersions":["v1"],"clientConfig":%s}}`,
			m.clientConfig(converter, "/convert"))
		crd = strings.Replace(crd, `"spec":{"group"`, `"spec":{"conversion":`+conversion+`,"group"`, 1)
	}
	m.MustCall(http.MethodPost, crdPath, crd)
}

func (m *ManagementCluster) clientConfig(address, path string) string {
	bundle := base64.StdEncoding.EncodeToString(must(os.ReadFile(m.lab.CA.File)))
	return fmt.Sprintf(`{"url":"https://%s%s","caBundle":%q}`, address, path, bundle)
}

var webhookService = regexp.MustCompile(`\{"service":\{[^}]*"path":"([^"]*)"\}\}`)

// createWebhooks renames the configurations, as the three managers' have the same names.
func (m *ManagementCluster) createWebhooks(owner manager, address string) {
	clusterAPI, _ := ClusterAPISources()
	text := string(must(os.ReadFile(filepath.Join(clusterAPI, owner.folder, "config/webhook/manifests.yaml"))))
	for document := range strings.SplitSeq(strings.TrimPrefix(text, "---\n"), "\n---\n") {
		configuration := string(must(yaml.YAMLToJSON([]byte(document))))
		configuration = strings.Replace(configuration, `-webhook-configuration"`, "-"+owner.program+`"`, 1)
		configuration = webhookService.ReplaceAllString(configuration, m.clientConfig(address, "${1}"))
		resource := "validatingwebhookconfigurations"
		if strings.Contains(document, "kind: MutatingWebhookConfiguration") {
			resource = "mutatingwebhookconfigurations"
		}
		m.MustCall(http.MethodPost, "/apis/admissionregistration.k8s.io/v1/"+resource, configuration)
	}
}

func (m *ManagementCluster) startManager(each manager, address string) {
	host, port, _ := net.SplitHostPort(address)
	certFile, keyFile := m.lab.CA.IssueFiles(host)
	certificates := m.lab.Dir()
	check(os.Symlink(certFile, filepath.Join(certificates, "tls.crt")))
	check(os.Symlink(keyFile, filepath.Join(certificates, "tls.key")))
	m.controllers = append(m.controllers, m.lab.Start(append(m.lab.ToolEnv(), "KUBECONFIG="+m.Kubeconfig), each.program,
		"--webhook-port="+port, "--webhook-cert-dir="+certificates, "--health-addr=0", "--diagnostics-address=0", "--insecure-diagnostics",
		"--skip-crd-migration-phases=StorageVersionMigration,CleanupManagedFields",
		"--feature-gates=ClusterTopology=true,KubeadmBootstrapFormatIgnition=true,ReconcilerRateLimiting=false"))
}

// Errors returns the last errors that the controllers have logged. Some failures, such as that to render Ignition, show only there.
func (m *ManagementCluster) Errors() string {
	var errors []string
	for _, controller := range m.controllers {
		lines := regexp.MustCompile(`(?m)^E\d{4} .{0,500}`).FindAllString(controller.Output(), -1)
		errors = append(errors, lines[max(0, len(lines)-5):]...)
	}
	return strings.Join(errors, "\n")
}

// Kill ends the controllers and the API server.
func (m *ManagementCluster) Kill() {
	for _, controller := range m.controllers {
		controller.Kill()
	}
	m.Cluster.Kill()
}

// Clusterctl runs clusterctl against this cluster. variables are further lines of its environment.
func (m *ManagementCluster) Clusterctl(variables []string, args ...string) Result {
	env := append(m.lab.ToolEnv(), "KUBECONFIG="+m.Kubeconfig, "CLUSTERCTL_DISABLE_VERSIONCHECK=true", "GOPROXY=off")
	return Run(append(env, variables...), "capi-clusterctl", args...)
}
