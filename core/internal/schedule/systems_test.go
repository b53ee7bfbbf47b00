package schedule_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/tenure-project/tenure/core/internal/schedule"
	fx "github.com/tenure-project/tenure/core/internal/schedule/fixture"
	"github.com/tenure-project/tenure/core/internal/view"
)

func nodeOfSystem(name, system string, cpus int64) *corev1.Node {
	node := fx.ReadyNode(name, "a", cpus)
	if system != "" {
		node.Labels[corev1.LabelOSStable] = system
	}
	return node
}

func onLinux(pod *corev1.Pod) { pod.Spec.OS = &corev1.PodOS{Name: corev1.Linux} }

func TestSuccessorKeepsItsOperatingSystem(t *testing.T) {
	for _, test := range []struct {
		from, to string
		fits     bool
	}{
		{"linux", "linux", true}, {"linux", "windows", false}, {"windows", "linux", false}, {"", "windows", true}, {"windows", "", true},
	} {
		c := fx.View(nodeOfSystem("old", test.from, 1), nodeOfSystem("new", test.to, 4), fx.Pod("web", "web", oneCPU, fx.On("old")))
		pod := c.PodsOn("old")[0]
		for _, moved := range []*view.Pod{pod, c.Successor(pod)} {
			assert.Equal(t, test.fits, len(roomsOf(schedule.New(c, nil, nil).Place(schedule.Request{Pods: []*view.Pod{moved}}))) > 0, test)
		}
		assert.Equal(t, test.fits, c.ForeignNodeFor(pod) == nil, test)
	}
}

func TestPendingPodsOperatingSystem(t *testing.T) {
	for name, test := range map[string]struct {
		pods []runtime.Object
		fits bool
	}{
		"unknown":          {[]runtime.Object{fx.Pod("new", "web", oneCPU)}, true},
		"stated":           {[]runtime.Object{fx.Pod("new", "web", oneCPU, onLinux)}, false},
		"as its replica's": {[]runtime.Object{fx.Pod("new", "web", oneCPU), fx.Pod("old", "web", oneCPU, fx.On("lin"))}, false},
	} {
		c := fx.View(append(test.pods, nodeOfSystem("lin", "linux", 0), nodeOfSystem("win", "windows", 4))...)
		pod := c.Pod(view.Key{Namespace: "default", Name: "new"})
		assert.Equal(t, test.fits, len(roomsOf(schedule.New(c, nil, nil).Place(schedule.Request{Pods: []*view.Pod{pod}}))) > 0, name)
		assert.Equal(t, "win", schedule.NewScheduler(c).Pick(pod), "kube-scheduler does not know: %s", name)
	}
}

func TestTaintOrSelectorKeepsPodsFromAForeignNode(t *testing.T) {
	windows := nodeOfSystem("win", "windows", 4)
	c := fx.View(nodeOfSystem("lin", "linux", 4), windows,
		fx.Pod("a", "a", oneCPU, fx.On("lin"), onLinux), fx.Pod("b", "b", oneCPU, fx.On("lin"), fx.Selecting(corev1.LabelOSStable, "linux")))
	stating, selecting := c.PodsOn("lin")[0], c.PodsOn("lin")[1]
	assert.Equal(t, c.Node("win"), c.ForeignNodeFor(stating))
	assert.Nil(t, c.ForeignNodeFor(selecting))
	windows.Spec.Taints = []corev1.Taint{{Key: "os", Effect: corev1.TaintEffectNoSchedule}}
	fx.Set(c, windows)
	assert.Nil(t, c.ForeignNodeFor(stating))
}
