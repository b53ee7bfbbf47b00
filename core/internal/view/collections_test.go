package view

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestListsFollowChangesAndThoseGivenOutStay(t *testing.T) {
	c, random := New(), rand.New(rand.NewPCG(1, 0))
	want := map[string]string{}
	var nodes, nodesThen []*Node
	var pods, podsThen []*Pod
	for step := range 3000 {
		name, label := fmt.Sprint(random.IntN(20)), fmt.Sprint(step)
		if meta := (metav1.ObjectMeta{Name: name, Labels: map[string]string{"step": label}}); random.IntN(2) == 0 {
			want[name] = name + "=" + label
			c.Set(&corev1.Node{ObjectMeta: meta}, noon)
			c.Set(&corev1.Pod{ObjectMeta: meta, Spec: corev1.PodSpec{NodeName: "n"}}, noon)
		} else {
			delete(want, name)
			c.DeleteNode(name, "")
			c.DeletePod(Key{metav1.NamespaceDefault, name}, "", noon)
		}
		if random.IntN(5) > 0 {
			continue
		}
		require.True(t, slices.Equal(nodes, nodesThen) && slices.Equal(pods, podsThen), "a list changed under its reader")
		nodes, pods = c.Nodes(), c.PodsOn("n")
		nodesThen, podsThen = slices.Clone(nodes), slices.Clone(pods)
		var wanted, gotNodes, gotPods strings.Builder
		for _, name := range slices.Sorted(maps.Keys(want)) {
			fmt.Fprintln(&wanted, want[name])
		}
		for _, node := range nodes {
			fmt.Fprintln(&gotNodes, node.Name+"="+node.Labels["step"])
		}
		for _, pod := range pods {
			fmt.Fprintln(&gotPods, pod.Name+"="+pod.Shape.Labels["step"])
		}
		require.Equal(t, wanted.String(), gotNodes.String())
		require.Equal(t, wanted.String(), gotPods.String())
	}
}
