package v1alpha1

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/tenure-project/tenure/core/internal/window"
	"github.com/tenure-project/tenure/internal/duration"
)

const (
	maxBudgets  = 50
	maxPolicies = 32
	maxSpare    = 16
	// maxFloor is the most nodes that Kubernetes supports. It also bounds the pods of a spare entry, each of which is placed.
	maxFloor = 5000
)

// Validate names every fault in the pool, one to a line, but for those that
// only its provider and its plugins can find.
func (p *TenurePool) Validate() error {
	var f faults
	if len(validation.IsDNS1123Subdomain(p.Name))+len(validation.IsValidLabelValue(p.Name)) > 0 {
		f.add("metadata.name", "%q must be 1 to 63 lower-case letters, digits, dashes and dots", p.Name)
	}
	spec := &p.Spec
	if spec.Provider == "" {
		f.add("spec.provider", "is missing: give ec2, autoscaling, karpenter, sim or an external provider's name")
	}
	if spec.NodeSelector == nil && spec.Launch == nil {
		f.add("spec", "give nodeSelector to adopt nodes, launch to launch them, or both")
	}
	f.selector(spec.NodeSelector)
	f.launch(spec.Launch)
	oneOf(&f, "spec.enforcement", spec.Enforcement, Enforce, Observe)
	oneOf(&f, "spec.replacement", spec.Replacement, LaunchFirst, TerminateFirst, PreferLaunchFirst)
	oneOf(&f, "spec.drift.mode", spec.Drift.Mode, Graceful, Eventual, DriftNever)
	oneOf(&f, "spec.consolidation.when", spec.Consolidation.When, WhenEmptyOrUnderutilized, WhenEmpty, WhenNever)
	f.duration("spec.consolidation.stabilizationWindow", spec.Consolidation.StabilizationWindow)
	f.duration("spec.consolidation.evictionCost", spec.Consolidation.EvictionCost)
	f.duration("spec.drain.gracePeriod", spec.Drain.GracePeriod)
	f.duration("spec.drain.loadBalancerDelay", spec.Drain.LoadBalancerDelay)
	oneOf(&f, "spec.drain.singleReplica", spec.Drain.SingleReplica, Restart, Evict)
	f.gates(spec.Gates)
	f.prices(spec.Prices)
	f.count("spec.catchUpBudget", spec.CatchUpBudget)
	f.atMost("spec.policies.repair", len(spec.Policies.Repair), maxPolicies)
	f.atMost("spec.policies.expiration", len(spec.Policies.Expiration), maxPolicies)
	f.atMost("spec.policies.candidate", len(spec.Policies.Candidate), maxPolicies)
	f.atMost("spec.budgets", len(spec.Budgets), maxBudgets)
	for i, budget := range spec.Budgets[:min(len(spec.Budgets), maxBudgets)] {
		f.budget(fmt.Sprintf("spec.budgets[%d]", i), budget)
	}
	return errors.Join(f...)
}

// Validate names every value in the status that is not known.
func (t *Tenure) Validate() error {
	var f faults
	oneOf(&f, "status.phase", t.Status.Phase, Launching, Active, Candidate, Replacing, Draining, Detaching, Rebooting, Kept, Terminating, Retired)
	oneOf(&f, "status.reason", t.Status.Reason, reasons...)
	oneOf(&f, "status.action", t.Status.Action, Reboot, Replace, Remove)
	oneOf(&f, "status.mode", t.Status.Mode, Graceful, Eventual, Forceful)
	return errors.Join(f...)
}

var reasons = []Reason{Interrupted, Requested, Scheduled, Unhealthy, Expired, Drifted, Empty, Underutilized}

type faults []error

func (f *faults) add(field, format string, args ...any) {
	*f = append(*f, fmt.Errorf("%s: %s", field, fmt.Sprintf(format, args...)))
}

func oneOf[T ~string](f *faults, field string, value T, allowed ...T) {
	if value == "" || slices.Contains(allowed, value) {
		return
	}
	names := make([]string, len(allowed))
	for i, name := range allowed {
		names[i] = string(name)
	}
	f.add(field, "%q is not allowed: give one of %s", value, strings.Join(names, ", "))
}

func (f *faults) atMost(field string, entries, limit int) {
	if entries > limit {
		f.add(field, "has %d entries: give %d at most", entries, limit)
	}
}

func (f *faults) duration(field string, d Duration) {
	if d == "" {
		return
	}
	if value, err := duration.Parse(string(d)); err != nil {
		f.add(field, "%v", err)
	} else if value < 0 {
		f.add(field, "%q must not be negative", d)
	}
}

var countPattern = regexp.MustCompile(`^([0-9]{1,9}|(100|[0-9]{1,2})%)$`)

func (f *faults) count(field string, count *intstr.IntOrString) {
	if count != nil && !countPattern.MatchString(count.String()) {
		f.add(field, "%q is not allowed: give a count such as 2, or a whole percentage from 0%% to 100%%", count.String())
	}
}

func (f *faults) selector(selector *metav1.LabelSelector) {
	if selector == nil {
		return
	}
	if len(selector.MatchLabels)+len(selector.MatchExpressions) == 0 {
		f.add("spec.nodeSelector", "is empty, and would adopt every node: give matchLabels or matchExpressions")
	} else if _, err := metav1.LabelSelectorAsSelector(selector); err != nil {
		f.add("spec.nodeSelector", "%v", err)
	}
}

func (f *faults) budget(field string, budget Budget) {
	if budget.Nodes == nil {
		f.add(field+".nodes", "is missing: give a count such as 2, or a percentage such as 10%%")
	}
	f.count(field+".nodes", budget.Nodes)
	for _, reason := range budget.Reasons {
		oneOf(f, field+".reasons", reason, reasons...)
	}
	oneOf(f, field+".applies", budget.Applies, During, Outside, Only)
	if budget.Applies == Only && budget.Nodes != nil && strings.Trim(budget.Nodes.String(), "0%") == "" {
		f.add(field+".nodes", "applies: Only with no nodes would allow none at any time: give the count for the window")
	}
	if problems := validation.IsQualifiedName(budget.TopologyKey); budget.TopologyKey != "" && len(problems) > 0 {
		f.add(field+".topologyKey", "%q is not a label's key: give one such as %s", budget.TopologyKey, corev1.LabelTopologyZone)
	}
	if budget.MaxDomains != nil && budget.TopologyKey == "" {
		f.add(field+".maxDomains", "counts the values of a label: give topologyKey")
	} else if budget.MaxDomains != nil && *budget.MaxDomains < 1 {
		f.add(field+".maxDomains", "%d is not allowed: give 1 or more, or leave it out for no limit", *budget.MaxDomains)
	}
	f.duration(field+".interval", budget.Interval)
	f.duration(field+".duration", budget.Duration)
	switch {
	case (budget.Schedule == "") != (budget.Duration == ""):
		f.add(field, "a window needs both schedule and duration")
	case budget.Schedule == "" && (budget.Applies != "" || budget.TimeZone != ""):
		f.add(field, "applies and timeZone need a window: give schedule and duration")
	case budget.Schedule != "":
		// A duration that does not parse has been named above.
		if _, err := window.Parse(budget.Schedule, budget.TimeZone, budget.Duration.Or(duration.Day)); err != nil {
			*f = append(*f, fmt.Errorf("%s.%w", field, err))
		}
	}
}

func (f *faults) launch(launch *LaunchSpec) {
	if launch == nil {
		return
	}
	f.requirements("spec.launch.requirements", launch.Requirements)
	f.atMost("spec.launch.minValues", len(launch.MinValues), 16)
	for _, key := range slices.Sorted(maps.Keys(launch.MinValues)) {
		f.keyAndValue("spec.launch.minValues", key, "")
		if count := launch.MinValues[key]; count < 1 || count > MaxMinValues {
			f.add("spec.launch.minValues."+key, "%d is not allowed: give 1 to %d", count, MaxMinValues)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(launch.Labels)) {
		f.keyAndValue("spec.launch.labels", key, launch.Labels[key])
	}
	f.taints("spec.launch.taints", launch.Taints)
	f.taints("spec.launch.startupTaints", launch.StartupTaints)
	for _, name := range slices.Sorted(maps.Keys(launch.Limits)) {
		field := "spec.launch.limits." + string(name)
		if limit := launch.Limits[name]; limit.Sign() < 0 {
			f.add(field, "%q must not be negative", limit.String())
		}
		// A misspelt limit would limit nothing.
		if !freelyNamed(name) {
			oneOf(f, field, name, corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage, corev1.ResourcePods, LimitNodes, "nvidia.com/gpu")
		}
	}
	f.floor("spec.launch.minNodes", launch.MinNodes)
	f.atMost("spec.launch.spare", len(launch.Spare), maxSpare)
	for i, spare := range launch.Spare[:min(len(launch.Spare), maxSpare)] {
		f.spare(fmt.Sprintf("spec.launch.spare[%d]", i), spare)
	}
}

// freelyNamed reports whether the resource is of a kind whose names cannot be listed.
func freelyNamed(name corev1.ResourceName) bool {
	return strings.Contains(string(name), "/") || strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix)
}

func (f *faults) floor(field string, count int32) {
	if count < 0 || count > maxFloor {
		f.add(field, "%d is not allowed: give 0 to %d", count, maxFloor)
	}
}

func (f *faults) spare(field string, spare Spare) {
	f.floor(field+".pods", spare.Pods)
	if len(spare.Requests) == 0 {
		f.add(field+".requests", "is missing: give what each pod asks for, such as {cpu: 1, memory: 2Gi}")
	}
	for _, name := range slices.Sorted(maps.Keys(spare.Requests)) {
		at := field + ".requests." + string(name)
		if request := spare.Requests[name]; request.Sign() < 0 {
			f.add(at, "%q must not be negative", request.String())
		}
		if !freelyNamed(name) {
			oneOf(f, at, name, corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage, "nvidia.com/gpu")
		}
	}
	for _, key := range slices.Sorted(maps.Keys(spare.NodeSelector)) {
		if problems := slices.Concat(validation.IsQualifiedName(key), validation.IsValidLabelValue(spare.NodeSelector[key])); len(problems) > 0 {
			f.add(field+".nodeSelector", "%q: %q is not a label: %s", key, spare.NodeSelector[key], problems[0])
		} else if key == corev1.LabelHostname {
			f.add(field+".nodeSelector", "%s names one node, which no launch can make good: select by zone or instance type", key)
		}
	}
}

func (f *faults) requirements(field string, requirements []corev1.NodeSelectorRequirement) {
	for i, requirement := range requirements {
		term := corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{requirement}}
		if _, err := nodeaffinity.NewNodeSelector(&corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}}); err != nil {
			f.add(fmt.Sprintf("%s[%d]", field, i), "%s", strings.ReplaceAll(err.Error(), "nodeSelectorTerms[0].matchExpressions[0].", ""))
		}
	}
}

func (f *faults) taints(field string, taints []corev1.Taint) {
	for i, taint := range taints {
		at := fmt.Sprintf("%s[%d]", field, i)
		f.keyAndValue(at, taint.Key, taint.Value)
		if taint.Effect == "" {
			f.add(at+".effect", "is missing: give NoSchedule, PreferNoSchedule or NoExecute")
		}
		oneOf(f, at+".effect", taint.Effect, corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute)
	}
}

func (f *faults) keyAndValue(field, key, value string) {
	if problems := validation.IsQualifiedName(key); len(problems) > 0 {
		f.add(field, "key %q: %s", key, problems[0])
	} else if strings.HasPrefix(key, GroupVersion.Group+"/") {
		f.add(field, "key %q is Tenure's own: choose another prefix", key)
	}
	if problems := validation.IsValidLabelValue(value); len(problems) > 0 {
		f.add(field, "value %q of %s: %s", value, key, problems[0])
	}
}
