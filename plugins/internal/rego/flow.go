package rego

import (
	"fmt"
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/tenure-project/tenure/sdk"
)

// These bound the work. What is past them is not followed, and so not checked.
const (
	maxOrigins  = 100
	maxNesting  = 16
	maxVariants = 50
)

// anyKey stands for a key that is known only when the policy runs.
var anyKey = ast.VarTerm("_")

var (
	readsRef  = ast.InputRootRef.Append(ast.StringTerm("reads"))
	stopDrain = ast.StringTerm("stopDrain")
	// wideReasons are held only by a policy whose manifest lists them.
	wideReasons = []sdk.Reason{sdk.Requested, sdk.Unhealthy}
)

// origin says where a value, or a part of it, may come from.
type origin struct {
	// from is a path in data or in the input's reads, or else one word of a verdict.
	from ast.Ref
	// within are the keys that lead from the value to that part.
	within ast.Ref
}

func (o origin) inData() bool { return o.from.HasPrefix(ast.DefaultRootRef) }

// origins is all that is known of a value. Most values have none.
type origins []origin

// under returns those of a collection that has the value at key.
func (all origins) under(key *ast.Term) (nested origins) {
	for _, o := range all.withoutData() {
		if len(o.within) < maxNesting {
			nested = append(nested, origin{o.from, slices.Concat(ast.Ref{keyOf(key)}, o.within)})
		}
	}
	return nested
}

// withoutData is for a value that may also be something else. A key that it lacks
// may then be optional, as a window's days are, and is no fault.
func (all origins) withoutData() origins {
	return slices.DeleteFunc(slices.Clone(all), origin.inData)
}

func (all origins) or(more origins) origins {
	all = all.withoutData()
	for _, o := range more.withoutData() {
		same := func(other origin) bool { return o.from.Equal(other.from) && o.within.Equal(other.within) }
		if len(all) < maxOrigins && !slices.ContainsFunc(all, same) {
			all = append(all, o)
		}
	}
	return all
}

func keyOf(term *ast.Term) *ast.Term {
	switch term.Value.(type) {
	case ast.String, ast.Number:
		return term
	}
	return anyKey
}

// use is a path that the code reads.
type use struct {
	path     ast.Ref
	location *ast.Location
	site     site
}

// flow follows values through a compiled policy's variables, rules and functions, without running it.
type flow struct {
	compiler *ast.Compiler
	tree     *ast.TreeNode
	// uses has each path after its prefixes. Paths to rules are left out.
	uses []use
	// callers are the sites that use each rule.
	callers map[*ast.Rule][]site
	// results are by rule, and then by a function's arguments.
	results map[*ast.Rule]map[string]origins
}

// follow goes through the hooks, the manifest, and all the rules that they use.
func follow(compiler *ast.Compiler, hooks []sdk.Hook) *flow {
	f := &flow{compiler: compiler, tree: compiler.RuleTree, callers: map[*ast.Rule][]site{}, results: map[*ast.Rule]map[string]origins{}}
	rules := rulesNamed(compiler, manifestRule)
	for _, hook := range hooks {
		rules = append(rules, rulesNamed(compiler, string(hook))...)
	}
	for _, rule := range rules {
		f.callers[rule] = []site{{}}
	}
	for _, rule := range withDependencies(compiler, rules) {
		f.resultOf(rule, nil)
	}
	return f
}

// valueOf returns what the rules at one place in the tree give.
func (f *flow) valueOf(node *ast.TreeNode, args []origins) (value origins) {
	if len(node.Values) == 1 && len(node.Children) == 0 {
		return f.resultOf(node.Values[0], args)
	}
	for _, rule := range node.Values {
		value = value.or(f.resultOf(rule, args))
	}
	return value
}

func (f *flow) resultOf(rule *ast.Rule, args []origins) origins {
	variant := fmt.Sprint(args)
	if result, done := f.results[rule][variant]; done || len(f.results[rule]) >= maxVariants {
		return result
	}
	first := f.results[rule] == nil
	if first {
		f.results[rule] = map[string]origins{}
	}
	f.results[rule][variant] = nil
	s := &scope{flow: f, site: site{rule: rule}, first: first, variables: map[ast.Var]origins{}, location: rule.Location}
	for i, arg := range args[:min(len(args), len(rule.Head.Args))] {
		s.bind(rule.Head.Args[i], arg)
	}
	s.walk(rule.Body)
	var result origins
	if rule.Head.RuleKind() == ast.MultiValue {
		result = s.eval(rule.Head.Key).under(anyKey)
	} else {
		result = s.eval(rule.Head.Value)
	}
	name := rule.Head.Ref()
	for _, key := range slices.Backward(name[len(name.GroundPrefix()):]) {
		result = result.under(key)
	}
	if rule.Else != nil {
		f.callers[rule.Else] = []site{{rule: rule}}
		result = result.or(f.resultOf(rule.Else, args))
	}
	f.results[rule][variant] = result
	return result
}

// index returns what is at key in a value, and notes the paths that this reads.
func (s *scope) index(value origins, key *ast.Term, location *ast.Location) (found origins) {
	key = keyOf(key)
	for _, o := range value {
		if len(o.within) > 0 {
			if key == anyKey || o.within[0] == anyKey || key.Equal(o.within[0]) {
				found = append(found, origin{o.from, o.within[1:]})
			}
			continue
		}
		path := o.from.Append(key)
		if node := s.tree.Find(path); o.inData() && node != nil {
			if len(node.Values) > 0 {
				return s.valueOf(node, nil)
			}
			return origins{{from: path}}
		}
		if o.inData() && key != anyKey || path.HasPrefix(readsRef) {
			s.uses = append(s.uses, use{path, location, s.site})
			found = append(found, origin{from: path})
		}
	}
	return found
}
