package sdkconfig

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/pod/inject"
	"github.com/irsad/irsad/internal/textfile"
	"github.com/irsad/irsad/internal/yamlfile"
)

// A credentialsRequest is what irsad takes from one of OpenShift's CredentialsRequests.
type credentialsRequest struct {
	// origin is the file and the line, for messages.
	origin string
	secret kube.ObjectName
	// roleARN and tokenPath may be empty.
	roleARN, tokenPath string
}

// readRequests takes files, and folders such as `oc adm release extract` writes.
func readRequests(paths []string) (requests []credentialsRequest, err error) {
	for _, given := range paths {
		for _, file := range manifestsAt(given) {
			found, err := readRequestFile(file)
			if err != nil {
				return nil, fmt.Errorf("--credentials-request %s: %w", file, err)
			}
			requests = append(requests, found...)
		}
	}
	if len(requests) == 0 {
		return nil, fmt.Errorf("--credentials-request %s: has no CredentialsRequest whose providerSpec is an AWSProviderSpec; "+
			"check that this is the right file", strings.Join(paths, ", "))
	}
	return requests, nil
}

// manifestsAt returns the manifests in a directory, or the path itself if it is not a directory.
func manifestsAt(path string) (files []string) {
	entries, err := os.ReadDir(path)
	if err != nil {
		return []string{path}
	}
	for _, entry := range entries {
		if slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(entry.Name()))) {
			files = append(files, filepath.Join(path, entry.Name()))
		}
	}
	return files
}

func readRequestFile(file string) (requests []credentialsRequest, err error) {
	data, err := textfile.Read(file)
	if err != nil {
		return nil, err
	}
	return parseRequests(data, file)
}

func parseRequests(data []byte, file string) (requests []credentialsRequest, err error) {
	documents, err := yamlfile.Documents(data, "fix the YAML, and indent with spaces")
	if err != nil {
		return nil, err
	}
	for _, document := range documents {
		found, err := requestsIn(document, file, true)
		if err != nil {
			return nil, err
		}
		requests = append(requests, found...)
	}
	return requests, nil
}

// requestsIn returns the request that a node is, or those among its items if it is a List. Lists are not nested.
func requestsIn(node *yaml.Node, file string, mayBeList bool) (requests []credentialsRequest, err error) {
	var object struct {
		Kind  string
		Items []yaml.Node
	}
	if node.Tag != "!!null" && node.Decode(&object) != nil {
		return nil, fmt.Errorf("line %d: is not a Kubernetes object; check that this is the right file", node.Line)
	}
	if object.Kind == "CredentialsRequest" {
		return parseRequest(node, file)
	}
	if !mayBeList {
		return nil, nil
	}
	for i := range object.Items {
		found, err := requestsIn(&object.Items[i], file, false)
		if err != nil {
			return nil, err
		}
		requests = append(requests, found...)
	}
	return requests, nil
}

// parseRequest returns nothing for a request that is for another cloud, or that an OpenShift release has marked as deleted.
func parseRequest(node *yaml.Node, file string) ([]credentialsRequest, error) {
	var object struct {
		Metadata struct {
			Annotations struct {
				Delete string `yaml:"release.openshift.io/delete"`
			}
		}
		Spec struct {
			MisplacedRole string                           `yaml:"stsIAMRoleARN"`
			SecretRef     struct{ Namespace, Name string } `yaml:"secretRef"`
			TokenPath     string                           `yaml:"cloudTokenPath"`
			ProviderSpec  struct {
				Kind    string
				RoleARN string `yaml:"stsIAMRoleARN"`
			} `yaml:"providerSpec"`
		}
	}
	if err := node.Decode(&object); err != nil {
		return nil, fmt.Errorf("line %d: the CredentialsRequest's spec has a field of the wrong type; fix it", node.Line)
	}
	spec := object.Spec
	secret, err := kube.ParseObjectName(strings.TrimSpace(spec.SecretRef.Namespace) + "/" + strings.TrimSpace(spec.SecretRef.Name))
	request := credentialsRequest{
		origin: fmt.Sprintf("%s, line %d", file, node.Line), secret: secret, roleARN: strings.TrimSpace(spec.ProviderSpec.RoleARN),
	}
	switch {
	case object.Metadata.Annotations.Delete == "true" || isOtherCloud(spec.ProviderSpec.Kind):
		return nil, nil
	case spec.ProviderSpec.Kind != "AWSProviderSpec":
		return nil, fmt.Errorf("line %d: spec.providerSpec has the unknown kind %.40q; for AWS it is AWSProviderSpec",
			node.Line, spec.ProviderSpec.Kind)
	case spec.MisplacedRole != "":
		return nil, fmt.Errorf("line %d: stsIAMRoleARN is directly under spec; move it into spec.providerSpec", node.Line)
	case err != nil:
		return nil, fmt.Errorf("line %d: spec.secretRef must have a namespace and a name, in lower-case letters, digits and hyphens", node.Line)
	case request.roleARN != "" && !inject.IsRoleARN(request.roleARN):
		return nil, fmt.Errorf("line %d: stsIAMRoleARN %.100q must be of the form arn:aws:iam::111122223333:role/NAME",
			node.Line, request.roleARN)
	}
	if text := strings.TrimSpace(spec.TokenPath); text != "" {
		request.tokenPath, err = inject.ParseContainerPath(text)
		if err != nil {
			return nil, fmt.Errorf("line %d: cloudTokenPath %.100q %w", node.Line, text, err)
		}
	}
	return []credentialsRequest{request}, nil
}

func isOtherCloud(kind string) bool {
	return strings.HasSuffix(kind, "ProviderSpec") && !strings.HasPrefix(strings.ToUpper(kind), "AWS")
}
