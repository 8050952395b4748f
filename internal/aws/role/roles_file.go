package role

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/irsad/irsad/internal/aws/policy"
	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/textfile"
	"github.com/irsad/irsad/internal/yamlfile"
)

const (
	inlineKey = "inline-policy"

	maxRoles = 10_000
	// maxValues is more ServiceAccounts than fit in a trust policy.
	maxValues = 1000
)

// ReadFile reads a YAML file of roles. Its errors leave naming the file to the caller.
func ReadFile(path string) (specs []Spec, err error) {
	data, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	return parseFile(data, filepath.Dir(path))
}

func parseFile(data []byte, dir string) (specs []Spec, err error) {
	entries, err := entriesIn(data)
	if err != nil {
		return nil, err
	}
	earlier := namesInUse{roles: map[string]bool{}, annotations: map[kube.ObjectName]string{}}
	for _, entry := range entries {
		spec, err := parseEntry(entry, dir)
		if err != nil {
			return nil, err
		}
		if err := earlier.add(spec); err != nil {
			return nil, fmt.Errorf("line %d: %w", entry.Line, err)
		}
		specs = append(specs, spec)
	}
	if len(specs) == 0 {
		return nil, errors.New("has no role; list them under the key roles")
	}
	return specs, nil
}

func entriesIn(data []byte) (entries []*yaml.Node, err error) {
	documents, err := yamlfile.Documents(data, "fix the YAML: indent with spaces, and quote what starts with *")
	if err != nil {
		return nil, err
	}
	for _, document := range documents {
		pairs, err := pairsOf(document, "must have the key roles, with a list of them")
		if err != nil {
			return nil, err
		}
		for _, member := range pairs {
			if member.key.Value != "roles" {
				return nil, fmt.Errorf("line %d: unknown key %.60q; the file's only key is roles, with a list of roles",
					member.key.Line, member.key.Value)
			}
			entries = append(entries, itemsOf(member.value)...)
		}
	}
	if len(entries) > maxRoles {
		return nil, errors.New("has more than the limit of 10,000 roles; split the file")
	}
	return entries, nil
}

func parseEntry(entry *yaml.Node, dir string) (Spec, error) {
	spec := Spec{dir: dir}
	pairs, err := pairsOf(entry, "a role must have keys, such as name and service-account")
	if err != nil {
		return spec, err
	}
	for _, member := range pairs {
		if err := spec.setKey(member); err != nil {
			return spec, err
		}
	}
	if len(spec.subjects) == 0 {
		return spec, fmt.Errorf("line %d: the role has no service-account; add one, as NAMESPACE/NAME", entry.Line)
	}
	if err := spec.Complete(); err != nil {
		return spec, fmt.Errorf("line %d: %w", entry.Line, err)
	}
	return spec, nil
}

// fileFields returns the keys of a role in a file, apart from inline-policy.
func fileFields() []Field {
	return append([]Field{
		{Name: "name", Set: (*Spec).SetName},
		{Name: "service-account", Set: (*Spec).AddServiceAccount, repeats: true},
	}, Fields()...)
}

func (s *Spec) setKey(member pair) error {
	if member.key.Value == inlineKey {
		return s.setInline(member.value)
	}
	var known []string
	for _, field := range fileFields() {
		known = append(known, field.Name)
		if field.Name == member.key.Value {
			return s.setField(field, member)
		}
	}
	return fmt.Errorf("line %d: unknown key %.60q; a role has %s and %s",
		member.key.Line, member.key.Value, strings.Join(known, ", "), inlineKey)
}

func (s *Spec) setField(field Field, member pair) error {
	items := itemsOf(member.value)
	if field.Name == "tag" && member.value.Kind == yaml.MappingNode {
		items = assignmentsOf(member.value)
	}
	switch {
	case isNull(member.value):
		return fmt.Errorf("line %d: %s has no value; give it one, or remove the key", member.key.Line, field.Name)
	case len(items) > maxValues:
		return fmt.Errorf("line %d: %s has more than the limit of 1,000 values, which no role can hold; split the role",
			member.key.Line, field.Name)
	case len(items) != 1 && !field.repeats:
		return fmt.Errorf("line %d: %s takes one value, not a list", member.key.Line, field.Name)
	}
	for _, item := range items {
		if item.Kind != yaml.ScalarNode {
			return fmt.Errorf("line %d: %s must be text; check the indentation", item.Line, field.Name)
		}
		if err := field.Set(s, strings.TrimSpace(item.Value)); err != nil {
			return fmt.Errorf("line %d: %s %.200q: %w", item.Line, field.Name, item.Value, err)
		}
	}
	return nil
}

func (s *Spec) setInline(node *yaml.Node) error {
	pairs, err := pairsOf(node, inlineKey+" must have each policy under its name")
	if err != nil {
		return err
	}
	for _, member := range pairs {
		text := []byte(policy.EscapeForIAM(jsonOf(member.value)))
		if member.value.Kind == yaml.ScalarNode {
			text = []byte(member.value.Value) // The policy is JSON, pasted as a block of text.
		}
		document, err := compactPolicy(text)
		if err == nil {
			err = s.addInline(member.key.Value, document)
		}
		if err != nil {
			return fmt.Errorf("line %d: %s %.128q: %w", member.key.Line, inlineKey, member.key.Value, err)
		}
	}
	return nil
}

// namesInUse finds the roles of a file that clash with an earlier role.
type namesInUse struct {
	// roles has its names in lower case, because IAM ignores case.
	roles map[string]bool
	// annotations maps each ServiceAccount to the role that it will be annotated with.
	annotations map[kube.ObjectName]string
}

func (n namesInUse) add(spec Spec) error {
	if n.roles[strings.ToLower(spec.name)] {
		return fmt.Errorf("the role %s is listed twice; merge the two, or rename one", spec.name)
	}
	n.roles[strings.ToLower(spec.name)] = true
	if spec.roleOnly {
		return nil
	}
	for _, name := range serviceAccountsOf(spec.subjects) {
		if other, isTaken := n.annotations[name]; isTaken {
			return fmt.Errorf("%s has the role %s already, and its annotation can name only one; set role-only on one of them", name, other)
		}
		n.annotations[name] = spec.name
	}
	return nil
}
