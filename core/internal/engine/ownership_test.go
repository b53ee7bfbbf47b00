package engine

import (
	"go/ast"
	"go/types"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/tools/go/packages"
)

// TestEachFieldHasOneWriter holds what Go cannot: that a part may read another's exported fields, but not write them.
func TestEachFieldHasOneWriter(t *testing.T) {
	loaded, err := packages.Load(&packages.Config{Mode: packages.LoadSyntax}, "./...", "../controller", "../kube", "../policy", "../preview", "../release")
	require.NoError(t, err)
	require.Zero(t, packages.PrintErrors(loaded))
	statusWrites := 0
	for _, p := range loaded {
		if p.Name == "enginetest" {
			continue
		}
		for _, file := range p.Syntax {
			for node := range ast.Preorder(file) {
				for _, target := range written(node) {
					owner := ownerOf(p.TypesInfo, target)
					if owner == "lifecycle" {
						statusWrites++
					}
					if owner != "" && owner != p.Name {
						t.Errorf("%s: %s belongs to package %s", p.Fset.Position(target.Pos()), types.ExprString(target), owner)
					}
				}
			}
		}
	}
	assert.Greater(t, statusWrites, 100, "the test no longer sees the lifecycle's writes")
}

func written(node ast.Node) []ast.Expr {
	switch n := node.(type) {
	case *ast.AssignStmt:
		return n.Lhs
	case *ast.IncDecStmt:
		return []ast.Expr{n.X}
	case *ast.CallExpr:
		if name := types.ExprString(n.Fun); name == "delete" || name == "clear" {
			return n.Args[:1]
		}
	}
	return nil
}

// passedByValue are the arguments and results of a part's functions. They are no part's state.
var passedByValue = []string{"pools.Census", "pools.Overview", "pools.Roll", "pools.Slot", "pools.Turn", "pools.Forecast", "search.Node", "search.Result"}

// ownerOf names the package that may write there, or none if it is plain data.
func ownerOf(info *types.Info, target ast.Expr) string {
	if index, indexed := target.(*ast.IndexExpr); indexed {
		return ownerOf(info, index.X)
	}
	selector, _ := target.(*ast.SelectorExpr)
	selection := info.Selections[selector]
	if selection == nil {
		return ""
	}
	field, holder := selection.Obj(), selection.Recv()
	for _, embedded := range selection.Index()[:len(selection.Index())-1] {
		holder = pointee(holder).Underlying().(*types.Struct).Field(embedded).Type()
	}
	switch name := types.TypeString(pointee(holder), (*types.Package).Name); {
	case name == "v1alpha1.TenureStatus", name == "v1alpha1.Retirement", name == "fleet.Member" && field.Name() == "Status":
		return "lifecycle"
	case name == "fleet.Assessment":
		return "assess"
	case strings.Contains(field.Pkg().Path(), "/engine/") && !slices.Contains(passedByValue, name):
		return field.Pkg().Name()
	case strings.HasPrefix(name, "v1alpha1."):
		return ownerOf(info, selector.X)
	default:
		return ""
	}
}

func pointee(t types.Type) types.Type {
	if pointer, is := t.(*types.Pointer); is {
		return pointer.Elem()
	}
	return t
}
