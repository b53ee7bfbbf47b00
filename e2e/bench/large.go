package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenure-project/tenure/e2e/internal/harness"
	"github.com/tenure-project/tenure/internal/test/sandbox"
	"github.com/tenure-project/tenure/internal/test/sandbox/kubelet"
	"github.com/tenure-project/tenure/providers"
)

const (
	largeNodes       = 1000
	largePodsPerNode = 30
	largeReplicas    = 100
	betweenFaults    = 10 * time.Second
)

var largeZones = []string{"a", "b", "c", "d"}

// startOnLargeCluster starts the subject on half-empty nodes that it must adopt, and breaks one in each zone while it consolidates.
func (t *trial) startOnLargeCluster(ctx context.Context) error {
	nodes, adopt := scaled(largeNodes, t.scale), map[string]string{sandbox.LabelGroup: "bench"}
	if err := t.populate(ctx, nodes, adopt); err != nil {
		return err
	}
	s, err := t.begin("start")
	if err := errors.Join(err, t.launch(ctx, poolSettings{Types: catalogue(), Consolidate: "EmptyOrUnderutilized", Adopt: adopt})); err != nil {
		return err
	}
	evicts := func(r harness.Request) bool { return r.Object.Subresource == "eviction" }
	if err := t.await(ctx, "the first eviction", t.limit, func() bool { return slices.ContainsFunc(t.audit.writes, evicts) }); err != nil {
		return err
	}
	err = t.end(func(*history) {
		writes := t.audit.writes
		s.count("nodes", nodes)
		s.count("pods", nodes*largePodsPerNode)
		s.add("first write after, s", s.seconds(writes[0].At))
		if i := slices.IndexFunc(writes, func(r harness.Request) bool { return r.Object.Resource == "nodes" }); i >= 0 {
			s.add("first write to a Node after, s", s.seconds(writes[i].At))
		}
		s.add("first eviction after, s", s.seconds(writes[slices.IndexFunc(writes, evicts)].At))
	})
	if err != nil {
		return err
	}
	return t.repairWhileBusy(ctx, nodes)
}

func (t *trial) repairWhileBusy(ctx context.Context, nodes int) error {
	s, err := t.begin("repair while consolidating")
	if err != nil {
		return err
	}
	var delays []float64
	for zone := range largeZones {
		name, found := t.untouchedNode(zone, nodes)
		if !found {
			continue
		}
		due := time.Now()
		if err := t.box.Kubelets.Break(name, kubelet.Fault{Condition: corev1.NodeReady, Age: time.Hour}); err != nil {
			return err
		}
		var fenced time.Time
		err := t.await(ctx, "the repair of "+name, t.limit, func() bool {
			fenced = t.history.nodes[name].fenced
			return !fenced.IsZero() && time.Since(due) > betweenFaults
		})
		if err != nil {
			return err
		}
		delays = append(delays, fenced.Sub(due).Seconds())
	}
	return t.end(func(h *history) {
		if s.count("repairs", len(delays)); len(delays) > 0 {
			s.add("from fault to taint, least, s", slices.Min(delays))
			s.add("from fault to taint, most, s", slices.Max(delays))
		}
		writes := t.audit.writesSince(s.start)
		s.count("evictions", len(h.evicted(writes)))
		s.addDisruption(h, writes)
	})
}

// untouchedNode finds a node of the zone that the controller has never written to, and so means to keep.
func (t *trial) untouchedNode(zone, nodes int) (string, bool) {
	for i := zone; i < nodes; i += len(largeZones) {
		if !slices.ContainsFunc(t.audit.writes, func(r harness.Request) bool { return r.Object.Name == largeNodeName(i) }) {
			return largeNodeName(i), true
		}
	}
	return "", false
}

func largeNodeName(i int) string { return fmt.Sprintf("node-%04d", i) }

// populate makes the pods already bound, and plays their controller itself: through
// Deployments and the scheduler they would take several times as long.
func (t *trial) populate(ctx context.Context, nodes int, labels map[string]string) error {
	for i := range nodes {
		if _, err := t.box.Cloud.Add(largeNode(i, labels)); err != nil {
			return err
		}
	}
	err := t.await(ctx, "the nodes to join", t.limit, func() bool {
		return countIf(t.history.nodes, func(_ string, n *nodeLife) bool { return !n.ready.IsZero() }) == nodes
	})
	if err != nil {
		return err
	}
	owner := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "owner"}}
	if err := t.box.Client.Create(ctx, owner); err != nil {
		return err
	}
	create := func(app, node string) error {
		_, err := t.client.CoreV1().Pods(owner.Namespace).Create(ctx, largePod(app, node, owner), metav1.CreateOptions{})
		return err
	}
	var creating errgroup.Group
	creating.SetLimit(8)
	for i := 0; i < nodes*largePodsPerNode && ctx.Err() == nil; i++ {
		creating.Go(func() error { return create(fmt.Sprint("app-", i/largeReplicas), largeNodeName(i%nodes)) })
	}
	if err := creating.Wait(); err != nil {
		return err
	}
	t.mu.Lock()
	t.recreate = func(app string) error { return create(app, "") }
	t.mu.Unlock()
	return t.await(ctx, "all pods to run", t.limit, func() bool {
		running := 0
		for _, count := range t.history.running {
			running += count
		}
		return running == nodes*largePodsPerNode
	})
}

func largeNode(i int, extra map[string]string) *corev1.Node {
	name, size := largeNodeName(i), newInstanceType(16, 32)
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{
			corev1.LabelHostname: name, corev1.LabelInstanceTypeStable: size.Name, corev1.LabelTopologyZone: largeZones[i%len(largeZones)],
			corev1.LabelArchStable: "amd64", corev1.LabelOSStable: "linux", providers.LabelCapacityType: providers.OnDemand,
		}},
		Status: corev1.NodeStatus{Allocatable: deployment{milliCPU: size.MilliCPU, mib: size.MiB}.requests()},
	}
	node.Status.Allocatable[corev1.ResourcePods] = *resource.NewQuantity(size.Pods, resource.DecimalSI)
	maps.Copy(node.Labels, extra)
	return node
}

func largePod(app, node string, owner *corev1.ConfigMap) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			GenerateName: app + "-", Labels: map[string]string{labelApp: app},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: owner.Name, UID: owner.UID, Controller: new(true)}},
		},
		Spec: corev1.PodSpec{NodeName: node, Containers: []corev1.Container{
			{Name: "main", Image: "none", Resources: corev1.ResourceRequirements{Requests: deployment{milliCPU: 250, mib: 512}.requests()}},
		}},
	}
}
