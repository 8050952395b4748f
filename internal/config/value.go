package config

import (
	"cmp"
	"errors"
	"slices"
	"strings"
)

// A value parses a setting into its field of a Config. Flags, variables and the file all go through it.
type value struct {
	set         func(text string) error
	defaultText string

	isBool, isList, isPath bool
}

// withDefault sets the text that is parsed if the user gives none.
func (v *value) withDefault(text string) *value {
	v.defaultText = text
	return v
}

// one returns a value that holds a single item. An empty text means the default, because templates leave unused settings empty.
func one[T comparable](target *T, parse func(string) (T, error)) *value {
	v := &value{}
	v.set = func(text string) (err error) {
		text = cmp.Or(strings.TrimSpace(text), v.defaultText)
		if text == "" {
			*target = *new(T)
			return nil
		}
		*target, err = parse(text)
		return err
	}
	return v
}

// list returns a value that collects items, and drops duplicates.
func list(target *[]string, parse func(string) (string, error)) *value {
	return &value{isList: true, set: func(text string) error {
		text = strings.TrimSpace(text)
		if text == "" {
			return errors.New("is empty; give it a value, or leave it out")
		}
		item, err := parse(text)
		if err == nil && !slices.Contains(*target, item) {
			*target = append(*target, item)
		}
		return err
	}}
}

func verbatim(text string) (string, error) { return text, nil }

func text(target *string) *value { return one(target, verbatim) }

func path(target *string) *value {
	v := text(target)
	v.isPath = true
	return v
}

func paths(target *[]string) *value {
	v := list(target, verbatim)
	v.isPath = true
	return v
}

func boolean(target *bool) *value {
	v := one(target, parseBool)
	v.isBool = true
	return v
}

func thumbprints(target *Thumbprints) *value {
	hashes := list(&target.List, parseThumbprint)
	return &value{isList: true, set: func(text string) error {
		for item := range strings.SplitSeq(text, ",") {
			switch strings.TrimSpace(item) {
			case "auto":
			case "none":
				target.None = true
			default:
				if err := hashes.set(item); err != nil {
					return err
				}
			}
		}
		return nil
	}}
}
