package pools

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/schedule"
	fx "github.com/tenure-project/tenure/core/internal/schedule/fixture"
	"github.com/tenure-project/tenure/core/internal/view"
)

// shown is a node, and what it has beyond what the provider states.
type shown struct {
	zone      string
	labels    map[string]string
	resources map[corev1.ResourceName]int64
	features  []string
}

const gpu corev1.ResourceName = "nvidia.com/gpu"

// consensusOf takes nodes named node-0, node-1 and so on, newest first, of a type that is said to have two GPUs.
func consensusOf(nodes ...shown) v1alpha1.LearnedType {
	s := sample{view: view.New(), statedLabels: fx.ReadyNode("any", "a", 4).Labels, stated: corev1.ResourceList{gpu: resource.MustParse("2")}}
	for i, each := range nodes {
		node := fx.ReadyNode(fmt.Sprint("node-", i), each.zone, 4)
		node.CreationTimestamp = metav1.NewTime(time.Unix(int64(1000-i), 0))
		maps.Copy(node.Labels, each.labels)
		for name, amount := range each.resources {
			node.Status.Allocatable = fx.With(node.Status.Allocatable, name, amount)
		}
		node.Status.DeclaredFeatures = each.features
		s.nodes = append(s.nodes, view.NewNode(node))
	}
	return s.consensus(v1alpha1.LearnedType{})
}

func TestALabelIsLearnedByTheRuleBehindIt(t *testing.T) {
	learned := consensusOf(
		shown{zone: "a", labels: map[string]string{"same": "x", "site": "a", "cell": "one", "serial": "17", "by-hand": "x"}},
		shown{zone: "a", labels: map[string]string{"same": "x", "site": "a", "cell": "one", "serial": "18"}},
		shown{zone: "b", labels: map[string]string{"same": "x", "site": "b", "cell": "two", "serial": "19"}},
	)
	assert.Equal(t, map[string]string{"same": "x", "serial": view.OwnValue}, learned.Labels)
	assert.Equal(t, map[string]string{"site": corev1.LabelTopologyZone}, learned.Aliases)
	assert.Equal(t, []v1alpha1.DependentLabel{{Key: "cell", On: corev1.LabelTopologyZone, Values: map[string]string{"a": "one", "b": "two"}}}, learned.Dependent)
}

func TestOneNodeTeachesNeitherItsNameNorItsZoneForOthers(t *testing.T) {
	learned := consensusOf(shown{zone: "a", labels: map[string]string{"same": "x", "lvm/node": "node-0", "zone-id": "az1"}})
	assert.Equal(t, map[string]string{"same": "x", "lvm/node": view.OwnValue}, learned.Labels)
	assert.Equal(t, []v1alpha1.DependentLabel{{Key: "zone-id", On: corev1.LabelTopologyZone, Values: map[string]string{"a": "az1"}}}, learned.Dependent)
}

func TestTheNewestNodesDecideALabel(t *testing.T) {
	for name, c := range map[string]struct {
		// values are newest first, and "" where a node lacks the label.
		values []string
		want   string
	}{
		"the oldest differs":        {[]string{"570", "570", "550"}, "570"},
		"only the newest has moved": {[]string{"570", "550", "550", "550"}, "570"},
		"the newest lacks it":       {[]string{"", "570", "570"}, "570"},
		"only old nodes lack it":    {[]string{"570", "570", "", "", ""}, "570"},
		"only old nodes have it":    {[]string{"", "", "550", "550", "550"}, ""},
		"the older of two has it":   {[]string{"", "550"}, ""},
	} {
		var nodes []shown
		for i, value := range c.values {
			if nodes = append(nodes, shown{zone: string(rune('a' + i%3))}); value != "" {
				nodes[i].labels = map[string]string{"driver": value}
			}
		}
		lesson := schedule.Lesson(consensusOf(nodes...))
		assert.Equal(t, c.want, lesson.LabelsFor(map[string]string{corev1.LabelTopologyZone: "b"})["driver"], name)
	}
}

func TestResourcesAreLearnedFromMostNodes(t *testing.T) {
	type amounts = map[corev1.ResourceName]int64
	for name, c := range map[string]struct {
		nodes []amounts
		want  amounts
	}{
		"shared GPUs, and one plugin is down": {[]amounts{{gpu: 8}, {}, {gpu: 8}}, amounts{gpu: 8}},
		"one node is patched by hand":         {[]amounts{{gpu: 2, "example.com/dongle": 1}, {gpu: 2}}, amounts{}},
		"a GPU has failed":                    {[]amounts{{gpu: 1}}, amounts{}},
		"GPUs are offered as partitions":      {[]amounts{{"nvidia.com/mig-1g.5gb": 14}}, amounts{gpu: 0, "nvidia.com/mig-1g.5gb": 14}},
	} {
		var nodes []shown
		for _, resources := range c.nodes {
			nodes = append(nodes, shown{zone: "a", resources: resources})
		}
		got := amounts{}
		for resourceName, amount := range consensusOf(nodes...).Resources {
			got[resourceName] = amount.Value()
		}
		assert.Equal(t, c.want, got, name)
	}
}

func TestOnlyFeaturesThatAllNodesDeclareAreLearned(t *testing.T) {
	learned := consensusOf(shown{zone: "a", features: []string{"New", "Old"}}, shown{zone: "a", features: []string{"Old"}})
	assert.Equal(t, []string{"Old"}, learned.DeclaredFeatures)
}

func TestTheStatusKeepsTheLatestTypesThatFit(t *testing.T) {
	var types []v1alpha1.LearnedType
	for i := range 300 {
		types = append(types, v1alpha1.LearnedType{
			InstanceType: fmt.Sprintf("type-%03d", i), NewestNodeAt: metav1.NewTime(time.Unix(int64(i), 0)),
			Labels: map[string]string{"long": strings.Repeat("x", 1000)},
		})
	}
	stored := storable("digest", types)
	encoded, err := json.Marshal(stored)
	require.NoError(t, err)
	assert.InDelta(t, maxLearnedBytes, len(encoded), 1200)
	assert.Equal(t, types[len(types)-len(stored.Types):], stored.Types)
}
