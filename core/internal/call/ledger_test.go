package call

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenure-project/tenure/core/internal/clock"
)

var noon = time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)

// bench is a ledger that allows every call.
type bench struct {
	*Ledger
	clock *clock.Clock
}

func newBench() bench {
	c := &clock.Clock{}
	c.Set(noon)
	return bench{NewLedger(c, func(Call) bool { return true }), c}
}

// step asks for many calls like one, and returns those that are released.
func (b bench) step(like Call) []Call {
	for i := range 500 {
		like.Subject = fmt.Sprint(like.Class, "/", i)
		b.Request(like, func(Result) {})
	}
	return b.Release()
}

func (b bench) finish(calls []Call, took time.Duration, err error) {
	for _, c := range calls {
		b.Finish(Result{Key: c.Key, Took: took, Err: err})
	}
}

func (b bench) wait(d time.Duration) { b.clock.Set(b.clock.Now().Add(d)) }

func of(kind Kind, class Class) Call { return Call{Key: Key{Kind: kind}, Class: class} }

func TestNoCallWaitsForOneOfAnotherClassOrForAWebhook(t *testing.T) {
	b := newBench()
	for _, test := range []struct {
		call Call
		want int
	}{
		{of(EvictPod, ForDrain), 32},
		{of(DeletePod, ForDrain), 32},
		{of(SteerPod, ForLaunch), 64},
		{of(SaveTenure, ForDrain), 32},
		{of(EditNode, ForDrain), 32},
		{of(EditNode, Bookkeeping), 32},
		{of(EvictPod, ForRepair), 64},
		{of(EditNode, ForRepair), 64},
		{of(DeletePod, ForDeadline), 64},
		{Call{Key: Key{Kind: Launch}, Class: ForLaunch, Provider: "ec2"}, 256},
		{Call{Key: Key{Kind: Terminate}, Class: ForLaunch, Provider: "other"}, 256},
	} {
		assert.Len(t, b.step(test.call), test.want, "%s of class %d", test.call.Kind, test.call.Class)
	}
}

func TestCallsGoByClassAndThenInTheOrderAsked(t *testing.T) {
	b := newBench()
	for i, class := range []Class{Bookkeeping, ForDrain, ForLaunch, ForDrain, ForRepair, ForDeadline} {
		b.Request(Call{Key: Key{Kind: EditNode, Subject: fmt.Sprint(9 - i)}, Class: class}, func(Result) {})
	}
	var order string
	for _, c := range b.Release() {
		order += c.Subject
	}
	assert.Equal(t, "457869", order)
}

func TestOnlyTheWriteOfAPhaseOutlastsItsStep(t *testing.T) {
	for _, test := range []struct {
		call  Call
		later int
	}{{of(EvictPod, ForDrain), 0}, {of(SaveTenure, Bookkeeping), 0}, {of(SaveTenure, ForDrain), 32}} {
		b := newBench()
		first := b.step(test.call)
		require.Len(t, first, 32)
		b.finish(first, 200*time.Millisecond, nil)
		assert.Len(t, b.Release(), test.later, "%s of class %d", test.call.Kind, test.call.Class)
	}
}

func TestRetriesAndFirstTriesDoNotCrowdEachOtherOut(t *testing.T) {
	b := newBench()
	b.finish(b.step(of(EvictPod, ForDrain)), 30*time.Second, context.DeadlineExceeded)
	require.Len(t, b.step(of(EvictPod, ForDrain)), 32, "first tries, while the others back off")
	b.wait(time.Minute)
	retries := b.step(of(EvictPod, ForDrain))
	require.Len(t, retries, 32)
	assert.Equal(t, "3/0", retries[0].Subject)
}

func TestANodeWithADeadlineAlwaysHasOnePlace(t *testing.T) {
	b := newBench()
	b.step(of(EvictPod, ForDrain))
	for _, tenure := range []string{"a", "b"} {
		timed := Call{Key: Key{Kind: EvictPod, Variant: tenure}, Class: ForDrain, For: tenure, Timed: true}
		for range 2 {
			calls := b.step(timed)
			require.Len(t, calls, 1)
			b.finish(calls, time.Second, nil)
		}
	}
}

func TestCapsGrowOnlyWhileAQuickServerFillsThem(t *testing.T) {
	for took, want := range map[time.Duration][]int{time.Millisecond: {32, 96, 288, 500}, 200 * time.Millisecond: {32, 32, 32, 32}} {
		b := newBench()
		var caps []int
		for range want {
			calls := b.step(of(EvictPod, ForDrain))
			caps = append(caps, len(calls))
			b.finish(calls, took, nil)
		}
		assert.Equal(t, want, caps, took)
		for range topSpeed {
			b.Request(of(EvictPod, ForDrain), func(Result) {})
			b.finish(b.Release(), took, nil)
		}
		assert.Len(t, b.step(of(EvictPod, ForDrain)), 32, "after a time with little to do")
	}
}

func TestCapsFollowTheAPIServer(t *testing.T) {
	budget := apierrors.NewTooManyRequests("the budget is being processed", 10)
	budget.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: policyv1.DisruptionBudgetCause}}
	for name, test := range map[string]struct {
		kind Kind
		took time.Duration
		err  error
		// want is a drain's cap at once, and after ten seconds.
		want [2]int
	}{
		"quick writes":                     {EditNode, 200 * time.Millisecond, nil, [2]int{32, 32}},
		"a round of slow writes halves it": {EditNode, time.Second, nil, [2]int{16, 16}},
		"a slow webhook is no slow server": {EvictPod, 10 * time.Second, nil, [2]int{32, 32}},
		"Retry-After":                      {EvictPod, 0, apierrors.NewTooManyRequests("try again later", 10), [2]int{0, 16}},
		"a budget's Retry-After":           {EvictPod, 0, budget, [2]int{32, 32}},
		"a webhook's refusal":              {EvictPod, 0, apierrors.NewTooManyRequests("denied", 0), [2]int{32, 32}},
	} {
		b := newBench()
		b.finish(b.step(of(test.kind, ForRepair)), test.took, test.err)
		assert.Len(t, b.step(of(DeleteNode, ForRepair)), 64, name)
		atOnce := len(b.step(of(ReadTenure, ForDrain)))
		if atOnce == 0 {
			assert.Equal(t, noon.Add(10*time.Second), b.clock.WakeAt(), name)
		}
		b.wait(10 * time.Second)
		assert.Equal(t, test.want, [2]int{atOnce, atOnce + len(b.step(of(ReadTenure, ForDrain)))}, name)
	}
}

func TestASlowServerIsNeverLeftAloneAndCapsComeBack(t *testing.T) {
	b := newBench()
	var caps []int
	for round := range 10 {
		calls, took := b.step(of(EditNode, ForDrain)), time.Second
		if caps = append(caps, len(calls)); round > 5 {
			took = 200 * time.Millisecond
		}
		b.finish(calls, took, nil)
	}
	assert.Equal(t, []int{32, 16, 8, 4, 2, 2, 2, 6, 18, 32}, caps)
}

func TestReadsOfPodsEarnTheirPace(t *testing.T) {
	for took, want := range map[time.Duration][]int{time.Second: {2, 2, 2, 2}, 200 * time.Millisecond: {2, 6, 18, 32}} {
		b := newBench()
		var caps []int
		for range want {
			calls := b.step(of(ReadPods, ForDrain))
			caps = append(caps, len(calls))
			b.finish(calls, took, nil)
			writes := b.step(of(EditNode, ForDrain))
			assert.Len(t, writes, 32, "a slow read is no sign of a slow server")
			b.finish(writes, 200*time.Millisecond, nil)
		}
		assert.Equal(t, want, caps, took)
	}
}

func TestACallWaitsAsLongAsItsAnswerAsks(t *testing.T) {
	b, c := newBench(), of(EvictPod, ForDeadline)
	b.Request(c, func(Result) {})
	b.finish(b.Release(), 0, apierrors.NewTooManyRequests("try again later", 7))
	b.wait(6 * time.Second)
	assert.False(t, b.May(c))
	b.wait(time.Second)
	assert.True(t, b.May(c))
}
