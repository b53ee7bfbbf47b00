package rego

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/storage"

	"github.com/tenure-project/tenure/internal/badinput"
	"github.com/tenure-project/tenure/internal/textfile"
	"github.com/tenure-project/tenure/plugins"
	"github.com/tenure-project/tenure/plugins/internal/contract"
)

const maxFaults = 10

const optionalKeyRemedy = "if the key is optional, put it under a parent that is always defined, such as `config: {}` in a data.yaml, " +
	"and write `object.get(data.config, KEY, DEFAULT)`"

// refuse names each use that has a fault, but none below a path that it has named.
// In Rego such a path is only undefined, so a hold that reads it would turn into consent.
func refuse(uses []use, faultOf func(path ast.Ref) string) error {
	var named []ast.Ref
	var faults []error
	for _, u := range uses {
		if len(faults) == maxFaults || slices.ContainsFunc(named, u.path.HasPrefix) {
			continue
		}
		if fault := faultOf(u.path); fault != "" {
			named = append(named, u.path)
			faults = append(faults, fmt.Errorf("%s: %s", place(u.location), brief(fault)))
		}
	}
	return badinput.Mark(errors.Join(faults...))
}

// checkData refuses a path in data that no rule and no data file defines.
func checkData(ctx context.Context, f *flow, store storage.Store) error {
	read := func(ref ast.Ref) any {
		path, _ := storage.NewPathForRef(ref) // Its keys are text and numbers.
		value, _ := storage.ReadOne(ctx, store, path)
		return value
	}
	undefined := slices.DeleteFunc(slices.Clone(f.uses), func(u use) bool {
		return !u.path.HasPrefix(ast.DefaultRootRef) || read(u.path) != nil || f.alwaysReplaced(u)
	})
	return refuse(undefined, func(path ast.Ref) string {
		parent, key := path[:len(path)-1], path[len(path)-1]
		name, isName := key.Value.(ast.String)
		var known []string
		// A parent that holds rules will not do for object.get, since a rule that reads itself is recursive.
		optional := optionalKeyRemedy
		switch container := read(parent).(type) {
		case ast.Object:
			known = texts(container.Keys())
			if f.tree.Find(parent) == nil {
				optional = fmt.Sprintf("if the key is optional, write `object.get(%s, %s, DEFAULT)`", parent, key)
			}
		case *ast.Array:
			if isName {
				return fmt.Sprintf("%s is not defined, since %s is a list: write `%s in %[2]s`", path, parent, key)
			}
			return "" // A list may be short.
		case nil:
			for end := range parent {
				if _, isList := read(parent[:end+1]).(*ast.Array); isList {
					return "" // It is past the end of such a list.
				}
			}
		}
		if node := f.tree.Find(parent); node != nil {
			for child := range node.Children {
				known = append(known, texts([]*ast.Term{ast.NewTerm(child)})...)
			}
		}
		slices.Sort(known)
		fault := fmt.Sprintf("%s is not defined: add a rule for it, or put it into a data.yaml in the plugin's folder; %s", path, optional)
		if nearest := textfile.Nearest(string(name), known); nearest != "" {
			fault += fmt.Sprintf("; or did you mean %q?", nearest)
		}
		return fault
	})
}

func texts(terms []*ast.Term) (names []string) {
	for _, term := range terms {
		if name, ok := term.Value.(ast.String); ok {
			names = append(names, string(name))
		}
	}
	return names
}

// checkLists refuses a read that is taken for one object.
func checkLists(uses []use) error {
	return refuse(uses, func(path ast.Ref) string {
		if item := len(readsRef) + 1; path.HasPrefix(readsRef) && len(path) == item+1 && len(texts(path[item:])) > 0 {
			return fmt.Sprintf("%s is not defined, since a read is a list: write `some item in %s`", path, path[:item])
		}
		return ""
	})
}

// CheckGrants refuses a policy that reads more than its entry in tenure.yaml grants. It passes any other runtime.
func CheckGrants(loaded contract.Runtime, grants []plugins.Read) error {
	r, isRego := loaded.(*runtime)
	if !isRego {
		return nil
	}
	return refuse(r.reads, func(path ast.Ref) string {
		rest := path[len(readsRef):]
		if len(rest) == 0 {
			return ""
		}
		fault := fmt.Sprintf("%s is not granted: add it to the reads of the plugin's entry", path)
		for _, grant := range grants {
			if rest[0] == anyKey || rest[0].Equal(ast.StringTerm(grant.Name)) {
				if fault = cutAway(grant, rest[min(2, len(rest)):]); fault == "" {
					break
				}
			}
		}
		return fault
	})
}

// cutAway says why a read's items lack the field, or "" if they may have it.
func cutAway(grant plugins.Read, field ast.Ref) string {
	if end := slices.IndexFunc(field, func(key *ast.Term) bool { return len(texts([]*ast.Term{key})) == 0 }); end >= 0 && grant.Objects != nil {
		field = field[:end]
	}
	if len(field) == 0 {
		return ""
	}
	path := strings.Join(texts(field), ".")
	if grant.Objects == nil {
		if field[0] == anyKey || len(field) == 1 && path == "value" || len(field) <= 2 && field[0].Equal(ast.StringTerm("labels")) {
			return ""
		}
		return fmt.Sprintf("it reads %s, but the read %s is a query: a sample has only labels, which are text, and value, which is a number",
			ast.Ref{ast.VarTerm("sample")}.Concat(field), grant.Name)
	}
	leadsTo := func(kept string) bool { return strings.HasPrefix(kept, path+".") }
	if grant.Objects.Keeps(path) || slices.ContainsFunc(slices.Concat(grant.Objects.Fields, plugins.IdentityFields), leadsTo) {
		return ""
	}
	return fmt.Sprintf("it reads %s, which the read %s cuts away: add that, or the part of it that is needed, to the read's fields", path, grant.Name)
}
