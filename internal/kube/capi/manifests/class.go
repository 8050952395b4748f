package manifests

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/irsad/irsad/internal/kube/capi"
	"github.com/irsad/irsad/internal/kube/distro"
)

// A class gets two variables and a patch, which changes only the Clusters that set them. The class's template cannot change, as
// Cluster API keeps it immutable. deploy/cluster-api/clusterclass-patch.yaml has the same for `kubectl patch`.

// Neither variable has a default. Cluster API would copy one into every Cluster of the class, and freeze them all if the variable
// were removed. A changed default would also move the issuer of each Cluster that is applied again.
const (
	rollVariable = `
name: ` + capi.RollVariable + `
required: false
schema:
  openAPIV3Schema:
    description: A new cluster sets sign. A running one sets accept, and sign once that has rolled out.
    type: string
    enum: [accept, sign]`
	baseVariable = `
name: ` + capi.BaseVariable + `
required: false
schema:
  openAPIV3Schema:
    description: The fleet's URL, with its prefix. The issuer is this, the namespace and the name.
    type: string
    pattern: ^https://[a-z0-9.:-]+(/[A-Za-z0-9._-]+)*$`
)

// The issuer's patch comes after the user's, so that none of those can replace its file. It appends to lists and maps,
// which JSON patches cannot do if they are absent. So a patch before the user's adds the ones that the template lacks.
const (
	issuerPatch      = "irsadIssuer"
	preparationPatch = "irsadIssuerPreparation"

	issuerDescription      = "Adds irsad's issuer to the API server. The one that it has stays accepted."
	preparationDescription = "Adds what the template lacks, and would replace it. " +
		"Run irsad render cluster-api again when the template changes."
)

// patchForm depends on a variable and not on the label, because removing the label would then void every token that pods hold.
const patchForm = `
name: %s
description: %s
enabledIf: "{{ if .` + capi.RollVariable + ` }}true{{ end }}"
definitions:
- selector:
    apiVersion: ""
    kind: KubeadmControlPlaneTemplate
    matchResources: {controlPlane: true}`

const fileTemplate = `{{ if not .irsadIssuerBase }}` +
	`{{ fail "irsadIssuer needs irsadIssuerBase; set both variables on the Cluster" }}{{ end -}}
path: %s
permissions: "` + distro.KubeadmPatchPermissions + `"
content: |
  - op: add
    path: /spec/containers/0/command/{{ if eq .irsadIssuer "sign" }}1{{ else }}-{{ end }}
    value: --service-account-issuer={{ .irsadIssuerBase }}/{{ .builtin.cluster.namespace }}/{{ .builtin.cluster.name }}
`

const specPointer = "/spec/template/spec/kubeadmConfigSpec"

func (f *filter) editClass(class *object) error {
	for _, list := range []string{"variables", "patches"} {
		if err := class.checkShape(yaml.SequenceNode, "spec", list); err != nil {
			return err
		}
	}
	ref := class.at("spec", "controlPlane", "templateRef")
	if class.version == "v1beta1" {
		ref = class.at("spec", "controlPlane", "ref")
	}
	if refKind := ref.at("kind").text(); refKind != controlPlaneTemplateKind.name {
		return unknownControlPlane(refKind)
	}
	template := f.find(controlPlaneTemplateKind, class.namespace, ref.at("name").text())
	if template == nil {
		return fmt.Errorf("its KubeadmControlPlaneTemplate %.253q is not in the input, and the patch must fit that; filter the two together",
			ref.at("name").text())
	}
	spec := atPointer(template.node, specPointer)
	if err := checkLacksIssuer(class, spec); err != nil {
		return err
	}
	named, err := f.patchDirsInClass(class, patchDirsOf(spec))
	if err != nil {
		return err
	}

	class.list("spec", "variables").put(parseNode(rollVariable))
	class.list("spec", "variables").put(parseNode(baseVariable))
	patches := class.list("spec", "patches")
	apiVersion := ref.at("apiVersion").text()
	patches.put(newClassPatch(issuerPatch, issuerDescription, apiVersion, issuerOperations(choosePatchDirs(spec, named))))
	patches.moveTo(len(patches.Content)-1, issuerPatch)
	missing := preparingOperations(template.node)
	if len(missing) == 0 {
		patches.remove(preparationPatch)
		return nil
	}
	patches.put(newClassPatch(preparationPatch, preparationDescription, apiVersion, missing))
	patches.moveTo(0, preparationPatch)
	return nil
}

// memberPath matches a template that ends a URL as a fleet's issuers do.
var memberPath = regexp.MustCompile(`/\{\{[ -]*\.builtin\.cluster\.namespace[ -]*\}\}/\{\{[ -]*\.builtin\.cluster\.name[ -]*\}\}`)

// checkLacksIssuer refuses a class that gives its Clusters their issuer in a way of its own.
// An API server does not start with the same issuer twice, and Cluster API refuses two files with one path.
func checkLacksIssuer(class *object, templateSpec node) error {
	const advice = "label its Clusters " + capi.Label + "=" + capi.LabelEnabled + " yourself and keep them out of this filter, or remove that"
	if strings.Contains(templateSpec.at("files").allText(), distro.KubeadmPatchName) {
		return fmt.Errorf("its template has the file %s already; %s", distro.KubeadmPatchName, advice)
	}
	for _, patch := range class.at("spec", "patches").items() {
		name, text := patch.at("name").text(), patch.allText()
		addsIssuer := strings.Contains(text, distro.KubeadmPatchName) || strings.Contains(text, issuerFlag) && memberPath.MatchString(text)
		if addsIssuer && name != issuerPatch {
			return fmt.Errorf("its patch %.100s gives each Cluster an issuer already; %s", name, advice)
		}
	}
	return nil
}

func atPointer(root node, pointer string) node { return root.at(strings.Split(pointer, "/")[1:]...) }

func newClassPatch(name, description, apiVersion string, operations []node) node {
	patch := parseNode(patchForm, name, description)
	definition := patch.at("definitions").items()[0]
	definition.setText(apiVersion, "selector", "apiVersion")
	for i, each := range operations {
		definition.list("jsonPatches").insert(i, each)
	}
	return patch
}

func newAddition(pointer string) node { return parseNode("op: add\npath: %s", pointer) }

func preparingOperations(template node) (operations []node) {
	for _, place := range []struct{ pointer, emptyValue string }{
		{path.Dir(specPointer), "{}"},
		{specPointer, "{}"},
		{specPointer + "/initConfiguration", "{}"},
		{specPointer + "/joinConfiguration", "{}"},
		{specPointer + "/files", "[]"},
	} {
		if atPointer(template, place.pointer).isEmpty() {
			addition := newAddition(place.pointer)
			addition.set(parseNode("%s", place.emptyValue), "value")
			operations = append(operations, addition)
		}
	}
	return operations
}

func issuerOperations(dirs []string) (operations []node) {
	for i, configuration := range nodeConfigurations {
		addition := newAddition(specPointer + "/" + configuration + "/patches")
		addition.setText(dirs[i], "value", "directory")
		operations = append(operations, addition)
	}
	for _, dir := range slices.Compact(dirs) {
		addition := newAddition(specPointer + "/files/-")
		addition.setText(fmt.Sprintf(fileTemplate, path.Join(dir, distro.KubeadmPatchName)), "valueFrom", "template")
		operations = append(operations, addition)
	}
	return operations
}

// plainDir matches a path that means the same in a Go template and in YAML.
var plainDir = regexp.MustCompile(`^(/[\w.-]+)+/?$`)

// patchDirsInClass adds to the template's folders those that the class's own patches name, because irsad's patch must keep them.
func (f *filter) patchDirsInClass(class *object, dirs []string) ([]string, error) {
	for _, patch := range class.at("spec", "patches").items() {
		name := patch.at("name").text()
		if name == issuerPatch {
			continue
		}
		if !patch.at("external").isAbsent() {
			f.notify("irsad cannot see into the external patch %.100s of %s. If that sets patches.directory, "+
				"set the same in the template, or irsad's patch replaces it", name, class)
		}
		for i, configuration := range nodeConfigurations {
			for _, each := range controlPlaneOperations(patch) {
				dir, isKnown := dirSetBy(each, specPointer+"/"+configuration+"/patches/directory")
				if !isKnown || dir != "" && dirs[i] != "" && dir != dirs[i] {
					return nil, fmt.Errorf("its patch %.100s may change %s.patches.directory, so irsad cannot tell where its file belongs; "+
						"name one folder, in the template or as a plain value", name, configuration)
				}
				dirs[i] = cmp.Or(dirs[i], dir)
			}
		}
	}
	for _, dir := range dirs {
		if dir != "" && !plainDir.MatchString(dir) {
			return nil, fmt.Errorf("its patches.directory is %.300q; use an absolute path of letters, digits and _.-", dir)
		}
	}
	return dirs, nil
}

func controlPlaneOperations(patch node) (operations []node) {
	for _, definition := range patch.at("definitions").items() {
		if definition.at("selector", "kind").text() == controlPlaneTemplateKind.name {
			operations = append(operations, definition.at("jsonPatches").items()...)
		}
	}
	return operations
}

// dirSetBy returns the folder that an operation puts at pointer, or "". It is unknown if it comes from a variable or a template.
func dirSetBy(operation node, pointer string) (dir string, isKnown bool) {
	below, isAbove := strings.CutPrefix(pointer+"/", operation.at("path").text()+"/")
	source := operation.at("valueFrom")
	switch {
	case !isAbove:
		return "", true
	case source.isAbsent():
		return operation.at("value").at(strings.Fields(strings.ReplaceAll(below, "/", " "))...).text(), true
	}
	template := source.at("template").text()
	return "", below != "" && template != "" && !strings.Contains(template, "directory")
}
