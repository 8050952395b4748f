package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// A Loader holds the flags, from which it can load a Config any number of times.
type Loader struct {
	flags *pflag.FlagSet
}

// NewLoader adds every setting to flags.
func NewLoader(flags *pflag.FlagSet) *Loader {
	for _, s := range new(Config).settings() {
		flag := flags.VarPF(&flagValue{value: s.value}, s.name, "", s.usage)
		if s.value.isBool {
			flag.NoOptDefVal = "true"
		}
	}
	return &Loader{flags: flags}
}

// A flagValue only collects. pflag would quote a refused value, which may be a secret.
type flagValue struct {
	*value
	texts []string
}

func (f *flagValue) Set(text string) error {
	f.texts = append(f.texts, text)
	return nil
}

// String gives help the default.
func (f *flagValue) String() string { return f.fallback }

func (f *flagValue) Type() string {
	if f.isBool {
		return "bool"
	}
	return "value"
}

// Flags returns those of one section, for help.
func (l *Loader) Flags(section Section) *pflag.FlagSet {
	flags := pflag.NewFlagSet(string(section), pflag.ContinueOnError)
	flags.SortFlags = false
	for _, s := range new(Config).settings() {
		if s.section == section {
			flags.AddFlag(l.flags.Lookup(s.name))
		}
	}
	return flags
}

// Passed returns the name of a flag of the section that is on the command line, or "".
func (l *Loader) Passed(section Section) (name string) {
	l.Flags(section).VisitAll(func(flag *pflag.Flag) {
		if flag.Changed {
			name = flag.Name
		}
	})
	return name
}

// An input is one text that the user gave a setting.
type input struct {
	// origin names the flag, the variable or the line, for errors.
	origin, text string
}

// Load reads the flags, the environment, the file and the defaults. Variables
// that name no setting are ignored: Kubernetes makes some for a Service called irsad.
func (l *Loader) Load(getenv func(string) string) (Config, error) {
	c := Config{Token: strings.TrimSpace(getenv("IRSAD_TOKEN"))}
	settings := c.settings()

	var open []setting
	for _, s := range settings {
		inputs, err := l.inputsOutsideFile(s, getenv)
		if err = cmp.Or(err, c.set(s, inputs)); err != nil {
			return Config{}, err
		}
		if len(inputs) == 0 {
			open = append(open, s)
		}
	}
	file, err := readFile(c.File, settings)
	if err != nil {
		return Config{}, err
	}
	for _, s := range open {
		inputs, err := file.inputs(s)
		if err != nil {
			return Config{}, err
		}
		if err := c.set(s, inputs); err != nil {
			return Config{}, err
		}
		if !c.IsGiven(s.name) && s.value.fallback != "" {
			if err := s.value.set(s.value.fallback); err != nil {
				return Config{}, err
			}
		}
	}
	return c, c.checkTogether()
}

func (l *Loader) inputsOutsideFile(s setting, getenv func(string) string) (inputs []input, err error) {
	origin, texts := "--"+s.name, l.flags.Lookup(s.name).Value.(*flagValue).texts
	if len(texts) == 0 {
		origin = s.variable()
		switch text := strings.TrimSpace(getenv(origin)); {
		case text == "":
		case strings.HasSuffix(origin, "_PORT") && strings.Contains(text, "://"): // Kubernetes's, for a Service
		case s.section == Consent:
			return nil, fmt.Errorf("%s: %s", origin, s.flagOnly())
		case s.value.isList:
			texts = strings.Split(strings.Trim(text, ","), ",")
		default:
			texts = []string{text}
		}
	}
	for _, text := range texts {
		inputs = append(inputs, input{origin, text})
	}
	return inputs, nil
}

// maxValues bounds the work of dropping a list's repeats.
const maxValues = 10_000

func (c *Config) set(s setting, inputs []input) error {
	if len(inputs) > maxValues {
		return fmt.Errorf("%s: has more than the limit of 10,000 values; remove some", inputs[maxValues].origin)
	}
	for _, in := range inputs {
		if err := in.checkShowable(); err != nil {
			return err
		}
		if err := s.value.set(in.text); err != nil {
			return fmt.Errorf("%s: %.300q %w", in.origin, in.text, err)
		}
		c.given = append(c.given, given{name: s.name, text: strings.TrimSpace(in.text)})
	}
	return nil
}

// A given is a text that the user gave a setting, in whatever way.
type given struct {
	name, text string
}

// IsGiven reports whether the user set a setting, by its flag's name.
func (c *Config) IsGiven(name string) bool { return len(c.Given(name)) > 0 }

// IsChosen is IsGiven, but takes a template's blank for no choice.
func (c *Config) IsChosen(name string) bool { return strings.Join(c.Given(name), "") != "" }

// Given returns every text that the user gave a setting, empty ones too.
func (c *Config) Given(name string) (texts []string) {
	for _, g := range c.given {
		if g.name == name {
			texts = append(texts, g.text)
		}
	}
	return texts
}

func (s setting) variable() string {
	return "IRSAD_" + strings.ToUpper(strings.ReplaceAll(s.name, "-", "_"))
}

func (s setting) flagOnly() string {
	return fmt.Sprintf("consent that stayed set would apply at every start; remove it, and pass --%s once", s.name)
}

// Infer sets what irsad has found out, as if the user had given it. It leaves what the user did give.
func (c *Config) Infer(name, text string) error {
	for _, s := range c.settings() {
		if s.name == name && text != "" && !c.IsChosen(name) {
			c.given = slices.Clip(c.given) // copies of c share it
			return c.set(s, []input{{"--" + name + ", as found", text}})
		}
	}
	return nil
}
