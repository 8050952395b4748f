package role

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/irsad/irsad/internal/kube"
	"github.com/irsad/irsad/internal/textfile"
	"github.com/irsad/irsad/internal/yamlfile"
)

const (
	inlineKey = "inline-policy"

	maxRoles = 10_000
	// maxValues is more ServiceAccounts than a trust policy has room for.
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
	earlier := roster{names: map[string]bool{}, annotations: map[kube.ObjectName]string{}}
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
	return specs, unless(len(specs) > 0, errors.New("has no role; list them under the key roles"))
}

func entriesIn(data []byte) (entries []*yaml.Node, err error) {
	documents, err := yamlfile.Documents(data, "mend the YAML: indent with spaces, and quote what starts with *")
	if err != nil {
		return nil, err
	}
	for _, document := range documents {
		pairs, err := pairsOf(document, "must have the key roles, with a list of them")
		if err != nil {
			return nil, err
		}
		for _, p := range pairs {
			if p.key.Value != "roles" {
				return nil, fmt.Errorf("line %d: unknown key %.60q; the file has one, roles, with a list of them", p.key.Line, p.key.Value)
			}
			entries = append(entries, itemsOf(p.value)...)
		}
	}
	return entries, unless(len(entries) <= maxRoles, errors.New("has more than the limit of 10,000 roles; split the file"))
}

func parseEntry(entry *yaml.Node, dir string) (Spec, error) {
	spec := Spec{dir: dir}
	pairs, err := pairsOf(entry, "a role must have keys, such as name and service-account")
	if err != nil {
		return spec, err
	}
	for _, p := range pairs {
		if err := spec.setKey(p); err != nil {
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

func fileFields() []Field {
	return append([]Field{{Name: "name", Set: (*Spec).SetName}, {Name: "service-account", Set: (*Spec).AddServiceAccount, repeats: true}}, Fields()...)
}

func (s *Spec) setKey(p pair) error {
	if p.key.Value == inlineKey {
		return s.setInline(p.value)
	}
	var known []string
	for _, field := range fileFields() {
		if known = append(known, field.Name); field.Name == p.key.Value {
			return s.setField(field, p)
		}
	}
	return fmt.Errorf("line %d: unknown key %.60q; a role has %s and %s", p.key.Line, p.key.Value, strings.Join(known, ", "), inlineKey)
}

func (s *Spec) setField(field Field, p pair) error {
	items := itemsOf(p.value)
	if field.Name == "tag" && p.value.Kind == yaml.MappingNode {
		items = assignmentsOf(p.value)
	}
	switch {
	case isNull(p.value):
		return fmt.Errorf("line %d: %s has no value; give it one, or remove the key", p.key.Line, field.Name)
	case len(items) > maxValues:
		return fmt.Errorf("line %d: %s has more than the limit of 1,000 values, and no role has room for them; split the role", p.key.Line, field.Name)
	case len(items) != 1 && !field.repeats:
		return fmt.Errorf("line %d: %s takes one value, not a list", p.key.Line, field.Name)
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
	for _, p := range pairs {
		text := jsonOf(p.value)
		if p.value.Kind == yaml.ScalarNode {
			text = []byte(p.value.Value) // JSON, pasted as a block of text
		}
		document, _, err := parsePolicy(text)
		if err == nil {
			err = s.addInline(p.key.Value, document)
		}
		if err != nil {
			return fmt.Errorf("line %d: %s %.128q: %w", p.key.Line, inlineKey, p.key.Value, err)
		}
	}
	return nil
}

// A roster is what a file's roles have taken so far.
type roster struct {
	// names are in lower case, as IAM ignores it.
	names       map[string]bool
	annotations map[kube.ObjectName]string
}

func (r roster) add(s Spec) error {
	if r.names[strings.ToLower(s.name)] {
		return fmt.Errorf("the role %s is there twice; join the two, or rename one", s.name)
	}
	r.names[strings.ToLower(s.name)] = true
	if s.roleOnly {
		return nil
	}
	for _, name := range serviceAccountsOf(s.subjects) {
		if other, isTaken := r.annotations[name]; isTaken {
			return fmt.Errorf("%s has the role %s already, and its annotation can name only one; set role-only on one of them", name, other)
		}
		r.annotations[name] = s.name
	}
	return nil
}
