// Package steady makes ordinary clusters whose load never changes. Consolidation should shrink each once, and then leave it alone.
package steady

import (
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	api "github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/simulator/scenario"
	"github.com/tenure-project/tenure/internal/duration"
)

const (
	fewestNodes, mostNodes = 3, 60
	// length leaves time for a back-off of a day to end, and for what follows to show.
	length = 2 * duration.Day
)

var (
	zones    = []string{"a", "b", "c"}
	families = []string{"compute", "general", "memory"}
)

type generator struct {
	*rand.Rand
	*scenario.Scenario
}

// Generate makes the cluster of a seed. It has no events, and its pools have the default settings.
func Generate(seed uint64) *scenario.Scenario {
	source := fmt.Sprintf("steady seed %d", seed)
	g := generator{rand.New(rand.NewPCG(seed, 1)), &scenario.Scenario{Source: source, Description: source, Duration: duration.Value(length)}}
	// Small clusters are the more common.
	nodes := int(fewestNodes * math.Pow(float64(mostNodes+1)/fewestNodes, g.Float64()))
	if nodes >= 2*fewestNodes && g.chance(30) {
		second := fewestNodes + g.IntN(nodes/2-fewestNodes+1)
		g.addPool("red", nodes-second)
		g.addPool("blue", second)
	} else {
		g.addPool("red", nodes)
	}
	g.Workloads = append(g.Workloads, scenario.Workload{Name: "csi", Kind: scenario.DaemonSet, StorageDriver: true, CPU: milliCPU(50), Memory: mebibytes(64)})
	if g.chance(60) {
		g.Workloads = append(g.Workloads, scenario.Workload{Name: "logs", Kind: scenario.DaemonSet, CPU: milliCPU(100), Memory: mebibytes(200)})
	}
	return g.Scenario
}

func (g generator) chance(percent int) bool { return g.IntN(100) < percent }

func pick[T any](g generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func milliCPU(amount int64) *scenario.Quantity {
	return &scenario.Quantity{Quantity: *resource.NewMilliQuantity(amount, resource.DecimalSI)}
}

func mebibytes(amount int64) *scenario.Quantity {
	return &scenario.Quantity{Quantity: *resource.NewQuantity(amount<<20, resource.BinarySI)}
}

// addPool adds nodes of one to three types, and workloads that ask for 15 to 70% of their CPU.
func (g generator) addPool(name string, nodes int) {
	g.Pools = append(g.Pools, scenario.Pool{Name: name, PoolSpec: api.PoolSpec{Launch: g.launch()}})
	cpus, groups := 0, pick(g, 1, 1, 2, 3)
	for i := range groups {
		count, size := (nodes+i)/groups, pick(g, 4, 8, 8, 16)
		cpus += count * size
		g.Nodes = append(g.Nodes, scenario.NodeGroup{
			Name: fmt.Sprintf("%s-%c", name, 'a'+i), Pool: name, Count: &count, Type: fmt.Sprintf("%s-%d", pick(g, families...), size),
			Zones: []string{zones[i], zones[(i+1)%3], zones[(i+2)%3]}, Age: duration.Value(duration.Day),
		})
	}
	previous := ""
	for i, left := 0, int64(cpus*(150+g.IntN(551))); left > 0; i++ {
		w := g.workload(fmt.Sprintf("%s-app%d", name, i), left)
		w.Pool = pick(g, name, name, "")
		g.constrain(&w, previous, nodes)
		g.Workloads, previous = append(g.Workloads, w), w.Name
		left -= int64(w.Size()) * w.CPU.MilliValue()
	}
}

// launch allows every type, or those up to some size.
func (g generator) launch() *api.LaunchSpec {
	if g.chance(40) {
		return &api.LaunchSpec{}
	}
	var types []string
	for _, family := range families {
		for _, size := range []int{2, 4, 8, 16} {
			types = append(types, fmt.Sprintf("%s-%d", family, size))
		}
	}
	return &api.LaunchSpec{Requirements: []corev1.NodeSelectorRequirement{{Key: corev1.LabelInstanceTypeStable, Operator: corev1.NodeSelectorOpIn, Values: types}}}
}

// workload asks for no more milliCPU than is left, but for its first pod.
func (g generator) workload(name string, left int64) scenario.Workload {
	cpu, replicas := pick[int64](g, 100, 250, 250, 500, 500, 1000, 1000, 2000, 3000), pick(g, 1, 1, 1, 2, 2, 3, 3, 5, 8, 12, 20, 40)
	w := scenario.Workload{Name: name, CPU: milliCPU(cpu), Memory: mebibytes(cpu * pick[int64](g, 1, 2, 2, 4, 4, 8))}
	if g.chance(20) {
		w.Kind, w.Volume, replicas = scenario.StatefulSet, pick(g, scenario.Zonal, scenario.Zonal, scenario.Zonal, ""), pick(g, 1, 2, 3, 3, 5)
	}
	w.Replicas = new(max(1, min(replicas, int(left/cpu))))
	w.Startup = new(duration.Value(pick(g, 5*time.Second, 5*time.Second, 20*time.Second, time.Minute, 3*time.Minute)))
	if w.Size() > 1 && g.chance(50) {
		w.Budget = pick(g,
			&scenario.Budget{MaxUnavailable: new(intstr.FromInt32(1))},
			&scenario.Budget{MaxUnavailable: new(intstr.FromString("25%"))},
			&scenario.Budget{MinAvailable: new(intstr.FromString("50%"))})
	}
	if w.Size() <= 3 && g.chance(5) {
		w.Annotations = map[string]string{api.AnnotationDoNotDisrupt: "true"}
	}
	return w
}

// constrain gives about half of the workloads a rule of placement. The neighbour is a workload that one may want to be near, if there is one yet.
func (g generator) constrain(w *scenario.Workload, neighbour string, nodes int) {
	podsOf := func(workload string) *metav1.LabelSelector {
		return &metav1.LabelSelector{MatchLabels: map[string]string{"app": workload}}
	}
	spread := func(key string, unsatisfiable corev1.UnsatisfiableConstraintAction) {
		w.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{MaxSkew: 1, TopologyKey: key, WhenUnsatisfiable: unsatisfiable, LabelSelector: podsOf(w.Name)}}
	}
	apart := corev1.PodAffinityTerm{LabelSelector: podsOf(w.Name), TopologyKey: corev1.LabelHostname}
	near := corev1.PodAffinityTerm{LabelSelector: podsOf(neighbour), TopologyKey: corev1.LabelTopologyZone}
	switch roll := g.IntN(100); {
	case roll < 15:
		spread(corev1.LabelTopologyZone, corev1.DoNotSchedule)
	case roll < 27:
		spread(corev1.LabelTopologyZone, corev1.ScheduleAnyway)
	case roll < 31:
		spread(corev1.LabelHostname, corev1.ScheduleAnyway)
	case roll < 39 && w.Size() <= nodes:
		w.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{apart}}}
	case roll < 45:
		w.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{{Weight: 100, PodAffinityTerm: apart}},
		}}
	case roll < 49 && neighbour != "":
		w.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{near}}}
	case 49 <= roll && roll < 52:
		w.NodeSelector = map[string]string{corev1.LabelTopologyZone: pick(g, zones...)}
	}
}
