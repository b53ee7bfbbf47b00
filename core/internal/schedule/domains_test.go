package schedule

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/internal/view"
)

func TestInheritedDomainsFollowTheNodes(t *testing.T) {
	c, known := view.New(), &Domains{}
	set := func(name, zone string) {
		c.SetNode(&view.Node{Name: name, Labels: map[string]string{corev1.LabelTopologyZone: zone}}, time.Time{})
	}
	together := func(a, b string, arriving ...Arriving) bool {
		m := New(c, nil, arriving)
		m.Inherit(known)
		zones := m.topologies.topology(corev1.LabelTopologyZone)
		return zones.domainOf(m.byName[a]) == zones.domainOf(m.byName[b])
	}
	launchIn := func(zone string) Arriving {
		return Arriving{Name: "launch", Labels: map[string]string{corev1.LabelTopologyZone: zone}}
	}
	set("b", "x")
	set("c", "y")
	assert.False(t, together("b", "c"))
	set("c", "x")
	assert.True(t, together("b", "c"), "a label has changed")
	set("a", "y")
	assert.False(t, together("a", "b"), "the nodes have changed places")
	assert.True(t, together("a", "launch", launchIn("y")))
	assert.False(t, together("a", "launch", launchIn("x")), "another launch has the same place")
}
