package rego

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/tenure-project/tenure/internal/textfile"
	"github.com/tenure-project/tenure/plugins/internal/source"
	"github.com/tenure-project/tenure/sdk"
)

const (
	policyPackage  = "tenure"
	libraryPackage = "sdk"
	// maxRules keeps the time that a policy takes to compile in seconds.
	maxRules = 2000
)

// impure reports whether a built-in's result depends on more than its arguments.
func impure(builtin *ast.Builtin) bool {
	// OPA does not mark these, which check certificates against the clock.
	return builtin.Nondeterministic || strings.HasPrefix(builtin.Name, "crypto.x509.parse_and_verify_")
}

var capabilities = sync.OnceValue(func() *ast.Capabilities {
	allowed := ast.CapabilitiesForThisVersion()
	allowed.Builtins = slices.DeleteFunc(allowed.Builtins, impure)
	allowed.AllowNet = []string{}
	return allowed
})

func sdkFile(name string) []byte {
	data, err := fs.ReadFile(sdk.Files(), name)
	if err != nil {
		panic(err) // It is embedded.
	}
	return data
}

// library is shared, since a compiler works on copies of its modules.
var library = sync.OnceValue(func() *ast.Module {
	module, err := ast.ParseModule("sdk.rego", string(sdkFile("rego/sdk.rego")))
	if err != nil {
		panic(err)
	}
	return module
})

// parse adds the library, unless the policy brings its own copy for stock OPA.
func parse(files map[string][]byte) (map[string]*ast.Module, error) {
	modules := map[string]*ast.Module{}
	hasLibrary, rules := false, 0
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if source.IsData(name) {
			continue
		}
		module, err := ast.ParseModuleWithOpts(name, string(files[name]), ast.ParserOptions{Capabilities: capabilities()})
		if err != nil {
			return nil, explain(err)
		}
		if rules += len(module.Rules); rules > maxRules {
			return nil, fmt.Errorf("it has more than the limit of %d rules: put long lists into a data.yaml", maxRules)
		}
		if err := checkTimeZones(module); err != nil {
			return nil, err
		}
		modules[name] = module
		hasLibrary = hasLibrary || module.Package.Path.String() == "data."+libraryPackage
	}
	if !hasLibrary {
		modules["/sdk.rego"] = library()
	}
	return modules, nil
}

func newCompiler() *ast.Compiler { return ast.NewCompiler().WithCapabilities(capabilities()) }

func compile(modules map[string]*ast.Module, input *ast.SchemaSet) (*ast.Compiler, error) {
	compiler := newCompiler().WithSchemas(input)
	if compiler.Compile(modules); compiler.Failed() {
		return nil, explain(compiler.Errors)
	}
	return compiler, nil
}

// neededInput is the field of the input that each need adds.
var neededInput = map[sdk.Need]string{sdk.NeedClock: "now", sdk.NeedPods: "pods"}

// inputSchema is the input of any hook, for a policy with these needs.
func inputSchema(needs []sdk.Need) *ast.SchemaSet {
	properties := map[string]any{}
	for _, name := range []string{"schemas/input.json", "schemas/validate-input.json"} {
		var schema struct{ Properties map[string]any }
		if err := json.Unmarshal(sdkFile(name), &schema); err != nil {
			panic(err)
		}
		maps.Copy(properties, schema.Properties)
	}
	for need, field := range neededInput {
		if !slices.Contains(needs, need) {
			delete(properties, field)
		}
	}
	set := ast.NewSchemaSet()
	set.Put(ast.SchemaRootRef, map[string]any{"type": "object", "properties": properties})
	return set
}

func ruleRef(name string) ast.Ref {
	return ast.Ref{ast.DefaultRootDocument, ast.StringTerm(policyPackage), ast.StringTerm(name)}
}

func rulesNamed(compiler *ast.Compiler, name string) []*ast.Rule {
	return compiler.GetRulesWithPrefix(ruleRef(name))
}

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

func place(location *ast.Location) string {
	if location == nil {
		return "the policy"
	}
	return fmt.Sprintf("%s:%d", location.File, location.Row)
}

// explain gives each of OPA's errors one line, with the remedy where it is ours.
func explain(err error) error {
	list, ok := errors.AsType[ast.Errors](err)
	if !ok {
		return errors.New(textfile.Safe(err.Error()))
	}
	var faults []error
	for _, fault := range list {
		faults = append(faults, fmt.Errorf("%s: %.500s", place(fault.Location), textfile.Safe(fault.Message+remedy(fault))))
	}
	return errors.Join(faults...)
}

func remedy(fault *ast.Error) string {
	if name, ok := strings.CutPrefix(fault.Message, "undefined function "); ok {
		switch builtin := ast.BuiltinMap[name]; {
		case name == ast.NowNanos.Name:
			return `: a policy has no clock of its own: give a time in "at", or read input.now with "needs": ["clock"] in the manifest`
		case builtin != nil && impure(builtin):
			return ": a policy is a pure function of its input, with no network, clock, environment or chance"
		case strings.HasPrefix(name, libraryPackage+"."):
			return ": add `import data.sdk`"
		}
	}
	switch detail := fault.Details.(type) {
	case *ast.RefErrInvalidDetail:
		return refRemedy(detail)
	case nil:
		return ""
	default:
		return ": " + strings.TrimRight(strings.Join(strings.Fields(strings.Join(detail.Lines(), " ")), " "), " ^")
	}
}

func refRemedy(detail *ast.RefErrInvalidDetail) string {
	typed, _ := detail.Ref[detail.Pos].Value.(ast.String)
	for need, field := range neededInput {
		if detail.Pos == 1 && string(typed) == field {
			return fmt.Sprintf(`: to be given input.%s, put "needs": [%q] into the manifest`, field, need)
		}
	}
	var known []string
	for _, value := range detail.OneOf {
		if name, ok := value.(ast.String); ok {
			known = append(known, string(name))
		}
	}
	if len(known) == 0 {
		return ""
	}
	return ": " + textfile.Suggest(string(typed), known)
}
