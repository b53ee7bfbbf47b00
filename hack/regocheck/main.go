// Command regocheck does what opa fmt, opa check --strict and opa test do, with
// the release of OPA that Tenure is built on and none of Tenure's own code.
//
//	regocheck [--fix] LIBRARY [FOLDER...]
//
// It checks the library, and then each folder together with it.
package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/format"
	"github.com/open-policy-agent/opa/v1/tester"
)

type modules = map[string]*ast.Module

func main() {
	fix := flag.Bool("fix", false, "format the files in place")
	flag.Parse()
	library := modules{}
	var faults []error
	for i, folder := range flag.Args() {
		own, err := read(folder, *fix)
		if i == 0 {
			library = maps.Clone(own)
			maps.DeleteFunc(library, func(name string, _ *ast.Module) bool { return strings.HasSuffix(name, "_test.rego") })
		}
		maps.Copy(own, library)
		faults = append(faults, err, check(folder, own))
	}
	if err := errors.Join(faults...); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func read(folder string, fix bool) (modules, error) {
	paths, _ := filepath.Glob(filepath.Join(folder, "*.rego")) // The pattern is sound.
	if len(paths) == 0 {
		return modules{}, fmt.Errorf("%s holds no Rego", folder)
	}
	parsed := modules{}
	var faults []error
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			return parsed, err
		}
		module, err := ast.ParseModuleWithOpts(path, string(text), ast.ParserOptions{ProcessAnnotation: true})
		if err != nil {
			return parsed, err
		}
		parsed[path] = module
		switch formatted, err := format.Source(path, text); {
		case err != nil || bytes.Equal(formatted, text):
			faults = append(faults, err)
		case fix:
			faults = append(faults, os.WriteFile(path, formatted, 0o644))
		default:
			faults = append(faults, fmt.Errorf("%s is not formatted: run hack/check-rego --fix", path))
		}
	}
	return parsed, errors.Join(faults...)
}

func check(folder string, all modules) error {
	strict := ast.NewCompiler().WithStrict(true)
	if strict.Compile(all); strict.Failed() {
		return strict.Errors
	}
	results, err := tester.NewRunner().SetModules(all).RaiseBuiltinErrors(true).RunTests(context.Background(), nil)
	if err != nil {
		return err
	}
	var faults []error
	for result := range results {
		var failure error
		if !result.Pass() {
			failure = errors.Join(errors.New(result.String()), result.Error)
		}
		faults = append(faults, failure)
	}
	fmt.Printf("%s: ran %d tests\n", folder, len(faults))
	return errors.Join(faults...)
}
