package promise

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/simulator/agenda"
	"github.com/tenure-project/tenure/core/internal/simulator/apiserver"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/plugins"
	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/sim"
	"github.com/tenure-project/tenure/sdk"
)

// stage plays both a cluster and its controller. It has the nodes a to d, and a pod of web on a.
type stage struct {
	*Checker
	controller, made int
}

func newStage() *stage {
	clock := agenda.New(time.Date(2026, time.March, 2, 0, 0, 0, 0, time.UTC))
	s := &stage{Checker: New(apiserver.New(clock.Now), clock, func(string) []providers.Offering { return nil }), controller: 1}
	s.api.Pools.Put(&v1alpha1.TenurePool{ObjectMeta: metav1.ObjectMeta{Name: "pool"}})
	s.api.Deployments.Put(&appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: "web"}})
	for _, name := range []string{"a", "b", "c", "d"} {
		s.addNode(name, "")
	}
	s.addPod("web", "a")
	s.wait(time.Minute)
	return s
}

func (s *stage) wait(length time.Duration) {
	for until, more := s.now().Add(length), true; more; {
		more = s.agenda.Advance(until)
	}
}

func (s *stage) asTenure(write func()) {
	s.api.Caller = &apiserver.Caller{Controller: s.controller, DecidedAt: s.now(), Horizon: s.now()}
	write()
	s.api.Caller = nil
}

// addNode takes the pool that launched the node, if one did.
func (s *stage) addNode(name, launchedBy string) {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{v1alpha1.LabelPool: "pool"}}, Spec: corev1.NodeSpec{ProviderID: name}}
	s.NoticeMachine(sim.Machine{Instance: providers.Instance{ID: name, State: providers.Running}, Node: node, Pool: launchedBy})
	s.api.Nodes.Put(node)
	s.asTenure(func() {
		s.api.Tenures.Put(&v1alpha1.Tenure{
			ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1alpha1.TenureSpec{Pool: "pool"},
			Status: v1alpha1.TenureStatus{Phase: v1alpha1.Active, ProviderID: name, NodeName: name},
		})
	})
}

func (s *stage) addPod(workload, node string) *corev1.Pod {
	s.made++
	return s.api.Pods.Put(&corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(workload, s.made), OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: workload, Controller: new(true)}}},
		Spec: corev1.PodSpec{NodeName: node, Containers: []corev1.Container{
			{Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1")}}},
		}},
		Status: corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}},
	})
}

func (s *stage) retire(node string, reason v1alpha1.Reason, drain func()) {
	enter := func(phase v1alpha1.Phase) {
		s.asTenure(func() {
			s.api.Tenures.Edit(s.api.Tenures.Named(node), func(t *v1alpha1.Tenure) { t.Status.Phase, t.Status.Reason = phase, reason })
		})
	}
	enter(v1alpha1.Draining)
	drain()
	enter(v1alpha1.Retired)
	s.wait(time.Second)
}

func (s *stage) remove(node string) { s.retire(node, v1alpha1.Empty, func() {}) }

// evict moves web's pod, and makes no successor if there is no node for one.
func (s *stage) evict(from, to string, reason v1alpha1.Reason) {
	s.retire(from, reason, func() {
		s.asTenure(func() { s.api.Pods.Remove(s.api.PodsOn(from)[0]) })
		if to != "" {
			s.addPod("web", to)
		}
	})
}

func (s *stage) move(from, to string) { s.evict(from, to, v1alpha1.Underutilized) }

func (s *stage) restart(from, to string) {
	s.retire(from, v1alpha1.Underutilized, func() {
		s.asTenure(func() {
			s.api.Deployments.Edit(s.api.Deployments.Get(view.Key{Name: "web"}), func(d *appsv1.Deployment) {
				d.Spec.Template.Annotations = map[string]string{v1alpha1.AnnotationMovedFrom: from}
			})
		})
		s.addPod("web", to)
		s.wait(time.Second)
		s.api.Pods.Remove(s.api.PodsOn(from)[0])
	})
}

func (s *stage) say(node string, verdict sdk.CandidateVerdict) {
	s.Answered(s.controller, plugins.Info{Name: plugins.Builtin}, sdk.HookCandidate, node, Answer{Candidate: []sdk.CandidateVerdict{verdict}})
}

func (s *stage) keepFor(node string, length time.Duration) {
	s.say(node, sdk.CandidateVerdict{NotBefore: s.now().Add(length).Unix()})
	s.wait(length)
}

func (s *stage) editPool(edit func(*v1alpha1.PoolSpec)) {
	s.api.Pools.Edit(s.api.Pools.Named("pool"), func(p *v1alpha1.TenurePool) { p.Generation++; edit(&p.Spec) })
}

// lull has load rise, fall for that long, rise again and fall.
func (s *stage) lull(length time.Duration) {
	s.api.Pods.Remove(s.addPod("burst", "d"))
	s.wait(length)
	s.api.Pods.Remove(s.addPod("burst", "d"))
}

func (s *stage) broken() (subjects []string) {
	for _, v := range s.Violations() {
		if v.Promise == Rest {
			subjects = append(subjects, v.Subject)
		}
	}
	return subjects
}

func TestNoPodMovesTwiceUnderConstantLoad(t *testing.T) {
	for name, test := range map[string]struct {
		between func(*stage)
		broken  bool
	}{
		"nothing":                      {func(*stage) {}, true},
		"a new controller":             {func(s *stage) { s.Hindered(time.Minute); s.controller++ }, true},
		"a launch":                     {func(s *stage) { s.addNode("e", "pool") }, true},
		"an empty node goes":           {func(s *stage) { s.remove("d") }, true},
		"a hold is put off":            {func(s *stage) { s.keepFor("b", time.Minute); s.keepFor("b", time.Minute) }, true},
		"a pod comes":                  {func(s *stage) { s.addPod("web", "d") }, false},
		"someone adds a node":          {func(s *stage) { s.addNode("e", "") }, false},
		"the pool is edited":           {func(s *stage) { s.editPool(func(*v1alpha1.PoolSpec) {}) }, false},
		"a node expires":               {func(s *stage) { s.retire("d", v1alpha1.Expired, func() {}) }, false},
		"a policy lifts its hold":      {func(s *stage) { s.say("d", sdk.CandidateVerdict{Hold: true}); s.say("d", sdk.CandidateVerdict{}) }, false},
		"the cloud runs out of a type": {func(s *stage) { s.CloudChanged(time.Minute) }, false},
	} {
		for how, move := range map[string]func(*stage, string, string){"evicted": (*stage).move, "restarted": (*stage).restart} {
			t.Run(name+"/"+how, func(t *testing.T) {
				s := newStage()
				move(s, "a", "b")
				assert.Empty(t, s.broken())
				test.between(s)
				s.wait(90 * time.Minute)
				move(s, "b", "c")
				assert.Equal(t, test.broken, len(s.broken()) > 0)
			})
		}
	}
}

func TestAScaleUpIsNoSuccessorOfAPodThatNeededNone(t *testing.T) {
	s := newStage()
	s.move("a", "")
	s.wait(time.Hour)
	s.addPod("web", "b")
	s.move("b", "c")
	assert.Empty(t, s.broken())
}

func TestConsolidationComesToRest(t *testing.T) {
	for name, test := range map[string]struct {
		first func(*stage)
		// left is about how long consolidation may still start something after that.
		left time.Duration
	}{
		"nothing":                   {func(*stage) {}, 2 * time.Hour},
		"its own move":              {func(s *stage) { s.wait(time.Hour); s.restart("a", "b") }, time.Hour},
		"a new controller":          {func(s *stage) { s.wait(time.Hour); s.Hindered(0); s.controller++ }, time.Hour},
		"a change of load":          {func(s *stage) { s.wait(time.Hour); s.addPod("web", "b") }, 2 * time.Hour},
		"minTTL":                    {func(s *stage) { s.keepFor("b", 5*time.Hour) }, 2 * time.Hour},
		"a slow drain":              {func(s *stage) { s.retire("b", v1alpha1.Underutilized, func() { s.wait(5 * time.Hour) }) }, 2 * time.Hour},
		"a controller that is down": {func(s *stage) { s.Hindered(5 * time.Hour); s.wait(5 * time.Hour) }, 2 * time.Hour},
		"a lull":                    {func(s *stage) { s.lull(6 * time.Hour); s.lull(time.Hour) }, 14 * time.Hour},
		"a fall that has lasted": {func(s *stage) {
			s.api.Pods.Remove(s.addPod("burst", "d"))
			s.wait(6 * time.Hour)
			s.api.Pods.Remove(s.api.PodsOn("a")[0])
		}, 2 * time.Hour},
		"a peak, and another rise": {func(s *stage) {
			burst := s.addPod("burst", "d")
			s.wait(3 * time.Hour)
			s.api.Pods.Remove(burst)
			s.addPod("burst", "b")
		}, 8 * time.Hour},
		"a window": {func(s *stage) {
			s.editPool(func(p *v1alpha1.PoolSpec) { p.Consolidation.StabilizationWindow = "3h" })
		}, 5 * time.Hour},
		"a budget that is closed until 4": {func(s *stage) {
			s.editPool(func(p *v1alpha1.PoolSpec) {
				p.Budgets = []v1alpha1.Budget{{Nodes: new(intstr.FromInt32(0)), Schedule: "0 0 * * *", Duration: "4h"}}
			})
		}, 6 * time.Hour},
		"a loop of launches, of which only the first excuses": {func(s *stage) {
			for _, name := range []string{"e", "f"} {
				s.addNode(name, "pool")
				s.keepFor(name, time.Hour)
				s.remove(name)
			}
		}, time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage()
			test.first(s)
			s.wait(test.left - 5*time.Minute)
			s.remove("c")
			s.wait(20 * time.Minute)
			s.remove("d")
			assert.Equal(t, []string{"d"}, s.broken())
		})
	}
}
