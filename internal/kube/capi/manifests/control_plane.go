package manifests

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/irsad/irsad/internal/kube/distro"
)

// The issuer goes into a kubeadm patch, because extraArgs takes a flag only once, and the default issuer must stay accepted.

// nodeConfigurations are the settings of a cluster's first node and of those that join it. Each names its own folder of patches.
var nodeConfigurations = []string{"initConfiguration", "joinConfiguration"}

// sparePatchDir is for a configuration that names no folder, while the usual one has patches that it does not use.
const sparePatchDir = "/etc/kubernetes/irsad-patches"

const issuerFlag = "service-account-issuer"

// editControlPlane returns the roll that the control plane is at afterwards.
func (f *filter) editControlPlane(controlPlane *object, issuerURL string) (roll Roll, err error) {
	mistakes := []error{f.checkEditable(controlPlane), controlPlane.checkShape(yaml.SequenceNode, "spec", "kubeadmConfigSpec", "files")}
	for _, configuration := range nodeConfigurations {
		mistakes = append(mistakes, controlPlane.checkShape(yaml.MappingNode, "spec", "kubeadmConfigSpec", configuration, "patches"))
	}
	if err := cmp.Or(mistakes...); err != nil {
		return "", err
	}
	spec := controlPlane.at("spec", "kubeadmConfigSpec")
	// An API server does not start with the same issuer twice.
	if issuerInExtraArgs(spec) == issuerURL {
		return f.nextRoll(Sign, true)
	}

	dirs := choosePatchDirs(spec, patchDirsOf(spec))
	for i, configuration := range nodeConfigurations {
		controlPlane.setText(dirs[i], "spec", "kubeadmConfigSpec", configuration, "patches", "directory")
		roll, err = f.putPatchFile(controlPlane, path.Join(dirs[i], distro.KubeadmPatchName), issuerURL)
		if err != nil {
			return "", err
		}
	}
	return roll, nil
}

// issuerInExtraArgs reads both the map of v1beta1 and the list of v1beta2.
func issuerInExtraArgs(spec node) string {
	args := spec.at("clusterConfiguration", "apiServer", "extraArgs")
	return cmp.Or(args.at(issuerFlag).text(), args.item("name", issuerFlag).at("value").text())
}

// patchDirsOf returns the folder of patches that each of nodeConfigurations names, or "".
func patchDirsOf(spec node) (dirs []string) {
	for _, configuration := range nodeConfigurations {
		dirs = append(dirs, spec.at(configuration, "patches", "directory").text())
	}
	return dirs
}

// choosePatchDirs fills in the folders that the user has not named. No node gets a patch of the user's that it did not have before.
func choosePatchDirs(spec node, named []string) (dirs []string) {
	isUsersPatch := func(file node) bool {
		dir, name := path.Split(file.at("path").text())
		return path.Clean(dir) == distro.KubeadmPatchDir && name != distro.KubeadmPatchName
	}
	isUsual := func(dir string) bool { return path.Clean(dir) == distro.KubeadmPatchDir }
	free := distro.KubeadmPatchDir
	if slices.ContainsFunc(named, isUsual) || slices.ContainsFunc(spec.at("files").items(), isUsersPatch) {
		free = sparePatchDir
	}
	for _, dir := range named {
		dirs = append(dirs, cmp.Or(dir, free))
	}
	return dirs
}

// An operation is one step of a JSON patch to the API server's static pod.
type operation struct {
	Op    string `yaml:"op"`
	Path  string `yaml:"path"`
	Value string `yaml:"value"`
}

// commandPaths say where each roll puts the flag. The first issuer signs, and position 1 is right after the program's name.
var commandPaths = map[Roll]string{Sign: "/spec/containers/0/command/1", Accept: "/spec/containers/0/command/-"}

// putPatchFile adds irsad's patch to the files, or moves the one that is there to the wanted roll. Other issuers in it stay accepted.
func (f *filter) putPatchFile(controlPlane *object, filePath, issuerURL string) (Roll, error) {
	spec := controlPlane.at("spec", "kubeadmConfigSpec")
	files := spec.list("files")
	file := files.item("path", filePath)
	operations, isIrsads := operationsOf(file)
	if !isIrsads {
		return "", fmt.Errorf("its file %.300s has the name of irsad's patch, but does more than add issuers; rename it", filePath)
	}
	flag := "--" + issuerFlag + "=" + issuerURL
	current := rollOf(operations, flag)
	others := slices.DeleteFunc(operations, func(each operation) bool { return each.Value == flag })
	roll, err := f.nextRoll(current, controlPlane.exists() || len(others) > 0)
	// Without permissions no Ignition node starts. For cloud-init, adding them to an unchanged file would cause a roll for nothing.
	needsPermissions := spec.at("format").text() == "ignition" && file.at("permissions").isAbsent()
	switch {
	case err != nil:
		return "", err
	case roll == current && !needsPermissions:
		return roll, nil
	case f.Roll == NewCluster && current == NewCluster && len(others) > 0:
		return "", fmt.Errorf("its file %.300s has %.300s, but the settings give the issuer %s; "+
			"check the settings, and then remove that file for a new cluster, or pass --roll accept for a running one",
			filePath, others[0].Value, issuerURL)
	case file.isAbsent():
		files.insert(len(files.Content), node{Node: &yaml.Node{Kind: yaml.MappingNode}})
		file = files.items()[len(files.Content)-1]
		file.setText(filePath, "path")
	}
	content, err := yaml.Marshal(append(others, operation{Op: "add", Path: commandPaths[roll], Value: flag}))
	if file.at("permissions").isAbsent() {
		file.setText(distro.KubeadmPatchPermissions, "permissions")
	}
	file.setText(string(content), "content")
	return roll, err
}

// operationsOf reads the patch that this filter, a template or `irsad migrate` has written. A file that is absent has no operations.
func operationsOf(file node) (operations []operation, isIrsads bool) {
	if file.isAbsent() {
		return nil, true
	}
	content := file.at("content").text()
	if content == "" || yaml.Unmarshal([]byte(content), &operations) != nil {
		return nil, false
	}
	return operations, !slices.ContainsFunc(operations, func(each operation) bool {
		return each.Op != "add" || !strings.HasPrefix(each.Value, "--"+issuerFlag+"=")
	})
}

// rollOf returns NewCluster if the operations do not add the flag.
func rollOf(operations []operation, flag string) (roll Roll) {
	for _, each := range operations {
		isFirst := each.Path == commandPaths[Sign]
		switch {
		case each.Value == flag && isFirst:
			roll = Sign
		case each.Value == flag, isFirst && roll == Sign: // A later operation may put another issuer in front.
			roll = Accept
		}
	}
	return roll
}
