package harness

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/providers/sim"
)

// script writes a record by hand. It starts with the node "old" draining, with
// an hour to go, its pod "web", and the idle node "new".
type script struct {
	record
	latest map[string]client.Object
}

func newScript() *script {
	s := &script{latest: map[string]client.Object{}}
	s.end = time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)
	s.put(&v1alpha1.TenurePool{ObjectMeta: metav1.ObjectMeta{Name: "pool"}})
	for _, name := range []string{"old", "new"} {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.NodeSpec{ProviderID: name, Unschedulable: name == "old"}}
		node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
		s.put(node)
		s.put(&v1alpha1.Tenure{
			ObjectMeta: metav1.ObjectMeta{Name: "of-" + name, UID: "uid"},
			Spec:       v1alpha1.TenureSpec{Pool: "pool"},
			Status:     v1alpha1.TenureStatus{NodeName: name, ProviderID: name, Phase: v1alpha1.Active},
		})
		machine := sim.Machine{Node: node}
		machine.ID = name
		s.machines = append(s.machines, machine)
	}
	s.put(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "web"}, Spec: corev1.PodSpec{NodeName: "old", TerminationGracePeriodSeconds: new(int64(30))}})
	edit(s, "of-old", func(t *v1alpha1.Tenure) {
		t.Status.Phase, t.Status.Mode, t.Status.Deadline = v1alpha1.Draining, v1alpha1.Eventual, &metav1.Time{Time: s.end.Add(time.Hour)}
	})
	return s
}

func (s *script) put(object client.Object) {
	s.end = s.end.Add(time.Second)
	s.events = append(s.events, event{seen: s.end, old: s.latest[object.GetName()], new: object})
	s.latest[object.GetName()] = object
}

func edit[T client.Object](s *script, name string, change func(T)) {
	object := s.latest[name].DeepCopyObject().(T)
	change(object)
	s.put(object)
}

func (s *script) request(verb, resource, subresource, name string) {
	r := Request{At: s.end, Verb: verb}
	r.Object.Resource, r.Object.Subresource, r.Object.Name, r.Response.Code = resource, subresource, name, 200
	s.requests = append(s.requests, r)
}

func (s *script) remove(verb, subresource string) {
	s.request(verb, "pods", subresource, "web")
	edit(s, "web", func(pod *corev1.Pod) { pod.DeletionTimestamp = &metav1.Time{Time: s.end} })
}

func (s *script) evict() { s.remove("create", "eviction") }

// restart restarts the Deployment of the pod "web".
func (s *script) restart() {
	if s.latest["app"] == nil {
		s.put(&appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: "app"}, Spec: appsv1.DeploymentSpec{Selector: &metav1.LabelSelector{}}})
	}
	edit(s, "app", func(d *appsv1.Deployment) {
		d.Spec.Template.Annotations = map[string]string{v1alpha1.AnnotationMovedFrom: s.end.String()}
	})
}

func (s *script) storeAndRestart() {
	edit(s, "of-old", func(t *v1alpha1.Tenure) { t.Status.Restarts = []v1alpha1.RestartRecord{{Name: "web"}} })
	s.restart()
}

func (s *script) enter(tenure string, phase v1alpha1.Phase) {
	edit(s, tenure, func(t *v1alpha1.Tenure) { t.Status.Phase = phase })
}

func (s *script) call(name string, change func(*sim.Machine)) {
	change(&s.machines[0])
	s.events = append(s.events, event{seen: s.end, call: name, machine: s.machines[0]})
}

func (s *script) terminate() {
	s.enter("of-old", v1alpha1.Terminating)
	s.call(callTerminate, func(m *sim.Machine) { m.Terminations, m.GoneAt = 1, s.end.Add(time.Minute) })
}

func TestSoundRetirementBreaksNoPromise(t *testing.T) {
	s := newScript()
	s.evict()
	s.terminate()
	s.end = s.end.Add(time.Minute)
	s.request("delete", "nodes", "", "old")
	assert.Empty(t, append(s.brokenPromises(), s.leftovers()...))
}

func TestSoundRestartBreaksNoPromise(t *testing.T) {
	s := newScript()
	s.storeAndRestart()
	edit(s, "web", func(pod *corev1.Pod) { pod.DeletionTimestamp = &metav1.Time{Time: s.end} })
	s.terminate()
	assert.Empty(t, s.brokenPromises())
}

func TestEachBrokenPromiseIsCaught(t *testing.T) {
	for name, test := range map[string]struct {
		promise int
		play    func(*script)
	}{
		"a second start":  {1, func(s *script) { s.enter("of-new", v1alpha1.Replacing) }},
		"an early delete": {2, func(s *script) { s.remove("delete", "") }},
		"a pod left on":   {2, (*script).terminate},
		"a protected pod": {2, func(s *script) {
			edit(s, "web", func(pod *corev1.Pod) { pod.Annotations = map[string]string{v1alpha1.AnnotationDoNotDisrupt: "true"} })
			s.evict()
		}},
		"no room": {3, func(s *script) {
			edit(s, "new", func(node *corev1.Node) { node.Status.Conditions = nil })
			s.evict()
		}},
		"a restart with no room": {3, func(s *script) {
			edit(s, "new", func(node *corev1.Node) { node.Status.Conditions = nil })
			s.storeAndRestart()
		}},
		"a protected pod's restart": {2, func(s *script) {
			edit(s, "of-old", func(t *v1alpha1.Tenure) { t.Status.Phase, t.Status.Deadline = v1alpha1.Candidate, nil })
			edit(s, "web", func(pod *corev1.Pod) { pod.Annotations = map[string]string{v1alpha1.AnnotationDoNotDisrupt: "true"} })
			s.storeAndRestart()
		}},
		"an unrecorded restart": {8, (*script).restart},
		"a second restart": {11, func(s *script) {
			s.storeAndRestart()
			s.restart()
		}},
		"an eviction during a restart": {11, func(s *script) {
			s.storeAndRestart()
			s.evict()
		}},
		"a missed deadline": {4, func(s *script) { s.end = s.end.Add(2 * time.Hour) }},
		"an attached volume": {5, func(s *script) {
			s.put(&storagev1.VolumeAttachment{Spec: storagev1.VolumeAttachmentSpec{NodeName: "old"}})
			s.evict()
			s.terminate()
		}},
		"a Node deleted early": {6, func(s *script) {
			s.evict()
			s.terminate()
			s.request("delete", "nodes", "", "old")
		}},
		"an unrecorded reboot": {7, func(s *script) { s.call(callReboot, func(m *sim.Machine) { m.Reboots++ }) }},
		"an unrecorded launch": {7, func(s *script) { s.call(callLaunch, func(m *sim.Machine) { m.Token = "other" }) }},
		"a leak": {7, func(s *script) {
			leak := sim.Machine{Node: &corev1.Node{}}
			leak.ID, leak.Token = "leak", "uid"
			s.machines = append(s.machines, leak)
		}},
		"a moved deadline": {8, func(s *script) {
			edit(s, "of-old", func(t *v1alpha1.Tenure) { t.Status.Deadline.Time = t.Status.Deadline.Add(time.Second) })
		}},
		"an unrecorded termination": {9, func(s *script) {
			s.evict()
			s.call(callTerminate, func(m *sim.Machine) { m.Terminations++ })
		}},
		"a taint left behind": {10, func(s *script) {
			edit(s, "new", func(node *corev1.Node) { node.Spec.Taints = []corev1.Taint{{Key: v1alpha1.TaintRetiring}} })
		}},
	} {
		s := newScript()
		test.play(s)
		if broken := append(s.brokenPromises(), s.leftovers()...); assert.Len(t, broken, 1, name) {
			assert.Contains(t, broken[0], fmt.Sprintf("promise %d ", test.promise), name)
		}
	}
}
