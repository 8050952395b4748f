package e2e

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// productFolders hold the source of the binary.
var productFolders = []string{"../cmd", "../internal", "../issuer", "../keys", "../publisher"}

// TestNeverSaysQuotesTheProduct finds the neverSays checks that can no longer fail, because their message was reworded.
// It parses the product's source, since the black-box tests may not import it.
func TestNeverSaysQuotesTheProduct(t *testing.T) {
	t.Parallel()
	literals := productStrings(t)
	files := token.NewFileSet()
	phrases := neverSaysArguments(files)
	if len(phrases) == 0 {
		t.Fatal("found no call of neverSays")
	}
	for _, phrase := range phrases {
		for _, operand := range sumOperands(phrase) {
			place := files.Position(operand.Pos())
			text, isLiteral := stringLiteral(operand)
			if !isLiteral {
				t.Errorf("%s: neverSays requires string literals; use neverShows for a test's own data", place)
				continue
			}
			if !slices.ContainsFunc(literals, func(literal string) bool { return strings.Contains(literal, text) }) {
				t.Errorf("%s: no string in the product contains %q, so this check cannot fail; quote the current message", place, text)
			}
		}
	}
}

// neverSaysArguments returns the argument of each call of neverSays in this package, whatever the file's build tags.
func neverSaysArguments(files *token.FileSet) (arguments []ast.Expr) {
	for _, path := range must(filepath.Glob("*_test.go")) {
		for node := range ast.Preorder(must(parser.ParseFile(files, path, nil, parser.SkipObjectResolution))) {
			call, isCall := node.(*ast.CallExpr)
			if !isCall {
				continue
			}
			if method, ok := call.Fun.(*ast.SelectorExpr); ok && method.Sel.Name == "neverSays" {
				arguments = append(arguments, call.Args...)
			}
		}
	}
	return arguments
}

// productStrings returns the string literals of the product, without those of its tests.
func productStrings(t *testing.T) (literals []string) {
	t.Helper()
	for _, folder := range productFolders {
		err := filepath.WalkDir(folder, func(path string, _ fs.DirEntry, err error) error {
			if err == nil && strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") {
				file := must(parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution))
				literals = append(literals, stringsIn(file)...)
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return literals
}

// stringsIn returns a file's string literals. It joins neighbours in a sum, because long messages are split that way.
func stringsIn(file *ast.File) (literals []string) {
	ast.Inspect(file, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.ImportSpec:
			return false
		case *ast.BasicLit, *ast.BinaryExpr:
			literals = append(literals, joinLiterals(sumOperands(node.(ast.Expr))))
		}
		return true
	})
	return literals
}

// joinLiterals puts a NUL in place of each operand that is not a string literal, so that no phrase matches across it.
func joinLiterals(operands []ast.Expr) string {
	var joined strings.Builder
	for _, operand := range operands {
		text, isLiteral := stringLiteral(operand)
		if !isLiteral {
			text = "\x00"
		}
		joined.WriteString(text)
	}
	return joined.String()
}

// sumOperands returns a, b and c for a + b + c. Any other expression is its own only operand.
func sumOperands(expression ast.Expr) []ast.Expr {
	if sum, ok := ast.Unparen(expression).(*ast.BinaryExpr); ok && sum.Op == token.ADD {
		return append(sumOperands(sum.X), sumOperands(sum.Y)...)
	}
	return []ast.Expr{ast.Unparen(expression)}
}

func stringLiteral(expression ast.Expr) (text string, ok bool) {
	literal, ok := expression.(*ast.BasicLit)
	if !ok || literal.Kind != token.STRING {
		return "", false
	}
	return must(strconv.Unquote(literal.Value)), true
}
