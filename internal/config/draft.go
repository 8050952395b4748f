package config

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// suggested are shown in a new file even if they are not set, with these values.
var suggested = []given{{"cluster-name", "prod"}, {"audience", defaultAudience}, {"account-id", `"111122223333"`}}

// Answered returns the settings with one more, which is parsed as its flag would be.
func (c Config) Answered(name, text string) (Config, error) {
	c.given = slices.Clone(c.given)
	for _, s := range c.settings() {
		if s.name == name {
			err := c.set(s, []input{{name, text}})
			return c, err
		}
	}
	return c, fmt.Errorf("there is no setting %q", name)
}

// CommentedFile returns the settings that the user gave as a config file, each below its help.
func (c *Config) CommentedFile() ([]byte, error) {
	var file, unset bytes.Buffer
	for _, s := range c.settings() {
		help := "\n# " + strings.ReplaceAll(s.usage, "`", "") + "\n"
		value, err := c.givenValue(s)
		if err != nil {
			return nil, err
		}
		if value != nil {
			entry, err := yaml.Marshal(&yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{scalar(s.name), value}})
			if err != nil {
				return nil, err
			}
			file.WriteString(help + string(entry))
		} else if i := slices.IndexFunc(suggested, func(g given) bool { return g.name == s.name }); i >= 0 {
			unset.WriteString(help + "# " + s.name + ": " + suggested[i].text + "\n")
		}
	}
	return append(file.Bytes(), unset.Bytes()...), nil
}

// givenValue is nil if the file is to have none. A path is made absolute, as the file's own are relative to its folder.
func (c *Config) givenValue(s setting) (_ *yaml.Node, err error) {
	if s.name == "no-cluster" && len(c.KeyFiles) == 0 {
		return nil, nil // it said only that the cluster is yet to come
	}
	var items []*yaml.Node
	for _, g := range c.given {
		if g.name != s.name || g.text == "" || s.section == Consent || s.section == General {
			continue
		}
		if s.value.isPath {
			if g.text, err = filepath.Abs(g.text); err != nil {
				return nil, fmt.Errorf("--%s: %w", s.name, err)
			}
		}
		items = append(items, scalar(g.text))
	}
	switch {
	case len(items) == 0:
		return nil, nil
	case s.value.isList:
		return &yaml.Node{Kind: yaml.SequenceNode, Content: items}, nil
	}
	return items[len(items)-1], nil
}
