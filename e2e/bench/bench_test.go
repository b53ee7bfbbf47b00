package main

import (
	"bufio"
	"bytes"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/e2e/internal/harness"
	"github.com/tenure-project/tenure/internal/textfile"
	"github.com/tenure-project/tenure/providers/sim"
)

func second(n int) time.Time { return time.Unix(int64(n), 0) }

func TestTheWorkloadAndItsBound(t *testing.T) {
	full, shrunk := mixedDeployments(1), mixedDeployments(shrinkTo)
	assert.Equal(t, 4000, countPods(full))
	assert.Equal(t, 1600, countPods(shrunk))
	assert.InDelta(t, 73.22, priceBound(full), 0.005)
	assert.InDelta(t, 29.29, priceBound(shrunk), 0.005)
}

func TestTenuresPoolOffersTheCatalogueAtItsPrices(t *testing.T) {
	s, err := loadSubject("tenure.yaml")
	require.NoError(t, err)
	manifest, err := s.pool(poolSettings{Types: catalogue(), Consolidate: "Empty", ExpireAfter: expireAfter, Adopt: map[string]string{"a": "b"}})
	require.NoError(t, err)
	var pool v1alpha1.TenurePool
	require.NoError(t, textfile.Unmarshal(manifest, &pool))
	offerings, err := sim.Offerings(pool.Spec.ProviderConfig.Raw)
	require.NoError(t, err)

	assert.Len(t, offerings, 48)
	for _, o := range offerings {
		price, err := priceOf(&corev1.Node{Status: corev1.NodeStatus{Allocatable: o.Allocatable}})
		require.NoError(t, err)
		assert.InDelta(t, o.Price, price, 1e-9)
	}
	_, err = priceOf(&corev1.Node{Status: corev1.NodeStatus{Allocatable: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("4")}}})
	assert.ErrorContains(t, err, "no type of the catalogue")
}

func TestEvictionsAndDrainsAreCountedOnce(t *testing.T) {
	h := newHistory()
	pod := func(name string) *corev1.Pod {
		return &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{labelApp: "web"}},
			Spec:       corev1.PodSpec{NodeName: name[:1]},
			Status:     corev1.PodStatus{Phase: corev1.PodRunning},
		}
	}
	eviction := func(name string, at, code int) (r harness.Request) {
		r.At, r.Verb, r.Response.Code = second(at), "create", code
		r.Object.Resource, r.Object.Subresource, r.Object.Name = "pods", "eviction", name
		return r
	}
	for _, name := range []string{"a1", "a2", "b1", "c1", "d1", "e1"} {
		h.notePod(pod(name), false, second(0))
	}
	h.fewestRunning["web"] = h.running["web"]
	for name, gone := range map[string]int{"d1": 1, "a1": 4, "b1": 7, "a2": 9, "c1": 12} {
		h.notePod(pod(name), true, second(gone))
	}
	h.notePod(pod("e2"), false, second(13))
	requests := []harness.Request{
		eviction("a1", 2, 201), eviction("a1", 3, 201), eviction("a2", 3, 429),
		eviction("d1", 5, 201), // It had gone by itself.
		eviction("b1", 6, 201), eviction("a2", 8, 201), eviction("c1", 10, 201),
	}

	assert.Equal(t, map[*podLife]time.Time{
		h.pods["a1"]: second(2), h.pods["b1"]: second(6), h.pods["a2"]: second(8), h.pods["c1"]: second(10),
	}, h.evicted(requests))
	assert.Equal(t, 2, h.mostDraining(requests))
	assert.Equal(t, 1, h.fewestRunning["web"])
	assert.True(t, h.allRun([]deployment{{name: "web", replicas: 2}}))
}

func TestAHalfWrittenAuditLineIsReadWhenItIsWhole(t *testing.T) {
	file := bytes.NewBufferString(`{"verb": "list"}` + "\n" + `{"verb": "pa`)
	audit := auditLog{reader: bufio.NewReader(file)}
	require.NoError(t, audit.catchUp())
	assert.Empty(t, audit.writes)

	file.WriteString(`tch"}` + "\n")
	require.NoError(t, audit.catchUp())
	require.Len(t, audit.writes, 1)
	assert.Equal(t, "patch", audit.writes[0].Verb)
}

func TestTheSummarySaysWhatDidNotAlwaysHappen(t *testing.T) {
	run := func(subject string, figures ...figure) result {
		return result{Subject: subject, Scale: 1, Stages: []*stage{{Name: "stage", Figures: figures}}}
	}
	var out strings.Builder
	require.NoError(t, summarize(&out, []result{
		run("a", figure{"cpu", 300.4}),
		run("b", figure{"cpu", 1}), run("b", figure{"rest", 7}, figure{"cpu", 9}), run("b", figure{"cpu", 2.345678}),
	}))
	assert.Equal(t, `stage, at scale 1   a       b
  rest              never   7, in 1 of 3 runs
  cpu               300     2.35 (1 to 9)

`, out.String())
}

func TestTheWaveRisesAndFallsByHalf(t *testing.T) {
	var sizes []int
	for step := range stepsInPeriod {
		sizes = append(sizes, countPods(waveDeployments(1, step)))
	}
	assert.InDelta(t, 600, sizes[0], 15)
	assert.InDelta(t, 880, slices.Max(sizes), 15)
	assert.InDelta(t, 320, slices.Min(sizes), 15)
}

func TestCostIsThePriceOverTime(t *testing.T) {
	h := newHistory()
	h.resize(1, 2, second(0))
	h.resize(1, 4, second(3600))
	h.resize(-1, -2, second(5400))
	assert.InDelta(t, 1+3+2, h.cost(second(1800), second(7200)), 1e-9)
}

func TestAScaleUpIsNeitherAMoveNorAnOutage(t *testing.T) {
	h, evicted := newHistory(), map[*podLife]time.Time{}
	note := func(name string, at int, running, gone bool) {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{labelApp: "web"}}}
		if running {
			pod.Spec.NodeName, pod.Status.Phase = "node", corev1.PodRunning
		}
		h.notePod(pod, gone, second(at))
	}
	evict := func(name string, at int) {
		note(name, at, true, true)
		evicted[h.pods[name]] = second(at)
	}
	h.want("web", 2)
	note("a", 1, true, false)
	note("b", 1, true, false)
	evict("a", 10)
	note("a2", 11, true, false)
	evict("b", 20)
	h.want("web", 1) // So b has no successor.
	h.want("web", 4)
	note("c", 40, false, false)
	note("d", 40, false, false)
	note("c", 43, true, false)
	assert.InDelta(t, 0.5, h.availability["web"].least, 1e-9)

	evict("c", 50)
	evict("a2", 50)
	assert.Equal(t, 1, h.movedAgain(evicted))
	total, longest := h.pending(second(5), second(60))
	assert.Equal(t, []time.Duration{23 * time.Second, 20 * time.Second}, []time.Duration{total, longest})
}
