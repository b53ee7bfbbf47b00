// Package chaos searches for faults in Tenure. A seed makes a scenario: a
// cluster, a stretch of faults, and then days of calm in which all must come to rest.
package chaos

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"

	api "github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/simulator/scenario"
	"github.com/tenure-project/tenure/internal/duration"
)

const (
	// faultWindow is the time within which faults begin, and length the most that a run may take to come to rest.
	faultWindow = 80 * time.Minute
	length      = 5 * duration.Day
	// lifetime is long enough that no node which is launched in a run expires in it.
	lifetime = 10 * duration.Day
)

var zones = []string{"a", "b", "c"}

// catalogue is small, which keeps a seed cheap.
var catalogue = json.RawMessage(`{"instanceTypes":[` +
	`{"name":"small","allocatable":{"cpu":"2","memory":"8Gi","pods":"20"},"price":0.1,"zones":["a","b","c"]},` +
	`{"name":"large","allocatable":{"cpu":"6","memory":"24Gi","pods":"40"},"price":0.27,"zones":["a","b","c"]}]}`)

type generator struct {
	*rand.Rand
	*scenario.Scenario
	features map[feature]bool
}

// Generate makes the scenario of a seed.
func Generate(seed uint64) *scenario.Scenario { return generate(seed).Scenario }

func generate(seed uint64) generator {
	source := fmt.Sprintf("chaos seed %d", seed)
	s := &scenario.Scenario{Source: source, Description: source, Duration: duration.Value(length), StopAtRest: true}
	g := generator{rand.New(rand.NewPCG(seed, 0)), s, map[feature]bool{}}
	if g.chance(5) {
		// A slow loop, or a timer that was forgotten, shows only in a run that goes on.
		g.runUntil(duration.Value(12 * time.Hour))
	}
	if g.chance(30) {
		g.Timing = scenario.Timing{Boot: new(g.between(5*time.Second, 4*time.Minute)), Detach: new(g.between(time.Second, 7*time.Minute))}
	}
	for _, name := range []string{"red", "blue"}[:pick(g, 1, 1, 2)] {
		g.addPool(name)
	}
	if g.chance(20) {
		g.Nodes = append(g.Nodes, scenario.NodeGroup{Name: "foreign", Type: g.typeIn("red", "small"), Pool: "red", Labels: map[string]string{api.LabelPool: "other"}})
	}
	g.addDaemons()
	g.addController()
	g.addEvents()
	g.addGates(seed)
	g.varyBudgets()
	g.addBurst()
	g.addGuard(seed)
	g.addWatcher(seed)
	g.addQuotas(seed)
	g.addGroupSettings(seed)
	g.addScheduledEvents(seed)
	g.addZonalShift(seed)
	g.addPaidFor(seed)
	g.addGrowth(seed)
	g.addFloors(seed)
	g.addDevices(seed)
	g.addLossInReplacing(seed)
	g.addRefusals(seed)
	g.addSchedulers(seed)
	g.addAgent(seed)
	g.addKarpenterReboots(seed)
	g.addPauses(seed)
	if g.Rand = rand.New(rand.NewPCG(seed, 's')); g.sometimesHas(shadows, 5) {
		g.addShadows()
	}
	return g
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
		Replacement: pick(g, "", "", api.PreferLaunchFirst, api.TerminateFirst),
		Drain:       api.Drain{GracePeriod: pick[api.Duration](g, "", "0", "2m", "10m", "10m", "25m")},
		Budgets:     g.budgets(),
		Policies:    api.Policies{Repair: g.repairPolicies(), Expiration: g.expirationPolicies(), Candidate: g.candidatePolicies()},
	}}
	nodes := scenario.NodeGroup{Name: name, Pool: name, Count: new(g.poolSize()), Zones: zones[:pick(g, 2, 3)]}
	if g.chance(25) {
		g.group(&pool, *nodes.Count)
	} else if pool.ProviderConfig = raw(catalogue); g.chance(65) {
		pool.Launch = g.launch(*nodes.Count)
		pool.Drift.Mode = pick(g, "", "", api.Eventual)
		pool.Consolidation = api.Consolidation{When: pick(g, "", "", api.WhenEmpty, api.WhenNever), StabilizationWindow: pick[api.Duration](g, "", "0", "15m")}
	}
	// The nodes expire during the fault window, together or one by one. Some may be overdue at the start.
	nodes.Age = duration.Value(lifetime) + duration.Value(20*time.Minute) - g.between(0, time.Hour)
	nodes.Stagger = pick(g, 0, g.between(time.Second, 10*time.Minute))
	if g.chance(10) {
		g.reachMaxAgeTogether(&pool, &nodes)
	}
	if *nodes.Count > largeFrom {
		// One node at a time, a large pool would not be done by the end.
		pool.Budgets = slices.DeleteFunc(pool.Budgets, func(b api.Budget) bool { return b.Nodes.IntValue() > 0 })
	}
	g.Pools = append(g.Pools, pool)
	size := pick(g, "small", "small", "large")
	nodes.Type = g.typeIn(name, size)
	g.Nodes = append(g.Nodes, nodes)
	g.addWorkloads(&g.Pools[len(g.Pools)-1], *nodes.Count, size)
}

// largeFrom is the size above which a pool is large.
const largeFrom = 20

// poolSize is mostly small, since a seed costs more than in proportion to its nodes.
func (g generator) poolSize() int {
	switch {
	case g.sometimesHas(largePool, 2):
		return largeFrom + 1 + g.IntN(100-largeFrom)
	case g.chance(8):
		return 6 + g.IntN(largeFrom-5)
	default:
		return 2 + g.IntN(4)
	}
}

// typeIn names a pool's small or large type. A group has no providerConfig, so its types are the built-in ones.
func (g generator) typeIn(poolName, size string) string {
	if pool, _ := g.Pool(poolName); pool.Grouped() {
		return map[string]string{"small": "general-2", "large": "general-8"}[size]
	}
	return size
}

// group gives the pool's nodes to an Auto Scaling group or to Karpenter.
func (g generator) group(pool *scenario.Pool, size int) {
	pool.Provider = pick(g, scenario.Autoscaling, scenario.Karpenter)
	// There is a maximum while the faults last, or Karpenter would launch without end for the pods of a bad image.
	pool.Group.MaxSize = size + pick(g, 0, 1, 3, size+10, size+10)
	pool.Drift.Mode = pick(g, "", api.Graceful, api.Eventual)
	switch {
	case pool.Provider == scenario.Autoscaling && g.chance(50):
		// For a while, consolidation presses the group against its minimum.
		pool.Group.MinSize = size - g.IntN(2)
		g.Events = append(g.Events, scenario.Event{
			At: g.between(0, faultWindow), For: g.between(20*time.Minute, time.Hour),
			EditPool: patch(pool.Name, `"consolidation":{"when":"EmptyOrUnderutilized"}`),
		})
	case g.chance(30):
		pool.Consolidation.When = pick(g, api.WhenEmpty, api.WhenEmptyOrUnderutilized)
	}
}

// reachMaxAgeTogether has nodes of one age reach their maxAge some hours into the run, with no earlier expiry to spread them out.
func (g generator) reachMaxAgeTogether(pool *scenario.Pool, nodes *scenario.NodeGroup) {
	left := g.between(time.Hour, 10*time.Hour)
	nodes.Age, nodes.Stagger = duration.Value(lifetime)-left, 0
	pool.Policies.Expiration = []api.Policy{{Settings: raw(map[string]string{"maxAge": duration.Format(lifetime)})}}
	pool.Budgets = []api.Budget{{Nodes: new(intstr.Parse(pick(g, "1", "2", "20%")))}}
	if g.sometimesHas(maxAgeWithWindow, 50) {
		pool.Budgets = append(pool.Budgets, api.Budget{
			Nodes: new(intstr.FromInt32(0)), Applies: api.Outside,
			Schedule: fmt.Sprintf("0 %d * * *", g.IntN(12)), Duration: pick[api.Duration](g, "30m", "2h"),
		})
	} else {
		g.has(maxAgeTogether)
	}
	g.runUntil(left)
}

func (g generator) launch(size int) *api.LaunchSpec {
	launch := &api.LaunchSpec{}
	if g.chance(20) {
		launch.Limits = corev1.ResourceList{api.LimitNodes: *resource.NewQuantity(int64(size-1+g.IntN(4)), resource.DecimalSI)}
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
	Keep      string `json:"keep,omitempty"`
}

func (g generator) repairPolicies() []api.Policy {
	after, keep := pick(g, "1m", "5m", "10m"), g.keepOfRules()
	policies := []api.Policy{{Settings: raw(struct {
		Defaults bool   `json:"defaults"`
		Rules    []rule `json:"rules"`
	}{Rules: []rule{
		{"Ready", "Unknown", "", after, "", keep}, {"Ready", "False", "", after, "", keep},
		{"KernelReady", "False", "", after, "", keep}, {"KernelReady", "False", "Hung", "1m", "Reboot", keep},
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
		until := start.Add(time.Duration(g.between(0, faultWindow))).Unix()
		policies = append(policies, api.Policy{Plugin: pluginName, Settings: raw(vendorSettings{HoldUntil: until, Hold: g.chance(20)})})
	}
	return policies
}
