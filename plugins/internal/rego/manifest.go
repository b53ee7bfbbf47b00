package rego

import (
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/tenure-project/tenure/sdk"
)

// addReads lists each read that the code names.
func addReads(manifest *sdk.Manifest, reads []use) {
	for _, u := range reads {
		for _, name := range texts(u.path[len(readsRef):min(len(u.path), len(readsRef)+1)]) {
			if !slices.ContainsFunc(manifest.Reads, func(read sdk.Read) bool { return read.Name == name }) {
				manifest.Reads = append(manifest.Reads, sdk.Read{Name: name})
			}
		}
	}
	slices.SortFunc(manifest.Reads, func(a, b sdk.Read) int { return strings.Compare(a.Name, b.Name) })
}

// addHolds lists what the candidate hook's verdicts can say. A word counts only if it can reach
// its field of a verdict: a policy that compares a label with "Unhealthy" must not hold repairs when it fails.
func addHolds(manifest *sdk.Manifest, f *flow) {
	caller := &scope{flow: f}
	says := func(word *ast.Term, keys ...*ast.Term) bool {
		value := origins{{from: ast.DefaultRootRef}}
		for _, key := range slices.Concat(ruleRef(string(sdk.HookCandidate))[1:], ast.Ref{anyKey}, keys) {
			value = caller.index(value, key, nil)
		}
		return slices.ContainsFunc(value, func(o origin) bool { return len(o.within) == 0 && o.from[0].Equal(word) })
	}
	for _, reason := range wideReasons {
		if says(ast.StringTerm(string(reason)), ast.StringTerm("reasons"), anyKey) {
			manifest.Holds = append(manifest.Holds, reason)
		}
	}
	slices.Sort(manifest.Holds)
	manifest.Holds = slices.Compact(manifest.Holds)
	manifest.StopsDrains = manifest.StopsDrains || says(stopDrain, stopDrain)
}
