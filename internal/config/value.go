package config

import (
	"errors"
	"slices"
	"strings"
)

// A value is a setting's one parser, for flags, variables and the file alike.
type value struct {
	set      func(text string) error
	fallback string

	isBool, isList, isPath bool
}

// or sets what applies when nobody sets the value.
func (v *value) or(fallback string) *value {
	v.fallback = fallback
	return v
}

// one takes an empty text as not set, which is what a template's blank means.
func one[T comparable](target *T, parse func(string) (T, error)) *value {
	v := &value{}
	v.set = func(text string) (err error) {
		if text = strings.TrimSpace(text); text == "" {
			text = v.fallback
		}
		if text == "" {
			*target = *new(T)
			return nil
		}
		*target, err = parse(text)
		return err
	}
	return v
}

func list(target *[]string, parse func(string) (string, error)) *value {
	return &value{isList: true, set: func(text string) error {
		if text = strings.TrimSpace(text); text == "" {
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
