package role

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/irsad/irsad/internal/textfile"
)

const inlineKey = "inline-policy"

// ReadFile reads a YAML file of roles. Its errors leave naming the file to the caller.
func ReadFile(path string) (specs []Spec, err error) {
	data, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	entries, err := entriesIn(textfile.Normalize(data))
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		spec, err := parseEntry(entry, filepath.Dir(path))
		if err != nil {
			return nil, err
		}
		if err := spec.checkAgainst(specs); err != nil {
			return nil, fmt.Errorf("line %d: %w", entry.Line, err)
		}
		specs = append(specs, spec)
	}
	return specs, unless(len(specs) > 0, errors.New("has no role; list them under the key roles"))
}

func entriesIn(text []byte) (entries []*yaml.Node, err error) {
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		document, err := nextDocument(decoder)
		if errors.Is(err, io.EOF) {
			return entries, nil
		} else if err != nil {
			return nil, err
		}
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

func (s *Spec) checkAgainst(earlier []Spec) error {
	for _, other := range earlier {
		if strings.EqualFold(other.name, s.name) {
			return fmt.Errorf("the role %s is there twice; join the two, or rename one", s.name)
		}
		for _, name := range serviceAccountsOf(s.subjects) {
			if !s.roleOnly && !other.roleOnly && slices.Contains(serviceAccountsOf(other.subjects), name) {
				return fmt.Errorf("%s has the role %s already, and its annotation can name only one; set role-only on one of them", name, other.name)
			}
		}
	}
	return nil
}
