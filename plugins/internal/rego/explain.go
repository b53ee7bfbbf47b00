package rego

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/tenure-project/tenure/internal/textfile"
)

func place(location *ast.Location) string {
	if location == nil {
		return "the policy"
	}
	return fmt.Sprintf("%s:%d", location.File, location.Row)
}

// brief makes text from a policy fit for one line of a message.
func brief(text string) string {
	const most = 500
	start := textfile.Safe(text[:min(len(text), 8*most)])
	if cut := fmt.Sprintf("%.*s", most, start); cut != start {
		return cut + "…"
	}
	return start
}

// explain gives each of OPA's errors one line, with the remedy where it is ours.
func explain(err error) error {
	list, ok := errors.AsType[ast.Errors](err)
	if !ok {
		return errors.New(brief(err.Error()))
	}
	var faults []error
	for _, fault := range list[:min(len(list), maxFaults)] {
		faults = append(faults, fmt.Errorf("%s: %s", place(fault.Location), brief(fault.Message+remedy(fault))))
	}
	return errors.Join(faults...)
}

// getsFromRules matches an object.get on a parent that holds the hooks themselves.
var getsFromRules = regexp.MustCompile(`object\.get\(\s*data(\.` + policyPackage + `)?\s*,`)

func remedy(fault *ast.Error) string {
	if fault.Code == ast.RecursionErr && fault.Location != nil && getsFromRules.Match(fault.Location.Text) {
		return ": object.get is given a parent that holds this rule too; " + optionalKeyRemedy
	}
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
