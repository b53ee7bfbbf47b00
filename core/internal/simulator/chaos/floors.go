package chaos

import (
	"math/rand/v2"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	api "github.com/tenure-project/tenure/core/api/v1alpha1"
)

const (
	minimumSize feature = "a pool with a minimum size"
	spareRoom   feature = "a pool with spare room"
)

// addFloors sometimes gives a pool that launches a minimum size, spare room, or both. They may be more than its limits or its offerings allow.
func (g generator) addFloors(seed uint64) {
	g.Rand = rand.New(rand.NewPCG(seed, 'f'))
	pool := &g.Pools[g.IntN(len(g.Pools))]
	if pool.Launch == nil || !g.chance(20) {
		return
	}
	if g.sometimesHas(minimumSize, 65) {
		pool.Launch.MinNodes = int32(1 + g.IntN(6))
	}
	for len(pool.Launch.Spare) < 2 && g.sometimesHas(spareRoom, 55) {
		spare := api.Spare{Pods: int32(1 + g.IntN(4)), Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(pick(g, "250m", "1", "1", "3", "100"))}}
		if g.chance(25) {
			spare.NodeSelector = map[string]string{corev1.LabelTopologyZone: pick(g, zones...)}
		}
		pool.Launch.Spare = append(pool.Launch.Spare, spare)
	}
}
