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
func TestPinnedWordsOfAResult(t *testing.T) {
	CheckPins(t, "result-words", resultWords(t, "StepName", "Status", "Action", "Verdict", "State", "KeyState", "WarningID"))
}

func TestReferenceExplainsEachStepAndWarning(t *testing.T) {
	page := Read(ReferencePage)
	for _, line := range resultWords(t, "StepName", "Status", "WarningID") {
		if _, word, _ := strings.Cut(line, " "); !strings.Contains(page, Code(word)) {
			t.Errorf("%s lacks the %s; add it by hand", ReferencePage, line)
		}
	}
}

// wordPackages says which package has the constants of each type.
var wordPackages = map[string]string{
	"StepName": "plan", "Status": "plan", "Action": "plan", "WarningID": "plan",
	"Verdict": "readback", "State": "reconcile", "KeyState": "state",
}

// resultWords returns the values of the constants of these types, each after its type.
func resultWords(t *testing.T, kinds ...string) (lines []string) {
	t.Helper()
	for _, kind := range kinds {
		words := constantsOf("internal/"+wordPackages[kind], kind)
		if len(words) == 0 {
			t.Fatalf("internal/%s has no constant of the type %s", wordPackages[kind], kind)
		}
		for _, word := range words {
			lines = append(lines, kind+" "+word)
		}
	}
	return lines
}

// constantsOf returns the values of a package's string constants of one type.
func constantsOf(dir, kind string) (values []string) {
	for _, path := range testkeys.Must(filepath.Glob(filepath.Join(Root, dir, "*.go"))) {
		file := testkeys.Must(parser.ParseFile(token.NewFileSet(), path, nil, 0))
		for node := range ast.Preorder(file) {
			spec, isValue := node.(*ast.ValueSpec)
			if !isValue || spec.Type == nil || types.ExprString(spec.Type) != kind || len(spec.Values) != 1 {
				continue
			}
			values = append(values, testkeys.Must(strconv.Unquote(types.ExprString(spec.Values[0]))))
		}
	}
	return values
}
