package rego

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/tenure-project/tenure/sdk"
)

// checkInputOf refuses a hook that reads what only another hook is given, itself
// or through the rules that it uses. Such a rule would never match, its negation
// always would, and nobody would be told.
func checkInputOf(compiler *ast.Compiler, hook sdk.Hook) (err error) {
	if hook == sdk.HookValidate {
		return nil
	}
	for _, rule := range withDependencies(compiler, rulesNamed(compiler, string(hook))) {
		for _, only := range inputOfOneHook {
			field := ast.InputRootRef.Append(ast.StringTerm(only.field))
			ast.WalkTerms(rule, func(term *ast.Term) bool {
				if ref, ok := term.Value.(ast.Ref); ok && hook != only.hook && ref.HasPrefix(field) {
					err = fmt.Errorf("%s: %s reads %s, which only the %s hook is given", place(rule.Location), hook, field, only.hook)
				}
				return err != nil
			})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

var inputOfOneHook = []struct {
	field string
	hook  sdk.Hook
}{{"usage", sdk.HookCandidate}, {"hook", sdk.HookValidate}}

// withDependencies adds all the rules that these use, and sorts them by their place.
func withDependencies(compiler *ast.Compiler, rules []*ast.Rule) []*ast.Rule {
	found := map[*ast.Rule]bool{}
	var visit func(*ast.Rule)
	visit = func(rule *ast.Rule) {
		if rule == nil || found[rule] {
			return
		}
		found[rule] = true
		visit(rule.Else)
		for used := range compiler.Graph.Dependencies(rule) {
			visit(used.(*ast.Rule))
		}
	}
	for _, rule := range rules {
		visit(rule)
	}
	return slices.SortedFunc(maps.Keys(found), func(a, b *ast.Rule) int { return a.Location.Compare(b.Location) })
}

// checkTimeZones refuses ["…", "Local"] as an argument of a time.* built-in.
func checkTimeZones(module *ast.Module) (err error) {
	check := func(call []*ast.Term) {
		if !strings.HasPrefix(call[0].String(), "time.") {
			return
		}
		for _, argument := range call[1:] {
			if list, ok := argument.Value.(*ast.Array); ok && list.Len() > 1 && list.Elem(1).Value == ast.String("Local") {
				err = fmt.Errorf(`%s: the time zone "Local" depends on where Tenure runs: name one, such as "Europe/Berlin"`, place(argument.Location))
			}
		}
	}
	ast.NewGenericVisitor(func(node any) bool {
		if call, ok := node.(ast.Call); ok {
			check(call)
		} else if expr, ok := node.(*ast.Expr); ok && expr.IsCall() {
			check(expr.Terms.([]*ast.Term))
		}
		return false
	}).Walk(module)
	return err
}
