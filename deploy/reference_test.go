package deploy_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/tenure-project/tenure/internal/test/golden"
)

// borrowed are the fields whose types are Kubernetes' own, and documented there.
var borrowed = []string{"nodeSelector", "requirements", "taints", "startupTaints", "conditions"}

func TestFieldReferenceIsCurrent(t *testing.T) {
	var page strings.Builder
	page.WriteString("# Fields of pools and Tenures\n\nBoth kinds are `tenure.sh/v1alpha1`, and cluster-scoped. " +
		"This page is generated from the CRDs by `go test ./deploy -update`.\n")
	for _, plural := range []string{"tenurepools", "tenures"} {
		crd := readCRD(t, plural)
		root := crd.Spec.Versions[0].Schema.OpenAPIV3Schema
		fmt.Fprintf(&page, "\n## %s\n\n%s\n\n| Field | Type | Meaning |\n| --- | --- | --- |\n", crd.Spec.Names.Kind, oneLine(root.Description))
		writeFields(&page, "spec", root.Properties["spec"])
		writeFields(&page, "status", root.Properties["status"])
	}
	golden.Check(t, "../docs/fields.md", page.String())
}

func writeFields(page *strings.Builder, path string, parent schema) {
	for _, name := range slices.Sorted(maps.Keys(parent.Properties)) {
		field, at := parent.Properties[name], path+"."+name
		kind := typeOf(field)
		if slices.Contains(parent.Required, name) {
			kind += ", required"
		}
		fmt.Fprintf(page, "| `%s` | %s | %s |\n", at, kind, oneLine(field.Description))
		switch {
		case slices.Contains(borrowed, name):
		case field.Items != nil:
			writeFields(page, at+"[]", *field.Items.Schema)
		default:
			writeFields(page, at, field)
		}
	}
}

func typeOf(field schema) string {
	switch {
	case len(field.Enum) > 0:
		var values []string
		for _, value := range field.Enum {
			values = append(values, strings.ReplaceAll(string(value.Raw), `"`, "`"))
		}
		return strings.Join(values, ", ")
	case field.Items != nil:
		return "list of " + typeOf(*field.Items.Schema)
	case field.Format == "date-time":
		return "time"
	case field.XIntOrString:
		return "integer or string"
	default:
		return field.Type
	}
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }
