package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// A Loader holds the flags, from which it can load a Config any number of times.
type Loader struct {
	// IsForSelftest allows --cloudfront with no bucket, as that command makes its own.
	IsForSelftest bool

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

// A flagValue collects a flag's values without parsing them, because pflag would quote a refused value, which may be a secret.
type flagValue struct {
	*value
	texts []string
}

func (f *flagValue) Set(text string) error {
	f.texts = append(f.texts, text)
	return nil
}

// String returns the default, which pflag shows in help.
func (f *flagValue) String() string { return f.defaultText }

func (f *flagValue) Type() string {
	if f.isBool {
		return "bool"
	}
	return "value"
}

// A Flag is the flag of a setting.
type Flag struct {
	*pflag.Flag
	Section Section
}

// Flags returns the flag of each setting, in the order of the table.
func (l *Loader) Flags() (flags []Flag) {
	for _, s := range new(Config).settings() {
		flags = append(flags, Flag{l.flags.Lookup(s.name), s.section})
	}
	return flags
}

// An input is one text that the user gave a setting.
type input struct {
	// origin names the flag, the variable or the line, for errors.
	origin, text string
	isFromFile   bool
}

// Load reads the flags, the environment, the file and the defaults.
// It ignores IRSAD_* variables that name no setting, because Kubernetes sets some for a Service called irsad.
func (l *Loader) Load(getenv func(string) string) (Config, error) {
	c := Config{Token: strings.TrimSpace(getenv("IRSAD_TOKEN")), isForSelftest: l.IsForSelftest}
	settings := c.settings()

	// Flags and variables come first, because one of them names the file.
	var unset []setting
	for _, s := range settings {
		inputs, err := l.inputsOutsideFile(s, getenv)
		if err != nil {
			return Config{}, err
		}
		if err := c.set(s, inputs); err != nil {
			return Config{}, err
		}
		if len(inputs) == 0 {
			unset = append(unset, s)
		}
	}

	file, err := readFile(c.File, settings)
	if err != nil {
		return Config{}, err
	}
	for _, s := range unset {
		if err := c.setFromFileOrDefault(s, file); err != nil {
			return Config{}, err
		}
	}
	return c, c.checkCombinations()
}

func (c *Config) setFromFileOrDefault(s setting, file file) error {
	inputs, err := file.inputs(s)
	if err != nil {
		return err
	}
	if len(inputs) == 0 && s.value.defaultText != "" {
		return s.value.set(s.value.defaultText)
	}
	return c.set(s, inputs)
}

// inputsOutsideFile returns the values of a setting's flag or, if that was not passed, of its variable.
func (l *Loader) inputsOutsideFile(s setting, getenv func(string) string) ([]input, error) {
	if texts := l.flags.Lookup(s.name).Value.(*flagValue).texts; len(texts) > 0 {
		return inputsFrom("--"+s.name, texts...), nil
	}
	variable := s.variable()
	text := strings.TrimSpace(getenv(variable))
	switch {
	case text == "":
		return nil, nil
	case strings.HasSuffix(variable, "_PORT") && strings.Contains(text, "://"):
		return nil, nil // Kubernetes sets IRSAD_PORT=tcp://... for a Service called irsad.
	case s.section == Consent:
		return nil, fmt.Errorf("%s: %w", variable, s.flagOnlyError())
	case s.value.isList:
		return inputsFrom(variable, strings.Split(strings.Trim(text, ","), ",")...), nil
	default:
		return inputsFrom(variable, text), nil
	}
}

func inputsFrom(origin string, texts ...string) []input {
	inputs := make([]input, len(texts))
	for i, text := range texts {
		inputs[i] = input{origin: origin, text: text}
	}
	return inputs
}

// maxValues limits the length of a list, because dropping its duplicates takes quadratic time.
const maxValues = 10_000

// set parses the inputs of a setting into c, and records them as given.
func (c *Config) set(s setting, inputs []input) error {
	if len(inputs) > maxValues {
		return fmt.Errorf("%s: has more than the limit of 10,000 values; remove some", inputs[maxValues].origin)
	}
	for _, in := range inputs {
		if err := in.checkSafeToPrint(); err != nil {
			return err
		}
		if err := s.value.set(in.text); err != nil {
			return fmt.Errorf("%s: %.300q %w", in.origin, in.text, err)
		}
		c.given = append(c.given, givenValue{name: s.name, text: strings.TrimSpace(in.text), isFromFile: in.isFromFile})
	}
	return nil
}

// A givenValue is a text that the user gave a setting, by flag, variable or file.
type givenValue struct {
	name, text string
	isFromFile bool
}

// GivenNames returns the name of each setting that the user gave a value which is not empty.
func (c *Config) GivenNames() (names []string) {
	for _, s := range c.settings() {
		if c.IsChosen(s.name) {
			names = append(names, s.name)
		}
	}
	return names
}

// IsGiven reports whether the user set a setting, by its flag's name.
func (c *Config) IsGiven(name string) bool { return len(c.Given(name)) > 0 }

// IsChosen is like IsGiven, but ignores empty values, which templates leave for settings that are not used.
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

func (s setting) flagOnlyError() error {
	return fmt.Errorf("can only be a flag, because it would otherwise apply at every start; remove it, and pass --%s once", s.name)
}

// Infer sets a setting to a value that irsad has detected, as if the user had given it. A value from the user is left alone.
func (c *Config) Infer(name, text string) error {
	for _, s := range c.settings() {
		if s.name == name && text != "" && !c.IsChosen(name) {
			c.given = slices.Clip(c.given) // Copies of c share this slice, so an append must not write into it.
			return c.set(s, inputsFrom("--"+name+", as detected", text))
		}
	}
	return nil
}
