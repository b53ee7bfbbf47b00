// Package plugintest runs a plugin's tests as `tenure plugin test` does: the
// test_ rules of a Rego policy, and files of cases that serve either runtime.
package plugintest

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tenure-project/tenure/internal/badinput"
	"github.com/tenure-project/tenure/internal/textfile"
	"github.com/tenure-project/tenure/plugins"
	"github.com/tenure-project/tenure/plugins/internal/config"
	"github.com/tenure-project/tenure/plugins/internal/contract"
	"github.com/tenure-project/tenure/plugins/internal/rego"
	"github.com/tenure-project/tenure/plugins/internal/source"
	"github.com/tenure-project/tenure/plugins/loader"
	"github.com/tenure-project/tenure/sdk"
)

// Result is the outcome of one test.
type Result struct {
	Name string
	// Failure is nil if the test passed.
	Failure error
}

// Run tests the plugin at a location, as [loader.Open] takes it. With no
// caseFiles it looks for them: *_test.yaml in a folder, and for NAME.rego or
// NAME.wasm, NAME_test.yaml beside it. Finding no test at all is an error.
func Run(ctx context.Context, location string, caseFiles []string, options loader.Options) ([]Result, error) {
	set, err := loader.Open(ctx, location, options)
	if err != nil {
		return nil, err
	}
	defer set.Close()
	var results []Result
	if !strings.HasPrefix(location, config.Scheme) {
		if results, err = runRego(ctx, location); err != nil {
			return nil, err
		}
		if len(caseFiles) == 0 {
			caseFiles = testFiles(location, "_test.yaml", "_test.yml")
		}
	}
	for _, path := range caseFiles {
		cases, err := readCases(path)
		if err != nil {
			return nil, err
		}
		for _, c := range cases {
			results = append(results, Result{Name: filepath.Base(path) + ": " + c.Name, Failure: c.run(ctx, set.Plugins()[0])})
		}
	}
	if len(results) == 0 {
		return nil, badinput.Errorf("%s has no tests: write test_ rules in NAME_test.rego or cases in NAME_test.yaml, or name a file of cases", location)
	}
	return results, nil
}

// InputFor returns in just as a plugin's hook would be given it.
func InputFor(plugin plugins.Info, hook sdk.Hook, in *sdk.Input) *sdk.Input {
	return contract.Shape(in, hook, plugin)
}

func runRego(ctx context.Context, location string) ([]Result, error) {
	code, err := source.Read(location)
	if err != nil || code.IsWASM() {
		return nil, err
	}
	if code.Tests == nil { // It is a single file.
		code.Tests = map[string][]byte{}
		for _, path := range testFiles(location, "_test.rego") {
			if code.Tests[filepath.Base(path)], err = textfile.Read(path, source.MaxRegoSize); err != nil {
				return nil, err
			}
		}
	}
	var results []Result
	err = rego.RunTests(ctx, code, func(name string, failure error) { results = append(results, Result{name, failure}) })
	return results, badinput.In(location, err)
}

// testFiles finds the files with one of the suffixes that belong to a plugin.
func testFiles(location string, suffixes ...string) []string {
	var paths []string
	entries, err := os.ReadDir(location)
	for _, suffix := range suffixes {
		for _, entry := range entries {
			if name := entry.Name(); strings.HasSuffix(name, suffix) && !strings.HasPrefix(name, ".") {
				paths = append(paths, filepath.Join(location, name))
			}
		}
		if err != nil {
			beside := strings.TrimSuffix(location, filepath.Ext(location)) + suffix
			if _, err := os.Stat(beside); err == nil {
				paths = append(paths, beside)
			}
		}
	}
	slices.Sort(paths)
	return paths
}
