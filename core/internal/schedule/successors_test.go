package schedule_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/tenure-project/tenure/core/internal/schedule"
	fx "github.com/tenure-project/tenure/core/internal/schedule/fixture"
)

func roomsOfMoved(all ...runtime.Object) []string {
	c := fx.View(all...)
	return roomsOf(schedule.New(c, nil, nil).Place(schedule.Request{Pods: c.PodsOn("old")}))
}

func TestSuccessorIsMadeFromItsTemplate(t *testing.T) {
	set := func(partition int32, requests corev1.ResourceList, options ...fx.Option) runtime.Object {
		pod := fx.Pod("db", "db", requests, options...)
		return &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Name: "db"}, Spec: appsv1.StatefulSetSpec{
			Template:       corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec},
			UpdateStrategy: appsv1.StatefulSetUpdateStrategy{RollingUpdate: &appsv1.RollingUpdateStatefulSetStrategy{Partition: &partition}},
		}}
	}
	injected := func(pod *corev1.Pod) {
		pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: "proxy", Resources: corev1.ResourceRequirements{Requests: oneCPU}})
	}
	for name, test := range map[string]struct {
		template runtime.Object
		pod      []fx.Option
		room     string
	}{
		"the same":                {set(0, oneCPU), nil, "n1"},
		"resized down":            {set(0, fx.Size(2000, 1024)), nil, "n2"},
		"raised by admission":     {set(0, fx.Size(100, 100)), []fx.Option{injected}, "n2"},
		"resized, with a sidecar": {set(0, fx.Size(2000, 1024)), []fx.Option{injected}, "n3"},
		"a new selector":          {set(0, oneCPU, fx.Selecting(fx.Zone, "b")), nil, "n3"},
		"a node by name":          {set(0, oneCPU, fx.On("n2")), nil, "n2"},
		"a limit for the whole pod": {set(0, nil, func(pod *corev1.Pod) {
			pod.Spec.Resources = &corev1.ResourceRequirements{Limits: fx.Size(3000, 1024)}
		}), nil, "n3"},
		"held back by a partition": {set(1, fx.Size(2000, 1024)), nil, "n1"},
	} {
		pod := fx.Pod("db-0", "db", oneCPU, append(test.pod, fx.On("old"), fx.OwnedBy("StatefulSet", "db"))...)
		rooms := roomsOfMoved(fx.ReadyNode("old", "a", 4), fx.ReadyNode("n1", "a", 1), fx.ReadyNode("n2", "a", 2), fx.ReadyNode("n3", "b", 3), pod, test.template)
		assert.Equal(t, []string{test.room}, rooms, name)
	}
}

func TestLeftOverAttachmentCountsAgainstTheLimit(t *testing.T) {
	data, stale := fx.Claim("data"), fx.Claim("stale")
	left := fx.Bind(stale, "disk")
	all := []runtime.Object{
		fx.ReadyNode("old", "a", 4), fx.ReadyNode("n1", "a", 4), fx.Bind(data, "disk"), data, left, fx.Pod("db", "db", oneCPU, fx.On("old"), fx.Claiming("data")),
		&storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: "n1"}, Spec: storagev1.CSINodeSpec{
			Drivers: []storagev1.CSINodeDriver{{Name: "disk", Allocatable: &storagev1.VolumeNodeResources{Count: new(int32(1))}}},
		}},
	}
	assert.Equal(t, []string{"n1"}, roomsOfMoved(all...))
	assert.Empty(t, roomsOfMoved(append(all, &storagev1.VolumeAttachment{ObjectMeta: metav1.ObjectMeta{Name: "left"}, Spec: storagev1.VolumeAttachmentSpec{
		Attacher: "disk", NodeName: "n1", Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: &left.Name},
	}})...))
}
