package chaos

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	api "github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/simulator/scenario"
	"github.com/tenure-project/tenure/internal/duration"
)

// Other projects' annotations.
const (
	doNotEvict        = "karpenter.sh/do-not-evict"
	safeToEvict       = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	scaleDownDisabled = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
	kuredAtWork       = "weave.works/kured-reboot-in-progress"
)

// addWorkloads gives a pool a few small workloads, which are the awkward ones, and perhaps plain ones that fill it.
func (g generator) addWorkloads(pool *scenario.Pool, nodes int, size string) {
	sibling := pool.Name + "-p"
	for i := range 1 + g.IntN(3) {
		g.Workloads = append(g.Workloads, g.workload(fmt.Sprintf("%s-%c", pool.Name, 'p'+i), pool.Name, sibling))
	}
	// A node has room for one such pod.
	filler := scenario.Workload{Pool: pool.Name, CPU: cpus(map[string]string{"small": "1100m", "large": "4"}[size])}
	if nodes > 5 {
		bulk := filler
		bulk.Name, bulk.Replicas = pool.Name+"-bulk", new(nodes/2+g.IntN(nodes/2))
		bulk.Budget = pick(g, nil, &scenario.Budget{MaxUnavailable: new(intstr.FromString(pick(g, "10%", "25%")))})
		if g.chance(30) {
			bulk.TopologySpreadConstraints = g.spread(bulk.Name)
		}
		g.Workloads = append(g.Workloads, bulk)
	}
	if nodes <= largeFrom && g.sometimesHas(standingQueue, 7) {
		queue := filler
		queue.Name, queue.Replicas = pool.Name+"-queue", new(nodes+4+g.IntN(8))
		if g.chance(40) {
			queue.Kind, queue.RunFor = scenario.Job, g.between(20*time.Minute, time.Hour)
		}
		if pool.Launch != nil {
			pool.Launch.Limits = corev1.ResourceList{api.LimitNodes: *resource.NewQuantity(int64(nodes+g.IntN(2)), resource.DecimalSI)}
		}
		g.Workloads = append(g.Workloads, queue)
	}
}

// workload may have an affinity to its sibling, which may be itself.
func (g generator) workload(name, pool, sibling string) scenario.Workload {
	w := scenario.Workload{
		Name: name, Pool: pick(g, pool, pool, ""), Replicas: new(1 + g.IntN(4)), CPU: cpus(pick(g, "300m", "700m", "1200m")),
		Kind: pick(g, "", "", "", "", "", scenario.StatefulSet, scenario.StatefulSet, scenario.StatefulSet, pick(g, scenario.Job, scenario.Job, scenario.CronJob), scenario.Pod),
	}
	switch w.Kind {
	case scenario.Job, scenario.CronJob:
		g.makeJob(&w)
	case scenario.Pod:
		w.Replicas = new(1)
	case scenario.StatefulSet:
		w.Volume = g.volume()
		fallthrough
	default:
		g.addBudgets(&w)
	}
	if g.chance(20) {
		mark, value := g.mark(api.AnnotationDoNotDisrupt, api.AnnotationDoNotDisrupt)
		w.Annotations = map[string]string{mark: pick(g, value, value, "20m")}
	}
	if g.chance(35) {
		w.Startup, w.Shutdown = new(g.between(time.Second, 3*time.Minute)), new(g.between(time.Second, 4*time.Minute))
		w.GracePeriod = new(g.between(time.Second, 5*time.Minute))
	}
	if g.sometimesHas(slowStarter, 7) {
		w.Startup = new(g.between(10*time.Minute, 50*time.Minute))
	}
	if g.sometimesHas(longGrace, 6) {
		w.GracePeriod = new(g.between(30*time.Minute, 3*time.Hour))
		w.Shutdown = pick(g, w.Shutdown, new(g.between(time.Minute, time.Duration(*w.GracePeriod))))
	}
	g.addConstraint(&w, sibling)
	g.addMove(&w)
	return w
}

func (g generator) makeJob(w *scenario.Workload) {
	w.RunFor = g.between(time.Minute, pick(g, 40*time.Minute, 2*time.Hour))
	if g.chance(20) {
		w.Annotations = map[string]string{safeToEvict: "true"}
	}
	if w.Kind == scenario.Job {
		g.has(job)
		return
	}
	g.has(cronJob)
	// It runs in the first two hours of the first day, and then not for a year.
	start, _ := g.Span()
	w.Schedule = fmt.Sprintf("*/%d 0-1 %d %d *", pick(g, 15, 30), start.Day(), start.Month())
	w.Replicas, w.RunFor = new(1+g.IntN(2)), min(w.RunFor, duration.Value(40*time.Minute))
}

func (g generator) volume() scenario.Volume {
	switch {
	case g.sometimesHas(localVolume, 18):
		return scenario.Local
	case g.sometimesHas(scratchVolume, 12):
		return scenario.Scratch
	default:
		return scenario.Zonal
	}
}

func (g generator) addBudgets(w *scenario.Workload) {
	if !g.chance(45) {
		if w.Size() > 1 {
			g.has(unbudgeted)
		}
		return
	}
	w.Budget = &scenario.Budget{MaxUnavailable: new(intstr.FromInt32(pick[int32](g, 0, 1, 1, 1, 2)))}
	if g.sometimesHas(twoBudgets, 10) {
		w.SecondBudget = &scenario.Budget{MinAvailable: new(intstr.FromInt32(1))}
	}
}

// mark is one of the keys, or Karpenter's older one, and a value for it.
func (g generator) mark(keys ...string) (key, value string) {
	key, value = pick(g, keys...), "true"
	if g.sometimesHas(olderMark, 15) {
		key = doNotEvict
	}
	if g.sometimesHas(oddMark, 30) {
		value = pick(g, "True", "yes", "1", "until Friday", "false")
	}
	return key, value
}

func pods(workload string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": workload}}
}

func (g generator) addConstraint(w *scenario.Workload, sibling string) {
	switch g.IntN(18) {
	case 0:
		w.Critical = true
	case 1:
		w.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule}}
	case 2:
		w.NeverReady = true
	case 3:
		w.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{LabelSelector: pods(w.Name), TopologyKey: corev1.LabelHostname}},
		}}
	case 4, 5:
		w.TopologySpreadConstraints = g.spread(w.Name)
	case 6:
		g.has(podAffinity)
		near := corev1.PodAffinityTerm{LabelSelector: pods(sibling), TopologyKey: pick(g, corev1.LabelTopologyZone, corev1.LabelHostname)}
		w.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{near}}}
	}
}

func (g generator) spread(workload string) []corev1.TopologySpreadConstraint {
	g.has(zoneSpread)
	return []corev1.TopologySpreadConstraint{{
		MaxSkew: 1, TopologyKey: corev1.LabelTopologyZone, LabelSelector: pods(workload),
		WhenUnsatisfiable: pick(g, corev1.DoNotSchedule, corev1.DoNotSchedule, corev1.ScheduleAnyway),
	}}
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

// addController sometimes runs the controller on the nodes that it manages.
func (g generator) addController() {
	if g.chance(12) {
		g.Workloads = append(g.Workloads, scenario.Workload{Name: "tenure", RunsTenure: true, Replicas: new(1 + g.IntN(2)), Critical: true})
	}
}
