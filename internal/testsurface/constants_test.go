package testsurface

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/irsad/irsad/internal/testkeys"
)

// Scripts and alerts match on these values.
func TestPinnedResultConstants(t *testing.T) {
	CheckPins(t, "result-words", constantLines(t, "StepName", "Status", "Action", "Verdict", "State", "KeyState", "WarningID"))
}

func TestReferenceNamesEachStep(t *testing.T) {
	page := Read(referencePage)
	for _, line := range constantLines(t, "StepName", "Status") {
		_, value, _ := strings.Cut(line, " ")
		if !strings.Contains(page, Code(value)) {
			t.Errorf("%s lacks the %s; add it by hand", referencePage, line)
		}
	}
}

func TestReferenceOfWarnings(t *testing.T) {
	table := Table("Warning", "Meaning")
	for _, warning := range constantsOf("internal/plan", "WarningID") {
		if warning.comment == "" {
			t.Errorf("the warning %s needs a comment on its line, for the reference", warning.value)
		}
		table += Row(Code(warning.value), warning.comment)
	}
	CheckReference(t, "warnings", table)
}

// packageOfType says which package has the constants of each type.
var packageOfType = map[string]string{
	"StepName": "plan", "Status": "plan", "Action": "plan", "WarningID": "plan",
	"Verdict": "readback", "State": "reconcile", "KeyState": "state",
}

// constantLines returns a line "TYPE VALUE" for each constant of these types.
func constantLines(t *testing.T, typeNames ...string) (lines []string) {
	t.Helper()
	for _, typeName := range typeNames {
		values := constantsOf("internal/"+packageOfType[typeName], typeName)
		if len(values) == 0 {
			t.Fatalf("internal/%s has no constant of the type %s", packageOfType[typeName], typeName)
		}
		for _, each := range values {
			lines = append(lines, typeName+" "+each.value)
		}
	}
	return lines
}

// A constant has the comment at the end of its line.
type constant struct{ value, comment string }

// constantsOf returns a package's string constants of one type.
func constantsOf(dir, typeName string) (values []constant) {
	for _, path := range testkeys.Must(filepath.Glob(filepath.Join(Root, dir, "*.go"))) {
		file := testkeys.Must(parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments))
		for node := range ast.Preorder(file) {
			spec, isValue := node.(*ast.ValueSpec)
			if !isValue || spec.Type == nil || types.ExprString(spec.Type) != typeName || len(spec.Values) != 1 {
				continue
			}
			value := testkeys.Must(strconv.Unquote(types.ExprString(spec.Values[0])))
			values = append(values, constant{value, strings.TrimSpace(spec.Comment.Text())})
		}
	}
	return values
}
