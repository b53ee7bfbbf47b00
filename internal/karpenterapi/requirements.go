package karpenterapi

import (
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Karpenter's operators beyond Kubernetes' own.
const (
	OpGte corev1.NodeSelectorOperator = "Gte"
	OpLte corev1.NodeSelectorOperator = "Lte"
)

// Requirement constrains one label of a node.
type Requirement struct {
	Key       string                      `json:"key"`
	Operator  corev1.NodeSelectorOperator `json:"operator"`
	Values    []string                    `json:"values,omitempty"`
	MinValues *int                        `json:"minValues,omitempty"`
}

// Requirements must all be met.
type Requirements []Requirement

// Met reports whether a node with these labels meets the requirement.
func (r Requirement) Met(labels map[string]string) bool {
	value, present := labels[CanonicalLabel(r.Key)]
	switch r.Operator {
	case corev1.NodeSelectorOpIn:
		return present && slices.Contains(r.Values, value)
	case corev1.NodeSelectorOpNotIn:
		return !present || !slices.Contains(r.Values, value)
	case corev1.NodeSelectorOpExists:
		return present
	case corev1.NodeSelectorOpDoesNotExist:
		return !present
	}
	bound, ok := r.Bound()
	number, err := strconv.Atoi(value)
	if !ok || err != nil {
		return false
	}
	return r.Operator == corev1.NodeSelectorOpGt && number > bound || r.Operator == OpGte && number >= bound ||
		r.Operator == corev1.NodeSelectorOpLt && number < bound || r.Operator == OpLte && number <= bound
}

// Bound is the requirement's only value, if that is a number.
func (r Requirement) Bound() (int, bool) {
	if len(r.Values) != 1 {
		return 0, false
	}
	bound, err := strconv.Atoi(r.Values[0])
	return bound, err == nil
}

// Allow reports whether the label may have the value.
func (rs Requirements) Allow(key, value string) bool {
	labels := map[string]string{key: value}
	return !slices.ContainsFunc(rs, func(r Requirement) bool { return CanonicalLabel(r.Key) == key && !r.Met(labels) })
}

// CustomLabels gives a value to each label that the requirements demand and no
// machine has by nature, as Karpenter does for a claim. It keeps to preferred where it can.
func (s NodeClaimSpec) CustomLabels(preferred map[string]string) map[string]string {
	labels := map[string]string{}
	for _, r := range s.Requirements {
		if _, done := labels[r.Key]; done || s.WellKnown(r.Key) {
			continue
		}
		var candidates []string
		if value, ok := preferred[r.Key]; ok {
			candidates = append(candidates, value)
		}
		if !r.Met(nil) {
			bound, _ := r.Bound()
			candidates = slices.Concat(candidates, r.Values, []string{strconv.Itoa(bound + 1), strconv.Itoa(bound - 1)})
		}
		if i := slices.IndexFunc(candidates, func(value string) bool { return s.Requirements.Allow(r.Key, value) }); i >= 0 {
			labels[r.Key] = candidates[i]
		}
	}
	return labels
}

// WellKnown reports whether the label's value comes from the machine that is launched.
func (s NodeClaimSpec) WellKnown(key string) bool {
	switch key = CanonicalLabel(key); key {
	case corev1.LabelInstanceTypeStable, corev1.LabelArchStable, corev1.LabelOSStable, corev1.LabelWindowsBuild, LabelCapacityType, LabelNodePool:
		return true
	}
	return IsTopology(key) || strings.HasPrefix(key, s.NodeClassRef.Group+"/")
}

// IsTopology reports whether the label says where a machine is.
func IsTopology(key string) bool {
	domain, _, _ := strings.Cut(CanonicalLabel(key), "/")
	return domain == "topology.kubernetes.io" || domain == "topology.k8s.aws"
}

var labelAliases = map[string]string{
	corev1.LabelFailureDomainBetaZone:   corev1.LabelTopologyZone,
	corev1.LabelFailureDomainBetaRegion: corev1.LabelTopologyRegion,
	corev1.LabelInstanceType:            corev1.LabelInstanceTypeStable,
	"beta.kubernetes.io/arch":           corev1.LabelArchStable,
	"beta.kubernetes.io/os":             corev1.LabelOSStable,
	"topology.ebs.csi.aws.com/zone":     corev1.LabelTopologyZone,
}

// CanonicalLabel gives the label that Karpenter takes key for.
func CanonicalLabel(key string) string {
	if canonical, ok := labelAliases[key]; ok {
		return canonical
	}
	return key
}
