package karpenterimport

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/internal/duration"
	"github.com/tenure-project/tenure/internal/ec2config"
	api "github.com/tenure-project/tenure/internal/karpenterapi"
	"github.com/tenure-project/tenure/internal/manifest"
	"github.com/tenure-project/tenure/providers"
)

const (
	fieldRequirements = "spec.template.spec.requirements"

	labelTenancy    = ec2config.KarpenterLabelPrefix + "instance-tenancy"
	labelHypervisor = ec2config.KarpenterLabelPrefix + ec2config.LabelHypervisor
	labelGPUCount   = ec2config.KarpenterLabelPrefix + ec2config.LabelGPUCount
)

func (c *conversion) standalone(classes []manifest.Object, betaKubelet json.RawMessage) {
	template := c.nodePool.Template
	c.Spec.Provider = "ec2"
	c.Spec.Launch = &v1alpha1.LaunchSpec{
		Taints: template.Spec.Taints, StartupTaints: template.Spec.StartupTaints,
		Limits: c.nodePool.Limits, Weight: c.nodePool.Weight,
	}
	reserves := c.providerConfig(classes, betaKubelet)
	c.requirements(reserves)
	if len(template.Metadata.Annotations) > 0 {
		c.from.note("spec.template.metadata.annotations", "has no equivalent, and is left out")
	}
	if replicas := c.nodePool.Replicas; replicas != nil {
		c.fixedSize(*replicas)
	}
	c.gracePeriod()
	c.expiry()
	c.drift()
	c.statusChecks()
	c.consolidation()
	c.budgets(api.Drifted, api.Empty, api.Underutilized)
	c.noteLaunchDifferences()
	c.Changes = []string{
		fmt.Sprintf("When you set enforcement to Enforce, stop NodePool %s from launching, or both will launch for the same pods:", c.Name),
		fmt.Sprintf(`  kubectl patch nodepool %s --type merge -p '{"spec":{"limits":{"cpu":"0"}}}'`, c.Name),
	}
	if c.nodePool.Replicas != nil {
		c.Changes = []string{fmt.Sprintf("When you set enforcement to Enforce, lower spec.replicas of NodePool %s step by step.", c.Name)}
	}
}

// statusChecks keeps what Karpenter's AWS provider does with no setting: it removes a node whose EC2 checks have failed for two minutes.
func (c *conversion) statusChecks() {
	const rules = `{"rules":[{"after":"2m","condition":"EC2SystemReady","status":"False"},{"after":"2m","condition":"EC2InstanceReady","status":"False"}]}`
	c.Spec.Policies.Repair = []v1alpha1.Policy{{Settings: &runtime.RawExtension{Raw: []byte(rules)}}}
}

// fixedSize is for a static NodePool, which launches nothing for pending pods.
func (c *conversion) fixedSize(replicas int64) {
	launch, size := c.Spec.Launch, *resource.NewQuantity(replicas, resource.DecimalSI)
	launch.MinNodes, launch.Limits = int32(min(replicas, math.MaxInt32)), corev1.ResourceList{v1alpha1.LimitNodes: size}
	maps.Copy(launch.Limits, c.nodePool.Limits)
	if limit := launch.Limits[v1alpha1.LimitNodes]; limit.Cmp(size) > 0 {
		c.from.note("spec.replicas", "becomes launch.minNodes; pending pods may now take the pool up to launch.limits.nodes, and those nodes are kept")
		return
	}
	c.Spec.Replacement = v1alpha1.PreferLaunchFirst
	c.from.note("spec.replicas", "becomes launch.minNodes and launch.limits.nodes, so a node goes before its replacement comes: raise the limit to launch first")
}

func (c *conversion) consolidation() {
	const field = fieldConsolidationPolicy
	disruption := c.nodePool.Disruption
	c.Spec.Consolidation.When = v1alpha1.WhenEmptyOrUnderutilized
	switch disruption.ConsolidationPolicy {
	case "", "WhenEmptyOrUnderutilized":
	case "WhenEmpty":
		c.Spec.Consolidation.When = v1alpha1.WhenEmpty
	case "Balanced":
		c.from.note(field, "Balanced has no equivalent, and becomes EmptyOrUnderutilized")
	default:
		c.from.fail(field, "%q is not allowed: give WhenEmpty, WhenEmptyOrUnderutilized or Balanced", disruption.ConsolidationPolicy)
	}
	if disruption.ConsolidateAfter == api.Never || c.nodePool.Replicas != nil {
		c.Spec.Consolidation.When = v1alpha1.WhenNever
		return
	}
	// Karpenter waits for consolidateAfter alone, so Tenure's two other waits are switched off.
	idleFor := c.duration("spec.disruption.consolidateAfter", cmp.Or(disruption.ConsolidateAfter, "0s"))
	c.Spec.Policies.Candidate = builtin(map[string]string{"idleFor": duration.Format(idleFor), "minTTL": "0s"})
	c.Spec.Consolidation.StabilizationWindow = "0s"
}

func (c *conversion) requirements(reserves bool) {
	spec, launch := c.nodePool.Template.Spec, c.Spec.Launch
	spec.NodeClassRef.Group = api.EC2NodeClasses.Group
	launch.Labels = spec.CustomLabels(c.nodePool.Template.Metadata.Labels)
	maps.Copy(launch.Labels, c.nodePool.Template.Metadata.Labels)
	var fields []string
	for i := range spec.Requirements {
		fields = append(fields, fmt.Sprintf("%s[%d]", fieldRequirements, i))
	}
	// Karpenter picks a machine that has such a label. As a label here it would be stuck on any machine.
	for _, key := range slices.Sorted(maps.Keys(launch.Labels)) {
		if spec.WellKnown(key) {
			r := api.Requirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{launch.Labels[key]}}
			spec.Requirements, fields = append(slices.Clip(spec.Requirements), r), append(fields, "spec.template.metadata.labels")
			delete(launch.Labels, key)
		}
	}
	for i, r := range spec.Requirements {
		field, key := fields[i], api.CanonicalLabel(r.Key)
		if r.MinValues != nil {
			c.minValues(field+".minValues", key, *r.MinValues, spec.WellKnown(key) && offered(key))
		}
		switch {
		case key == api.LabelCapacityType:
		case key == corev1.LabelOSStable && !spec.Requirements.Allow(key, "linux"):
			c.from.fail(field, "%s rules out linux, and the ec2 provider launches nothing else: keep this NodePool, and import it without --standalone", key)
		case key == labelTenancy && !spec.Requirements.Allow(key, "default"):
			c.from.fail(field, "%s rules out default, and the ec2 provider launches no dedicated instances: keep this NodePool, and import it without --standalone", key)
		case !spec.WellKnown(key):
			if value, ok := launch.Labels[key]; !ok && !r.Met(nil) {
				c.from.fail(field, "no value of %q meets it", key)
			} else if ok && (r.Operator != corev1.NodeSelectorOpIn || len(r.Values) > 1) {
				c.from.note(field, "Karpenter picks a value of %s to suit the pods; every node of this pool gets %q, so copy the pool for each other value", key, value)
			}
		case !offered(key):
			c.from.note(field, "Tenure's nodes have no label %s, so this is left out and narrows nothing", key)
		default:
			launch.Requirements = append(launch.Requirements, selectorRequirement(key, r))
			// Karpenter gives bare metal an empty hypervisor, and Tenure none.
			if key == labelHypervisor && r.Operator == corev1.NodeSelectorOpNotIn && slices.Contains(r.Values, "") {
				launch.Requirements = append(launch.Requirements, corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpExists})
			}
		}
	}
	c.fractionalGPUs(spec.Requirements)
	launch.Requirements = append(launch.Requirements, corev1.NodeSelectorRequirement{
		Key: providers.LabelCapacityType, Operator: corev1.NodeSelectorOpIn, Values: c.capacityTypes(spec.Requirements, reserves),
	})
}

func (c *conversion) minValues(field, key string, count int, offered bool) {
	launch := c.Spec.Launch
	if !offered {
		c.from.note(field, "is left out, since offerings do not differ in %s", key)
		return
	}
	if launch.MinValues == nil {
		launch.MinValues = map[string]int32{}
	}
	launch.MinValues[key] = max(launch.MinValues[key], int32(min(count, v1alpha1.MaxMinValues)))
	c.from.note(field, "each launch names %d values, or as many as would hold its pods; Karpenter would launch nothing with fewer than %d", launch.MinValues[key], count)
}

// offered reports whether the ec2 provider's offerings carry the label.
func offered(key string) bool {
	if name, ok := strings.CutPrefix(key, ec2config.KarpenterLabelPrefix); ok {
		ofReservations := []string{ec2config.LabelReservationID, ec2config.LabelReservationType, ec2config.LabelReservationInterruptible}
		return slices.Contains(ec2config.TypeLabels(), name) || slices.Contains(ofReservations, name)
	}
	return key != corev1.LabelWindowsBuild && key != api.LabelNodePool
}

// selectorRequirement spells Karpenter's own operators in Kubernetes'.
func selectorRequirement(key string, r api.Requirement) corev1.NodeSelectorRequirement {
	switch bound, ok := r.Bound(); {
	case ok && r.Operator == api.OpGte && bound <= 0:
		r.Operator, r.Values = corev1.NodeSelectorOpExists, nil
	case ok && r.Operator == api.OpGte:
		r.Operator, r.Values = corev1.NodeSelectorOpGt, []string{strconv.Itoa(bound - 1)}
	case ok && r.Operator == api.OpLte:
		r.Operator, r.Values = corev1.NodeSelectorOpLt, []string{strconv.Itoa(bound + 1)}
	}
	return corev1.NodeSelectorRequirement{Key: key, Operator: r.Operator, Values: r.Values}
}

// capacityTypes lists those that the requirements allow. reserves means that the node class selects capacity reservations.
func (c *conversion) capacityTypes(requirements api.Requirements, reserves bool) []string {
	named := slices.ContainsFunc(requirements, func(r api.Requirement) bool { return r.Key == api.LabelCapacityType })
	if !named {
		c.from.note(fieldRequirements, "none names %s, so Karpenter may launch spot; this pool launches none until you add spot", api.LabelCapacityType)
	}
	types := slices.DeleteFunc([]string{providers.OnDemand, providers.Spot, providers.Reserved}, func(value string) bool {
		return !requirements.Allow(api.LabelCapacityType, value) || value == providers.Spot && !named || value == providers.Reserved && !reserves
	})
	if len(types) == 0 {
		c.from.fail(fieldRequirements, "they allow no %s that can be had: allow on-demand or spot, or give the EC2NodeClass capacityReservationSelectorTerms", api.LabelCapacityType)
	}
	return types
}
