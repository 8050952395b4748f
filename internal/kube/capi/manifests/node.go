package manifests

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// A node is a place in a document. Its Node is nil if nothing is there, so a path can be read with no check at each step.
// Editing the parsed nodes, and not decoded objects, keeps the user's comments, order of keys and unknown fields.
type node struct {
	*yaml.Node
	document *document
}

// parseNode is for irsad's own YAML, into which only checked values are formatted.
func parseNode(format string, args ...any) node {
	var parsed yaml.Node
	if err := yaml.Unmarshal(fmt.Appendf(nil, format, args...), &parsed); err != nil {
		panic(err)
	}
	return node{Node: parsed.Content[0], document: &document{}}
}

// textNode quotes the text if any version of YAML would take it for something else.
func textNode(text string) node {
	var encoded yaml.Node
	_ = encoded.Encode(text) // A string always encodes.
	return node{Node: &encoded}
}

func (n node) is(wanted yaml.Kind) bool { return n.Node != nil && n.Kind == wanted }

func (n node) isAbsent() bool { return n.Node == nil || n.Tag == "!!null" }

// at follows the keys of nested maps.
func (n node) at(path ...string) node {
	for _, key := range path {
		n = n.member(key)
	}
	return n
}

func (n node) member(key string) node {
	for i := 0; n.is(yaml.MappingNode) && i < len(n.Content); i += 2 {
		if n.Content[i].Value == key {
			return node{n.Content[i+1], n.document}
		}
	}
	return node{document: n.document}
}

// text returns "" for anything but a scalar.
func (n node) text() string {
	if !n.is(yaml.ScalarNode) || n.isAbsent() {
		return ""
	}
	return n.Value
}

// allText joins every key and value at or below the node.
func (n node) allText() string {
	if n.Node == nil {
		return ""
	}
	texts := []string{n.Value}
	for _, child := range n.Content {
		texts = append(texts, node{Node: child}.allText())
	}
	return strings.Join(texts, "\n")
}

func (n node) items() (items []node) {
	for i := 0; n.is(yaml.SequenceNode) && i < len(n.Content); i++ {
		items = append(items, node{n.Content[i], n.document})
	}
	return items
}

// item returns the first item of a list whose key has this value.
func (n node) item(key, value string) node {
	for _, item := range n.items() {
		if item.at(key).text() == value {
			return item
		}
	}
	return node{document: n.document}
}

// isEmpty reports whether there is no value at or below the node. Cluster API drops such maps and lists when it stores an object.
// It keeps an empty list of taints, which asks for an untainted node.
func (n node) isEmpty() bool {
	if n.Node == nil || n.is(yaml.ScalarNode) {
		return n.text() == ""
	}
	if n.at("taints").is(yaml.SequenceNode) {
		return false
	}
	for i, child := range n.Content {
		isKey := n.is(yaml.MappingNode) && i%2 == 0
		if !isKey && !(node{Node: child}).isEmpty() {
			return false
		}
	}
	return true
}

// checkShape fails unless the path leads through maps to a node of the wanted kind, as far as it exists. Call it before an edit there.
func (n node) checkShape(wanted yaml.Kind, path ...string) error {
	for depth := 1; depth <= len(path); depth++ {
		expected, name := yaml.MappingNode, "map"
		if depth == len(path) && wanted == yaml.SequenceNode {
			expected, name = wanted, "list"
		}
		if found := n.at(path[:depth]...); !found.isAbsent() && !found.is(expected) {
			return fmt.Errorf("%s, on line %d, must be a %s", strings.Join(path[:depth], "."), found.Line, name)
		}
	}
	return nil
}

// set puts value at the path, and adds the maps on the way. It leaves an equal value as it was written.
func (n node) set(value node, path ...string) {
	for depth, key := range path {
		isLast := depth == len(path)-1
		switch {
		case isLast:
			n.setMember(key, value)
		case n.at(key).isAbsent():
			n.setMember(key, node{Node: &yaml.Node{Kind: yaml.MappingNode}})
		}
		n = n.at(key)
	}
}

func (n node) setMember(key string, value node) {
	if current := n.at(key); current.Node != nil {
		current.replace(value)
		return
	}
	n.Content = append(n.Content, textNode(key).Node, value.Node)
	n.document.isEdited = true
}

func (n node) setText(text string, path ...string) { n.set(textNode(text), path...) }

func (n node) replace(value node) {
	var before, after any // These hold whatever the YAML has.
	if n.Decode(&before) == nil && value.Decode(&after) == nil && reflect.DeepEqual(before, after) {
		return
	}
	comment := n.LineComment
	*n.Node = *value.Node
	if n.is(yaml.ScalarNode) {
		n.LineComment = comment
	}
	n.document.isEdited = true
}

// list returns the list at the path, which it adds if there is none.
func (n node) list(path ...string) node {
	if n.at(path...).isAbsent() {
		n.set(node{Node: &yaml.Node{Kind: yaml.SequenceNode}}, path...)
	}
	return n.at(path...)
}

func (n node) insert(index int, item node) {
	n.Content = slices.Insert(n.Content, index, item.Node)
	n.document.isEdited = true
}

// put replaces the item of a list that has the same name, or else adds the item at the end.
func (n node) put(item node) {
	if current := n.item("name", item.at("name").text()); current.Node != nil {
		current.replace(item)
		return
	}
	n.insert(len(n.Content), item)
}

// moveTo moves the named item of a list to index.
func (n node) moveTo(index int, name string) {
	if item := n.item("name", name); n.Content[index] != item.Node {
		n.remove(name)
		n.insert(index, item)
	}
}

// remove takes the named item out of a list, if it is there.
func (n node) remove(name string) {
	if index := slices.Index(n.Content, n.item("name", name).Node); index >= 0 {
		n.Content = slices.Delete(n.Content, index, index+1)
		n.document.isEdited = true
	}
}
