package role

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"
)

type pair struct{ key, value *yaml.Node }

// nextDocument returns one that is safe to walk: decoding it refuses repeated
// keys, and aliases that loop or multiply.
func nextDocument(decoder *yaml.Decoder) (*yaml.Node, error) {
	var document yaml.Node
	err := decoder.Decode(&document)
	if err == nil {
		err = document.Decode(new(any))
	}
	switch {
	case errors.Is(err, io.EOF):
		return nil, err
	case err != nil:
		cause := strings.NewReplacer("yaml: ", "", "unmarshal errors:\n  ", "").Replace(err.Error())
		return nil, fmt.Errorf("%.300s; mend the YAML: indent with spaces, and quote what starts with *", cause)
	}
	return document.Content[0], nil
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.Tag == "!!null" }

// itemsOf takes one value for a list of one.
func itemsOf(node *yaml.Node) (items []*yaml.Node) {
	if node.Kind != yaml.SequenceNode && !isNull(node) {
		return []*yaml.Node{node}
	}
	for _, item := range node.Content {
		items = append(items, resolve(item))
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
	var inherited []pair
	for both := range slices.Chunk(mapping.Content, 2) {
		if both[0].Tag != "!!merge" {
			pairs = append(pairs, pair{resolve(both[0]), resolve(both[1])})
			continue
		}
		for _, base := range itemsOf(resolve(both[1])) {
			inherited = append(inherited, merged(base)...)
		}
	}
	for _, p := range inherited {
		if !slices.ContainsFunc(pairs, func(own pair) bool { return own.key.Value == p.key.Value }) {
			pairs = append(pairs, p)
		}
	}
	return pairs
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
