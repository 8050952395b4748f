package testsurface

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/irsad/irsad/internal/testkeys"
)

func TestPinnedGoAPI(t *testing.T) {
	var today []string
	for _, pattern := range []string{"keys", "issuer", "publisher/*"} {
		today = append(today, declarationsIn(pattern)...)
	}
	CheckPins(t, "go-api", today)
}

// Scripts and alerts match on these values.
func TestPinnedWordsOfAResult(t *testing.T) {
	CheckPins(t, "result-words", resultWords("StepName", "Status", "Action", "Verdict", "State", "KeyState", "WarningID"))
}

func TestReferenceExplainsEachStepAndWarning(t *testing.T) {
	page := Read(ReferencePage)
	for _, line := range resultWords("StepName", "Status", "WarningID") {
		if _, word, _ := strings.Cut(line, " "); !strings.Contains(page, Code(word)) {
			t.Errorf("%s lacks the %s; add it by hand", ReferencePage, line)
		}
	}
}

// resultWords returns the values of the pass's constants of these types, each after its type.
func resultWords(kinds ...string) (lines []string) {
	for _, line := range declarationsIn("internal/reconcile") {
		var name, kind, word string
		if _, err := fmt.Sscanf(line, "internal/reconcile: const %s %s = %q", &name, &kind, &word); err == nil && slices.Contains(kinds, kind) {
			lines = append(lines, kind+" "+word)
		}
	}
	return lines
}

func declarationsIn(pattern string) (lines []string) {
	for _, path := range testkeys.Must(filepath.Glob(filepath.Join(Root, pattern, "*.go"))) {
		if path = testkeys.Must(filepath.Rel(Root, path)); strings.HasSuffix(path, "_test.go") {
			continue
		}
		for _, line := range exported(Read(path)) {
			lines = append(lines, filepath.ToSlash(filepath.Dir(path))+": "+line)
		}
	}
	return lines
}

// exported has a line for each thing that another package can use.
func exported(source string) (lines []string) {
	file := testkeys.Must(parser.ParseFile(token.NewFileSet(), "", source, parser.SkipObjectResolution))
	ast.FileExports(file)
	ast.Inspect(file, forgetParameterNames)
	for _, declaration := range file.Decls {
		switch d := declaration.(type) {
		case *ast.FuncDecl:
			signature := d.Name.Name + strings.TrimPrefix(types.ExprString(d.Type), "func")
			if d.Recv == nil {
				lines = append(lines, "func "+signature)
			} else if receiver := types.ExprString(d.Recv.List[0].Type); ast.IsExported(strings.TrimPrefix(receiver, "*")) {
				lines = append(lines, "func ("+receiver+") "+signature)
			}
		case *ast.GenDecl:
			for place, spec := range d.Specs {
				switch s := spec.(type) {
				case *ast.TypeSpec:
					lines = append(lines, typeLines(s)...)
				case *ast.ValueSpec:
					lines = append(lines, valueLines(d.Tok, place, s)...)
				}
			}
		}
	}
	return lines
}

func forgetParameterNames(node ast.Node) bool {
	if f, isFunc := node.(*ast.FuncType); isFunc {
		for _, list := range []*ast.FieldList{f.Params, f.Results} {
			if list == nil {
				continue
			}
			var unnamed []*ast.Field
			for _, field := range list.List {
				unnamed = append(unnamed, slices.Repeat([]*ast.Field{{Type: field.Type}}, max(1, len(field.Names)))...)
			}
			list.List = unnamed
		}
	}
	return true
}

// typeLines lets a struct gain fields. An interface is one line, as a new method breaks whoever implements it.
func typeLines(s *ast.TypeSpec) []string {
	start := "type " + s.Name.Name + " "
	structure, isStruct := s.Type.(*ast.StructType)
	if !isStruct {
		return []string{start + types.ExprString(s.Type)}
	}
	lines := []string{start + "struct"}
	for _, field := range structure.Fields.List {
		for _, name := range field.Names {
			lines = append(lines, start+"struct, "+name.Name+" "+types.ExprString(field.Type))
		}
		if field.Names == nil {
			lines = append(lines, start+"struct, embedded "+types.ExprString(field.Type))
		}
	}
	return lines
}

func valueLines(kind token.Token, place int, s *ast.ValueSpec) (lines []string) {
	for i, name := range s.Names {
		line := kind.String() + " " + name.Name
		if s.Type != nil {
			line += " " + types.ExprString(s.Type)
		}
		if kind == token.CONST && s.Values == nil {
			line += fmt.Sprint(", at iota ", place)
		} else if kind == token.CONST {
			line += " = " + types.ExprString(s.Values[i])
		}
		lines = append(lines, line)
	}
	return lines
}

func TestAChangedGoAPIIsNoticed(t *testing.T) {
	const source = `package p
		const Path = "keys.json"
		var ErrEmpty error
		type Key struct{ ID string; der []byte }
		type Store interface{ Get() }
		func Parse(data []byte) (Key, error)
		func (k Key) Equal(other Key) bool`
	for _, c := range []struct {
		from, to string
		lost     []string
	}{
		{"ID string", "ID, Use string", nil},
		{"der []byte", "der string", nil},
		{"data []byte", "pem []byte", nil},
		{"func Parse", "func New()\nfunc Parse", nil},
		{"ID string", "ID int", []string{"type Key struct, ID string"}},
		{"data []byte", "data, more []byte", []string{"func Parse([]byte) (Key, error)"}},
		{"(k Key)", "(k *Key)", []string{"func (Key) Equal(Key) bool"}},
		{"Get()", "Get(); Put()", []string{"type Store interface{Get()}"}},
		{"keys.json", "jwks", []string{`const Path = "keys.json"`}},
		{"ErrEmpty", "errEmpty", []string{"var ErrEmpty error"}},
	} {
		WantLost(t, exported(source), exported(strings.Replace(source, c.from, c.to, 1)), c.lost...)
	}
}
