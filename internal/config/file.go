package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/irsad/irsad/internal/textfile"
	"github.com/irsad/irsad/internal/yamlfile"
)

// A file is a parsed config file.
type file struct {
	path    string
	entries []entry
}

// An entry is one key of the file, with its values.
type entry struct {
	name  string
	key   *yaml.Node
	items []*yaml.Node
	// isNull is whether the key has no value, as opposed to "" or [].
	isNull bool
}

// placeKeys choose the issuer, the place of its documents or its state, the cluster or the AWS account.
// Their defaults lead somewhere else, so a value that was forgotten must not count as "use the default".
var placeKeys = []string{
	"issuer-url", "jwks-path", "bucket", "prefix", "cloudfront", "web-root", "listen", "tls-cert", "tls-key",
	"s3-endpoint", "s3-profile", "region", "aws-profile", "account-id", "state", "state-dir", "configmap",
	"key", "distro", "kubeconfig", "context", "server", "cluster-name",
	"fleet", "member", "namespace-selector", "cluster-buckets",
}

func readFile(path string, settings []setting) (file, error) {
	f := file{path: path}
	if path == "" {
		return f, nil
	}
	data, err := textfile.Read(path)
	if err != nil {
		return f, fmt.Errorf("config file %s: %w", path, err)
	}
	root, err := parseYAML(data)
	if err != nil {
		return f, fmt.Errorf("config file %s: %w", path, err)
	}

	for pair := range slices.Chunk(root.Content, 2) {
		key := yamlfile.Resolve(pair[0])
		items, err := itemsOf(key.Value, pair[1], settings)
		if err != nil {
			return f, f.errorAt(key, err)
		}
		f.entries = append(f.entries, entry{name: key.Value, key: key, items: items, isNull: isNull(pair[1])})
	}
	return f, nil
}

// parseYAML returns the file's one mapping, which is empty for an empty file.
func parseYAML(data []byte) (*yaml.Node, error) {
	documents, err := yamlfile.Documents(data, "write each setting as `key: value`, and indent with spaces")
	switch {
	case err != nil || len(documents) == 0:
		return &yaml.Node{}, err
	case documents[0].Kind != yaml.MappingNode:
		return nil, fmt.Errorf("line %d: expected settings as `key: value`, with a space after the colon", documents[0].Line)
	case len(documents) > 1:
		return nil, fmt.Errorf("line %d: a second YAML document begins; keep all settings in one", documents[1].Line)
	default:
		return documents[0], nil
	}
}

// itemsOf checks that a file may set the key name, and returns the scalars that it is set to.
func itemsOf(name string, node *yaml.Node, settings []setting) ([]*yaml.Node, error) {
	i := slices.IndexFunc(settings, func(s setting) bool { return s.name == name })
	switch {
	case name == "token":
		return nil, errors.New("a token does not belong in a file; put it in IRSAD_TOKEN")
	case i < 0 && node.Kind == yaml.MappingNode:
		return nil, fmt.Errorf("unknown key %.80q; settings are not nested, so move those below it to the top level", name)
	case i < 0:
		return nil, fmt.Errorf("unknown key %.80q; the nearest is %q, and each command's --help lists its own", name, nearestKey(name, settings))
	case settings[i].section == Consent:
		return nil, fmt.Errorf("%s: %w", name, settings[i].flagOnlyError())
	case name == "config":
		return nil, errors.New("one config file cannot name another; remove the key")
	}

	if isNull(node) {
		return nil, nil
	}
	items := []*yaml.Node{yamlfile.Resolve(node)}
	if items[0].Kind == yaml.SequenceNode && settings[i].value.isList {
		items = slices.Clone(items[0].Content)
	}
	for j := range items {
		items[j] = yamlfile.Resolve(items[j])
		if items[j].Kind != yaml.ScalarNode {
			return nil, fmt.Errorf("%s takes a plain value, not a list or a map", name)
		}
	}
	return items, nil
}

func isNull(node *yaml.Node) bool { return yamlfile.IsNull(yamlfile.Resolve(node)) }

func nearestKey(typed string, settings []setting) string {
	var keys []string
	for _, s := range settings {
		if s.section != Consent && s.name != "config" {
			keys = append(keys, s.name)
		}
	}
	key, _ := nearest(typed, keys)
	return key
}

func (f file) inputs(s setting) (inputs []input, err error) {
	i := slices.IndexFunc(f.entries, func(e entry) bool { return e.name == s.name })
	if i < 0 {
		return nil, nil
	}
	if e := f.entries[i]; e.isNull && slices.Contains(placeKeys, s.name) {
		return nil, f.errorAt(e.key, noValueError(s.name))
	}
	for _, item := range f.entries[i].items {
		text := strings.TrimSpace(item.Value)
		if s.value.isPath && text != "" && !fileContent.MatchString(text) {
			text = f.resolvePath(text)
		}
		inputs = append(inputs, input{origin: f.lineOf(item) + ": " + s.name, text: text, isFromFile: true})
	}
	return inputs, nil
}

func noValueError(name string) error {
	if name == "prefix" {
		return errors.New(`prefix has no value, which would put the issuer at the bucket's root; give it one, or write prefix: "" for the root`)
	}
	return fmt.Errorf("%s has no value, and its default may lead to another issuer, cluster or account; give it one, or remove the line", name)
}

// resolvePath starts a relative path from the file's folder, because a service has another working directory than the user.
// It also expands ~, because no shell reads the file.
func (f file) resolvePath(path string) string {
	if below, ok := strings.CutPrefix(path, "~/"); ok {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, below)
		}
	}
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(f.path), path)
}

func (f file) lineOf(node *yaml.Node) string {
	return fmt.Sprintf("config file %s: line %d", f.path, node.Line)
}

func (f file) errorAt(node *yaml.Node, err error) error {
	return fmt.Errorf("%s: %w", f.lineOf(node), err)
}
