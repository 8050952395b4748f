package role

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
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
	// maxMistakes is how many an error lists.
	maxMistakes = 20
	// maxValues is more ServiceAccounts than fit in a trust policy.
	maxValues = 1000
)

// A fileReader collects the roles of several files, and the mistakes in them.
type fileReader struct {
	cluster  Cluster
	specs    []Spec
	mistakes []error
	// roles and annotations have the role that has claimed each name, and each ServiceAccount's annotation.
	roles       map[string]Spec
	annotations map[claim]Spec
}

// A claim is one of a ServiceAccount's two annotations: that of its pods' role, or that of its role for pulls.
type claim struct {
	account    kube.ObjectName
	isForPulls bool
}

func newFileReader(cluster Cluster) *fileReader {
	return &fileReader{cluster: cluster, roles: map[string]Spec{}, annotations: map[claim]Spec{}}
}

// read adds a file's roles, each after amend has had its say.
func (r *fileReader) read(path string, amend func(*Spec) error) {
	data, err := textfile.Read(path)
	if err != nil {
		r.mistakes = append(r.mistakes, fmt.Errorf("%s: %w", path, err))
		return
	}
	r.parse(path, data, amend)
}

func (r *fileReader) parse(path string, data []byte, amend func(*Spec) error) {
	entries, err := entriesIn(data)
	if err != nil {
		r.mistakes = append(r.mistakes, fmt.Errorf("%s: %w", path, err))
	}
	for _, entry := range entries {
		spec, err := r.parseEntry(entry, filepath.Dir(path))
		if err != nil {
			r.mistakes = append(r.mistakes, fmt.Errorf("%s: %w", path, err))
			continue
		}
		spec.origin = fmt.Sprintf("%s: line %d", path, entry.Line)
		if err = amend(&spec); err == nil {
			err = r.add(spec)
		}
		if err != nil {
			r.mistakes = append(r.mistakes, fmt.Errorf("%s: %w", spec.origin, err))
		}
	}
}

// add refuses a role that clashes with an earlier one.
func (r *fileReader) add(spec Spec) error {
	if other, isTaken := r.roles[roleKey(spec.account, spec.name)]; isTaken {
		return fmt.Errorf("the role %s is listed twice, first in %s; merge the two, or rename one", spec.name, other.origin)
	}
	for _, claimed := range spec.claims() {
		if other, isTaken := r.annotations[claimed]; isTaken {
			return fmt.Errorf("%s has the role %s already, from %s, and its annotation can name only one; set role-only on one of them",
				claimed.account, other.name, other.origin)
		}
		r.annotations[claimed] = spec
	}
	r.roles[roleKey(spec.account, spec.name)] = spec
	r.specs = append(r.specs, spec)
	return nil
}

// roleKey identifies a role. IAM ignores the case of its name.
func roleKey(account, name string) string { return account + "/" + strings.ToLower(name) }

// claims returns the annotations that are to name the role.
func (s Spec) claims() (claims []claim) {
	if s.roleOnly {
		return nil
	}
	for _, name := range serviceAccountsOf(s.subjects) {
		claims = append(claims, claim{name, s.isForPulls()})
	}
	return claims
}

func (r *fileReader) result() ([]Spec, error) {
	if extra := len(r.mistakes) - maxMistakes; extra > 0 {
		r.mistakes = append(r.mistakes[:maxMistakes], fmt.Errorf("and %d more mistakes", extra))
	}
	if len(r.mistakes) > 0 {
		return nil, errors.Join(r.mistakes...)
	}
	return r.specs, nil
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
		if i := slices.IndexFunc(pairs, isEksctls); i >= 0 {
			return nil, fmt.Errorf("line %d: this is a file of eksctl, which irsad does not read; "+
				"docs/tasks/roles-by-pull-request.md shows how its iam.serviceAccounts become roles", pairs[i].Key.Line)
		}
		for _, member := range pairs {
			if member.Key.Value != "roles" {
				return nil, fmt.Errorf("line %d: unknown key %.60q; the file's only key is roles, with a list of roles",
					member.Key.Line, member.Key.Value)
			}
			entries = append(entries, yamlfile.Items(member.Value)...)
		}
	}
	if len(entries) > maxRoles {
		return nil, errors.New("has more than the limit of 10,000 roles; split the file")
	}
	return entries, nil
}

func isEksctls(member yamlfile.Pair) bool {
	return member.Key.Value == "iam" || member.Key.Value == "apiVersion" && strings.HasPrefix(member.Value.Value, "eksctl.io/")
}

func (r *fileReader) parseEntry(entry *yaml.Node, dir string) (Spec, error) {
	spec := Spec{dir: dir}
	pairs, err := pairsOf(entry, "a role must have keys, such as name and service-account")
	if err != nil {
		return spec, err
	}
	for _, member := range pairs {
		if err := spec.setKey(member, r.cluster.Name); err != nil {
			return spec, err
		}
	}
	if len(spec.subjects) == 0 {
		return spec, fmt.Errorf("line %d: the role has no service-account; add one, as NAMESPACE/NAME", entry.Line)
	}
	if err := cmp.Or(spec.complete(r.cluster), checkNotForEveryone(spec.subjects)); err != nil {
		return spec, fmt.Errorf("line %d: %w", entry.Line, err)
	}
	return spec, nil
}

// fileFields returns the keys of a role in a file, apart from inline-policy.
func fileFields(clusterName string) []Field {
	return append([]Field{
		{Name: "name", Set: func(s *Spec, text string) error { return s.setName(text, clusterName) }},
		{Name: "service-account", Set: (*Spec).addServiceAccount, repeats: true},
	}, Fields()...)
}

func (s *Spec) setKey(member yamlfile.Pair, clusterName string) error {
	if member.Key.Value == inlineKey {
		return s.setInline(member.Value)
	}
	var known []string
	for _, field := range fileFields(clusterName) {
		known = append(known, field.Name)
		if field.Name == member.Key.Value {
			return s.setField(field, member)
		}
	}
	return fmt.Errorf("line %d: unknown key %.60q; a role has %s and %s",
		member.Key.Line, member.Key.Value, strings.Join(known, ", "), inlineKey)
}

func (s *Spec) setField(field Field, member yamlfile.Pair) error {
	items := yamlfile.Items(member.Value)
	if field.Name == "tag" && member.Value.Kind == yaml.MappingNode {
		items = assignmentsOf(member.Value)
	}
	switch {
	case yamlfile.IsNull(member.Value):
		return fmt.Errorf("line %d: %s has no value; give it one, or remove the key", member.Key.Line, field.Name)
	case len(items) > maxValues:
		return fmt.Errorf("line %d: %s has more than the limit of 1,000 values, which no role can hold; split the role",
			member.Key.Line, field.Name)
	case len(items) != 1 && !field.repeats:
		return fmt.Errorf("line %d: %s takes one value, not a list", member.Key.Line, field.Name)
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
		text := []byte(policy.EscapeForIAM(jsonOf(member.Value)))
		if member.Value.Kind == yaml.ScalarNode {
			text = []byte(member.Value.Value) // The policy is JSON, pasted as a block of text.
		}
		document, err := compactPolicy(text)
		if err == nil {
			err = s.addInline(member.Key.Value, document)
		}
		if err != nil {
			return fmt.Errorf("line %d: %s %.128q: %w", member.Key.Line, inlineKey, member.Key.Value, err)
		}
	}
	return nil
}
