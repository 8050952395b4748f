package inject

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"unique"

	"github.com/irsad/irsad/internal/textfile"
)

// Mappings are the roles that the ConfigMap pod-identity-webhook gives to ServiceAccounts without an annotation.
// The zero value gives no role.
type Mappings struct {
	// entries is keyed by NAMESPACE/NAME, where NAMESPACE may be a glob.
	entries map[string]mappingEntry
	// namespaceGlobs lists the globs that have an entry for each NAME, most specific first.
	namespaceGlobs map[string][]string
}

// A mappingEntry may have no role. It then keeps a less specific glob from giving one.
type mappingEntry struct {
	role      Role
	isInvalid bool
}

// mappingJSON is an entry in the format of AWS's webhook. As there, the names of its fields match in any case.
type mappingJSON struct {
	RoleARN         *string
	Audience        string
	UseRegionalSTS  bool
	TokenExpiration int64
}

var mappingKeyPattern = regexp.MustCompile(`^[a-z0-9*?-]+/[a-z0-9.-]+$`)

// ReadMappings parses the ConfigMap's JSON, and returns the mappings to use even if it also returns an error.
// After an error, they are the previous mappings with the valid entries applied on top, so that a typo never takes a role away.
func (s Settings) ReadMappings(text string, previous Mappings) (Mappings, error) {
	values, err := splitMappings(text)
	if err != nil {
		return previous, err
	}

	entries := map[string]mappingEntry{}
	var firstErr error
	for _, rawKey := range slices.Sorted(maps.Keys(values)) {
		key := strings.TrimSpace(rawKey)
		role, err := s.parseMapping(key, values[rawKey])
		if err != nil && firstErr == nil {
			firstErr = fmt.Errorf("the entry %.100q %w", key, err)
		}
		if mappingKeyPattern.MatchString(key) {
			entries[key] = mappingEntry{role: role, isInvalid: err != nil}
		}
	}
	if firstErr != nil {
		for key, previousEntry := range previous.entries {
			if entry, exists := entries[key]; !exists || entry.isInvalid {
				entries[key] = previousEntry
			}
		}
	}
	return newMappings(entries), firstErr
}

// splitMappings returns the entries undecoded, so that an invalid one does not affect the others.
func splitMappings(text string) (map[string]json.RawMessage, error) {
	data, isObject := textfile.JSON([]byte(text))
	if !isObject {
		const example = `{"shop/api": {"RoleARN": "arn:aws:iam::111122223333:role/api"}}`
		return nil, errors.New("it must be a JSON object, such as " + example + ", or {} for no mapping")
	}
	var values map[string]json.RawMessage
	if err := json.Unmarshal(data, &values); err != nil {
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			err = fmt.Errorf("line %d: %w", 1+bytes.Count(data[:syntax.Offset], []byte("\n")), err)
		}
		return nil, fmt.Errorf("%w; fix the JSON", err)
	}
	return values, nil
}

// parseMapping returns the zero Role for an entry whose RoleARN is empty.
func (s Settings) parseMapping(key string, value json.RawMessage) (Role, error) {
	var mapping mappingJSON
	err := json.Unmarshal(value, &mapping)
	switch {
	case !mappingKeyPattern.MatchString(key):
		return Role{}, errors.New("must be NAMESPACE/NAME in lower case, with * or ? in the namespace only")
	case err != nil:
		return Role{}, errors.New("must be an object with RoleARN and Audience as strings, " +
			"UseRegionalSTS as true or false, and TokenExpiration as a number")
	case mapping.RoleARN == nil:
		return Role{}, errors.New("has no RoleARN; add one, or remove the entry")
	case mapping.TokenExpiration > MaxExpiration:
		return Role{}, errors.New("has a TokenExpiration past the limit of 2^32; write seconds, such as 3600")
	case strings.TrimSpace(*mapping.RoleARN) == "":
		return Role{}, nil
	}
	arn := s.fullARN(strings.TrimSpace(*mapping.RoleARN))
	opts := s.defaultOptions(arn)
	opts.audience = cmp.Or(strings.TrimSpace(mapping.Audience), s.Audience)
	opts.regionalSTS = mapping.UseRegionalSTS
	opts.expiration = max(cmp.Or(mapping.TokenExpiration, s.Expiration), MinExpiration)
	for _, field := range unknownMappingFields(value) {
		opts.warnings.addf("the field %.40q of the ConfigMap's entry %.80q is ignored; "+
			"use RoleARN, Audience, UseRegionalSTS or TokenExpiration", field, key)
	}
	return Role{ARN: arn, options: unique.Make(opts)}, nil
}

func unknownMappingFields(value json.RawMessage) []string {
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(value, &fields) // The caller has already decoded the value as an object.
	return slices.DeleteFunc(slices.Sorted(maps.Keys(fields)), func(field string) bool {
		return slices.Contains([]string{"rolearn", "audience", "useregionalsts", "tokenexpiration"}, strings.ToLower(field))
	})
}

func newMappings(entries map[string]mappingEntry) Mappings {
	namespaceGlobs := map[string][]string{}
	for key := range entries {
		namespace, name, _ := strings.Cut(key, "/")
		if strings.ContainsAny(namespace, "*?") {
			namespaceGlobs[name] = append(namespaceGlobs[name], namespace)
		}
	}
	specificity := func(glob string) int { return len(glob) - strings.Count(glob, "*") }
	for _, globs := range namespaceGlobs {
		slices.SortFunc(globs, func(a, b string) int { return cmp.Or(specificity(b)-specificity(a), strings.Compare(a, b)) })
	}
	return Mappings{entries: entries, namespaceGlobs: namespaceGlobs}
}

// Role returns the role of a ServiceAccount, and reports whether it has one. The most specific entry decides, even an invalid one.
func (m Mappings) Role(namespace, name string) (Role, bool) {
	role := m.mostSpecificEntry(namespace, name).role
	return role, role.ARN != ""
}

func (m Mappings) mostSpecificEntry(namespace, name string) mappingEntry {
	if entry, exists := m.entries[namespace+"/"+name]; exists {
		return entry
	}
	for _, glob := range m.namespaceGlobs[name] {
		matches, _ := path.Match(glob, namespace) // mappingKeyPattern allows no malformed glob.
		if matches {
			return m.entries[glob+"/"+name]
		}
	}
	return mappingEntry{}
}

// Len returns the number of entries.
func (m Mappings) Len() int { return len(m.entries) }
