package simulator

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/reads"
	"github.com/tenure-project/tenure/core/internal/simulator/apiserver"
	"github.com/tenure-project/tenure/core/internal/simulator/report"
	"github.com/tenure-project/tenure/core/internal/simulator/scenario"
	"github.com/tenure-project/tenure/internal/duration"
)

// plan puts an event on the agenda.
func (s *simulation) plan(event *scenario.Event, at time.Time) {
	s.noteActivity(at)
	s.agenda.At(at, func() {
		if s.lapsed(event) {
			return
		}
		if event.Every > 0 {
			s.plan(event, at.Add(time.Duration(event.Every)))
		}
		if event.When == "" {
			s.runEvent(event, nil)
		} else if !slices.Contains(s.awaiting, event) {
			s.awaiting = append(s.awaiting, event)
		}
	})
}

func (s *simulation) lapsed(event *scenario.Event) bool {
	start, _ := s.scenario.Span()
	return event.Until > 0 && s.agenda.Now().Sub(start) >= time.Duration(event.Until)
}

// trigger sets off the events that wait for a change of phase.
func (s *simulation) trigger(change apiserver.Change) {
	before, after := apiserver.Sides[*v1alpha1.Tenure](change)
	if after == nil || before != nil && before.Status.Phase == after.Status.Phase {
		return
	}
	s.awaiting = slices.DeleteFunc(s.awaiting, func(event *scenario.Event) bool {
		if event.When == after.Status.Phase && !s.lapsed(event) {
			s.agenda.After(time.Duration(event.Delay), func() { s.runEvent(event, after) })
		}
		return event.When == after.Status.Phase
	})
}

// runEvent carries an event out. cause is the Tenure whose change of phase set it off, if one did.
func (s *simulation) runEvent(event *scenario.Event, cause *v1alpha1.Tenure) {
	name, verb := event.Verb()
	lasting := time.Duration(event.For)
	s.noteActivity(s.agenda.Now().Add(lasting))
	record := func(entry report.Entry, undo func()) {
		s.recorder.Reach("event " + name)
		entry.What = report.Event
		if lasting > 0 {
			entry.Why += ", for " + duration.Format(lasting)
		}
		s.recorder.Add(entry)
		if lasting > 0 && undo != nil {
			s.agenda.After(lasting, func() { undo(); s.cluster.SyncCloud() })
		}
	}
	if targeted, ok := verb.(interface{ Target() scenario.Nodes }); ok {
		nodes := s.pick(targeted.Target(), cause)
		if len(nodes) == 0 {
			s.recorder.Warn(fmt.Sprintf("the event %s at %s found no node", name, event.At))
		}
		for _, node := range nodes {
			why, undo := s.applyToNode(node, verb)
			record(report.Entry{Node: node.Name, Why: why}, undo)
		}
	} else if why, undo := s.trouble(verb, lasting); why != "" {
		record(report.Entry{Why: why}, undo)
	} else {
		record(s.alter(verb, lasting))
	}
	s.cluster.SyncCloud()
}

func (s *simulation) pick(target scenario.Nodes, cause *v1alpha1.Tenure) []*corev1.Node {
	pool, _ := s.scenario.Pool(target.Pool)
	selector, _ := metav1.LabelSelectorAsSelector(pool.Object().Spec.NodeSelector) // The pool is valid, if it is used.
	labelled, _ := labels.Parse(target.Selector)                                   // The scenario is valid.
	return slices.DeleteFunc(s.api.Nodes.List(), func(node *corev1.Node) bool {
		if !labelled.Matches(labels.Set(node.Labels)) {
			return true
		}
		if target == (scenario.Nodes{}) {
			return node.Spec.ProviderID != cause.Status.ProviderID
		}
		if target.Pool != "" && node.Labels[v1alpha1.LabelPool] != target.Pool && !selector.Matches(labels.Set(node.Labels)) {
			return true
		}
		return !scenario.Matches(cmp.Or(target.Node, "*"), node.Name) || target.Zone != "" && node.Labels[corev1.LabelTopologyZone] != target.Zone
	})
}

// alter changes a workload, a pool or the cloud.
func (s *simulation) alter(verb scenario.Verb, lasting time.Duration) (report.Entry, func()) {
	switch v := verb.(type) {
	case *scenario.Scale:
		undo, found := s.cluster.Scale(*v)
		if !found {
			s.recorder.Warn(fmt.Sprintf("the event scale found no workload %q: give its namespace and name", v.Workload))
		}
		return report.Entry{Why: fmt.Sprintf("%s is scaled to %d", v.Workload, *v.Replicas)}, undo
	case *scenario.Object:
		return s.applyObject(reads.Object(*v), "applies", lasting)
	case *scenario.DeleteObject:
		return s.applyObject(reads.Object{APIVersion: v.APIVersion, Kind: v.Kind, Namespace: v.Namespace, Name: v.Name}, "deletes", lasting)
	case *scenario.Read:
		return s.stateRead(reads.Statement(*v), lasting)
	case *scenario.NodeGroup:
		s.err = cmp.Or(s.err, s.cluster.AddNodes(*v, s.market.offerings))
		return report.Entry{Why: "someone adds " + strings.Join(v.Names(), ", ")}, nil
	case *scenario.BadImage:
		why := "each new machine will report " + describe(v.Fault)
		if v.NoDrivers {
			why = "each new machine will publish no ResourceSlices"
		} else if v.After > 0 {
			why += fmt.Sprintf(" %s after it joins", v.After)
		}
		return report.Entry{Pool: v.Pool, Why: why}, s.cluster.UseBadImage(*v)
	case *scenario.AgentDown:
		s.checker.AgentDown(v.Name)
		return report.Entry{Why: "the agent " + v.Name + " serves no further node"}, s.cluster.StopAgent(v.Name)
	case *scenario.CloudFault:
		fault := v.Fault()
		if lasting > 0 {
			fault.Until = s.agenda.Now().Add(lasting)
		}
		s.err = cmp.Or(s.err, s.cluster.Cloud.Inject(fault))
		s.checker.CloudChanged(lasting)
		s.recorder.Reach("cloud " + string(v.Kind))
		return report.Entry{Pool: v.Pool, Why: strings.Join(strings.Fields(fmt.Sprint("the cloud has a fault: ", v.Kind, " ", v.Call, " ", v.CapacityType, " ", v.InstanceType, " ", v.Zone)), " ")}, nil
	case *scenario.ZonalShift:
		return s.shiftAway(v.Zone, lasting)
	case *scenario.Pause:
		return s.pause(*v), func() { s.resume(scenario.Resume{Pool: v.Pool, All: v.All}) }
	case *scenario.Resume:
		return s.resume(*v), nil
	case *scenario.PoolPatch:
		return s.patchPool(v)
	case *scenario.DeletePool:
		return s.deletePool(v)
	}
	panic(fmt.Sprintf("the simulator lacks the event %T", verb))
}

func (s *simulation) editPool(name string, edit func(*v1alpha1.TenurePool)) {
	if pool := s.api.Pools.Named(name); pool != nil {
		s.api.Pools.Edit(pool, func(p *v1alpha1.TenurePool) {
			if edit(p); !reflect.DeepEqual(p.Spec, pool.Spec) {
				p.Generation++
			}
		})
	}
}

func (s *simulation) patchPool(patch *scenario.PoolPatch) (report.Entry, func()) {
	pool, _ := s.scenario.Pool(patch.Name)
	flatten := func(object *v1alpha1.TenurePool) scenario.Pool {
		flat := scenario.PoolOf(object)
		flat.Group = s.cluster.Bounds(pool.Name)
		return flat
	}
	apply := func(patch scenario.PoolPatch) {
		s.editPool(pool.Name, func(p *v1alpha1.TenurePool) {
			changed, err := patch.ApplyTo(flatten(p))
			s.err = cmp.Or(s.err, err)
			p.Labels, p.Annotations, p.Spec = changed.Labels, changed.Annotations, changed.Object().Spec
			s.cluster.SetBounds(pool.Name, changed.Group)
		})
	}
	entry := report.Entry{Pool: pool.Name, Why: "the pool is edited: " + patch.Fields()}
	before := s.api.Pools.Named(pool.Name)
	if before == nil {
		return entry, nil
	}
	original := flatten(before)
	apply(*patch)
	reverse, err := scenario.PatchBetween(flatten(s.api.Pools.Named(pool.Name)), original)
	s.err = cmp.Or(s.err, err)
	return entry, func() { apply(reverse) }
}

func (s *simulation) deletePool(verb *scenario.DeletePool) (report.Entry, func()) {
	pool, _ := s.scenario.Pool(verb.Pool)
	entry, before := report.Entry{Pool: pool.Name, Why: "the pool is deleted"}, s.api.Pools.Named(pool.Name)
	if before == nil {
		return entry, nil
	}
	s.api.Pools.Remove(before)
	return entry, func() {
		again := pool.Object()
		again.Generation = 1
		s.api.Pools.Put(again)
	}
}
