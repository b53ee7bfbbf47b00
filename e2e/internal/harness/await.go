package harness

import (
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
)

const (
	// patience is how long anything may take. It is spent only by a test that fails.
	patience = 2 * time.Minute
	glance   = 200 * time.Millisecond
)

// Until waits for a condition.
func (s *Story) Until(what string, done func() bool) {
	s.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(glance) {
		if err := s.Stage.crash(); err != nil {
			s.Fatalf("While waiting until %s: %v", what, err)
		}
		if time.Now().After(deadline) {
			s.Fatalf("Gave up waiting until %s.", what)
		}
	}
}

// Throughout checks that a condition holds for a while: the only way to see that nothing happens.
func (s *Story) Throughout(d time.Duration, what string, holds func() bool) {
	s.Helper()
	for end := time.Now().Add(d); time.Now().Before(end); time.Sleep(glance) {
		require.True(s, holds(), "It is no longer so that %s.", what)
	}
}

// Await waits for the first line of the timeline that starts with a regular expression.
func (s *Story) Await(pattern string) Line {
	s.Helper()
	var lines Timeline
	s.Until(pattern, func() bool {
		lines = s.Timeline().Matching(pattern)
		return len(lines) > 0
	})
	return lines[0]
}

// InOrder awaits each pattern, and checks that their first matches came in that order.
func (s *Story) InOrder(patterns ...string) {
	s.Helper()
	for _, pattern := range patterns {
		s.Await(pattern)
	}
	timeline := s.Timeline()
	for i, pattern := range patterns[1:] {
		assert.Less(s, slices.IndexFunc(timeline, matcher(patterns[i])), slices.IndexFunc(timeline, matcher(pattern)),
			"%q must come before %q", patterns[i], pattern)
	}
}

// Count is how many lines of the timeline so far start with a regular expression.
func (s *Story) Count(pattern string) int { return len(s.Timeline().Matching(pattern)) }

// Quiet checks that no line that starts with a regular expression comes for a while, or came before.
func (s *Story) Quiet(d time.Duration, pattern string) {
	s.Helper()
	s.Throughout(d, "there is no "+pattern, func() bool { return s.Count(pattern) == 0 })
}

// Never checks that no line of the timeline so far starts with a regular expression.
func (s *Story) Never(pattern string) {
	s.Helper()
	assert.Empty(s, s.Timeline().Matching(pattern).String(), "%q must not happen", pattern)
}

// AwaitPoolCondition waits until a condition of the story's pool has text in its message, and returns its status.
func (s *Story) AwaitPoolCondition(conditionType, text string) metav1.ConditionStatus {
	s.Helper()
	var condition *metav1.Condition
	s.Until("the pool's "+conditionType+" condition says "+text, func() bool {
		var pool v1alpha1.TenurePool
		require.NoError(s, s.Stage.Client.Get(s.Context(), client.ObjectKey{Name: s.ID}, &pool))
		condition = meta.FindStatusCondition(pool.Status.Conditions, conditionType)
		return condition != nil && strings.Contains(condition.Message, text)
	})
	return condition.Status
}

// AwaitPoolFault waits until the story's pool is not Ready, for a reason that has text in it.
func (s *Story) AwaitPoolFault(text string) {
	s.Helper()
	assert.Equal(s, metav1.ConditionFalse, s.AwaitPoolCondition(v1alpha1.ConditionReady, text))
}
