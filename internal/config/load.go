package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// A Loader fills one Config.
type Loader struct {
	config   Config
	settings []setting
	flags    *pflag.FlagSet
}

// NewLoader adds every setting to flags.
func NewLoader(flags *pflag.FlagSet) *Loader {
	l := &Loader{flags: flags}
	l.settings = l.config.settings()
	for _, s := range l.settings {
		flag := flags.VarPF(s.value, s.name, "", s.usage)
		if s.value.isBool {
			flag.NoOptDefVal = "true"
		}
	}
	return l
}

// Flags returns those of one section, for help.
func (l *Loader) Flags(section Section) *pflag.FlagSet {
	flags := pflag.NewFlagSet(string(section), pflag.ContinueOnError)
	flags.SortFlags = false
	for _, s := range l.settings {
		if s.section == section {
			flags.AddFlag(l.flags.Lookup(s.name))
		}
	}
	return flags
}

// Load completes the parsed flags from the environment, the file and the
// defaults. Call it once. Variables that name no setting are ignored, since
// Kubernetes makes some for a Service called irsad.
func (l *Loader) Load(getenv func(string) string) (Config, error) {
	var open []setting
	for _, s := range l.settings {
		if l.flags.Changed(s.name) {
			continue
		}
		found, err := s.setFromEnvironment(getenv)
		if err != nil {
			return Config{}, err
		}
		if !found {
			open = append(open, s)
		}
	}

	file, err := readFile(l.config.File, l.settings)
	if err != nil {
		return Config{}, err
	}
	for _, s := range open {
		if i := slices.IndexFunc(file.entries, func(e entry) bool { return e.name == s.name }); i >= 0 {
			err = file.set(s, file.entries[i])
		} else if s.value.fallback != "" {
			err = s.value.Set(s.value.fallback)
		}
		if err != nil {
			return Config{}, err
		}
	}
	l.config.Token = strings.TrimSpace(getenv("IRSAD_TOKEN"))
	return l.config, l.config.checkTogether()
}

func (s setting) setFromEnvironment(getenv func(string) string) (found bool, err error) {
	variable := "IRSAD_" + strings.ToUpper(strings.ReplaceAll(s.name, "-", "_"))
	text := strings.TrimSpace(getenv(variable))
	if text == "" {
		return false, nil
	}
	if s.section == Consent {
		return false, fmt.Errorf("%s: %s", variable, s.flagOnly())
	}
	items := []string{text}
	if s.value.isList {
		items = strings.Split(strings.Trim(text, ","), ",")
	}
	for _, item := range items {
		if err := s.value.Set(item); err != nil {
			return false, fmt.Errorf("%s: %q %w", variable, item, err)
		}
	}
	return true, nil
}

func (s setting) flagOnly() string {
	return fmt.Sprintf("consent that stayed set would apply at every start; remove it, and pass --%s once", s.name)
}
