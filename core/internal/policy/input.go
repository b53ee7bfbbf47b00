package policy

import (
	"maps"
	"math"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/sdk"
)

// Inputs returns all that any hook could be told of each node in a pool, but for the settings and the reads.
func Inputs(c *view.Cluster, now time.Time) []sdk.Input {
	var inputs []sdk.Input
	var places []place
	counts := census{}
	for _, node := range c.Nodes() {
		if pool, _ := c.PoolOf(node); pool != nil {
			places = append(places, placeOf(c, pool.Name, node))
			counts.add(places[len(places)-1])
			inputs = append(inputs, sdk.Input{
				Node: nodeInput(c, node, now), Pool: poolInput(pool), Usage: usageInput(c, node),
				Given: sdk.Given{Pods: podsInput(c, node), Now: minuteOf(now)},
			})
		}
	}
	for i, at := range places {
		inputs[i].Given.Counts = new(counts.around(at))
	}
	return inputs
}

func minuteOf(now time.Time) int64 { return now.Truncate(time.Minute).Unix() }

func nodeInput(c *view.Cluster, node *view.Node, now time.Time) sdk.Node {
	in := sdk.Node{
		Name: node.Name, Labels: node.Labels, Annotations: node.Annotations, CreatedAt: c.CreatedAt(node).Unix(),
		InstanceType: node.InstanceType(), Zone: node.Zone(), CapacityType: node.CapacityType(),
		KubeletVersion: node.KubeletVersion, OSImage: node.OSImage, KernelVersion: node.KernelVersion,
		Capacity: baseUnits(node.Capacity), Allocatable: baseUnits(node.Allocatable), Image: c.Image(node), Cordoned: node.Cordoned,
	}
	if len(in.Annotations) == 0 {
		in.Annotations = nil // Borrowing a mark, and giving it back, must not look like a change.
	}
	for _, taint := range node.Taints {
		// Kubernetes echoes a cordon as a taint, and the echo of Tenure's is Tenure's.
		if taint.Key != corev1.TaintNodeUnschedulable || node.Cordoned {
			in.Taints = append(in.Taints, sdk.Taint{Key: taint.Key, Value: taint.Value, Effect: string(taint.Effect)})
		}
	}
	for _, condition := range c.Conditions(node) {
		in.Conditions = append(in.Conditions, sdk.Condition{
			Type: condition.Type, Status: string(condition.Status), Reason: condition.Reason, Message: condition.Message, Since: condition.Since.Unix(),
		})
	}
	status := view.StatusOf(c.TenureOf(node))
	for _, at := range status.Reboots {
		in.Reboots = append(in.Reboots, at.Unix())
	}
	// Only the engine knows whether a silence counts, and it says so in the Tenure.
	for _, fault := range c.History(node, &status, c.TenureOf(node) != nil, now) {
		episode := sdk.Episode{Condition: fault.Type, Status: string(fault.Status), Reason: fault.Reason, From: fault.Since.Unix(), Action: sdk.Action(fault.Action)}
		if fault.Until != nil {
			episode.To = fault.Until.Unix()
		}
		in.Episodes = append(in.Episodes, episode)
	}
	return in
}

func poolInput(pool *view.Pool) sdk.Pool {
	in := sdk.Pool{Name: pool.Name, Provider: pool.Spec.Provider, Labels: pool.Labels, Annotations: maps.Clone(pool.Annotations)}
	// It holds the whole spec, so it would make every edit a change for every hook.
	delete(in.Annotations, corev1.LastAppliedConfigAnnotation)
	if grace := pool.Spec.Drain.GracePeriod.Or(-1); grace >= 0 {
		in.GracePeriodSeconds = new(seconds(grace))
	}
	return in
}

// seconds rounds up, so that no grace period gets shorter.
func seconds(d time.Duration) int64 { return int64(math.Ceil(d.Seconds())) }

func usageInput(c *view.Cluster, node *view.Node) *sdk.Usage {
	requested := c.Requested(node.Name)
	return &sdk.Usage{
		Requested: baseUnits(requested), Allocatable: baseUnits(node.Allocatable),
		Pods: int(requested.Pods), LastPodChangeAt: c.LastPodChange(node).Unix(),
	}
}

func baseUnits(r view.Resources) map[string]float64 {
	amounts := map[string]float64{
		string(corev1.ResourceCPU):    float64(r.MilliCPU) / 1000,
		string(corev1.ResourceMemory): float64(r.Memory),
		string(corev1.ResourcePods):   float64(r.Pods),
	}
	for name, amount := range r.Others {
		amounts[string(name)] = float64(amount)
	}
	return amounts
}

func podsInput(c *view.Cluster, node *view.Node) []sdk.Pod {
	pods := c.PodsOn(node.Name)
	in := make([]sdk.Pod, len(pods))
	for i, pod := range pods {
		in[i] = sdk.Pod{
			Namespace: pod.Namespace, Name: pod.Name, Labels: pod.Shape.Labels, Annotations: pod.Annotations,
			OwnerKind: pod.Owner.Kind, Phase: string(pod.Phase), Priority: pod.Priority, Requests: baseUnits(pod.Shape.Requests),
		}
		delete(in[i].Requests, string(corev1.ResourcePods))
		if !pod.StartedAt.IsZero() {
			in[i].StartedAt = pod.StartedAt.Unix()
		}
	}
	return in
}
