package chaos

import (
	"math/rand/v2"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/internal/karpenterapi"
)

// addKarpenterReboots has Karpenter do some of the reboots that kured would. It draws from a stream of its own.
func (g generator) addKarpenterReboots(seed uint64) {
	g.Rand = rand.New(rand.NewPCG(seed, 'k'))
	for _, event := range g.Events {
		if edit := event.EditNode; edit != nil && edit.Annotations[kuredAtWork] != nil && g.sometimesHas(karpenterReboot, 40) {
			edit.Annotations, edit.Cordon = nil, nil
			edit.Taints = map[string]*corev1.TaintEffect{karpenterapi.TaintRebooting: new(corev1.TaintEffectNoSchedule)}
		}
	}
}
