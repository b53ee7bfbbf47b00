package rego

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/storage"
	"github.com/open-policy-agent/opa/v1/tester"

	"github.com/tenure-project/tenure/internal/badinput"
	"github.com/tenure-project/tenure/plugins/internal/source"
)

// RunTests runs a policy's test_ rules under the built-ins that Tenure allows.
// It reports each by name, with why it failed or with nil.
func RunTests(ctx context.Context, code *source.Code, report func(name string, failure error)) error {
	files := maps.Clone(code.Files)
	maps.Copy(files, code.Tests)
	modules, err := parse(files)
	if err != nil {
		return badinput.Mark(err)
	}
	store, err := loadData(files)
	if err != nil {
		return badinput.Mark(err)
	}
	runner := tester.NewRunner().
		SetCompiler(newCompiler().WithEnablePrintStatements(true)).
		SetModules(modules).SetStore(store).
		CapturePrintOutput(true).RaiseBuiltinErrors(true).SetParallel(1)
	return storage.Txn(ctx, store, storage.TransactionParams{}, func(txn storage.Transaction) error {
		stream, err := runner.RunTests(ctx, txn)
		if err != nil {
			return badinput.Mark(explain(err))
		}
		var results []*tester.Result
		for result := range stream {
			results = append(results, result)
		}
		slices.SortStableFunc(results, func(a, b *tester.Result) int { return a.Location.Compare(b.Location) })
		for _, result := range results {
			if !result.Skip {
				report(place(result.Location)+": "+result.Name, failureOf(result))
			}
		}
		return nil
	})
}

func failureOf(result *tester.Result) error {
	if result.Pass() {
		return nil
	}
	lines := []string{"it does not hold"}
	if result.Error != nil {
		lines[0] = result.Error.Error()
	}
	for path, sub := range result.SubResults.Iter {
		if sub.Fail && len(sub.SubResults) == 0 {
			lines = append(lines, "for "+strings.Join(path, ", "))
		}
	}
	if printed := strings.TrimSpace(string(result.Output)); printed != "" {
		lines = append(lines, "it printed: "+printed)
	}
	return errors.New(strings.Join(lines, "\n"))
}
