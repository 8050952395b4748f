package config

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// suggestions are the settings that a new file shows as comments if they are not set, with example values.
var suggestions = map[string]string{
	"cluster-name": "prod",
	"audience":     defaultAudience,
	"account-id":   `"111122223333"`,
}

// With returns a copy of c in which the named setting is text. The text is parsed as the flag's value would be.
func (c Config) With(name, text string) (Config, error) {
	c.given = slices.Clone(c.given)
	for _, s := range c.settings() {
		if s.name == name {
			err := c.set(s, []input{{origin: name, text: text}})
			return c, err
		}
	}
	return c, fmt.Errorf("there is no setting %q", name)
}

// CommentedFile returns the config file that `irsad init` writes: the settings that the user gave, each below its help text.
func (c *Config) CommentedFile() ([]byte, error) {
	var file, unset bytes.Buffer
	for _, s := range c.settings() {
		help := "\n# " + strings.ReplaceAll(s.usage, "`", "") + "\n"
		texts, err := c.textsForInitFile(s)
		if err != nil {
			return nil, err
		}
		if len(texts) == 0 {
			if example, isSuggested := suggestions[s.name]; isSuggested {
				unset.WriteString(help + "# " + s.name + ": " + example + "\n")
			}
			continue
		}
		entry, err := yaml.Marshal(&yaml.Node{Kind: yaml.MappingNode, Content: s.yamlEntry(texts)})
		if err != nil {
			return nil, err
		}
		file.WriteString(help + string(entry))
	}
	return append(file.Bytes(), unset.Bytes()...), nil
}

// PassFlagsOnceSavedAs is [Config.PassFlags] for the settings that a command gets from that file, once init has written it.
func (c Config) PassFlagsOnceSavedAs(file string) string {
	saved := Config{File: file}
	for _, s := range c.settings() {
		texts, _ := c.textsForInitFile(s) // CommentedFile reports the same error.
		for _, text := range texts {
			saved.given = append(saved.given, givenValue{name: s.name, text: text, isFromFile: true})
		}
	}
	return saved.PassFlags()
}

// textsForInitFile returns the values of a setting that belong in the file.
// Paths are made absolute, because a relative path in the file would start from the file's folder.
func (c *Config) textsForInitFile(s setting) ([]string, error) {
	if s.section == Consent || s.section == General {
		return nil, nil
	}
	if s.name == "no-cluster" && len(c.KeyFiles) == 0 {
		return nil, nil // Without key files, the flag only told init that the cluster does not exist yet.
	}
	texts := slices.DeleteFunc(c.Given(s.name), func(text string) bool { return text == "" })
	if !s.value.isPath {
		return texts, nil
	}
	for i, text := range texts {
		absolute, err := filepath.Abs(text)
		if err != nil {
			return nil, fmt.Errorf("--%s: %w", s.name, err)
		}
		texts[i] = absolute
	}
	return texts, nil
}
