// Command apilist prints the module's public Go API, one promise to a line.
package main

import (
	"fmt"
	"go/types"
	"log"
	"os"
	"slices"
	"strings"

	"golang.org/x/tools/go/packages"
)

func main() {
	log.SetFlags(0)
	all, err := packages.Load(&packages.Config{Mode: packages.NeedName | packages.NeedTypes | packages.NeedModule}, "./...")
	if err != nil {
		log.Fatal(err)
	}
	if packages.PrintErrors(all) > 0 {
		os.Exit(1)
	}
	slices.SortFunc(all, func(a, b *packages.Package) int { return strings.Compare(a.PkgPath, b.PkgPath) })
	for _, pkg := range all {
		if pkg.Name == "main" || slices.Contains(strings.Split(pkg.PkgPath, "/"), "internal") {
			continue
		}
		for _, promise := range promises(pkg.Types) {
			fmt.Println(strings.ReplaceAll(pkg.PkgPath+": "+promise, pkg.Module.Path+"/", ""))
		}
	}
}

func promises(pkg *types.Package) []string {
	var lines []string
	local := types.RelativeTo(pkg)
	for _, name := range pkg.Scope().Names() {
		object := pkg.Scope().Lookup(name)
		if !object.Exported() {
			continue
		}
		switch object := object.(type) {
		case *types.Const:
			lines = append(lines, types.ObjectString(object, local)+" = "+object.Val().ExactString())
		case *types.TypeName:
			lines = append(lines, typePromises(object, local)...)
		default:
			lines = append(lines, types.ObjectString(object, local))
		}
	}
	return lines
}

func typePromises(object *types.TypeName, local types.Qualifier) []string {
	head, t := "type "+types.TypeString(object.Type(), local), object.Type()
	var lines []string
	switch underlying := t.Underlying().(type) {
	case *types.Struct:
		lines, t = append(lines, head+" struct"), types.NewPointer(t)
		for i := range underlying.NumFields() {
			if field := underlying.Field(i); field.Exported() {
				lines = append(lines, strings.TrimSpace(fmt.Sprintf("%s, %s %s", head, types.ObjectString(field, local), underlying.Tag(i))))
			}
		}
	case *types.Interface:
		lines = append(lines, fmt.Sprintf("%s interface of %d methods", head, underlying.NumMethods()))
	default:
		lines, t = append(lines, head+" "+types.TypeString(underlying, local)), types.NewPointer(t)
	}
	for method := range types.NewMethodSet(t).Methods() {
		// A method promoted from a Kubernetes type is that project's promise. The embedded field has its own line.
		if method.Obj().Exported() && !strings.HasPrefix(method.Obj().Pkg().Path(), "k8s.io/") {
			lines = append(lines, head+", method "+method.Obj().Name()+strings.TrimPrefix(types.TypeString(method.Type(), local), "func"))
		}
	}
	return lines
}
