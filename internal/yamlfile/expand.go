package yamlfile

import (
	"slices"

	"go.yaml.in/yaml/v3"
)

// A Pair is one member of a YAML mapping.
type Pair struct{ Key, Value *yaml.Node }

// Pairs returns a mapping's own members, and those of its merge key (<<) that it does not override. It resolves their aliases.
func Pairs(mapping *yaml.Node) (pairs []Pair) {
	isSet := map[string]bool{}
	var add func(*yaml.Node)
	add = func(node *yaml.Node) {
		var bases []*yaml.Node
		for both := range slices.Chunk(node.Content, 2) {
			key, value := Resolve(both[0]), Resolve(both[1])
			switch {
			case key.Tag == "!!merge" && areMappings(Items(value)):
				bases = Items(value)
			case !isSet[key.Value]:
				isSet[key.Value] = true
				pairs = append(pairs, Pair{key, value})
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

// IsNull reports whether a node has no value.
func IsNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.Tag == "!!null" }

// Items returns the items of a list, and resolves their aliases. A single value counts as a list of one.
func Items(node *yaml.Node) (items []*yaml.Node) {
	if node.Kind != yaml.SequenceNode && !IsNull(node) {
		return []*yaml.Node{node}
	}
	for _, item := range node.Content {
		items = append(items, Resolve(item))
	}
	return items
}

// Expand returns a copy of a node from [Documents] with its aliases and merge keys written out, so that an edit changes only one place.
func Expand(node *yaml.Node) *yaml.Node {
	node = Resolve(node)
	children := node.Content
	if node.Kind == yaml.MappingNode {
		children = nil
		for _, pair := range Pairs(node) {
			children = append(children, pair.Key, pair.Value)
		}
	}
	expanded := *node
	expanded.Anchor = ""
	expanded.Content = nil
	for _, child := range children {
		expanded.Content = append(expanded.Content, Expand(child))
	}
	return &expanded
}
