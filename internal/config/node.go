package config

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// NodeFile returns the settings of a pass that the user gave, as a config file
// for another machine. That machine lacks this one's AWS region and profiles, its
// kubeconfig and its working directory.
func (c *Config) NodeFile(region string) ([]byte, error) {
	all := slices.DeleteFunc(slices.Clone(c.given), func(g given) bool {
		return g.name == "aws-profile" || g.name == "s3-profile" || g.name == "context" && c.Kubeconfig == ""
	})
	if region != "" && !c.IsGiven("region") {
		all = append(all, given{"region", region})
	}
	if namesCluster := c.Kubeconfig != "" || c.Server != "" || c.NoCluster; c.Distro == "" && (len(c.KeyFiles) == 0 || !namesCluster) {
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
