package role

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"

	"github.com/irsad/irsad/internal/yamlfile"
)

type pair struct{ key, value *yaml.Node }

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.Tag == "!!null" }

// itemsOf takes one value for a list of one.
func itemsOf(node *yaml.Node) (items []*yaml.Node) {
	if node.Kind != yaml.SequenceNode && !isNull(node) {
		return []*yaml.Node{node}
	}
	for _, item := range node.Content {
		items = append(items, yamlfile.Resolve(item))
	}
	return items
}

func pairsOf(node *yaml.Node, otherwise string) ([]pair, error) {
	if node.Kind != yaml.MappingNode && !isNull(node) {
		return nil, fmt.Errorf("line %d: %s", node.Line, otherwise)
	}
	return merged(node), nil
}

// merged returns a mapping's own pairs, and those that << brings and it lacks.
func merged(mapping *yaml.Node) (pairs []pair) {
	isSet := map[string]bool{}
	var add func(*yaml.Node)
	add = func(node *yaml.Node) {
		var bases []*yaml.Node
		for both := range slices.Chunk(node.Content, 2) {
			switch key, value := yamlfile.Resolve(both[0]), yamlfile.Resolve(both[1]); {
			case key.Tag == "!!merge" && areMappings(itemsOf(value)):
				bases = itemsOf(value)
			case !isSet[key.Value]:
				isSet[key.Value], pairs = true, append(pairs, pair{key, value})
			}
		}
		for _, base := range bases {
			add(base)
		}
	}
	add(mapping)
	return pairs
}

func areMappings(nodes []*yaml.Node) bool {
	return !slices.ContainsFunc(nodes, func(node *yaml.Node) bool { return node.Kind != yaml.MappingNode })
}

// assignmentsOf turns a mapping into items of the form KEY=VALUE.
func assignmentsOf(mapping *yaml.Node) (items []*yaml.Node) {
	for _, p := range merged(mapping) {
		items = append(items, &yaml.Node{Kind: p.value.Kind, Line: p.key.Line, Value: p.key.Value + "=" + p.value.Value})
	}
	return items
}

// jsonOf keeps every scalar as the text that was written, which IAM allows.
// YAML would make a date of 2012-10-17, and drop an account's leading zero.
func jsonOf(node *yaml.Node) []byte {
	var parts []string
	switch node.Kind {
	case yaml.MappingNode:
		for _, p := range merged(node) {
			parts = append(parts, fmt.Sprintf("%s:%s", jsonOf(p.key), jsonOf(p.value)))
		}
		return []byte("{" + strings.Join(parts, ",") + "}")
	case yaml.SequenceNode:
		for _, item := range itemsOf(node) {
			parts = append(parts, string(jsonOf(item)))
		}
		return []byte("[" + strings.Join(parts, ",") + "]")
	default:
		quoted, _ := jsontext.AppendQuote(nil, node.Value) // the YAML parser has refused invalid UTF-8
		return quoted
	}
}
