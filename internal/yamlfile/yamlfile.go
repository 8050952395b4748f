// Package yamlfile reads config, role and CredentialsRequest files into YAML nodes that are safe to walk. Start with [Documents].
//
// The YAML library's own guard does not cover a walk over its nodes. It also ignores the length of the text
// that an alias repeats, and takes quadratic time to find a duplicate key.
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
	// maxAliasedSize limits the text that all aliases together expand to.
	maxAliasedSize = 16 << 20
	// nodeSize is added to the length of each node's text, so that empty nodes count too.
	nodeSize = 16
)

// Documents returns the root node of each document in data that is not empty.
// If data is not YAML, the error ends with hint.
func Documents(data []byte, hint string) ([]*yaml.Node, error) {
	text := textfile.Normalize(data)
	if bytes.ContainsRune(text, '\u00a0') {
		// Text that is copied from a web page has these, and no editor shows them.
		hint = "the file has no-break spaces (U+00A0), which YAML does not count as spaces; replace them"
	}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	limits := limitChecker{anchors: map[*yaml.Node]expansion{}}
	var roots []*yaml.Node
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return roots, nil
		}
		if err != nil {
			return nil, fmt.Errorf("%.300s; %s", strings.TrimPrefix(err.Error(), "yaml: "), hint)
		}
		root := document.Content[0]
		if _, err := limits.check(root); err != nil {
			return nil, err
		}
		if root.Kind != yaml.ScalarNode || root.Tag != "!!null" {
			roots = append(roots, root)
		}
	}
}

// An expansion is the size and depth that a node would have if every alias below it were written out.
type expansion struct{ size, depth int }

// A limitChecker measures the nodes of one file, without expanding any alias.
type limitChecker struct {
	// anchors holds the anchored nodes that are fully measured. An alias to any other node lies inside that node.
	anchors     map[*yaml.Node]expansion
	aliasedSize int
}

func (c *limitChecker) check(node *yaml.Node) (expansion, error) {
	if node.Kind == yaml.AliasNode {
		return c.checkAlias(node)
	}
	if err := checkKeys(node); err != nil {
		return expansion{}, err
	}
	total := expansion{size: nodeSize + len(node.Value)}
	for _, child := range node.Content {
		part, err := c.check(child)
		if err != nil {
			return expansion{}, err
		}
		total.size += part.size
		total.depth = max(total.depth, part.depth+1)
	}
	if total.depth > maxDepth {
		return expansion{}, fmt.Errorf("line %d: is nested deeper than the limit of %d levels; check that this is the right file",
			node.Line, maxDepth)
	}
	if node.Anchor != "" {
		c.anchors[node] = total
	}
	return total, nil
}

func (c *limitChecker) checkAlias(alias *yaml.Node) (expansion, error) {
	target, isMeasured := c.anchors[alias.Alias]
	if !isMeasured {
		return expansion{}, fmt.Errorf("line %d: the anchor %.60q contains itself; remove the alias", alias.Line, alias.Value)
	}
	c.aliasedSize += target.size
	if c.aliasedSize > maxAliasedSize {
		return expansion{}, fmt.Errorf("line %d: aliases expand to more than the limit of 16 MiB; use fewer", alias.Line)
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
			return fmt.Errorf("line %d: a list or a map is used as a key; fill in any {{ template }}, or quote it", key.Line)
		}
		if line, isSet := lines[name.Value]; isSet {
			return fmt.Errorf("line %d: %.60s is already set on line %d; keep one, with a list if it takes several values",
				key.Line, name.Value, line)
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
