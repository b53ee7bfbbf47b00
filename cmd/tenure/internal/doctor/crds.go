package doctor

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/tenure-project/tenure/deploy"
	"github.com/tenure-project/tenure/internal/checkup"
)

const applyCRDs = "upgrade the chart, or run: kubectl apply --server-side -f deploy/crds"

// checkCRDs compares the cluster's with this binary's. absent means that it has none of them.
func checkCRDs(ctx context.Context, api client.Reader) (checks []checkup.Check, absent bool) {
	const name = "CRD"
	paths, _ := fs.Glob(deploy.CRDs, "crds/*.yaml") // The pattern is valid.
	absent = true
	for _, path := range paths {
		var ours, theirs apiextensionsv1.CustomResourceDefinition
		text, err := deploy.CRDs.ReadFile(path)
		if err == nil {
			err = yaml.Unmarshal(text, &ours)
		}
		if err == nil {
			err = api.Get(ctx, client.ObjectKey{Name: ours.Name}, &theirs)
		}
		absent = absent && apierrors.IsNotFound(err)
		switch lacks := lackingIn(&theirs, &ours); {
		case apierrors.IsNotFound(err):
			checks = append(checks, checkup.Fail(name, ours.Name+" is missing", applyCRDs))
		case err != nil:
			checks = append(checks, failure(name, err))
		case len(lacks) > 0:
			checks = append(checks, checkup.Fail(name, fmt.Sprintf("%s is older than this binary: it lacks %s", ours.Name, some(lacks)), applyCRDs))
		default:
			checks = append(checks, checkup.Pass(name, ours.Name+" has every field that this binary knows"))
		}
	}
	return checks, absent
}

// lackingIn lists the versions, fields and values of ours that the API server would drop or refuse. A newer CRD lacks none.
func lackingIn(theirs, ours *apiextensionsv1.CustomResourceDefinition) (lacks []string) {
	for _, version := range ours.Spec.Versions {
		at := slices.IndexFunc(theirs.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool {
			return v.Name == version.Name && v.Served && v.Schema != nil
		})
		if at < 0 {
			lacks = append(lacks, "version "+version.Name)
		} else {
			lacks = append(lacks, lackingFields("", theirs.Spec.Versions[at].Schema.OpenAPIV3Schema, version.Schema.OpenAPIV3Schema)...)
		}
	}
	return lacks
}

func lackingFields(path string, theirs, ours *apiextensionsv1.JSONSchemaProps) (lacks []string) {
	if theirs == nil || ours == nil {
		return nil
	}
	for _, value := range ours.Enum {
		if len(theirs.Enum) > 0 && !slices.ContainsFunc(theirs.Enum, func(other apiextensionsv1.JSON) bool { return string(other.Raw) == string(value.Raw) }) {
			lacks = append(lacks, fmt.Sprintf("the value %s of %s", value.Raw, path))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(ours.Properties)) {
		if field, has := theirs.Properties[name]; has {
			lacks = append(lacks, lackingFields(path+"."+name, &field, new(ours.Properties[name]))...)
		} else {
			lacks = append(lacks, path+"."+name)
		}
	}
	if ours.Items != nil && theirs.Items != nil {
		lacks = append(lacks, lackingFields(path+"[]", theirs.Items.Schema, ours.Items.Schema)...)
	}
	if ours.AdditionalProperties != nil && theirs.AdditionalProperties != nil {
		lacks = append(lacks, lackingFields(path+".*", theirs.AdditionalProperties.Schema, ours.AdditionalProperties.Schema)...)
	}
	return lacks
}
