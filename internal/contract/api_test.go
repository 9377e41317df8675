package contract

import (
	"go/ast"
	"go/format"
	"go/parser"
	"go/token"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/etastream/etastream/internal/testenv"
)

// exported lists a package's exported declarations, with a line for each field.
func exported(t *testing.T, pkg string) (lines []string) {
	paths, err := filepath.Glob(filepath.Join(testenv.Root(), pkg, "*.go"))
	if err != nil {
		t.Fatal(err)
	}
	text := func(node any) string {
		var b strings.Builder
		if err := format.Node(&b, token.NewFileSet(), node); err != nil {
			t.Fatal(err)
		}
		return strings.Join(strings.Fields(b.String()), " ")
	}
	add := func(parts ...string) { lines = append(lines, pkg+": "+strings.Join(parts, " ")) }
	for _, path := range slices.DeleteFunc(paths, func(p string) bool { return strings.HasSuffix(p, "_test.go") }) {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		ast.FileExports(file)
		ast.Inspect(file, func(node ast.Node) bool {
			switch d := node.(type) {
			case *ast.FuncDecl:
				if d.Body = nil; d.Recv == nil || ast.IsExported(strings.TrimPrefix(text(d.Recv.List[0].Type), "*")) {
					add(text(d))
				}
			case *ast.ValueSpec:
				add(text(d))
			case *ast.TypeSpec:
				s, ok := d.Type.(*ast.StructType)
				if !ok {
					add("type", text(d))
					break
				}
				add("type", d.Name.Name, "struct")
				for _, field := range s.Fields.List {
					if field.Names == nil {
						add("type", d.Name.Name, "embeds", text(field.Type))
					}
					for _, name := range field.Names {
						add("type", d.Name.Name+"."+name.Name, text(field.Type))
					}
				}
			default:
				return true
			}
			return false
		})
	}
	slices.Sort(lines)
	return lines
}

func TestTheAPIIsAsListed(t *testing.T) {
	var lines []string
	for _, pkg := range []string{"approx", "mkl", "model", "schemas"} {
		lines = append(lines, exported(t, pkg)...)
	}
	foreign := regexp.MustCompile(`\b(arrow|mat|simd|table|encode|predictor|config|kafka|kgo)\.[A-Z]`)
	for _, line := range lines {
		if foreign.MatchString(line) {
			t.Errorf("an internal or third-party type is exported: %s", line)
		}
	}
	testenv.Listing(t, "go.txt", lines)
}
