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

func TestReferenceExplainsEachStepAndWarning(t *testing.T) {
	page := Read(referencePage)
	for _, line := range constantLines(t, "StepName", "Status", "WarningID") {
		_, value, _ := strings.Cut(line, " ")
		if !strings.Contains(page, Code(value)) {
			t.Errorf("%s lacks the %s; add it by hand", referencePage, line)
		}
	}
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
		for _, value := range values {
			lines = append(lines, typeName+" "+value)
		}
	}
	return lines
}

// constantsOf returns the values of a package's string constants of one type.
func constantsOf(dir, typeName string) (values []string) {
	for _, path := range testkeys.Must(filepath.Glob(filepath.Join(Root, dir, "*.go"))) {
		file := testkeys.Must(parser.ParseFile(token.NewFileSet(), path, nil, 0))
		for node := range ast.Preorder(file) {
			spec, isValue := node.(*ast.ValueSpec)
			if !isValue || spec.Type == nil || types.ExprString(spec.Type) != typeName || len(spec.Values) != 1 {
				continue
			}
			values = append(values, testkeys.Must(strconv.Unquote(types.ExprString(spec.Values[0]))))
		}
	}
	return values
}
