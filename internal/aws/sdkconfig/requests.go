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

// A request is what irsad takes from one of OpenShift's CredentialsRequests.
type request struct {
	origin string
	secret kube.ObjectName
	// These may be empty.
	roleARN, tokenPath string
}

// readRequests takes files, and folders such as `oc adm release extract` writes.
func readRequests(paths []string) (requests []request, err error) {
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
		return nil, fmt.Errorf("--credentials-request %s: has no CredentialsRequest whose providerSpec is an AWSProviderSpec; check that this is the right file", strings.Join(paths, ", "))
	}
	return requests, nil
}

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

func readRequestFile(file string) (requests []request, err error) {
	data, err := textfile.Read(file)
	if err != nil {
		return nil, err
	}
	return parseRequests(data, file)
}

func parseRequests(data []byte, file string) (requests []request, err error) {
	documents, err := yamlfile.Documents(data, "mend the YAML, and indent with spaces")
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

func requestsIn(node *yaml.Node, file string, mayBeList bool) (requests []request, err error) {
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
	for i := 0; mayBeList && i < len(object.Items); i++ {
		found, err := requestsIn(&object.Items[i], file, false)
		if err != nil {
			return nil, err
		}
		requests = append(requests, found...)
	}
	return requests, nil
}

// parseRequest returns none for another cloud's, and for one that a release has withdrawn.
func parseRequest(node *yaml.Node, file string) ([]request, error) {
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
		return nil, fmt.Errorf("line %d: the CredentialsRequest's spec has a field of the wrong type; mend it", node.Line)
	}
	spec := object.Spec
	r := request{origin: fmt.Sprintf("%s, line %d", file, node.Line), roleARN: strings.TrimSpace(spec.ProviderSpec.RoleARN)}
	var err error
	switch r.secret, err = kube.ParseObjectName(strings.TrimSpace(spec.SecretRef.Namespace) + "/" + strings.TrimSpace(spec.SecretRef.Name)); {
	case object.Metadata.Annotations.Delete == "true" || isOtherCloud(spec.ProviderSpec.Kind):
		return nil, nil
	case spec.ProviderSpec.Kind != "AWSProviderSpec":
		return nil, fmt.Errorf("line %d: spec.providerSpec has the unknown kind %.40q; for AWS it is AWSProviderSpec", node.Line, spec.ProviderSpec.Kind)
	case spec.MisplacedRole != "":
		return nil, fmt.Errorf("line %d: stsIAMRoleARN is directly under spec; move it into spec.providerSpec", node.Line)
	case err != nil:
		return nil, fmt.Errorf("line %d: spec.secretRef must have a namespace and a name, in lower-case letters, digits and hyphens", node.Line)
	case r.roleARN != "" && !inject.IsRoleARN(r.roleARN):
		return nil, fmt.Errorf("line %d: stsIAMRoleARN %.100q must be of the form arn:aws:iam::111122223333:role/NAME", node.Line, r.roleARN)
	}
	if text := strings.TrimSpace(spec.TokenPath); text != "" {
		if r.tokenPath, err = inject.ParseContainerPath(text); err != nil {
			return nil, fmt.Errorf("line %d: cloudTokenPath %.100q %w", node.Line, text, err)
		}
	}
	return []request{r}, nil
}

func isOtherCloud(kind string) bool {
	return strings.HasSuffix(kind, "ProviderSpec") && !strings.HasPrefix(strings.ToUpper(kind), "AWS")
}
