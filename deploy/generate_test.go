package deploy_test

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/tenure-project/tenure/internal/test/golden"
)

type schema = apiextensionsv1.JSONSchemaProps

func readText(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

func readCRD(t *testing.T, plural string) (crd apiextensionsv1.CustomResourceDefinition) {
	require.NoError(t, yaml.Unmarshal([]byte(readText(t, "crds/tenure.sh_"+plural+".yaml")), &crd))
	return crd
}

// A chart can read nothing outside its own folder.
func TestChartFilesAreCurrent(t *testing.T) {
	crds, err := filepath.Glob("crds/*.yaml")
	require.NoError(t, err)
	for _, source := range append(crds, "rbac.yaml", "monitoring/alerts.yaml", "monitoring/dashboard.json") {
		golden.Check(t, filepath.Join("chart/files", strings.TrimPrefix(source, "monitoring/")), readText(t, source))
	}
}

func TestChartSchemaIsCurrent(t *testing.T) {
	var values schema
	require.NoError(t, yaml.UnmarshalStrict([]byte(readText(t, "chart/values.schema.yaml")), &values))
	values.Definitions["TenurePoolSpec"] = readCRD(t, "tenurepools").Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"]
	for _, borrowed := range []reflect.Type{
		reflect.TypeFor[corev1.Affinity](), reflect.TypeFor[corev1.Toleration](), reflect.TypeFor[corev1.TopologySpreadConstraint](),
		reflect.TypeFor[corev1.PodSecurityContext](), reflect.TypeFor[corev1.SecurityContext](), reflect.TypeFor[corev1.ResourceRequirements](),
		reflect.TypeFor[corev1.EnvVar](), reflect.TypeFor[corev1.EnvFromSource](), reflect.TypeFor[corev1.LocalObjectReference](),
		reflect.TypeFor[corev1.Volume](), reflect.TypeFor[corev1.VolumeSource](), reflect.TypeFor[corev1.VolumeMount](),
	} {
		schemaOf(borrowed, values.Definitions)
	}
	text, err := json.MarshalIndent(strict(values), "", "  ")
	require.NoError(t, err)
	golden.Check(t, "chart/values.schema.json", string(text)+"\n")
}

// schemaOf describes one of Kubernetes' types, and adds the structs in it to definitions.
func schemaOf(of reflect.Type, definitions map[string]schema) schema {
	switch of {
	case reflect.TypeFor[resource.Quantity]():
		return schema{AnyOf: []schema{{Type: "string"}, {Type: "number"}}}
	case reflect.TypeFor[metav1.ObjectMeta]():
		return schema{Type: "object"}
	}
	switch of.Kind() {
	case reflect.Pointer:
		return schemaOf(of.Elem(), definitions)
	case reflect.Slice:
		return schema{Type: "array", Items: &apiextensionsv1.JSONSchemaPropsOrArray{Schema: new(schemaOf(of.Elem(), definitions))}}
	case reflect.Map:
		return schema{Type: "object", AdditionalProperties: &apiextensionsv1.JSONSchemaPropsOrBool{Schema: new(schemaOf(of.Elem(), definitions))}}
	case reflect.Struct:
		definitions[of.Name()] = schema{Type: "object", Properties: fieldsOf(of, definitions)}
		return schema{Ref: new("#/definitions/" + of.Name())}
	case reflect.String:
		return schema{Type: "string"}
	case reflect.Bool:
		return schema{Type: "boolean"}
	default:
		return schema{Type: "integer"}
	}
}

func fieldsOf(of reflect.Type, definitions map[string]schema) map[string]schema {
	fields := map[string]schema{}
	for field := range of.Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name == "" {
			maps.Copy(fields, fieldsOf(field.Type, definitions))
		} else {
			fields[name] = schemaOf(field.Type, definitions)
		}
	}
	return fields
}

// strict has every object with properties refuse any other, and drops what Helm has no use for.
func strict(s schema) schema {
	s.Description, s.XValidations = "", nil
	for _, children := range []map[string]schema{s.Properties, s.Definitions} {
		for name, child := range children {
			children[name] = strict(child)
		}
	}
	if s.Items != nil {
		s.Items.Schema = new(strict(*s.Items.Schema))
	}
	if s.AdditionalProperties != nil {
		s.AdditionalProperties.Schema = new(strict(*s.AdditionalProperties.Schema))
	} else if len(s.Properties) > 0 {
		s.AdditionalProperties = &apiextensionsv1.JSONSchemaPropsOrBool{Allows: false}
	}
	return s
}
