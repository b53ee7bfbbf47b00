package karpenterimport

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/tenure-project/tenure/internal/ec2config"
	"github.com/tenure-project/tenure/internal/textfile"
)

// kubelet is an EC2NodeClass's spec.kubelet. From Karpenter 1.15 on, three of its fields may hold CEL expressions.
type kubelet struct {
	ec2config.Kubelet
	MaxPods        *intstr.IntOrString `json:"maxPods"`
	KubeReserved   reservation         `json:"kubeReserved"`
	SystemReserved reservation         `json:"systemReserved"`
}

// reservation holds a quantity or an expression for each resource.
type reservation map[corev1.ResourceName]json.RawMessage

const expressionLeftOut = "%s is an expression, and is left out, so nodes get Tenure's default: give a fixed value in providerConfig.%s"

func (k kubelet) maxPods(from origin) *int32 {
	if k.MaxPods == nil {
		return nil
	}
	count, err := strconv.ParseInt(k.MaxPods.String(), 10, 32)
	if err != nil {
		from.note("spec.kubelet.maxPods", expressionLeftOut, strconv.Quote(k.MaxPods.StrVal), "maxPods")
		return nil
	}
	return new(int32(count))
}

func (k kubelet) settings(from origin) ec2config.Kubelet {
	settings := k.Kubelet
	settings.KubeReserved = k.KubeReserved.fixed(from, "kubelet.kubeReserved")
	settings.SystemReserved = k.SystemReserved.fixed(from, "kubelet.systemReserved")
	return settings
}

// fixed returns the quantities. As Karpenter does, it takes any other text for an expression.
func (r reservation) fixed(from origin, field string) corev1.ResourceList {
	list := corev1.ResourceList{}
	for _, name := range slices.Sorted(maps.Keys(r)) {
		var quantity resource.Quantity
		var expression string
		switch path := field + "." + string(name); {
		case textfile.DecodeStrictAt(path, r[name], &quantity) == nil:
			list[name] = quantity
		case json.Unmarshal(r[name], &expression) == nil:
			from.note("spec."+path, expressionLeftOut, strconv.Quote(expression), path)
		default:
			from.fail("spec."+path, "must be a quantity, such as 100Mi")
		}
	}
	return list
}
