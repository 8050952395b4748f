package role

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"

	"github.com/irsad/irsad/internal/yamlfile"
)

// A pair is one member of a YAML mapping.
type pair struct{ key, value *yaml.Node }

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.Tag == "!!null" }

// itemsOf returns the items of a list. A single value counts as a list of one.
func itemsOf(node *yaml.Node) (items []*yaml.Node) {
	if node.Kind != yaml.SequenceNode && !isNull(node) {
		return []*yaml.Node{node}
	}
	for _, item := range node.Content {
		items = append(items, yamlfile.Resolve(item))
	}
	return items
}

// pairsOf returns the members of a mapping. For any other node it fails with the given message.
func pairsOf(node *yaml.Node, message string) ([]pair, error) {
	if node.Kind != yaml.MappingNode && !isNull(node) {
		return nil, fmt.Errorf("line %d: %s", node.Line, message)
	}
	return mergedPairs(node), nil
}

// mergedPairs returns a mapping's own members, and those of its merge key (<<) that it does not override.
func mergedPairs(mapping *yaml.Node) (pairs []pair) {
	isSet := map[string]bool{}
	var add func(*yaml.Node)
	add = func(node *yaml.Node) {
		var bases []*yaml.Node
		for both := range slices.Chunk(node.Content, 2) {
			key, value := yamlfile.Resolve(both[0]), yamlfile.Resolve(both[1])
			switch {
			case key.Tag == "!!merge" && areMappings(itemsOf(value)):
				bases = itemsOf(value)
			case !isSet[key.Value]:
				isSet[key.Value] = true
				pairs = append(pairs, pair{key, value})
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
	for _, p := range mergedPairs(mapping) {
		items = append(items, &yaml.Node{Kind: p.value.Kind, Line: p.key.Line, Value: p.key.Value + "=" + p.value.Value})
	}
	return items
}

// jsonOf converts a policy that is written in YAML. Every scalar becomes a string with the text that was written,
// which IAM allows. Decoding the scalars would make a date of 2012-10-17, and drop the leading zero of an account ID.
func jsonOf(node *yaml.Node) string {
	var parts []string
	switch node.Kind {
	case yaml.MappingNode:
		for _, member := range mergedPairs(node) {
			parts = append(parts, jsonOf(member.key)+":"+jsonOf(member.value))
		}
		return "{" + strings.Join(parts, ",") + "}"
	case yaml.SequenceNode:
		for _, item := range itemsOf(node) {
			parts = append(parts, jsonOf(item))
		}
		return "[" + strings.Join(parts, ",") + "]"
	default:
		quoted, _ := jsontext.AppendQuote(nil, node.Value) // The YAML parser has already refused invalid UTF-8.
		return string(quoted)
	}
}
