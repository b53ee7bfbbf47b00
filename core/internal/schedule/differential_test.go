//go:build e2e

package schedule_test

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fx "github.com/tenure-project/tenure/core/internal/schedule/fixture"
	"github.com/tenure-project/tenure/core/internal/view"
)

// fewestClusters is how many it takes, from the first seed, to meet every constraint.
const fewestClusters = 24

// TestModelAgreesWithKubeScheduler asks both, for each pod and each node of random clusters, whether the pod may go there.
// TENURE_DIFFERENTIAL_CLUSTERS says how many clusters, and TENURE_DIFFERENTIAL_SEED which is the first.
func TestModelAgreesWithKubeScheduler(t *testing.T) {
	clusters, first := numberFrom(t, "TENURE_DIFFERENTIAL_CLUSTERS", fewestClusters), numberFrom(t, "TENURE_DIFFERENTIAL_SEED", 0)
	o, seen, compared := startOracle(t), coverage{}, 0
	for _, namespace := range fx.Namespaces {
		o.create(t, namespace.DeepCopy())
	}
	o.create(t, &nodev1.RuntimeClass{ObjectMeta: metav1.ObjectMeta{Name: fx.RuntimeClass}, Handler: "heavy", Overhead: &nodev1.Overhead{PodFixed: fx.Overhead}})
	// The scheduler takes a nomination back if it looks for pods to preempt and finds none.
	o.create(t, &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: urgent}, Value: 1000, PreemptionPolicy: new(corev1.PreemptNever)})
	t.Run("scoring", o.compareScoring)

	seen.expect(terminating, finished, resizing, antiAffine, nominated, promised, moved, movedEphemeral, movedResized, movedDevices, movedSharing, besideDaemons, besideKnownDaemons)
	for seed := first; seed < first+clusters; seed++ {
		t.Run(fmt.Sprint("seed-", seed), func(t *testing.T) {
			c := &comparison{T: t, oracle: o, random: fx.NewRandom(seed), view: fx.View(fx.Namespaces[0], fx.Namespaces[1]), seen: seen}
			defer o.clear(t)
			c.run(seed)
			seen.expect(c.random.Possible.UnsortedList()...)
			compared++
		})
		select {
		case err := <-o.failed:
			require.NoError(t, err)
		default:
		}
	}
	t.Logf("pairs of pod and node, by what the pod or its cluster has:%s", seen)
	t.Logf("pairs allowed and refused, by constraint:\n%s", seen.markdown())
	// A run of a few clusters is for looking into a failure.
	if compared >= fewestClusters {
		assert.Empty(t, seen.unmet(), "constraints that were not both allowed and refused")
	}
}

func numberFrom(t *testing.T, variable string, otherwise uint64) uint64 {
	if os.Getenv(variable) == "" {
		return otherwise
	}
	number, err := strconv.ParseUint(os.Getenv(variable), 10, 32)
	require.NoError(t, err, variable)
	return number
}

// comparison is one random cluster, both on the API server and in a view.
type comparison struct {
	*testing.T
	*oracle
	random *fx.Random
	view   *view.Cluster
	seen   coverage
	mirror
	residents []resident
}

func (c *comparison) run(seed uint64) {
	const plain = 12
	withDevices := seed%2 == 1
	if seed%3 == 0 {
		c.compareArrival(seed / 3)
	}
	c.add(c.random.Nodes(c.random.Offerings(), 2+c.random.IntN(5))...)
	if withDevices {
		c.addResidents(1)
	} else {
		c.addResidents(2)
	}
	probes := pods(plain, c.random.Pod)
	if withDevices {
		c.add(c.random.Devices()...)
		c.addDeviceHolders()
		probes = append(probes, pods(12, c.random.DevicePod)...)
	} else {
		probes = slices.Concat(probes, pods(2, c.random.EphemeralPod), pods(3, c.random.VolumePod))
		c.add(c.random.Attachments()...)
	}
	answers := c.comparePending(probes)
	if seed%3 == 1 {
		c.compareBesideNominee(probes, answers)
	} else if withDevices {
		c.compareBesidePromise(probes[plain:], answers[plain:])
	}
	c.compareMoves()
}

func pods(count int, next func() *corev1.Pod) []*corev1.Pod {
	made := make([]*corev1.Pod, count)
	for i := range made {
		made[i] = next()
	}
	return made
}

// agree asks the scheduler, and fails the test if disagreements finds fault with its answers.
func (c *comparison) agree(probes []*corev1.Pod, disagreements func(answer) []string) []answer {
	c.addSupport()
	// The scheduler's caches may lag, and the cluster stands still, so a true disagreement is one that lasts.
	answers, open := make([]answer, len(probes)), slices.Clone(probes)
	var found []string
	for pause := 50 * time.Millisecond; len(open) > 0; pause *= 3 {
		fresh := c.ask(c.T, open, c.random.NeverQueued)
		c.rereadClaims()
		found, open = nil, nil
		for _, a := range fresh {
			answers[slices.Index(probes, a.asked)] = a
			for _, fault := range disagreements(a) {
				found = append(found, fmt.Sprintf("%s, with %q: %s; the scheduler allows %v: %s",
					a.pod.Name, c.random.Uses[a.asked.Name], fault, slices.Sorted(maps.Keys(a.allowed)), a.refusal))
				open = slices.Compact(append(open, a.asked))
			}
		}
		if len(open) == 0 || pause > 5*time.Second {
			break
		}
		time.Sleep(pause)
	}
	for _, fault := range found {
		c.Error(fault)
	}
	if len(found) > 0 {
		for _, node := range c.view.Nodes() {
			c.Logf("%s: %q", node.Name, c.random.Uses[node.Name])
		}
	}
	return answers
}
