package main

import (
	"encoding"
	"encoding/json"
	"fmt"
	"io"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/irsad/irsad/internal/testsurface"
)

// commandPins returns a line for each command, flag, shorthand and default. The flags of the root apply to every command.
func commandPins(root *cobra.Command) (lines []string) {
	for _, cmd := range append(commandsBelow(root), root) {
		lines = append(lines, cmd.CommandPath())
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			line := cmd.CommandPath() + " --" + flag.Name
			if flag.NoOptDefVal == "" {
				line += " VALUE"
			}
			lines = append(lines, line)
			if flag.Shorthand != "" {
				lines = append(lines, line+", also -"+flag.Shorthand)
			}
			if cmd != root && defaultOf(flag) != "" { // The defaults of the settings are pinned in internal/config.
				lines = append(lines, line+", by default "+flag.DefValue)
			}
		})
	}
	return lines
}

func TestPinnedCommands(t *testing.T) {
	testsurface.CheckPins(t, "commands", append(commandPins(newRootCommand(io.Discard)),
		fmt.Sprintf("exit status %d for a failure", exitFailure), fmt.Sprintf("exit status %d for changes", exitChanges)))
}

func TestAChangedCommandIsNoticed(t *testing.T) {
	after := func(name string, change func(*cobra.Command)) []string {
		root := newRootCommand(io.Discard)
		cmd, _, err := root.Find(strings.Fields(name))
		if err != nil {
			t.Fatal(err)
		}
		change(cmd)
		return commandPins(root)
	}
	before := commandPins(newRootCommand(io.Discard))
	testsurface.WantLost(t, before, after("plan", func(cmd *cobra.Command) { cmd.Flags().Bool("new", false, "") }))
	testsurface.WantLost(t, before, after("status", func(cmd *cobra.Command) { cmd.Use = "state" }), "irsad status")
	testsurface.WantLost(t, before, after("plan", func(cmd *cobra.Command) { cmd.Flag("detailed-exitcode").NoOptDefVal = "" }),
		"irsad plan --detailed-exitcode")
	testsurface.WantLost(t, before, after("destroy", func(cmd *cobra.Command) { cmd.Flag("yes").Shorthand = "" }),
		"irsad destroy --yes, also -y")
	testsurface.WantLost(t, before, after("init", func(cmd *cobra.Command) { cmd.Flag("file").DefValue = "a" }),
		"irsad init --file VALUE, by default irsad.yaml")
}

// resultOf returns the type that a command's text printer takes, which is also the type that printResult encodes as JSON.
func resultOf[T any](func(io.Writer, T)) reflect.Type { return reflect.TypeFor[T]() }

func TestPinnedJSON(t *testing.T) {
	var today []string
	for command, result := range map[string]reflect.Type{
		"plan":          resultOf(printPlan),
		"status":        resultOf(printStatus),
		"destroy":       resultOf(printTeardown),
		"--fleet":       resultOf(printFleet),
		"init":          resultOf(printInit),
		"migrate":       resultOf(printMigration),
		"doctor":        resultOf(printDiagnosis),
		"audit":         resultOf(printAudit),
		"keys list":     resultOf(printKeys),
		"keys rotate":   resultOf(printRotation),
		"keys revoke":   resultOf(printRevocation),
		"role create":   resultOf(printRoleOutcome),
		"role list":     resultOf(printRoleListing),
		"keys generate": resultOf(printKeyPair),
		"--dry-run":     resultOf(printPreview),
		"version":       resultOf(printVersion),
	} {
		today = append(today, jsonPins(command+" ", "", result)...)
	}
	testsurface.CheckPins(t, "json", today)
}

// jsonPins returns a line with the path and type of each member, as encoding/json writes them.
// presence is a suffix such as " or absent".
func jsonPins(path, presence string, typ reflect.Type) []string {
	line := func(kind string) []string { return []string{path + " " + kind + presence} }
	kind := typ.Kind()
	switch {
	case typ == reflect.TypeFor[time.Time]():
		return line("time")
	case typ.Implements(reflect.TypeFor[json.Marshaler]()) && kind != reflect.Pointer:
		return line("JSON")
	case kind == reflect.String || typ.Implements(reflect.TypeFor[encoding.TextMarshaler]()):
		return line("string")
	case kind == reflect.Pointer && presence == "" && strings.Contains(path, "."):
		return jsonPins(path, " or null", typ.Elem())
	case kind == reflect.Pointer:
		return jsonPins(path, presence, typ.Elem())
	case kind == reflect.Slice || kind == reflect.Array:
		return jsonPins(path+"[]", presence, typ.Elem())
	case kind == reflect.Map:
		return jsonPins(path+".*", presence, typ.Elem())
	case kind == reflect.Struct && strings.Contains(path, "."):
		return append(line("object"), memberPins(path, typ)...)
	case kind == reflect.Struct:
		return memberPins(path, typ)
	default:
		return line(strings.TrimRight(kind.String(), "0123456789"))
	}
}

func memberPins(path string, typ reflect.Type) (lines []string) {
	for field := range typ.Fields() {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch {
		case field.Anonymous && name == "":
			lines = append(lines, memberPins(path, field.Type)...)
			continue
		case !field.IsExported() || name == "-":
			continue
		case name == "":
			name = field.Name
		}
		var presence string
		if strings.Contains(options, "string") {
			presence = " in a string"
		}
		if strings.Contains(options, "omit") {
			presence += " or absent"
		}
		lines = append(lines, jsonPins(path+"."+name, presence, field.Type)...)
	}
	return lines
}

func TestChangedJSONIsNoticed(t *testing.T) {
	type (
		key struct {
			Left int `json:"left"`
		}
		grown struct {
			key
			Use string `json:"use"`
		}
		renamed struct {
			Left int `json:"seconds_left"`
		}
		retyped struct {
			Left string `json:"left"`
		}
		optional struct {
			Left int `json:"left,omitempty"`
		}
	)
	pins := func(item reflect.Type) []string { return jsonPins(".keys", "", reflect.SliceOf(item)) }
	before := pins(reflect.TypeFor[key]())
	testsurface.WantLost(t, before, pins(reflect.TypeFor[grown]()))
	for _, changed := range []reflect.Type{reflect.TypeFor[renamed](), reflect.TypeFor[retyped](), reflect.TypeFor[optional]()} {
		testsurface.WantLost(t, before, pins(changed), ".keys[].left int")
	}
}

func defaultOf(flag *pflag.Flag) string {
	if flag.DefValue == "false" || flag.DefValue == "[]" {
		return ""
	}
	return flag.DefValue
}
