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
	// roles is by NAMESPACE/NAME, where NAMESPACE may be a glob.
	roles map[string]Role
	// globs has each name's, the narrowest first.
	globs map[string][]string
}

// A mapping is an entry as AWS's webhook has it. Its names match in any case.
type mapping struct {
	RoleARN, Audience string
	UseRegionalSTS    bool
	TokenExpiration   int64
}

// ReadMappings reads the ConfigMap's JSON. Where any of it is broken, the sound
// entries are laid over last: a slip in one key must not take a role away.
func (s Settings) ReadMappings(text string, last Mappings) (Mappings, error) {
	data, isObject := textfile.JSON([]byte(text))
	if !isObject {
		return last, errors.New(`it must be a JSON object, such as {"shop/api": {"RoleARN": "arn:aws:iam::111122223333:role/api"}}, or {} for no mapping`)
	}
	var entries map[string]json.RawMessage
	if err := json.Unmarshal(data, &entries); err != nil {
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			err = fmt.Errorf("line %d: %w", 1+bytes.Count(data[:syntax.Offset], []byte("\n")), err)
		}
		return last, fmt.Errorf("%w; mend the JSON", err)
	}

	roles := map[string]Role{}
	var firstErr error
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		role, err := s.readMapping(strings.TrimSpace(key), entries[key])
		if err == nil {
			roles[strings.TrimSpace(key)] = role
		} else if firstErr == nil {
			firstErr = fmt.Errorf("the entry %.100q %w", key, err)
		}
	}
	for key, role := range last.roles {
		if _, isRead := roles[key]; firstErr != nil && !isRead {
			roles[key] = role
		}
	}
	return index(roles), firstErr
}

var mappingKey = regexp.MustCompile(`^[a-z0-9*?-]{1,63}/[a-z0-9.-]{1,253}$`)

func (s Settings) readMapping(key string, value json.RawMessage) (Role, error) {
	var m mapping
	switch err := json.Unmarshal(value, &m); {
	case !mappingKey.MatchString(key):
		return Role{}, errors.New("must be NAMESPACE/NAME in lower case, with * or ? in the namespace only")
	case err != nil:
		return Role{}, errors.New("must be an object with RoleARN and Audience as strings, UseRegionalSTS as true or false, and TokenExpiration as a number")
	case strings.TrimSpace(m.RoleARN) == "":
		return Role{}, errors.New("has no RoleARN; add one, or remove the entry")
	case m.TokenExpiration > MaxExpiration:
		return Role{}, errors.New("has a TokenExpiration past the limit of 2^32; write seconds, such as 3600")
	}
	arn, t := s.begin(strings.TrimSpace(m.RoleARN))
	t.audience, t.regionalSTS = cmp.Or(strings.TrimSpace(m.Audience), s.Audience), m.UseRegionalSTS
	t.expiration = max(cmp.Or(m.TokenExpiration, s.Expiration), MinExpiration)
	return Role{arn, unique.Make(t)}, nil
}

func index(roles map[string]Role) Mappings {
	globs := map[string][]string{}
	for key := range roles {
		if namespace, name, _ := strings.Cut(key, "/"); strings.ContainsAny(namespace, "*?") {
			globs[name] = append(globs[name], namespace)
		}
	}
	width := func(glob string) int { return len(glob) - strings.Count(glob, "*") }
	for _, list := range globs {
		slices.SortFunc(list, func(a, b string) int { return cmp.Or(width(b)-width(a), strings.Compare(a, b)) })
	}
	return Mappings{roles: roles, globs: globs}
}

// Role reports whether a ServiceAccount has one.
func (m Mappings) Role(namespace, name string) (Role, bool) {
	if role, ok := m.roles[namespace+"/"+name]; ok {
		return role, true
	}
	for _, glob := range m.globs[name] {
		if matches, _ := path.Match(glob, namespace); matches { // mappingKey allows no bad pattern
			return m.roles[glob+"/"+name], true
		}
	}
	return Role{}, false
}

// Len counts the entries.
func (m Mappings) Len() int { return len(m.roles) }
