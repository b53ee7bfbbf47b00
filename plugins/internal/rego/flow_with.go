package rego

import (
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"
)

// site is a place in a rule. The zero value is Tenure's own call of a hook.
type site struct {
	rule *ast.Rule
	// replaced are the targets of each `with` around it.
	replaced []ast.Ref
}

func (s site) replaces(path ast.Ref) bool {
	return slices.ContainsFunc(s.replaced, func(target ast.Ref) bool { return path.HasPrefix(target) || target.HasPrefix(path) })
}

// noteCaller records this site as a caller of each rule that ref may stand for.
func (s *scope) noteCaller(ref ast.Ref) {
	if s.first && ref.HasPrefix(ast.DefaultRootRef) {
		for _, rule := range s.compiler.GetRulesDynamicWithOpts(ref, ast.RulesOptions{}) {
			s.callers[rule] = append(s.callers[rule], s.site)
		}
	}
}

// alwaysReplaced reports whether a `with` replaces the path on every way from a hook to this use.
func (f *flow) alwaysReplaced(u use) bool {
	seen := map[*ast.Rule]bool{}
	var exposed func(site) bool
	exposed = func(at site) bool {
		if at.replaces(u.path) || seen[at.rule] {
			return false
		}
		seen[at.rule] = true
		callers := f.callers[at.rule]
		return len(callers) == 0 || slices.ContainsFunc(callers, exposed)
	}
	return !exposed(u.site)
}
