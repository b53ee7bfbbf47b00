// Command apilist prints the module's public Go API, one promise to a line.
package main

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"log"
	"os"
	"os/exec"
	"slices"
	"strings"
)

func main() {
	log.SetFlags(0)
	var public []string
	for _, line := range goList(`{{if and .GoFiles (ne .Name "main")}}{{.ImportPath}}{{end}}`, "./...") {
		if !slices.Contains(strings.Split(line, "/"), "internal") {
			public = append(public, line)
		}
	}
	exports := map[string]string{}
	for _, line := range goList("{{.ImportPath}} {{.Export}}", append([]string{"-export", "-deps"}, public...)...) {
		path, file, _ := strings.Cut(line, " ")
		exports[path] = file
	}
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })
	module := goList("{{.Path}}", "-m")[0] + "/"
	for _, path := range public {
		pkg, err := compiled.Import(path)
		if err != nil {
			log.Fatal(err)
		}
		for _, promise := range promises(pkg) {
			fmt.Println(strings.ReplaceAll(path+": "+promise, module, ""))
		}
	}
}

func goList(format string, args ...string) []string {
	cmd := exec.Command("go", append([]string{"list", "-f", format}, args...)...)
	cmd.Stderr = os.Stderr
	output, err := cmd.Output()
	if err != nil {
		log.Fatal(err)
	}
	return strings.Split(strings.TrimSpace(string(output)), "\n")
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
