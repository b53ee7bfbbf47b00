package rego

import (
	"cmp"
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/tenure-project/tenure/sdk"
)

// scope follows one rule. The compiler has resolved its imports, given each call an
// expression of its own, and put the expressions in the order in which they bind variables.
type scope struct {
	*flow
	site site
	// first is false when a function is followed again, with other arguments.
	first     bool
	variables map[ast.Var]origins
	// location is the latest that was seen, since what the compiler adds may have none.
	location *ast.Location
}

// keepers are the built-in functions that give back parts of their arguments, each in its place.
var keepers = []*ast.Builtin{
	ast.ArrayConcat, ast.ArraySlice, ast.ArrayReverse, ast.Sort, ast.Or, ast.And, ast.ObjectUnion,
}

func (s *scope) walk(node any) {
	ast.NewGenericVisitor(func(node any) bool {
		switch node := node.(type) {
		case *ast.Term:
			s.eval(node)
			return true
		case *ast.Expr:
			s.expression(node)
			return true
		}
		return false
	}).Walk(node)
}

func (s *scope) expression(expr *ast.Expr) {
	s.location = cmp.Or(expr.Location, s.location)
	outside := s.site
	defer func() { s.site = outside }()
	replaced := slices.Clip(outside.replaced)
	for _, with := range expr.With {
		if target, ok := with.Target.Value.(ast.Ref); ok {
			replaced = append(replaced, target)
		}
		s.eval(with.Value)
	}
	s.site.replaced = replaced
	switch terms := expr.Terms.(type) {
	case *ast.Every:
		s.bind(terms.Value, s.index(s.eval(terms.Domain), anyKey, s.location))
		s.walk(terms.Body)
	case []*ast.Term:
		operands := terms[1:]
		args := make([]origins, len(operands))
		for i, operand := range operands {
			args[i] = s.eval(operand)
		}
		if !expr.IsEquality() {
			s.call(expr.Operator(), operands, args)
		} else if !expr.Negated {
			s.bind(operands[0], args[1])
			s.bind(operands[1], args[0])
		}
	default:
		s.walk(terms)
	}
}

// call binds the operand after a function's arguments, if there is one, to its result.
func (s *scope) call(function ast.Ref, operands []*ast.Term, args []origins) {
	s.noteCaller(function)
	for i := range args {
		args[i] = args[i].withoutData()
	}
	var result origins
	arity := len(operands)
	builtin := ast.BuiltinMap[function.String()]
	if builtin != nil {
		arity = builtin.Decl.Arity()
	}
	switch node := s.tree.Find(function); {
	case node != nil && len(node.Values) > 0:
		arity = len(node.Values[0].Head.Args)
		result = s.valueOf(node, args[:min(arity, len(args))])
	case builtin == ast.ObjectGet:
		result = args[0]
		if path, ok := operands[1].Value.(*ast.Array); ok {
			path.Foreach(func(key *ast.Term) { result = s.index(result, key, s.location) })
		} else {
			result = s.index(result, operands[1], s.location)
		}
		result = result.or(args[2])
	case builtin == ast.Minus:
		result = args[0]
	case slices.Contains(keepers, builtin):
		for _, arg := range args[:arity] {
			result = result.or(arg)
		}
	}
	if arity < len(operands) {
		s.bind(operands[arity], result)
	}
}

// bind gives a value to the variables of a pattern that have none yet. The others are only compared with it.
func (s *scope) bind(pattern *ast.Term, value origins) {
	switch pattern := pattern.Value.(type) {
	case ast.Var:
		if _, bound := s.variables[pattern]; !bound {
			// The variable outlives a `with`, and keeps the value that this put in the path's place.
			s.variables[pattern] = slices.DeleteFunc(slices.Clone(value), func(o origin) bool { return o.inData() && s.site.replaces(o.from) })
		}
	case *ast.Array:
		for i := range pattern.Len() {
			s.bind(pattern.Elem(i), s.index(value.withoutData(), ast.IntNumberTerm(i), s.location))
		}
	case ast.Object:
		pattern.Foreach(func(key, member *ast.Term) { s.bind(member, s.index(value.withoutData(), key, s.location)) })
	}
}

func (s *scope) eval(term *ast.Term) (value origins) {
	switch v := term.Value.(type) {
	case ast.String:
		if slices.Contains(wideReasons, sdk.Reason(v)) {
			return origins{{from: ast.Ref{term}}}
		}
	case ast.Var:
		if ast.RootDocumentNames.Contains(term) {
			return origins{{from: ast.Ref{term}}}
		}
		return s.variables[v]
	case ast.Ref:
		return s.evalRef(v, cmp.Or(term.Location, s.location))
	case *ast.Array:
		for i := range v.Len() {
			value = value.or(s.eval(v.Elem(i)).under(ast.IntNumberTerm(i)))
		}
	case ast.Set:
		v.Foreach(func(member *ast.Term) { value = value.or(s.eval(member).under(anyKey)) })
	case ast.Object:
		v.Foreach(func(key, member *ast.Term) {
			value = value.or(s.eval(member).under(key))
			if key.Equal(stopDrain) && member.Value != ast.Boolean(false) {
				value = value.or(origins{{from: ast.Ref{stopDrain}}}.under(key))
			}
		})
	case *ast.ArrayComprehension:
		return s.collect(v.Body, v.Term)
	case *ast.SetComprehension:
		return s.collect(v.Body, v.Term)
	case *ast.ObjectComprehension:
		return s.collect(v.Body, v.Value)
	default:
		s.walk(v)
	}
	return value
}

func (s *scope) collect(body ast.Body, member *ast.Term) origins {
	s.walk(body)
	return s.eval(member).under(anyKey)
}

func (s *scope) evalRef(ref ast.Ref, location *ast.Location) origins {
	s.noteCaller(ref)
	value := s.eval(ref[0])
	for _, key := range ref[1:] {
		s.eval(key)
		// In `members[m]`, the key is the member.
		var members origins
		if slices.ContainsFunc(value, func(o origin) bool { return len(o.within) > 0 }) {
			members = s.index(value, key, location)
		}
		s.bind(key, members)
		value = s.index(value, key, location)
	}
	return value
}
