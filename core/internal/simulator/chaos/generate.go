// Package chaos searches for faults in Tenure. A seed makes a scenario: a small
// cluster, a stretch of faults, and then hours of calm in which all must come to rest.
package chaos

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"

	api "github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/simulator/scenario"
	"github.com/tenure-project/tenure/internal/duration"
)

const (
	// storm is the time within which faults begin, and length that of the whole run.
	storm  = 80 * time.Minute
	length = 12 * time.Hour
	// lifetime is long enough that no node which is launched in a run expires in it.
	lifetime = 10 * duration.Day
)

var zones = []string{"a", "b"}

// catalogue is small, which keeps a seed cheap.
var catalogue = json.RawMessage(`{"instanceTypes":[` +
	`{"name":"small","allocatable":{"cpu":"2","memory":"8Gi","pods":"20"},"price":0.1,"zones":["a","b"]},` +
	`{"name":"large","allocatable":{"cpu":"6","memory":"24Gi","pods":"40"},"price":0.27,"zones":["a","b"]}]}`)

type generator struct {
	*rand.Rand
	*scenario.Scenario
}

// Generate makes the scenario of a seed.
func Generate(seed uint64) *scenario.Scenario {
	source := fmt.Sprintf("chaos seed %d", seed)
	g := generator{rand.New(rand.NewPCG(seed, 0)), &scenario.Scenario{Source: source, Description: source, Duration: duration.Value(length)}}
	// A slow loop, or a timer that was forgotten, shows only in a run that goes on.
	g.StopAtRest = g.chance(95)
	if g.chance(30) {
		g.Timing = scenario.Timing{Boot: new(g.between(5*time.Second, 4*time.Minute)), Detach: new(g.between(time.Second, 7*time.Minute))}
	}
	for _, name := range []string{"red", "blue"}[:pick(g, 1, 1, 2)] {
		g.addPool(name)
	}
	if g.chance(20) {
		g.Nodes = append(g.Nodes, scenario.NodeGroup{Name: "foreign", Type: "small", Pool: "red", Labels: map[string]string{api.LabelPool: "other"}})
	}
	g.addDaemons()
	g.addEvents()
	return g.Scenario
}

func (g generator) chance(percent int) bool { return g.IntN(100) < percent }

func pick[T any](g generator, choices ...T) T { return choices[g.IntN(len(choices))] }

// between is a whole number of seconds.
func (g generator) between(least, most time.Duration) duration.Value {
	return duration.Value(least + time.Duration(g.Int64N(int64(most-least)+1)).Truncate(time.Second))
}

func cpus(amount string) *scenario.Quantity {
	return &scenario.Quantity{Quantity: resource.MustParse(amount)}
}

func raw[T any](value T) *runtime.RawExtension {
	text, _ := json.Marshal(value) // Every caller's value is plain data.
	return &runtime.RawExtension{Raw: text}
}

func (g generator) addPool(name string) {
	pool := scenario.Pool{Name: name, PoolSpec: api.PoolSpec{
		ProviderConfig: raw(catalogue),
		Replacement:    pick(g, "", "", api.PreferLaunchFirst, api.TerminateFirst),
		Drain:          api.Drain{GracePeriod: pick[api.Duration](g, "", "0", "2m", "10m", "10m", "25m")},
		Budgets:        g.budgets(),
		Policies:       api.Policies{Repair: g.repairPolicies(), Expiration: g.expirationPolicies(), Candidate: g.candidatePolicies()},
	}}
	if g.chance(55) {
		pool.Launch = g.launch()
		pool.Drift.Mode = pick(g, "", "", api.Eventual)
		pool.Consolidation = api.Consolidation{When: pick(g, "", "", api.WhenEmpty, api.WhenNever), StabilizationWindow: pick[api.Duration](g, "", "0", "15m")}
	}
	nodes := scenario.NodeGroup{Name: name, Pool: name, Count: new(2 + g.IntN(4)), Type: pick(g, "small", "small", "large")}
	// The nodes expire during the storm, together or one by one; some of them may be overdue at the start.
	nodes.Age = duration.Value(lifetime) + duration.Value(20*time.Minute) - g.between(0, time.Hour)
	nodes.Stagger = pick(g, 0, g.between(time.Second, 10*time.Minute))
	g.Pools, g.Nodes = append(g.Pools, pool), append(g.Nodes, nodes)
	for i := range 1 + g.IntN(3) {
		g.Workloads = append(g.Workloads, g.workload(fmt.Sprintf("%s-%c", name, 'p'+i), name))
	}
}

func (g generator) launch() *api.LaunchSpec {
	launch := &api.LaunchSpec{}
	if g.chance(20) {
		launch.Limits = corev1.ResourceList{api.LimitNodes: *resource.NewQuantity(3+g.Int64N(4), resource.DecimalSI)}
	}
	if g.chance(25) {
		launch.StartupTaints = []corev1.Taint{{Key: "example.com/starting", Effect: corev1.TaintEffectNoSchedule}}
	}
	return launch
}

func (g generator) budgets() []api.Budget {
	var budgets []api.Budget
	if g.chance(70) {
		budgets = append(budgets, api.Budget{Nodes: new(intstr.Parse(pick(g, "1", "2", "3", "34%", "100%")))})
	}
	if g.chance(25) {
		budgets = append(budgets, api.Budget{
			Nodes: new(intstr.FromInt32(0)), Reasons: pick(g, nil, []api.Reason{api.Expired}, []api.Reason{api.Unhealthy, api.Drifted}),
			Schedule: fmt.Sprintf("%d 0 * * *", g.IntN(60)), Duration: "30m", Applies: pick(g, api.During, api.During, api.Outside),
		})
	}
	return budgets
}

type rule struct {
	Condition string `json:"condition"`
	Status    string `json:"status"`
	Reason    string `json:"reason,omitempty"`
	After     string `json:"after"`
	Action    string `json:"action,omitempty"`
}

func (g generator) repairPolicies() []api.Policy {
	after := pick(g, "1m", "5m", "10m")
	policies := []api.Policy{{Settings: raw(struct {
		Defaults bool   `json:"defaults"`
		Rules    []rule `json:"rules"`
	}{Rules: []rule{
		{"Ready", "Unknown", "", after, ""}, {"Ready", "False", "", after, ""},
		{"KernelReady", "False", "", after, ""}, {"KernelReady", "False", "Hung", "1m", "Reboot"},
	}})}}
	if g.chance(40) {
		policies = append(policies, api.Policy{Plugin: pluginName, Settings: raw(vendorSettings{RebootAfter: 60, Ignore: pick(g, "", "KernelReady")})})
	}
	return policies
}

func (g generator) expirationPolicies() []api.Policy {
	after := duration.Format(lifetime)
	settings := map[string]string{"after": after, "mode": string(pick(g, api.Graceful, api.Graceful, api.Eventual, api.Forceful))}
	switch g.IntN(10) {
	case 0, 1, 2:
		return nil
	case 3:
		return []api.Policy{{Plugin: pluginName, Settings: raw(vendorSettings{ExpireAfter: int64(lifetime.Seconds())})}}
	case 4, 5:
		settings["maxAge"] = duration.Format(lifetime + time.Duration(g.between(10*time.Minute, 90*time.Minute)))
	}
	return []api.Policy{{Settings: raw(settings)}}
}

func (g generator) candidatePolicies() []api.Policy {
	policies := []api.Policy{{Settings: raw(map[string]string{"taint": pick(g, "None", "PreferNoSchedule", "NoSchedule"), "minTTL": pick(g, "0", "10m")})}}
	if start, _ := g.Span(); g.chance(30) {
		until := start.Add(time.Duration(g.between(0, storm))).Unix()
		policies = append(policies, api.Policy{Plugin: pluginName, Settings: raw(vendorSettings{HoldUntil: until, Hold: g.chance(20)})})
	}
	return policies
}

func (g generator) workload(name, pool string) scenario.Workload {
	w := scenario.Workload{
		Name: name, Pool: pick(g, pool, pool, ""), Replicas: new(1 + g.IntN(4)), CPU: cpus(pick(g, "300m", "700m", "1200m")),
		Kind: pick(g, "", "", "", "", scenario.StatefulSet, scenario.StatefulSet, scenario.Job, scenario.Pod),
	}
	switch w.Kind {
	case scenario.StatefulSet:
		w.Volume = scenario.Zonal
	case scenario.Job:
		w.RunFor = g.between(time.Minute, 40*time.Minute)
	case scenario.Pod:
		w.Replicas = new(1)
	}
	if w.Kind != scenario.Pod && w.Kind != scenario.Job && g.chance(45) {
		w.Budget = &scenario.Budget{MaxUnavailable: new(intstr.FromInt32(pick[int32](g, 0, 1, 1, 1, 2)))}
	}
	if g.chance(20) {
		w.Annotations = map[string]string{api.AnnotationDoNotDisrupt: pick(g, "true", "20m")}
	}
	if g.chance(35) {
		w.Startup, w.Shutdown = new(g.between(time.Second, 3*time.Minute)), new(g.between(time.Second, 4*time.Minute))
		w.GracePeriod = new(g.between(time.Second, 5*time.Minute))
	}
	self := &metav1.LabelSelector{MatchLabels: map[string]string{"app": name}}
	switch g.IntN(16) {
	case 0:
		w.Critical = true
	case 1:
		w.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule}}
	case 2:
		w.NeverReady = true
	case 3:
		w.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{LabelSelector: self, TopologyKey: corev1.LabelHostname}},
		}}
	case 4:
		w.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
			MaxSkew: 1, TopologyKey: corev1.LabelTopologyZone, LabelSelector: self, WhenUnsatisfiable: pick(g, corev1.DoNotSchedule, corev1.ScheduleAnyway),
		}}
	}
	return w
}

func (g generator) addDaemons() {
	if g.chance(60) {
		driver := scenario.Workload{Name: "csi", Kind: scenario.DaemonSet, StorageDriver: true, CPU: cpus("100m")}
		if g.chance(30) {
			driver.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
		}
		g.Workloads = append(g.Workloads, driver)
	}
}
