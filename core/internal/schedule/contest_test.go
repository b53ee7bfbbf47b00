package schedule_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/tenure-project/tenure/core/internal/schedule"
	fx "github.com/tenure-project/tenure/core/internal/schedule/fixture"
)

func TestContestHoldsBackOnlyPodsThatCouldTakeNeededRoom(t *testing.T) {
	pod := func(name string, cpus int64, options ...fx.Option) runtime.Object {
		return fx.Pod(name, name, fx.Size(cpus*1000, 64), append(options, fx.On("old"))...)
	}
	inZone := func(zone string) fx.Option { return fx.Selecting(corev1.LabelTopologyZone, zone) }
	port := func(pod *corev1.Pod) { pod.Spec.Containers[0].Ports = []corev1.ContainerPort{{HostPort: 80}} }
	replica := func(name string) runtime.Object {
		return fx.Pod(name, "db", fx.Size(2000, 64), fx.On("old"), fx.Spread("db", fx.Zone, corev1.DoNotSchedule))
	}
	type pods = []runtime.Object
	for name, test := range map[string]struct {
		// a and b are the CPUs of each empty node in those zones.
		a, b []int64
		pods pods
		// held lists the pods that wait, each with the pod that it waits for. They are asked in order of name.
		held string
	}{
		"one place for the large pod":         {a: []int64{4, 2}, pods: pods{pod("large", 3), pod("s1", 2)}, held: "s1:large"},
		"both fit on that node":               {a: []int64{5, 2}, pods: pods{pod("large", 3), pod("s1", 2)}},
		"only one more fits beside it":        {a: []int64{5, 2}, pods: pods{pod("large", 3), pod("s1", 2), pod("s2", 2)}, held: "s2:large"},
		"a place to spare lets one go":        {a: []int64{4, 4, 2}, pods: pods{pod("large", 3), pod("s1", 2), pod("s2", 2)}, held: "s2:large"},
		"the small pod cannot land there":     {a: []int64{4}, b: []int64{2, 2}, pods: pods{pod("large", 3), pod("s1", 2, inZone("b"))}},
		"a pod that fits fewer nodes is hard": {a: []int64{4}, b: []int64{4}, pods: pods{pod("large", 3), pod("zonal", 2, inZone("a"))}, held: "large:zonal"},
		"equals do not wait for each other":   {a: []int64{3, 3}, pods: pods{pod("x", 3), pod("y", 3, inZone("a"))}},
		"a host port takes a whole node":      {a: []int64{8, 2}, pods: pods{pod("large", 3, port), pod("s1", 1, port)}, held: "s1:large"},
		"so does anti-affinity":               {a: []int64{8, 2}, pods: pods{pod("large", 3), pod("s1", 1, fx.Apart("large", fx.Host))}, held: "s1:large"},
		"a spread needs room in each zone":    {a: []int64{16}, b: []int64{3}, pods: pods{replica("db-0"), replica("db-1"), pod("s1", 2)}, held: "s1:db-1"},
		"a tied pod may land in another zone": {a: []int64{3}, b: []int64{3}, pods: pods{pod("tied", 3, fx.Beside("tied", fx.Zone)), pod("zonal", 2, inZone("b"))}, held: "tied:zonal"},
		"a pod that fits nowhere holds none":  {a: []int64{2, 2}, pods: pods{pod("large", 3), pod("s1", 2)}},
	} {
		t.Run(name, func(t *testing.T) {
			objects := append(test.pods, fx.ReadyNode("old", "c", 16))
			for zone, nodes := range map[string][]int64{"a": test.a, "b": test.b} {
				for i, cpus := range nodes {
					objects = append(objects, fx.ReadyNode(fmt.Sprint(zone, i), zone, cpus))
				}
			}
			c := fx.View(objects...)
			m, moving := schedule.New(c, map[string]schedule.Use{"old": schedule.NoRoom}, nil), c.PodsOn("old")
			placed := m.Place(schedule.Request{Pods: moving}).Placed
			contest := m.Contest(moving)
			var held []string
			for _, pod := range moving {
				if harder := contest.YieldsTo(pod); harder != nil {
					held = append(held, pod.Name+":"+harder.Name)
				} else {
					contest.Send(pod)
				}
			}
			assert.Equal(t, test.held, strings.Join(held, " "))
			for pod, placement := range placed {
				require.Contains(t, m.Promised(placement.Room), c.Pod(pod), "the contest moved it")
			}
		})
	}
}
