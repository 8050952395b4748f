package e2e

import (
	"fmt"
	"net/http"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"sigs.k8s.io/yaml"

	"github.com/irsad/irsad/e2e/lab"
)

const (
	templateBase    = "https://oidc.example.com/clusters"
	templateIssuer  = templateBase + "/default/prod"
	controlPlaneAPI = "controlplane.cluster.x-k8s.io/v1beta2"
)

// filledTemplate returns the documents of a file in deploy/cluster-api, as JSON.
func filledTemplate(t *testing.T, name string) (documents []string) {
	t.Helper()
	return yamlDocuments(fillTemplate(t, name))
}

func fillTemplate(t *testing.T, name string) string {
	t.Helper()
	text := strings.NewReplacer(
		"${IRSAD_ISSUER_BASE}", templateBase, "${NAMESPACE}", "default", "${CLUSTER_NAME}", "prod", "${KUBERNETES_VERSION}", "v1.34.3",
		"${CONTROL_PLANE_API_VERSION}", controlPlaneAPI, "${AWS_REGION}", lab.Region, "${IRSAD_VERSION}", "1.2.3",
		"${IRSAD_IMAGE_REPOSITORY}", "registry.example.com/irsad", "${IRSAD_CHART_REPOSITORY}", "oci://registry.example.com/charts",
	).Replace(deployFile("cluster-api/" + name))
	if strings.Contains(text, "${") {
		t.Fatalf("%s has a variable that is not known:\n%s", name, text)
	}
	return text
}

func yamlDocuments(text string) (documents []string) {
	for document := range strings.SplitSeq(text, "\n---\n") {
		documents = append(documents, string(must(yaml.YAMLToJSON([]byte(document)))))
	}
	return documents
}

// A templateValidator is an API server with Cluster API's CRDs.
type templateValidator struct {
	*testing.T
	*lab.Cluster
}

// dryRun creates an object in a dry run, and refuses any field that the schema lacks.
func (validator templateValidator) dryRun(object string) lab.Response {
	head := decode[struct{ APIVersion, Kind string }](validator.T, object)
	api, plural := "/apis/"+head.APIVersion, strings.ToLower(head.Kind)+"s"
	if head.APIVersion == "v1" {
		api = "/api/v1"
	}
	return validator.Call(http.MethodPost,
		api+"/namespaces/default/"+plural+"?fieldValidation=Strict&dryRun=All", object)
}

func (validator templateValidator) admit(object string) string {
	validator.Helper()
	answer := validator.dryRun(object)
	if answer.Status != http.StatusCreated {
		validator.Fatalf("%s\nwas refused: %s", object, answer.Body)
	}
	return answer.Body
}

type kubeadmConfigHolder struct {
	Spec struct {
		KubeadmConfigSpec struct {
			Format                               string
			Files                                []struct{ Path, Content string }
			InitConfiguration, JoinConfiguration struct{ Patches struct{ Directory string } }
		}
	}
}

// issuers writes the files as a node would have them, and returns the issuers in kubeadm's manifest.
func (h kubeadmConfigHolder) issuers(t *testing.T, settings string) (issuers []string) {
	t.Helper()
	spec := h.Spec.KubeadmConfigSpec
	patches := theLab.Dir()
	initSettings := ""
	equal(t, "the patches of a node that joins", spec.JoinConfiguration, spec.InitConfiguration)
	for _, file := range spec.Files {
		if path.Dir(file.Path) == spec.InitConfiguration.Patches.Directory {
			replaceFile(t, filepath.Join(patches, path.Base(file.Path)), []byte(file.Content))
			initSettings = fmt.Sprintf("patches: {directory: %q}\n", patches)
		}
	}
	flags := kubeadmFlags(t, settings, initSettings)
	equal(t, "the last flag", flags[len(flags)-1], "--service-account-key-file=/etc/kubernetes/pki/sa.pub")
	for _, flag := range flags[:len(flags)-1] {
		issuers = append(issuers, strings.TrimPrefix(flag, "--service-account-issuer="))
	}
	return issuers
}

const plainClass = `
apiVersion: cluster.x-k8s.io/v1beta2
kind: ClusterClass
metadata: {name: aws}
spec:
  controlPlane: {templateRef: {apiVersion: ` + controlPlaneAPI + `, kind: KubeadmControlPlaneTemplate, name: aws}}
  infrastructure: {templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: AWSClusterTemplate, name: aws}}
  variables: [{name: region, required: true, schema: {openAPIV3Schema: {type: string}}}]
  patches: [{name: theirs, external: {generatePatchesExtension: theirs}}]`

func controlPlaneTemplate(settings string) string {
	return `{apiVersion: ` + controlPlaneAPI +
		`, kind: KubeadmControlPlaneTemplate, metadata: {name: aws}, spec: {template: {spec: {kubeadmConfigSpec: {
  initConfiguration: {nodeRegistration: {name: node}}, joinConfiguration: {nodeRegistration: {name: node}}, ` + settings + `}}}}}`
}

// filter runs `irsad render cluster-api` on manifests, with the scenario's settings.
func (s *scenario) filter(manifests string, args ...string) outcome {
	file := theLab.File("manifests.yaml", []byte(manifests))
	command := slices.Concat([]string{"-c", `exec "$@" <"$0"`, file, s.program, "render", "cluster-api"}, s.settings, args)
	return outcome{lab.Run(lab.CommandEnv(s.env), "sh", command...), s.T}
}

func offline(t *testing.T, settings ...string) *scenario {
	t.Helper()
	return &scenario{T: t, program: binary, env: theLab.Env(), settings: settings}
}

func TestTemplatesAreInStepWithTheFilter(t *testing.T) {
	needs(t)
	s := offline(t, "--issuer-url", templateBase)
	for file, settings := range map[string]string{
		"clusterclass-patch.yaml":          "files: [{path: /etc/motd, content: hello}]",
		"clusterclass-patch-no-files.yaml": "format: ignition",
	} {
		patch := must(jsonpatch.DecodePatch([]byte(filledTemplate(t, file)[0])))
		patched := yamlDocuments(string(must(patch.Apply([]byte(yamlDocuments(plainClass)[0])))))[0]
		filtered := s.filter(plainClass + "\n---\n" + controlPlaneTemplate(settings)).succeeds("external patch theirs").Stdout
		equal(t, "the class with "+file, yamlDocuments(filtered)[0], patched)
	}

	for _, file := range []string{"control-plane-cloud-init.yaml", "control-plane-ignition.yaml"} {
		manifests := fillTemplate(t, file)
		equal(t, file+", filtered", s.filter(manifests).succeeds().Stdout, manifests)
		s.filter(manifests, "--issuer-url", "https://other.example.com").fails("check the settings")

		withAddOn := s.filter(manifests, "--image", "registry.example.com/irsad:1.2.3", "--aws-default-region", lab.Region).succeeds()
		equal(t, "the add-on", manifestsOfResourceSet(t, yamlDocuments(withAddOn.Stdout)[2:]), resourceSetManifests(t))
	}
}

func TestFilterTakesTheIssuerFromTheFleetsSettings(t *testing.T) {
	needs(t)
	const manifests = `
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {name: prod, namespace: team}
spec: {controlPlaneRef: {kind: KubeadmControlPlane, name: prod}, infrastructureRef: {kind: AWSCluster, name: prod}}
---
{apiVersion: controlplane.cluster.x-k8s.io/v1beta2, kind: KubeadmControlPlane, metadata: {name: prod, namespace: team}}
---
{apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: AWSCluster, metadata: {name: prod, namespace: team},
  spec: {region: cn-north-1, s3Bucket: {name: capa-prod}}}
`
	s := offline(t)
	s.env = append(s.env, "AWS_REGION=us-east-2")
	for flags, base := range map[string]string{
		"--bucket b-1 --region eu-west-1":                        "https://b-1.s3.eu-west-1.amazonaws.com",
		"--fleet --bucket b-1 --region eu-west-1 --prefix p":     "https://b-1.s3.eu-west-1.amazonaws.com/p",
		"--fleet --listen :443 --issuer-url https://example.com": "https://example.com",
		"--fleet --cluster-buckets --allow-public-policy":        "https://capa-prod.s3.cn-north-1.amazonaws.com.cn",
	} {
		result := s.filter(manifests, strings.Fields(flags)...).succeeds("assuming that the Cluster team/prod is new")
		contains(t, result.Stdout, "--service-account-issuer="+base+"/team/prod\n")
	}
	for flags, says := range map[string]string{
		"":             "pass its --config",
		"--bucket b-1": "pass --region",
		"--bucket b-1 --region eu-west-1 --cloudfront":         "pass --issuer-url",
		"--bucket b-1 --region eu-west-1 --roll both":          "must be accept or sign",
		"--bucket b-1 --region eu-west-1 --image irsad":        "with its tag",
		"--bucket b-1 --region eu-west-1 -o json":              "no JSON form",
		"--bucket b-1 --region eu-west-1 --fleet --member a/b": "remove --member",
	} {
		equal(t, "the output with "+flags, s.filter(manifests, strings.Fields(flags)...).fails(says).Stdout, "")
	}
}

func TestClusterAPITemplatesSetTheIssuer(t *testing.T) {
	needs(t, "etcd", "kube-apiserver", "kubectl", "kubeadm")
	validator := templateValidator{t, sharedManagement()}
	validator.InstallClusterAPI("clusterresourcesets", "kubeadmcontrolplanes", "kubeadmcontrolplanetemplates")
	twice := "clusterConfiguration: {apiServer: {extraArgs: [{name: service-account-issuer, value: a}," +
		" {name: service-account-issuer, value: b}]}}"
	contains(t, validator.dryRun(yamlDocuments(controlPlaneTemplate(twice))[0]).Body, "extraArgs name must be unique")

	for file, format := range map[string]string{"control-plane-cloud-init.yaml": "cloud-config", "control-plane-ignition.yaml": "ignition"} {
		documents := filledTemplate(t, file)
		contains(t, validator.admit(documents[0]), `"irsad.dev/issuer":"enabled"`)
		holder := decode[kubeadmConfigHolder](t, validator.admit(documents[1]))
		equal(t, "the format", holder.Spec.KubeadmConfigSpec.Format, format)
		equal(t, "the issuers of "+file, holder.issuers(t, ""), []string{templateIssuer, lab.DefaultIssuer})
		equal(t, "under another service domain", holder.issuers(t, "networking: {dnsDomain: corp.test}\n"),
			[]string{templateIssuer, "https://kubernetes.default.svc.corp.test"})
		contains(t, validator.dryRun(strings.Replace(documents[1], `"patches"`, `"patch"`, 1)).Body, "unknown field")
	}
	for _, document := range filledTemplate(t, "clusterresourceset.yaml") {
		validator.admit(document)
	}
}

// resourceSetManifests returns what the ClusterResourceSet applies in a workload cluster.
func resourceSetManifests(t *testing.T) string {
	t.Helper()
	return manifestsOfResourceSet(t, filledTemplate(t, "clusterresourceset.yaml"))
}

func manifestsOfResourceSet(t *testing.T, documents []string) string {
	t.Helper()
	type named struct{ Name string }
	set := decode[struct{ Spec struct{ Resources []named } }](t, documents[0])
	configMap := decode[struct {
		Metadata named
		Data     struct {
			Manifests string `json:"injection.yaml"`
		}
	}](t, documents[1])
	equal(t, "the set's resources", set.Spec.Resources, []named{configMap.Metadata})
	return configMap.Data.Manifests
}

func TestHelmChartProxyInstallsWhatTheResourceSetDoes(t *testing.T) {
	needs(t, "helm")
	proxy := decode[struct {
		Spec struct{ ReleaseName, Namespace, ValuesTemplate string }
	}](t, filledTemplate(t, "helmchartproxy.yaml")[0]).Spec
	rendered := outcome{lab.Run(theLab.Env(), "helm", "template", proxy.ReleaseName,
		chart, "--namespace", proxy.Namespace, "--kube-version", "1.34.0",
		"--values", theLab.File("values.yaml", []byte(proxy.ValuesTemplate))), t}.succeeds("kind: MutatingWebhookConfiguration")
	rendered.neverShows("issuer")
	if proxy.ReleaseName == "irsad" {
		t.Error("the release has the name of the fleet's, which a cluster that manages itself has too")
	}

	withoutHelmsLabels := strings.NewReplacer(
		`"app.kubernetes.io/managed-by":"Helm",`, "", `,"helm.sh/chart":"irsad-0.0.0"`, "", proxy.ReleaseName, "irsad")
	afterTheNamespace := yamlDocuments(resourceSetManifests(t))[1:]
	equal(t, "objects", withoutHelmsLabels.Replace(strings.Join(yamlDocuments(rendered.Stdout), "\n")), strings.Join(afterTheNamespace, "\n"))
}
