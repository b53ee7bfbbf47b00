package scenario

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/window"
	"github.com/tenure-project/tenure/internal/badinput"
	"github.com/tenure-project/tenure/internal/duration"
	"github.com/tenure-project/tenure/internal/textfile"
	"github.com/tenure-project/tenure/providers"
)

// The limits are several times the largest cluster that Kubernetes supports.
const (
	MaxNodes        = 20_000
	MaxPods         = 500_000
	MaxDuration     = 366 * duration.Day
	maxAge          = 20 * MaxDuration
	maxOccurrences  = 1_000_000
	maxAlternatives = 16
	maxFaults       = 20
)

type validator struct {
	*Scenario
	// place is the path of what is being checked.
	place     string
	faults    []error
	nodes     map[string]bool
	workloads map[string]*Workload
	// versions are the pools as they are at first, and after each edit.
	versions []PoolVersion
}

// PoolVersion is a pool as it will be at some time.
type PoolVersion struct {
	// Place says, for a message, where it comes from.
	Place string
	Pool  *v1alpha1.TenurePool
	group Group
}

// Validate names every fault, and returns each form that a pool takes, for its provider and its plugins to check.
func (s *Scenario) Validate() ([]PoolVersion, error) {
	v := &validator{Scenario: s, nodes: map[string]bool{}, workloads: map[string]*Workload{}}
	v.checkSpan()
	oneOf(v, "schedulerScoring", s.SchedulerScoring, "", providers.LeastAllocated, providers.MostAllocated)
	v.checkPools()
	v.checkNodes()
	v.checkAgents()
	v.checkWorkloads()
	v.checkReads()
	v.checkEvents()
	v.checkGates()
	v.checkAlternatives()
	return v.versions, badinput.In(s.Source, errors.Join(v.faults...))
}

func (v *validator) fail(field, format string, args ...any) {
	v.failWith(field, fmt.Errorf(format, args...))
}

func (v *validator) failWith(field string, err error) {
	if err != nil && len(v.faults) < maxFaults {
		v.faults = append(v.faults, badinput.In(strings.Trim(v.place+"."+field, "."), err))
	}
}

func oneOf[T ~string](v *validator, field string, value T, allowed ...T) {
	if slices.Contains(allowed, value) {
		return
	}
	var words []string
	for _, word := range allowed {
		if word != "" {
			words = append(words, string(word))
		}
	}
	if value == "" {
		v.fail(field, "is missing: give one of %s", strings.Join(words, ", "))
	} else {
		v.fail(field, "%.80q is not known: %s", value, textfile.Suggest(string(value), words))
	}
}

func (v *validator) name(field, name string) {
	if len(validation.IsDNS1123Subdomain(name)) > 0 || len(name) > validation.LabelValueMaxLength {
		v.fail(field, "%.80q is not a name: give 1 to 63 lower-case letters, digits, dashes or dots", name)
	}
}

func (v *validator) within(field string, count, most int) {
	if count < 0 || count > most {
		v.fail(field, "%d is out of range: give 0 to %d", count, most)
	}
}

func (v *validator) atMost(field string, length, most time.Duration) {
	if length > most {
		v.fail(field, "%s is too long: the limit is %s", duration.Format(length), duration.Format(most))
	}
}

func (v *validator) pool(field, name string) {
	switch _, found := v.Pool(name); {
	case found:
	case name == "":
		v.fail(field, "is missing: give one of %s", strings.Join(v.poolNames(), ", "))
	default:
		v.fail(field, "there is no pool %.80q: %s", name, textfile.Suggest(name, v.poolNames()))
	}
}

func (v *validator) optionalPool(name string) {
	if name != "" {
		v.pool("pool", name)
	}
}

func (v *validator) checkSpan() {
	if year := v.Start.Year(); !v.Start.IsZero() && (year < 2000 || year > 2200) {
		v.fail("start", "%s is out of range: give a time from 2000 to 2200", v.Start.Format(time.RFC3339))
	}
	v.atMost("duration", time.Duration(v.Duration), MaxDuration)
	v.atMost("timing", max(Or(v.Timing.Boot, 0), Or(v.Timing.Reboot, 0), Or(v.Timing.Terminate, 0), Or(v.Timing.Detach, 0)), duration.Day)
}

func (v *validator) checkPools() {
	if len(v.Pools) == 0 {
		v.fail("pools", "there is none, so Tenure would do nothing: list one, or give a TenurePool with -f")
	}
	seen := map[string]bool{}
	for _, pool := range v.Pools {
		v.place = fmt.Sprintf("pool %.80q", pool.Name)
		if seen[pool.Name] {
			v.fail("", "is given twice: remove one")
		}
		seen[pool.Name] = true
		v.checkPool(pool)
	}
}

func (v *validator) checkPool(pool Pool) {
	v.failWith("", pool.Object().Validate())
	v.checkGroup(pool)
	v.versions = append(v.versions, PoolVersion{v.Source + ": " + v.place, pool.Object(), pool.Group})
}

func (v *validator) checkGroup(pool Pool) {
	group := pool.Group
	v.within("group.minSize", group.MinSize, MaxNodes)
	v.within("group.maxSize", group.MaxSize, MaxNodes)
	v.within("group.size", group.Size, MaxNodes)
	switch {
	case pool.Provider == Karpenter && pool.Launch != nil:
		v.fail("launch", "provider %q cannot launch for pending pods: remove launch, and adopt its nodes with nodeSelector", pool.Provider)
	case !pool.Grouped() && group != Group{}:
		v.fail("group", "the pool's nodes are in none: remove it, or give the provider %s or %s", Autoscaling, Karpenter)
	case pool.Provider == Karpenter && group.MinSize > 0:
		v.fail("group.minSize", "a NodePool has none: remove it, or give the provider %s", Autoscaling)
	case pool.Provider == Karpenter && group != Group{MaxSize: group.MaxSize, WindingDown: group.WindingDown}:
		v.fail("group", "a NodePool has only maxSize and windingDown: remove the other fields, or give the provider %s", Autoscaling)
	case pool.Provider != Karpenter && group.WindingDown:
		v.fail("group.windingDown", "only a NodePool has it: remove it, or give the provider %s", Karpenter)
	case group.Size > 0 && (group.Size < group.MinSize || group.MaxSize > 0 && group.Size > group.MaxSize):
		v.fail("group.size", "%d is not within minSize and maxSize: give a size between them", group.Size)
	case group.MaxSize > 0 && group.MinSize > group.MaxSize:
		v.fail("group.minSize", "%d is more than maxSize: give 0 to %d", group.MinSize, group.MaxSize)
	}
}

func (v *validator) checkNodes() {
	for _, object := range v.Dump {
		if node, ok := object.(*corev1.Node); ok {
			v.nodes[node.Name] = true
		}
	}
	for i := range v.Nodes {
		v.place = fmt.Sprintf("nodes[%d]", i)
		v.Nodes[i].check(v, nil)
	}
}

func (g *NodeGroup) check(v *validator, event *Event) {
	v.name("name", g.Name)
	v.optionalPool(g.Pool)
	v.atMost("age", time.Duration(g.Age), maxAge)
	if g.Count != nil {
		v.within("count", *g.Count, MaxNodes)
		if *g.Count > 1 && g.Stagger > g.Age/duration.Value(*g.Count-1) {
			v.fail("stagger", "%s for each of %d nodes is more than their age, %s: raise age or lower stagger", g.Stagger, *g.Count, g.Age)
		}
	}
	for _, taint := range g.Taints {
		oneOf(v, "taints.effect", taint.Effect, corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute)
	}
	if event != nil {
		v.final(event)
		if event.Every > 0 {
			v.fail("", "cannot be repeated, since the names would be: remove every")
		}
	}
	if len(v.nodes) > MaxNodes {
		return
	}
	for _, name := range g.Names() {
		if v.nodes[name] {
			v.fail("name", "there is a node %q already: give another name", name)
			break
		}
		v.nodes[name] = true
	}
	if len(v.nodes) > MaxNodes {
		v.fail("count", "the scenario has more nodes than the limit of %d", MaxNodes)
	}
}

func (v *validator) checkWorkloads() {
	pods, host, budgets := v.dumpedPods(), "", map[string]bool{}
	for i := range v.Workloads {
		w := &v.Workloads[i]
		v.place = fmt.Sprintf("workloads[%d]", i)
		if v.workloads[w.ID()] != nil {
			v.fail("name", "there is a workload %q already: give another name", w.ID())
		}
		v.workloads[w.ID()] = w
		v.name("name", w.Name)
		v.name("namespace", w.namespace())
		v.within("replicas", w.Size(), MaxPods)
		v.optionalPool(w.Pool)
		v.checkKind(w)
		v.checkPod(w)
		v.checkBudgets(w, budgets)
		if w.RunsTenure {
			if host != "" {
				v.fail("runsTenure", "%q runs it already: remove one", host)
			}
			host = w.ID()
		}
		if w.Kind == DaemonSet {
			pods += v.nodesSureToRun(w)
		} else {
			pods += min(w.Size(), MaxPods)
		}
	}
	if v.place = ""; pods > MaxPods {
		v.fail("workloads", "%d pods are more than the limit of %d, which those of DaemonSets count against too", pods, MaxPods)
	}
}

func (v *validator) dumpedPods() (pods int) {
	for _, object := range v.Dump {
		if _, isPod := object.(*corev1.Pod); isPod {
			pods++
		}
	}
	return pods
}

// nodesSureToRun counts the starting nodes that surely get a DaemonSet's pod. The run itself counts the rest.
func (v *validator) nodesSureToRun(daemons *Workload) (nodes int) {
	if len(daemons.NodeSelector) > 0 || daemons.Affinity != nil {
		return 0
	}
	for _, group := range v.Nodes {
		pool, _ := v.Pool(group.Pool)
		tainted := len(group.Taints) > 0 || pool.Launch != nil && len(pool.Launch.Taints) > 0
		if !tainted && (daemons.Pool == "" || daemons.Pool == pool.Name) {
			nodes += len(group.Names())
		}
	}
	return nodes
}

func (v *validator) checkKind(w *Workload) {
	kind := w.KindOrDefault()
	oneOf(v, "kind", kind, Deployment, StatefulSet, DaemonSet, Job, CronJob, Pod)
	only := func(field string, given bool, kinds ...Kind) {
		if given && !slices.Contains(kinds, kind) {
			v.fail(field, "a %.80s has none: remove it, or give one of the kinds %v", kind, kinds)
		}
	}
	only("replicas", w.Replicas != nil, Deployment, StatefulSet, Job, CronJob, Pod)
	only("startOn", len(w.StartOn) > 0, Deployment, StatefulSet, Job, Pod)
	only("claim", w.Claim != nil, Deployment, StatefulSet, Job, CronJob, Pod)
	only("gang", w.Gang, Deployment, StatefulSet, Job, Pod)
	only("refusedOn", len(w.RefusedOn) > 0, Deployment, StatefulSet, Job, CronJob, Pod)
	only("volume", w.Volume != "", StatefulSet)
	oneOf(v, "volume", w.Volume, "", Zonal, Local, Scratch)
	only("runsTenure", w.RunsTenure, Deployment)
	only("strategy", w.Strategy != "", Deployment)
	oneOf(v, "strategy", w.Strategy, "", appsv1.RollingUpdateDeploymentStrategyType, appsv1.RecreateDeploymentStrategyType)
	only("onRestart", w.OnRestart != "", Deployment)
	oneOf(v, "onRestart", w.OnRestart, "", NeverReady, Undone, Refused)
	only("operator", w.Operator != "", Deployment, StatefulSet)
	oneOf(v, "operator", w.Operator, "", OnCordon, OnEviction, Unmoved)
	if w.Operator != "" && (w.Budget != nil || w.Strategy != "" || w.OnRestart != "") {
		v.fail("operator", "it keeps the pods and their budget itself: remove budget, strategy and onRestart")
	}
	only("storageDriver", w.StorageDriver, DaemonSet)
	only("runFor", w.RunFor > 0, Job, CronJob)
	only("schedule", w.Schedule != "", CronJob)
	only("trace", w.Trace != "", Deployment, StatefulSet, Job)
	only("trace (its column runFor)", slices.ContainsFunc(w.Rows, func(row Row) bool { return row.RunFor > 0 }), Job)
	timed := len(w.Rows) > 0 && !slices.ContainsFunc(w.Rows, func(row Row) bool { return row.RunFor == 0 })
	if (kind == Job || kind == CronJob) && w.RunFor == 0 && !timed {
		v.fail("runFor", "is missing: say how long each pod works, such as 20m")
	}
	if kind == CronJob {
		_, err := window.Parse(w.Schedule, "", time.Minute)
		v.failWith("", err)
	}
}

// maxRequest is far above any machine, and low enough to add up.
var maxRequest = resource.MustParse("1Pi")

func (v *validator) checkPod(w *Workload) {
	requests := v.Template(w).Spec.Containers[0].Resources.Requests
	for _, name := range slices.Sorted(maps.Keys(requests)) {
		amount, most := requests[name], maxRequest.AsApproximateFloat64()
		if name == corev1.ResourceCPU {
			most = 1e6
		}
		if amount.Sign() < 0 || amount.AsApproximateFloat64() > most {
			v.fail(fmt.Sprintf("%.80s", name), "%g is out of range: give 0 to %g", amount.AsApproximateFloat64(), most)
		}
	}
	v.atMost("", max(Or(w.Startup, 0), Or(w.Shutdown, 0), Or(w.GracePeriod, 0), time.Duration(w.RunFor)), MaxDuration)
	if w.Claim != nil {
		v.name("claim.driver", w.Claim.Driver)
		v.name("claim.name", w.ClaimName())
		v.within("claim.count", w.Claim.Count, resourcev1.AllocationResultsMaxSize)
	}
	for _, pattern := range w.StartOn {
		v.pattern("startOn", pattern, false)
	}
	if w.Affinity != nil && w.Affinity.NodeAffinity != nil && w.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
		_, err := nodeaffinity.NewNodeSelector(w.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution)
		v.failWith("affinity", err)
	}
	for _, spread := range w.TopologySpreadConstraints {
		const field = "topologySpreadConstraints"
		oneOf(v, field+".whenUnsatisfiable", spread.WhenUnsatisfiable, corev1.DoNotSchedule, corev1.ScheduleAnyway)
		if spread.MaxSkew < 1 || spread.TopologyKey == "" {
			v.fail(field, "give a topologyKey, and a maxSkew of 1 or more")
		}
		_, err := metav1.LabelSelectorAsSelector(spread.LabelSelector)
		v.failWith(field, err)
	}
	if _, err := metav1.LabelSelectorAsSelector(&metav1.LabelSelector{MatchLabels: w.Labels}); err != nil {
		v.failWith("labels", err)
	}
}

// checkBudgets adds the names of the workload's budgets to those that are taken.
func (v *validator) checkBudgets(w *Workload, taken map[string]bool) {
	v.checkBudget("budget", w.Budget)
	v.checkBudget("secondBudget", w.SecondBudget)
	if w.SecondBudget != nil && w.Budget == nil {
		v.fail("secondBudget", "there is no first: give budget as well, or instead")
	}
	for _, budget := range w.DisruptionBudgets() {
		id := budget.Namespace + "/" + budget.Name
		if taken[id] && strings.HasSuffix(id, secondBudgetSuffix) {
			v.fail("name", "there is a PodDisruptionBudget %q already: give another name", id)
		}
		taken[id] = true
	}
}

func (v *validator) checkBudget(field string, budget *Budget) {
	if budget == nil {
		return
	}
	if (budget.MinAvailable == nil) == (budget.MaxUnavailable == nil) {
		v.fail(field, "give either minAvailable or maxUnavailable")
	}
	for _, count := range []*intstr.IntOrString{budget.MinAvailable, budget.MaxUnavailable} {
		if count == nil {
			continue
		}
		if n, err := intstr.GetScaledValueFromIntOrPercent(count, 100, true); err != nil || n < 0 || count.Type == intstr.String && n > 100 {
			v.fail(field, "%.80q is not a count or a percentage: write it like 2 or 25%%", count.String())
		}
	}
}

// pattern checks that a name or a pattern matches a node, or perhaps one that may yet be launched.
func (v *validator) pattern(field, pattern string, launched bool) {
	if _, err := path.Match(pattern, ""); err != nil {
		v.fail(field, "%.80q is not a pattern: give a name, with * and ? for wildcards", pattern)
		return
	}
	if v.nodes[pattern] {
		return
	}
	for name := range v.nodes {
		if Matches(pattern, name) {
			return
		}
	}
	for _, pool := range v.Pools {
		serial, found := strings.CutPrefix(pattern, pool.Name+"-")
		if launched && (Matches(pattern, pool.Name+"-0001") || found && len(serial) >= 4 && strings.Trim(serial, "0123456789?*") == "") {
			return
		}
	}
	v.fail(field, "there is no node %.80q: %s", pattern, textfile.Suggest(pattern, slices.Sorted(maps.Keys(v.nodes))))
}

// Matches reports whether a name fits a pattern with * and ?.
func Matches(pattern, name string) bool {
	matched, _ := path.Match(pattern, name)
	return matched
}

func (v *validator) checkAlternatives() {
	v.place = ""
	if len(v.Alternatives) > maxAlternatives {
		v.fail("alternatives", "%d are more than the limit of %d", len(v.Alternatives), maxAlternatives)
	}
	seen := map[string]bool{}
	for i, alternative := range v.Alternatives {
		v.place = fmt.Sprintf("alternatives[%d]", i)
		if alternative.Name == "" || seen[alternative.Name] {
			v.fail("name", "give each alternative a name of its own")
		}
		seen[alternative.Name] = true
		for _, patch := range alternative.Pools {
			v.pool("pools.name", patch.Name)
		}
	}
}
