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

// Mappings give roles to ServiceAccounts that have no annotation. The zero value has none.
type Mappings struct {
	// entries is by NAMESPACE/NAME, where NAMESPACE may be a glob.
	entries map[string]entry
	// globs has each name's, the narrowest first.
	globs map[string][]string
}

// An entry with no role keeps a wider glob from giving one.
type entry struct {
	role     Role
	isBroken bool
}

// A mapping is an entry as AWS's webhook has it. Its names match in any case.
type mapping struct {
	RoleARN         *string
	Audience        string
	UseRegionalSTS  bool
	TokenExpiration int64
}

// ReadMappings reads the ConfigMap's JSON. Where any of it is broken, the sound
// entries are laid over last: a slip in one key must not take a role away.
func (s Settings) ReadMappings(text string, last Mappings) (Mappings, error) {
	data, isObject := textfile.JSON([]byte(text))
	if !isObject {
		return last, errors.New(`it must be a JSON object, such as {"shop/api": {"RoleARN": "arn:aws:iam::111122223333:role/api"}}, or {} for no mapping`)
	}
	var values map[string]json.RawMessage
	if err := json.Unmarshal(data, &values); err != nil {
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			err = fmt.Errorf("line %d: %w", 1+bytes.Count(data[:syntax.Offset], []byte("\n")), err)
		}
		return last, fmt.Errorf("%w; mend the JSON", err)
	}

	entries := map[string]entry{}
	var firstErr error
	for _, written := range slices.Sorted(maps.Keys(values)) {
		key := strings.TrimSpace(written)
		role, err := s.readMapping(key, values[written])
		if err != nil && firstErr == nil {
			firstErr = fmt.Errorf("the entry %.100q %w", key, err)
		}
		if mappingKey.MatchString(key) {
			entries[key] = entry{role: role, isBroken: err != nil}
		}
	}
	for key, earlier := range last.entries {
		if now, isRead := entries[key]; firstErr != nil && (!isRead || now.isBroken) {
			entries[key] = earlier
		}
	}
	return index(entries), firstErr
}

var mappingKey = regexp.MustCompile(`^[a-z0-9*?-]+/[a-z0-9.-]+$`)

// readMapping returns the zero Role for an empty RoleARN.
func (s Settings) readMapping(key string, value json.RawMessage) (Role, error) {
	var m mapping
	switch err := json.Unmarshal(value, &m); {
	case !mappingKey.MatchString(key):
		return Role{}, errors.New("must be NAMESPACE/NAME in lower case, with * or ? in the namespace only")
	case err != nil:
		return Role{}, errors.New("must be an object with RoleARN and Audience as strings, UseRegionalSTS as true or false, and TokenExpiration as a number")
	case m.RoleARN == nil:
		return Role{}, errors.New("has no RoleARN; add one, or remove the entry")
	case m.TokenExpiration > MaxExpiration:
		return Role{}, errors.New("has a TokenExpiration past the limit of 2^32; write seconds, such as 3600")
	case strings.TrimSpace(*m.RoleARN) == "":
		return Role{}, nil
	}
	arn, t := s.begin(strings.TrimSpace(*m.RoleARN))
	t.audience, t.regionalSTS = cmp.Or(strings.TrimSpace(m.Audience), s.Audience), m.UseRegionalSTS
	t.expiration = max(cmp.Or(m.TokenExpiration, s.Expiration), MinExpiration)

	var fields map[string]json.RawMessage
	_ = json.Unmarshal(value, &fields) // it was read as an object above
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if !slices.Contains([]string{"rolearn", "audience", "useregionalsts", "tokenexpiration"}, strings.ToLower(name)) {
			t.warn("the field %.40q of the ConfigMap's entry %.80q is ignored; there are RoleARN, Audience, UseRegionalSTS and TokenExpiration", name, key)
		}
	}
	return Role{arn, unique.Make(t)}, nil
}

func index(entries map[string]entry) Mappings {
	globs := map[string][]string{}
	for key := range entries {
		if namespace, name, _ := strings.Cut(key, "/"); strings.ContainsAny(namespace, "*?") {
			globs[name] = append(globs[name], namespace)
		}
	}
	width := func(glob string) int { return len(glob) - strings.Count(glob, "*") }
	for _, list := range globs {
		slices.SortFunc(list, func(a, b string) int { return cmp.Or(width(b)-width(a), strings.Compare(a, b)) })
	}
	return Mappings{entries: entries, globs: globs}
}

// Role reports whether a ServiceAccount has one. The narrowest entry decides, even if it is broken.
func (m Mappings) Role(namespace, name string) (Role, bool) {
	e, isExact := m.entries[namespace+"/"+name]
	for i := 0; !isExact && i < len(m.globs[name]); i++ {
		if matches, _ := path.Match(m.globs[name][i], namespace); matches { // mappingKey allows no bad pattern
			e = m.entries[m.globs[name][i]+"/"+name]
			break
		}
	}
	return e.role, e.role.ARN != ""
}

// Len counts the entries.
func (m Mappings) Len() int { return len(m.entries) }
