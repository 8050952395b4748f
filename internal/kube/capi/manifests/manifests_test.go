package manifests

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"text/template"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"sigs.k8s.io/yaml"

	"github.com/irsad/irsad/internal/testkeys"
)

const (
	base      = "https://oidc.example.com"
	issuerURL = base + "/team/prod"
	usualFile = "/etc/kubernetes/patches/kube-apiserver-irsad+json.yaml"
	image     = "registry.example.com/irsad:1.2.3"

	cluster = `apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: prod
  namespace: team
spec:
  controlPlaneRef: {kind: KubeadmControlPlane, name: prod}
`
	clusterOfClass = `apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {name: prod}
spec:
  topology:
    classRef: {name: aws}
    version: v1.34.3
`
)

// withControlPlane returns the Cluster and its control plane, whose kubeadmConfigSpec has these members.
func withControlPlane(settings string) string {
	return cluster + `---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlane
metadata: {name: prod, namespace: team}
spec:
  version: v1.34.3
  kubeadmConfigSpec: {` + settings + "}\n"
}

// class returns a class with these operations in a patch of its own, and its template with these settings.
func class(operations, settings string) string {
	return `apiVersion: cluster.x-k8s.io/v1beta2
kind: ClusterClass
metadata: {name: aws}
spec:
  controlPlane: {templateRef: {apiVersion: controlplane.cluster.x-k8s.io/v1beta2, kind: KubeadmControlPlaneTemplate, name: aws}}
  patches:
  - name: theirs
    definitions: [{selector: {kind: KubeadmControlPlaneTemplate}, jsonPatches: [` + operations + `]}]
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlaneTemplate
metadata: {name: aws}
spec: {template: {spec: {kubeadmConfigSpec: {` + settings + "}}}}\n"
}

func filterWith(input string, options Options) (Result, error) {
	options.IssuerBase = func(string, string) (string, error) { return base, nil }
	return Filter([]byte(input), options)
}

// mustFilter also requires that a second run changes nothing.
func mustFilter(t *testing.T, input string, options Options) string {
	t.Helper()
	first, err := filterWith(input, options)
	if err != nil {
		t.Fatal(err)
	}
	if second, err := filterWith(string(first.Manifests), options); err != nil || string(second.Manifests) != string(first.Manifests) {
		t.Fatalf("a second run gives %v, and turns\n%s\ninto\n%s", err, first.Manifests, second.Manifests)
	}
	return string(first.Manifests)
}

func documentOf[T any](t *testing.T, stream string, index int) (value T) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(strings.Split(stream, "\n---\n")[index]+"\n"), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

type kubeadmSpec struct {
	Files                                []struct{ Path, Permissions, Content string }
	InitConfiguration, JoinConfiguration struct{ Patches struct{ Directory string } }
}

type controlPlane struct {
	Spec struct{ KubeadmConfigSpec kubeadmSpec }
}

func (s kubeadmSpec) String() string {
	text := s.InitConfiguration.Patches.Directory + " " + s.JoinConfiguration.Patches.Directory
	for _, file := range s.Files {
		text += " " + file.Path
	}
	return strings.NewReplacer("/kube-apiserver-irsad+json.yaml", "/IRSAD", "/etc/kubernetes/", "").Replace(text)
}

// issuers applies irsad's patch to an API server that has only its default issuer.
func (s kubeadmSpec) issuers() string {
	pod := []byte(`{"spec":{"containers":[{"command":["kube-apiserver","default"]}]}}`)
	last := s.Files[len(s.Files)-1]
	patch := testkeys.Must(jsonpatch.DecodePatch(testkeys.Must(yaml.YAMLToJSON([]byte(last.Content)))))
	patched := string(testkeys.Must(patch.Apply(pod)))
	_, flags, _ := strings.Cut(patched, `"kube-apiserver",`)
	return last.Permissions + " " + strings.NewReplacer("--service-account-issuer=", "", `"`, "", "]}]}}", "").Replace(flags)
}

func equal(t *testing.T, what, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got\n%s\nwant\n%s", what, got, want)
	}
}

var usersFilesAndPatches = map[string]string{
	"":                             "patches patches patches/IRSAD",
	"files: , joinConfiguration: ": "patches patches patches/IRSAD",
	"files: [{path: /etc/motd}]":   "patches patches /etc/motd patches/IRSAD",
	"initConfiguration: {patches: {directory: /p}}, joinConfiguration: {patches: {directory: /p}}": "/p /p /p/IRSAD",
	"initConfiguration: {patches: {directory: /p}}":                                                "/p patches /p/IRSAD patches/IRSAD",

	"initConfiguration: {patches: {directory: /etc/kubernetes/patches}}": "patches irsad-patches patches/IRSAD irsad-patches/IRSAD",

	"files: [{path: /etc/kubernetes/patches/etcd.yaml}]": "irsad-patches irsad-patches patches/etcd.yaml irsad-patches/IRSAD",

	"initConfiguration: &a {patches: {directory: /p}}, joinConfiguration: {<<: *a}": "/p /p /p/IRSAD",
}

func TestControlPlaneKeepsTheUsersFilesAndPatches(t *testing.T) {
	for settings, want := range usersFilesAndPatches {
		output := mustFilter(t, withControlPlane(settings), Options{})
		spec := documentOf[controlPlane](t, output, 1).Spec.KubeadmConfigSpec
		equal(t, settings, spec.String(), want)
		equal(t, "the issuers", spec.issuers(), "0644 "+issuerURL+",default")
	}
}

func TestRolls(t *testing.T) {
	const fromMigrate = `files: [{path: "` + usualFile + `",
    content: '[{op: add, path: /spec/containers/0/command/1, value: "--service-account-issuer=old"}]'}]`
	for settings, old := range map[string]string{"": "default", fromMigrate: "old,default"} {
		stream := withControlPlane(settings)
		for _, step := range []struct {
			roll Roll
			want string
		}{
			{Accept, old + "," + issuerURL},
			{NewCluster, old + "," + issuerURL},
			{Sign, issuerURL + "," + old},
			{NewCluster, issuerURL + "," + old},
		} {
			stream = mustFilter(t, stream, Options{Roll: step.roll})
			equal(t, "after --roll="+string(step.roll), documentOf[controlPlane](t, stream, 1).Spec.KubeadmConfigSpec.issuers(), "0644 "+step.want)
		}
	}
}

func TestIssuerInExtraArgsIsNotAddedTwice(t *testing.T) {
	for _, args := range []string{`{service-account-issuer: "%s"}`, `[{name: service-account-issuer, value: "%s"}]`} {
		for issuer, isPatched := range map[string]bool{issuerURL: false, "https://old.example.com": true} {
			output := mustFilter(t, withControlPlane("clusterConfiguration: {apiServer: {extraArgs: "+fmt.Sprintf(args, issuer)+"}}"), Options{})
			if strings.Contains(output, usualFile) != isPatched || !strings.Contains(output, "irsad.dev/issuer: enabled") {
				t.Errorf("with %s in extraArgs:\n%s", issuer, output)
			}
		}
	}
}

// specOfClass applies every patch of a filtered class to its template, for the Cluster team/prod.
func specOfClass(t *testing.T, stream string) kubeadmSpec {
	t.Helper()
	type operation struct {
		Op        string                     `json:"op"`
		Path      string                     `json:"path"`
		Value     json.RawMessage            `json:"value"`
		ValueFrom *struct{ Template string } `json:"valueFrom,omitempty"`
	}
	variables := map[string]any{
		"irsadIssuer": "sign", "irsadIssuerBase": base,
		"builtin": map[string]any{"cluster": map[string]string{"namespace": "team", "name": "prod"}},
	}
	patched := documentOf[json.RawMessage](t, stream, 1)
	for _, patch := range documentOf[struct {
		Spec struct {
			Patches []struct {
				Definitions []struct{ JSONPatches []operation }
			}
		}
	}](t, stream, 0).Spec.Patches {
		for _, each := range patch.Definitions[0].JSONPatches {
			if each.ValueFrom != nil {
				var text strings.Builder
				parsed := template.Must(template.New("").Funcs(template.FuncMap{"fail": fmt.Sprint}).Parse(each.ValueFrom.Template))
				if err := parsed.Execute(&text, variables); err != nil {
					t.Fatal(err)
				}
				each.Value = testkeys.Must(yaml.YAMLToJSON([]byte(text.String())))
			}
			patched = testkeys.Must(testkeys.Must(jsonpatch.DecodePatch(testkeys.Must(json.Marshal([]operation{each})))).Apply(patched))
		}
	}
	return documentOf[struct {
		Spec struct{ Template controlPlane }
	}](t, string(patched), 0).Spec.Template.Spec.KubeadmConfigSpec
}

func TestClassKeepsTheUsersFilesAndPatches(t *testing.T) {
	for settings, want := range usersFilesAndPatches {
		spec := specOfClass(t, mustFilter(t, class("", settings), Options{}))
		equal(t, settings, spec.String(), want)
		equal(t, "the issuers", spec.issuers(), "0644 "+issuerURL+",default")
	}
	for operation, want := range map[string]string{
		"/files, value: [{path: /etc/motd}]":                                       "patches patches /etc/motd patches/IRSAD",
		"/joinConfiguration, value: {patches: {directory: /p}}":                    "patches /p patches/IRSAD /p/IRSAD",
		"/initConfiguration, valueFrom: {template: 'nodeRegistration: {name: a}'}": "patches patches patches/IRSAD",
	} {
		equal(t, operation, specOfClass(t, mustFilter(t, class("{op: add, path: "+specPointer+operation+"}", ""), Options{})).String(), want)
	}
}

func TestClassKeepsAnEmptyListOfTaints(t *testing.T) {
	const replacement = "path: " + specPointer + "/initConfiguration\n"
	for registration, isReplaced := range map[string]bool{"{taints: []}": false, "{}": true} {
		output := mustFilter(t, class("", "initConfiguration: {nodeRegistration: "+registration+"}"), Options{})
		if strings.Contains(output, replacement) != isReplaced {
			t.Errorf("with %s:\n%s", registration, output)
		}
	}
}

func TestOnlyIgnitionGetsMissingPermissions(t *testing.T) {
	for format, want := range map[string]string{"ignition": "0644", "cloud-config": ""} {
		earlier := mustFilter(t, withControlPlane("format: "+format), Options{Roll: Accept})
		output := mustFilter(t, strings.Replace(earlier, `permissions: "0644"`, "owner: root", 1), Options{})
		equal(t, format, documentOf[controlPlane](t, output, 1).Spec.KubeadmConfigSpec.issuers(), want+" default,"+issuerURL)
	}
}

func TestClassFollowsItsTemplateAndLosesAnOldDefault(t *testing.T) {
	const everything = "files: [{path: /etc/motd}], initConfiguration: {skipPhases: [a]}, joinConfiguration: {skipPhases: [a]}"
	earlier := mustFilter(t, class("", ""), Options{})
	earlier = strings.Replace(earlier, "pattern: ^", "default: "+base+"\n        pattern: ^", 1)
	earlier = strings.Replace(earlier, "kubeadmConfigSpec: {}", "kubeadmConfigSpec: {"+everything+"}", 1)
	equal(t, "the class", mustFilter(t, earlier, Options{}), mustFilter(t, class("", everything), Options{}))
}

func TestClusterOfAClassGetsBothVariables(t *testing.T) {
	stream := clusterOfClass + "    variables: [{name: region, value: eu-west-1}]\n"
	for _, step := range []struct{ roll, want Roll }{{Accept, Accept}, {NewCluster, Accept}, {Sign, Sign}, {NewCluster, Sign}} {
		stream = mustFilter(t, stream, Options{Roll: step.roll})
		variables := documentOf[struct {
			Spec struct {
				Topology struct {
					Variables []struct{ Name, Value string }
				}
			}
		}](t, stream, 0).Spec.Topology.Variables
		equal(t, "the variables", fmt.Sprint(variables), "[{region eu-west-1} {irsadIssuer "+string(step.want)+"} {irsadIssuerBase "+base+"}]")
	}
}

func TestOnlyWhatMustChangeChanges(t *testing.T) {
	const before = "# A header.\n\n---\napiVersion: postgresql.cnpg.io/v1\nkind:   Cluster\nmetadata: {name: \"a\u2028b\"}\n" +
		"...\n--- # The cluster.\n# Ours.\n"
	const after = "\n# The end of it.\n---\n---\n- not: an object\n"
	const folded = "preKubeadmCommands:\n    - >\n      a\n        b\n      c\n    format: 0644 # Why.\n"
	input := before + strings.Replace(withControlPlane(""), "{}\n", "\n    "+folded, 1) + after
	for name, saved := range map[string]string{"LF": input, "CRLF and a BOM": "\ufeff" + strings.ReplaceAll(input, "\n", "\r\n")} {
		output := mustFilter(t, saved, Options{})
		if !strings.HasPrefix(output, before+"apiVersion") || !strings.HasSuffix(output, after[1:]) ||
			!strings.Contains(output, "format: 0644 # Why.\n") || strings.Count(output, "#") != strings.Count(input, "#") {
			t.Errorf("%s: got\n%s", name, output)
		}
		commands := documentOf[struct {
			Spec struct {
				KubeadmConfigSpec struct{ PreKubeadmCommands []string }
			}
		}](t, output, 2).Spec.KubeadmConfigSpec.PreKubeadmCommands
		equal(t, "a folded command", commands[0], "a\n  b\nc\n")
	}
}

func TestListInJSON(t *testing.T) {
	var items []string
	for document := range strings.SplitSeq(withControlPlane(""), "---\n") {
		items = append(items, string(testkeys.Must(yaml.YAMLToJSON([]byte(document)))))
	}
	output := mustFilter(t, `{"kind": "List", "items": [`+strings.Join(items, ",")+"]}", Options{})
	equal(t, "the issuers", documentOf[struct{ Items []controlPlane }](t, output, 0).Items[1].Spec.KubeadmConfigSpec.issuers(),
		"0644 "+issuerURL+",default")
	if strings.HasPrefix(output, "{") {
		t.Errorf("kubectl would take this for JSON:\n%s", output)
	}
}

func TestAddOn(t *testing.T) {
	input := strings.Replace(withControlPlane(""), "name: prod\n", "name: \"123\"\n", 1)
	output := mustFilter(t, input, Options{Image: image, FleetRegion: "eu-west-1"})
	type labelled struct{ Labels, MatchLabels map[string]string }
	selector := documentOf[struct {
		Spec struct{ ClusterSelector labelled }
	}](t, output, 2).Spec.ClusterSelector.MatchLabels
	equal(t, "the selector", fmt.Sprint(selector), "map[irsad.dev/injection:123]")
	equal(t, "the label", documentOf[struct{ Metadata labelled }](t, output, 0).Metadata.Labels[injectionLabel], "123")
	if strings.Contains(output, "${") || strings.Contains(mustFilter(t, input, Options{}), "ClusterResourceSet") {
		t.Errorf("got\n%s", output)
	}

	const containers = "\n          containers:\n"
	edited := strings.Replace(output, containers, containers+"            - name: proxy\n              image: envoy:1\n", 1)
	if edited == output {
		t.Fatal("the add-on has no containers")
	}
	equal(t, "in another region", mustFilter(t, edited, Options{Image: image, PodRegion: "us-east-2"}),
		strings.Replace(edited, "eu-west-1", "us-east-2", 1))
	equal(t, "with no image", mustFilter(t, edited, Options{}), edited)
	equal(t, "after an upgrade", mustFilter(t, edited, Options{Image: image + "0"}), strings.Replace(edited, image, image+"0", 1))

	inRegion := clusterOfClass + "    variables: [{name: region, value: ap-south-1}]\n"
	for want, options := range map[string]Options{"ap-south-1": {FleetRegion: "eu-west-1"}, "us-east-2": {PodRegion: "us-east-2"}} {
		options.Image = image
		if output := mustFilter(t, inRegion, options); !strings.Contains(output, `value: "`+want+`"`) {
			t.Errorf("%s is not in\n%s", want, output)
		}
	}
}

func TestNotices(t *testing.T) {
	optedOut := strings.Replace(withControlPlane(""), "  name: prod\n", "  name: prod\n  labels: {irsad.dev/issuer: disabled}\n", 1)
	for input, want := range map[string]string{
		withControlPlane(""): "assuming that the Cluster team/prod is new",
		clusterOfClass:       `the ClusterClass aws is not in the input`,
		optedOut:             "the KubeadmControlPlane team/prod is left as it is",
	} {
		result, err := filterWith(input, Options{})
		if err != nil || !strings.Contains(strings.Join(result.Notices, "\n"), want) {
			t.Errorf("got %q and %v, want %q", result.Notices, err, want)
		}
	}
	equal(t, "a Cluster that opts out", mustFilter(t, optedOut, Options{}), optedOut)
}

func TestRefusals(t *testing.T) {
	plain := withControlPlane("")
	edit := func(old, replacement string) string { return strings.Replace(plain, old, replacement, 1) }
	const ownIssuer = `{path: /service-account-issuer, valueFrom: {template: "b/{{ .builtin.cluster.namespace }}/{{.builtin.cluster.name}}"}}`
	optedOutClass := strings.Replace(class("", ""), "{name: aws}", "{name: aws, labels: {irsad.dev/issuer: disabled}}", 1)
	withFile := func(content string) string {
		return withControlPlane(`files: [{path: "` + usualFile + `", content: '` + content + `'}]`)
	}
	for _, test := range []struct {
		input, says string
		Options
	}{
		{input: mustFilter(t, plain, Options{}), says: "signs with its issuer already", Options: Options{Roll: Accept}},
		{input: mustFilter(t, clusterOfClass, Options{}), says: "signs with its issuer already", Options: Options{Roll: Accept}},
		{input: edit("team}", "team, uid: a}"), says: "--roll accept first", Options: Options{Roll: Sign}},
		{input: strings.Replace(clusterOfClass, "prod}", "prod, uid: a}", 1), says: "--roll accept first", Options: Options{Roll: Sign}},
		{input: withFile(`[{op: add, value: "--service-account-issuer=old"}]`), says: "--roll accept first", Options: Options{Roll: Sign}},
		{input: class("", `files: [{path: "`+usualFile+`"}]`), says: "its template has the file"},
		{input: class(ownIssuer, ""), says: "gives each Cluster an issuer already"},
		{input: clusterOfClass + "---\n" + optedOutClass, says: "the ClusterClass aws opts out"},
		{input: "a: &a {kind: Cluster}\n---\n*a", says: "is an alias"},
		{input: "", says: "has no Cluster"},
		{input: plain + "---\na: [", says: "line 16"},
		{input: plain + strings.Repeat("#", MaxSize), says: "limit of 8 MiB"},
		{input: cluster, says: `KubeadmControlPlane "prod" is not in the input`},
		{input: edit("  namespace: team\n", ""), says: "set metadata.namespace"},
		{input: edit("name: prod\n", "name: ${CLUSTER_NAME}\n"), says: "fill in a template's variables"},
		{input: edit("v1beta2", "v1alpha4"), says: "v1beta1 and v1beta2"},
		{input: edit("KubeadmControlPlane,", "AWSManagedControlPlane,"), says: "associateOIDCProvider"},
		{input: edit("KubeadmControlPlane,", "TalosControlPlane,"), says: "Set its --service-account-issuer yourself"},
		{input: edit("team\nspec", "team\n  uid: a\nspec"), says: "line 1: the Cluster team/prod: it has a uid"},
		{input: edit("team}", "team, uid: a}"), says: "the KubeadmControlPlane team/prod: it has a uid"},
		{input: edit("team\nspec", "team\n  labels: [a]\nspec"), says: "metadata.labels, on line 6, must be a map"},
		{input: edit("v1.34.3", "v1.21.0"), says: "accepts only one issuer"},
		{input: edit("v1.34.3", "v1.29.0"), says: "needs Kubernetes 1.30", Options: Options{Image: image}},
		{input: plain, says: "--image must be", Options: Options{Image: `a:1"`}},
		{input: plain + "---\n" + strings.Replace(cluster, "name: prod\n", "name: other\n", 1), says: "belongs to another Cluster"},
		{input: withControlPlane("files: {}"), says: "must be a list"},
		{input: withFile("[{op: remove, path: /spec}]"), says: "rename it"},
		{input: withFile(`[{op: add, value: "--service-account-issuer=old"}]`), says: "pass --roll accept"},
		{input: clusterOfClass + "    variables: [{name: irsadIssuerBase, value: https://old.example.com}]", says: "would drop its issuer"},
		{input: clusterOfClass + "    variables: [{name: irsadIssuer, value: yes}]", says: "set it to accept or sign"},
		{input: clusterOfClass, says: "set its variable irsadIssuerBase", Options: Options{UsesClusterBuckets: true}},
		{input: strings.Split(class("", ""), "---")[0], says: `KubeadmControlPlaneTemplate "aws" is not in the input`},
		{input: class("", "initConfiguration: {patches: {directory: '/{{ a }}'}}"), says: "use an absolute path"},
		{input: class("{path: "+specPointer+"/initConfiguration/patches, valueFrom: {variable: a}}", ""), says: "cannot tell where"},
	} {
		result, err := filterWith(test.input, test.Options)
		if err == nil || !strings.Contains(err.Error(), test.says) || result.Manifests != nil {
			t.Errorf("want %q, got %v", test.says, err)
		}
	}
}
