package role

import (
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"

	"github.com/irsad/irsad/internal/yamlfile"
)

// pairsOf returns the members of a mapping. For any other node it fails with the given message.
func pairsOf(node *yaml.Node, message string) ([]yamlfile.Pair, error) {
	if node.Kind != yaml.MappingNode && !yamlfile.IsNull(node) {
		return nil, fmt.Errorf("line %d: %s", node.Line, message)
	}
	return yamlfile.Pairs(node), nil
}

// assignmentsOf turns a mapping into items of the form KEY=VALUE.
func assignmentsOf(mapping *yaml.Node) (items []*yaml.Node) {
	for _, p := range yamlfile.Pairs(mapping) {
		items = append(items, &yaml.Node{Kind: p.Value.Kind, Line: p.Key.Line, Value: p.Key.Value + "=" + p.Value.Value})
	}
	return items
}

// jsonOf converts a policy that is written in YAML. Every scalar becomes a string with the text that was written,
// which IAM allows. Decoding the scalars would make a date of 2012-10-17, and drop the leading zero of an account ID.
func jsonOf(node *yaml.Node) string {
	var parts []string
	switch node.Kind {
	case yaml.MappingNode:
		for _, member := range yamlfile.Pairs(node) {
			parts = append(parts, jsonOf(member.Key)+":"+jsonOf(member.Value))
		}
		return "{" + strings.Join(parts, ",") + "}"
	case yaml.SequenceNode:
		for _, item := range yamlfile.Items(node) {
			parts = append(parts, jsonOf(item))
		}
		return "[" + strings.Join(parts, ",") + "]"
	default:
		quoted, _ := jsontext.AppendQuote(nil, node.Value) // The YAML parser has already refused invalid UTF-8.
		return string(quoted)
	}
}
