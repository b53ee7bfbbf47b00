package schedule_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/tenure-project/tenure/core/internal/schedule"
	fx "github.com/tenure-project/tenure/core/internal/schedule/fixture"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/providers"
)

const (
	gpuDriver = "gpu.example.com"
	servedGPU = corev1.ResourceName("example.com/gpu")
)

var gpuClass = &resourcev1.DeviceClass{ObjectMeta: metav1.ObjectMeta{Name: "gpu"}, Spec: resourcev1.DeviceClassSpec{
	Selectors: selecting(`device.driver == "gpu.example.com"`), ExtendedResourceName: new(string(servedGPU)),
}}

func selecting(expressions ...string) (selectors []resourcev1.DeviceSelector) {
	for _, expression := range expressions {
		selectors = append(selectors, resourcev1.DeviceSelector{CEL: &resourcev1.CELDeviceSelector{Expression: expression}})
	}
	return selectors
}

// gpuOfferings have 0, 1 and 4 devices, the last at a discount. stated says whether the provider tells of them.
func gpuOfferings(stated bool) []providers.Offering {
	all := slices.Concat(fx.Offerings("plain", fx.Size(16000, 65536), 0.2, "a"), fx.Offerings("one", fx.Size(4000, 16384), 1, "a"), fx.Offerings("four", fx.Size(16000, 65536), 3.5, "a"))
	if stated {
		all[1].Devices, all[2].Devices = gpus(1), gpus(4)
	}
	return all
}

func gpus(count int) []providers.Devices {
	return []providers.Devices{{Driver: gpuDriver, Count: count}}
}

// gpuNode is one of the type "four", with so many devices, each with a serial number.
func gpuNode(name string, count int) []runtime.Object {
	slice := providers.Slices(name, gpus(count))[0]
	for i := range slice.Spec.Devices {
		slice.Spec.Devices[i].Attributes = map[resourcev1.QualifiedName]resourcev1.DeviceAttribute{"serial": {StringValue: new(fmt.Sprint(name, i))}, "model": {StringValue: new("big")}}
	}
	return []runtime.Object{fx.NodeOf(name, gpuOfferings(false)[2]), slice}
}

func dead(node []runtime.Object) []runtime.Object {
	node[0].(*corev1.Node).Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionUnknown}}
	return node
}

func partitioned(node []runtime.Object) []runtime.Object {
	for _, device := range node[1].(*resourcev1.ResourceSlice).Spec.Devices {
		device.Attributes["model"] = resourcev1.DeviceAttribute{StringValue: new("seventh")}
		device.Attributes["profile"] = resourcev1.DeviceAttribute{StringValue: new("1g")}
	}
	return node
}

// remote lets every node reach this one's devices, and those of the claim.
func remote(node []runtime.Object, claim *resourcev1.ResourceClaim) []runtime.Object {
	slice := node[1].(*resourcev1.ResourceSlice)
	slice.Spec.NodeName, slice.Spec.AllNodes, claim.Status.Allocation.NodeSelector = nil, new(true), nil
	return append(node, claim)
}

func gpuSpec(count int64, expressions ...string) resourcev1.ResourceClaimSpec {
	exactly := &resourcev1.ExactDeviceRequest{DeviceClassName: "gpu", Count: count, Selectors: selecting(expressions...)}
	return resourcev1.ResourceClaimSpec{Devices: resourcev1.DeviceClaim{Requests: []resourcev1.DeviceRequest{{Name: "r", Exactly: exactly}}}}
}

func gpuTemplate(name string, count int64, expressions ...string) *resourcev1.ResourceClaimTemplate {
	return &resourcev1.ResourceClaimTemplate{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: resourcev1.ResourceClaimTemplateSpec{Spec: gpuSpec(count, expressions...)}}
}

// heldClaim has the node's first devices, for these pods.
func heldClaim(name, node string, count int, users ...string) *resourcev1.ResourceClaim {
	allocation := &resourcev1.AllocationResult{NodeSelector: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
		MatchFields: []corev1.NodeSelectorRequirement{{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{node}}},
	}}}}
	for i := range count {
		allocation.Devices.Results = append(allocation.Devices.Results, resourcev1.DeviceRequestAllocationResult{Driver: gpuDriver, Pool: node + "-0", Device: fmt.Sprint("device-", i)})
	}
	claim := &resourcev1.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: gpuSpec(int64(count)), Status: resourcev1.ResourceClaimStatus{Allocation: allocation}}
	for _, user := range users {
		claim.Status.ReservedFor = append(claim.Status.ReservedFor, resourcev1.ResourceClaimConsumerReference{Resource: "pods", Name: user})
	}
	return claim
}

// fromTemplate gives a pod a claim, which has the pod's name once it is made.
func fromTemplate(template string) fx.Option {
	return func(pod *corev1.Pod) {
		pod.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu", ResourceClaimTemplateName: &template}}
		pod.Status.ResourceClaimStatuses = []corev1.PodResourceClaimStatus{{Name: "gpu", ResourceClaimName: &pod.Name}}
	}
}

func byName(claim string) fx.Option {
	return func(pod *corev1.Pod) {
		pod.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu", ResourceClaimName: &claim}}
	}
}

func objects(each ...runtime.Object) []runtime.Object { return each }

// outline has the type of each launch with its number of pods, and the number on each node.
func outline(out *schedule.Outcome) (lines []string) {
	counts := map[string]int{}
	for _, placement := range out.Placed {
		counts[placement.Room]++
	}
	for _, launch := range out.Launches {
		kind := "copy"
		if len(launch.Offerings) > 0 {
			kind = launch.Offerings[0].InstanceType
		}
		lines = append(lines, fmt.Sprint("new ", kind, ": ", counts[launch.Name]))
		delete(counts, launch.Name)
	}
	for node, count := range counts {
		lines = append(lines, fmt.Sprint(node, ": ", count))
	}
	slices.Sort(lines)
	return lines
}

func TestPodsWithClaimsGetDevices(t *testing.T) {
	small, serial := fx.Size(100, 128), `device.attributes["gpu.example.com"].serial == "n0"`
	full := func(node string) []runtime.Object { return append(gpuNode(node, 4), heldClaim("full-"+node, node, 4)) }
	hard := gpuTemplate("t", 20)
	hard.Spec.Spec.Devices.Requests = append(hard.Spec.Spec.Devices.Requests, gpuSpec(1, "false").Devices.Requests...)
	hard.Spec.Spec.Devices.Requests[1].Name = "never"
	for name, test := range map[string]struct {
		objects []runtime.Object
		stated  bool
		// from names the node whose pods move. Otherwise the pending pods are placed.
		from     string
		like     bool
		want     []string
		unplaced string
		cause    schedule.Cause
	}{
		"replicas are packed by devices": {
			objects: append(fx.Pods(9, "a", small, fromTemplate("t")), gpuTemplate("t", 1)), stated: true, want: []string{"new four: 4", "new four: 4", "new one: 1"},
		},
		"different claims share a node, and no device": {
			objects: slices.Concat(fx.Pods(2, "a", small, fromTemplate("1")), fx.Pods(2, "b", small, fromTemplate("3")), objects(gpuTemplate("1", 1), gpuTemplate("3", 3))),
			stated:  true, want: []string{"new four: 2", "new four: 2"},
		},
		"an extended resource and a claim draw on the same devices": {
			objects: slices.Concat(gpuNode("n", 4), fx.Pods(3, "a", fx.With(small, servedGPU, 1)), fx.Pods(1, "b", small, fromTemplate("t")), objects(gpuTemplate("t", 2))),
			want:    []string{"n: 3", "new four: 1"},
		},
		"a type is known by a live node": {
			objects: slices.Concat(full("n"), fx.Pods(1, "a", small, fromTemplate("t")), objects(gpuTemplate("t", 1, `device.attributes["gpu.example.com"].model == "big"`))),
			want:    []string{"new four: 1"},
		},
		"a serial number is not copied": {
			objects:  slices.Concat(full("m"), full("n"), fx.Pods(1, "a", small, fromTemplate("t")), fx.Pods(1, "b", small, fromTemplate("u")), objects(gpuTemplate("t", 1, serial), gpuTemplate("u", 1, `device.attributes["gpu.example.com"].serial == "m0"`))),
			unplaced: "no new node is known to have the devices",
		},
		"a successor gets a new allocation": {
			objects: slices.Concat(gpuNode("n", 4), gpuNode("o", 4), fx.Pods(1, "a", small, fromTemplate("t"), fx.On("n")), objects(gpuTemplate("t", 2), heldClaim("a-0", "n", 2, "a-0"))),
			from:    "n", want: []string{"o: 1"},
		},
		"a copy has the devices that the broken node has stopped showing": {
			objects: slices.Concat(gpuNode("n", 3), full("o"), fx.Pods(1, "a", small, fromTemplate("t"), fx.On("n")), objects(gpuTemplate("t", 4), heldClaim("a-0", "n", 4, "a-0"))),
			from:    "n", like: true, want: []string{"new copy: 1"},
		},
		"a broken node's own pool gets a launch with all of its devices": {
			objects: slices.Concat(gpuNode("n", 3), fx.Pods(1, "a", small, fromTemplate("t"), fx.On("n")), objects(gpuTemplate("t", 4), heldClaim("a-0", "n", 4, "a-0"))),
			from:    "n", want: []string{"new four: 1"},
		},
		"a dead node still shows what its type has": {
			objects: slices.Concat(dead(gpuNode("n", 4)), fx.Pods(1, "a", small, fromTemplate("t"), fx.On("n")), objects(gpuTemplate("t", 1), heldClaim("a-0", "n", 1, "a-0"))),
			from:    "n", want: []string{"new four: 1"},
		},
		"a node with partitions does not make the model of whole devices seem particular": {
			objects: slices.Concat(partitioned(gpuNode("a", 7)), gpuNode("n", 4), fx.Pods(1, "a", small, fromTemplate("t"), fx.On("n")),
				objects(gpuTemplate("t", 1, `device.attributes["gpu.example.com"].model == "big"`), heldClaim("a-0", "n", 1, "a-0"))),
			from: "n", like: true, want: []string{"new copy: 1"},
		},
		"a successor takes over the only device that all nodes reach": {
			objects: slices.Concat(remote(gpuNode("n", 1), heldClaim("a-0", "n", 1, "a-0")), fx.Pods(1, "a", small, fromTemplate("t"), fx.On("n")), objects(gpuTemplate("t", 1))),
			from:    "n", want: []string{"new plain: 1"},
		},
		"a dump without claims gives no guess for a served resource": {
			objects: slices.Concat(gpuNode("n", 4), gpuNode("o", 4), fx.Pods(1, "a", fx.With(small, servedGPU, 1), fx.On("n"), func(pod *corev1.Pod) {
				pod.Status.ExtendedResourceClaimStatus = &corev1.PodExtendedResourceClaimStatus{ResourceClaimName: "a-0"}
			})),
			from: "n", unplaced: "is not known", cause: schedule.Unmodelled,
		},
		"pods that share a claim move to one node, with space for them all": {
			objects: slices.Concat(gpuNode("n", 4), gpuNode("o", 4), fx.Pods(1, "b", fx.Size(12000, 1), fx.On("o")), fx.Pods(3, "a", fx.Size(3000, 1), byName("c"), fx.On("n")), objects(heldClaim("c", "n", 1, "a-0", "a-1", "a-2"))),
			stated:  true, from: "n", want: []string{"new four: 3"},
		},
		"a pod follows a claim that is in use, and gets no launch": {
			objects: slices.Concat(gpuNode("n", 4), fx.Pods(1, "b", fx.Size(16000, 1), byName("c"), fx.On("n")), fx.Pods(1, "a", small, byName("c")), objects(heldClaim("c", "n", 1, "b-0"))),
			stated:  true, unplaced: "no offering matches where its devices are",
		},
		"a rule taints devices": {
			objects: slices.Concat(gpuNode("n", 4), fx.Pods(1, "a", small, fromTemplate("t")), objects(gpuTemplate("t", 4), &resourcev1.DeviceTaintRule{Spec: resourcev1.DeviceTaintRuleSpec{
				DeviceSelector: &resourcev1.DeviceTaintSelector{Pool: new("n-0"), Device: new("device-2")}, Taint: resourcev1.DeviceTaint{Key: "broken", Effect: resourcev1.DeviceTaintEffectNoSchedule},
			}})),
			want: []string{"new four: 1"},
		},
		"a search with no end is cut off": {
			objects: slices.Concat(gpuNode("n", 64), fx.Pods(1, "a", small, fromTemplate("t")), objects(hard)), unplaced: "20000 steps", cause: schedule.Unmodelled,
		},
		"a selector that does not compile is named": {
			objects: slices.Concat(gpuNode("n", 4), fx.Pods(1, "a", small, fromTemplate("t")), objects(gpuTemplate("t", 1, "device.colour"))), unplaced: "cannot be allocated",
		},
		"a dump without claims gives no guess": {
			objects: slices.Concat(gpuNode("n", 4), gpuNode("o", 4), fx.Pods(1, "a", small, fromTemplate("t"), fx.On("n")), objects(gpuTemplate("t", 1))),
			from:    "n", unplaced: "is not known", cause: schedule.Unmodelled,
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := fx.View(append(test.objects, gpuClass)...)
			request := schedule.Request{Pods: c.UnboundPods(), Pools: []*schedule.Pool{poolOf(gpuOfferings(test.stated))}}
			if test.from != "" {
				request.Pods = c.PodsOn(test.from)
			}
			if test.like {
				request.Like = c.Node(test.from)
			}
			m := schedule.New(c, map[string]schedule.Use{test.from: schedule.NoRoom}, nil)
			// The second round shows that undoing gives every device back.
			for range 2 {
				out := m.Place(request)
				assert.Equal(t, test.want, outline(out))
				require.Equal(t, test.unplaced != "", len(out.Unplaced) > 0, out.Unplaced)
				for _, unplaced := range out.Unplaced {
					assert.Contains(t, unplaced.Why, test.unplaced)
					assert.Equal(t, test.cause, unplaced.Cause)
				}
				out.Undo()
			}
		})
	}
}

func TestAPodThatFitsAnyDeviceWaitsForOneThatNeedsAWholeNode(t *testing.T) {
	small := fx.Size(100, 128)
	c := fx.View(slices.Concat(gpuNode("n", 4), gpuNode("o", 4), objects(
		gpuClass, gpuTemplate("1", 1), gpuTemplate("4", 4), heldClaim("other", "o", 3), fx.Pod("one", "a", small, fromTemplate("1")), fx.Pod("four", "b", small, fromTemplate("4")),
	))...)
	one, four := c.Pod(view.Key{Namespace: "default", Name: "one"}), c.Pod(view.Key{Namespace: "default", Name: "four"})
	contest := schedule.New(c, nil, nil).Contest(c.UnboundPods())
	assert.Same(t, four, contest.YieldsTo(one))
	assert.Nil(t, contest.YieldsTo(four))
}
