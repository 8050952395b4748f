package config

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// NodeFile returns the settings of a pass that the user gave, as a config file
// for another machine. That machine has neither this one's AWS region nor its
// working directory.
func (c *Config) NodeFile(region string) ([]byte, error) {
	all := slices.Clone(c.given)
	if region != "" && !c.IsGiven("region") {
		all = append(all, given{"region", region})
	}
	if c.Distro == "" && len(c.KeyFiles) == 0 {
		all = append(all, given{"distro", "auto"})
	}

	root := &yaml.Node{Kind: yaml.MappingNode}
	for _, s := range new(Config).settings() {
		var items []*yaml.Node
		for _, g := range all {
			if g.name != s.name || !slices.Contains(PassSections(), s.section) {
				continue
			}
			if s.value.isPath && g.text != "" && !strings.HasPrefix(g.text, "/") {
				return nil, fmt.Errorf("--%s: %q would be looked for on the node; give its absolute path there", s.name, g.text)
			}
			items = append(items, scalar(g.text))
		}
		switch {
		case len(items) == 0:
		case s.value.isList:
			root.Content = append(root.Content, scalar(s.name), &yaml.Node{Kind: yaml.SequenceNode, Content: items})
		default:
			root.Content = append(root.Content, scalar(s.name), items[len(items)-1])
		}
	}
	return yaml.Marshal(root)
}

func scalar(text string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
}
