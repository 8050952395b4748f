// Package yamlfile reads YAML into nodes that are safe to walk and to decode. The
// library's own guard counts nodes but not their length, and compares each key with every other.
package yamlfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/irsad/irsad/internal/textfile"
)

const (
	maxDepth = 100
	maxKeys  = 1000
	// maxRepeated is how much text aliases may stand for. A node counts as nodeSize, beside its own.
	maxRepeated = 16 << 20
	nodeSize    = 16
)

// Documents returns those that are not empty, however the file was saved. hint
// ends the error for text that is not YAML.
func Documents(data []byte, hint string) (documents []*yaml.Node, err error) {
	m := measure{anchors: map[*yaml.Node]extent{}}
	for decoder := yaml.NewDecoder(bytes.NewReader(textfile.Normalize(data))); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, &SyntaxError{fmt.Sprintf("%.300s; %s", strings.TrimPrefix(err.Error(), "yaml: "), hint)}
		}
		root := document.Content[0]
		if _, err := m.of(root); err != nil {
			return nil, err
		}
		if root.Kind != yaml.ScalarNode || root.Tag != "!!null" {
			documents = append(documents, root)
		}
	}
}

// A SyntaxError is text that is not YAML. Other errors are about YAML that is.
type SyntaxError struct{ text string }

func (e *SyntaxError) Error() string { return e.text }

// An extent is a node's, with every alias below it written out.
type extent struct{ size, depth int }

type measure struct {
	// anchors has those whose end has been reached.
	anchors  map[*yaml.Node]extent
	repeated int
}

func (m *measure) of(node *yaml.Node) (extent, error) {
	if node.Kind == yaml.AliasNode {
		return m.ofAlias(node)
	}
	if err := checkKeys(node); err != nil {
		return extent{}, err
	}
	whole := extent{size: nodeSize + len(node.Value)}
	for _, child := range node.Content {
		part, err := m.of(child)
		if err != nil {
			return extent{}, err
		}
		whole = extent{whole.size + part.size, max(whole.depth, part.depth+1)}
	}
	if whole.depth > maxDepth {
		return extent{}, fmt.Errorf("line %d: is nested deeper than the limit of %d levels; check that this is the right file", node.Line, maxDepth)
	}
	if node.Anchor != "" {
		m.anchors[node] = whole
	}
	return whole, nil
}

func (m *measure) ofAlias(alias *yaml.Node) (extent, error) {
	target, isWhole := m.anchors[alias.Alias]
	if !isWhole {
		return extent{}, fmt.Errorf("line %d: the anchor %.60q contains itself; remove the alias", alias.Line, alias.Value)
	}
	if m.repeated += target.size; m.repeated > maxRepeated {
		return extent{}, fmt.Errorf("line %d: aliases stand for more than the limit of 16 MiB; use fewer", alias.Line)
	}
	return target, nil
}

func checkKeys(node *yaml.Node) error {
	if node.Kind != yaml.MappingNode {
		return nil
	}
	if len(node.Content) > 2*maxKeys {
		return fmt.Errorf("line %d: has more than the limit of 1,000 keys in one map; check that this is the right file", node.Line)
	}
	lines := map[string]int{}
	for i := 0; i < len(node.Content); i += 2 {
		key := node.Content[i]
		name := Resolve(key)
		if name.Kind != yaml.ScalarNode {
			return fmt.Errorf("line %d: a list or a map stands in place of a key; fill in any {{ template }}, or quote it", key.Line)
		}
		if line, isSet := lines[name.Value]; isSet {
			return fmt.Errorf("line %d: %.60s is already set on line %d; keep one, with a list if it takes several values", key.Line, name.Value, line)
		}
		lines[name.Value] = key.Line
	}
	return nil
}

// Resolve returns what an alias stands for, and any other node as it is.
func Resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}
