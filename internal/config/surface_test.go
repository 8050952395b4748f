package config

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"github.com/irsad/irsad/internal/testkeys"
	"github.com/irsad/irsad/internal/testsurface"
)

func newTestLoader() *Loader { return NewLoader(pflag.NewFlagSet("", pflag.ContinueOnError)) }

func isKey(s setting) bool {
	_, err := itemsOf(s.name, scalar("a"), []setting{s})
	return err == nil
}

func TestReferenceOfSettings(t *testing.T) {
	var sections []Section
	tables := map[Section]string{}
	loader := newTestLoader()
	for _, s := range new(Config).settings() {
		if tables[s.section] == "" {
			sections = append(sections, s.section)
			tables[s.section] = testsurface.Table("Setting", "Default", "Meaning")
		}
		tables[s.section] += testsurface.Row(testsurface.FlagCells(loader.flags.Lookup(s.name), s.value.defaultText))
	}
	var text string
	for _, section := range sections {
		text += fmt.Sprintf("### %s\n\n%s\n", section, tables[section])
	}
	testsurface.CheckReference(t, "settings", text)
}

// pinsOf returns one line for each key that a file accepts, each list, each path and each default.
func pinsOf(settings []setting) (lines []string) {
	for _, s := range settings {
		if isKey(s) {
			lines = append(lines, "key "+s.name)
		}
		if s.value.isList {
			lines = append(lines, "list "+s.name)
		}
		if s.value.isPath {
			lines = append(lines, "path "+s.name)
		}
		if s.value.defaultText != "" {
			lines = append(lines, "default "+s.name+" "+s.value.defaultText)
		}
	}
	return lines
}

// variablesRead returns one line for each variable that Load reads, except those that it refuses because only a flag may be used.
func variablesRead() (lines []string) {
	var names []string
	testkeys.Must(newTestLoader().Load(func(name string) string {
		names = append(names, name)
		return ""
	}))
	for _, name := range names {
		_, err := newTestLoader().Load(func(asked string) string { return map[string]string{name: "true"}[asked] })
		if !strings.Contains(fmt.Sprint(err), "can only be a flag") {
			lines = append(lines, "variable "+name)
		}
	}
	return lines
}

func TestPinnedSettings(t *testing.T) {
	testsurface.CheckPins(t, "settings", append(pinsOf(new(Config).settings()), variablesRead()...))
}

func TestAChangedSettingIsNoticed(t *testing.T) {
	var one string
	var many []string
	before := pinsOf([]setting{{Trust, "audience", list(&many, verbatim).withDefault("sts"), ""}})
	for lost, after := range map[string]setting{
		"default audience sts": {Trust, "audience", list(&many, verbatim).withDefault("other"), ""},
		"list audience":        {Trust, "audience", text(&one).withDefault("sts"), ""},
		"key audience":         {Consent, "audience", list(&many, verbatim).withDefault("sts"), ""},
	} {
		testsurface.WantLost(t, before, pinsOf([]setting{after}), lost)
	}
	pinned := []string{"variable IRSAD_TOKEN", "variable IRSAD_BUCKET", "variable IRSAD_BUCKET_NAME", "variable IRSAD_ADOPT"}
	testsurface.WantLost(t, pinned, variablesRead(), "variable IRSAD_BUCKET_NAME", "variable IRSAD_ADOPT")
}

const everyKey = "internal/testsurface/pinned/every-key.yaml"

// loadAlone loads a file and ignores checkCombinations, because no valid setup uses every key at once.
func loadAlone(t *testing.T, dir, file string) (Config, error) {
	t.Helper()
	path := filepath.Join(dir, "irsad.yaml")
	if err := os.WriteFile(path, []byte(file), 0o600); err != nil {
		t.Fatal(err)
	}
	c, err := newTestLoader().Load(func(name string) string { return map[string]string{"IRSAD_CONFIG": path}[name] })
	if c.File != "" { // Only an error of checkCombinations comes with a Config.
		c.given = nil
		return c, nil
	}
	return c, err
}

func TestFileWithEveryKeyIsStillRead(t *testing.T) {
	dir := t.TempDir()
	file := testsurface.Read(everyKey)
	whole, err := loadAlone(t, dir, file)
	if err != nil {
		t.Fatalf("%s: %v", everyKey, err)
	}
	var values map[string]yaml.Node
	if err := yaml.Unmarshal([]byte(file), &values); err != nil {
		t.Fatal(err)
	}
	for _, line := range testsurface.Pinned("settings") {
		if key, isKey := strings.CutPrefix(line, "key "); isKey && values[key].Kind == 0 {
			t.Errorf("%s lacks the key %s; add it, with a value other than its default", everyKey, key)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		others := maps.Clone(values)
		delete(others, key)
		if reflect.DeepEqual(whole, testkeys.Must(loadAlone(t, dir, string(testkeys.Must(yaml.Marshal(others)))))) {
			t.Errorf("%s: the key %s has no effect", everyKey, key)
		}
	}
}

func TestFileWithAKeyOrAFormThatIsGoneIsNoticed(t *testing.T) {
	for from, to := range map[string]string{"\nbucket:": "\nbucket-name:", "interval: 10m": "interval: ten minutes"} {
		if _, err := loadAlone(t, t.TempDir(), strings.Replace(testsurface.Read(everyKey), from, to, 1)); err == nil {
			t.Errorf("%q was read", to)
		}
	}
}
