package karpenterimport

import (
	"encoding/json"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tenure-project/tenure/internal/ec2config"
	"github.com/tenure-project/tenure/internal/manifest"
)

// AddUpgraded is Add, but also reads v1beta1. It is only for Standalone: a pool that runs beside Karpenter needs the v1 API.
func (in *Input) AddUpgraded(object manifest.Object) error {
	var fields map[string]any
	if !strings.HasSuffix(object.APIVersion, "/v1beta1") || json.Unmarshal(object.JSON, &fields) != nil {
		return in.Add(object)
	}
	switch object.Group() + "/" + object.Kind {
	case "karpenter.sh/NodePool":
		if in.kubelets == nil {
			in.kubelets = map[string]json.RawMessage{}
		}
		in.kubelets[object.Name] = upgradeNodePool(fields)
	case "karpenter.k8s.aws/EC2NodeClass":
		upgradeNodeClass(fields)
	default:
		return in.Add(object)
	}
	object.APIVersion = object.Group() + "/v1"
	object.JSON, _ = json.Marshal(fields) // It has just been read.
	return in.Add(object)
}

// upgradeNodePool takes out the kubelet's settings, and returns them.
func upgradeNodePool(fields document) (kubelet json.RawMessage) {
	if after := fields.take("spec.disruption.expireAfter"); after != nil {
		fields.set(fieldExpireAfter, after)
	}
	if fields.get(fieldConsolidationPolicy) == "WhenUnderutilized" {
		fields.set(fieldConsolidationPolicy, "WhenEmptyOrUnderutilized")
	}
	fields.take("spec.template.spec.nodeClassRef.apiVersion")
	fields.setDefault("spec.template.spec.nodeClassRef.kind", "EC2NodeClass")
	if settings := fields.take(fieldBetaKubelet); settings != nil {
		kubelet, _ = json.Marshal(settings) // It has just been read.
	}
	return kubelet
}

// upgradeNodeClass writes out the two defaults that v1 changed.
func upgradeNodeClass(fields document) {
	if family, ok := fields.get("spec.amiFamily").(string); ok {
		fields.setDefault("spec.amiSelectorTerms", []any{map[string]any{"alias": strings.ToLower(family) + "@" + ec2config.Latest}})
	}
	fields.setDefault("spec.metadataOptions.httpPutResponseHopLimit", int64(2))
}

const fieldBetaKubelet = "spec.template.spec.kubelet"

// document is an object as JSON, with its fields named by dotted paths. Where a
// path leads through something that is no map it does nothing, and decoding names that fault later.
type document map[string]any

func (d document) get(path string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(d, strings.Split(path, ".")...)
	return value
}

func (d document) take(path string) any {
	value := d.get(path)
	unstructured.RemoveNestedField(d, strings.Split(path, ".")...)
	return value
}

func (d document) set(path string, value any) {
	_ = unstructured.SetNestedField(d, value, strings.Split(path, ".")...)
}

func (d document) setDefault(path string, value any) {
	if d.get(path) == nil {
		d.set(path, value)
	}
}
