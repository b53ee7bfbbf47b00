package call

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenure-project/tenure/core/internal/clock"
)

// answered returns a ledger whose one call has had these answers, each after its back-off.
func answered(t *testing.T, c Call, answers ...error) (*Ledger, *clock.Clock) {
	at := &clock.Clock{}
	l, now := NewLedger(at, func(Call) bool { return true }), time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)
	for _, err := range answers {
		now = now.Add(time.Minute)
		at.Set(now)
		require.True(t, l.Request(c, func(Result) {}))
		l.Release()
		l.Finish(Result{Key: c.Key, Err: err})
	}
	return l, at
}

func TestWhichAnswersAreRefusals(t *testing.T) {
	pods := corev1.Resource("pods")
	terminating := apierrors.NewForbidden(pods, "p", errors.New("the namespace is being terminated"))
	terminating.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: corev1.NamespaceTerminatingCause}}
	for _, c := range []struct {
		err                  error
		refusal, evenIfAsked bool
	}{
		{apierrors.NewForbidden(pods, "p", errors.New("exceeded quota: q")), true, true},
		{apierrors.NewInvalid(corev1.SchemeGroupVersion.WithKind("Pod").GroupKind(), "p", nil), true, true},
		{apierrors.NewInternalError(errors.New(`failed calling webhook "w": connection refused`)), true, true},
		{apierrors.NewTooManyRequests(`admission webhook "w" denied the request: later`, 0), true, false},
		{apierrors.NewInternalError(errors.New("this pod has more than one PodDisruptionBudget")), true, false},
		{apierrors.NewTooManyRequests("Cannot evict pod as it would violate the pod's disruption budget.", 0), false, false},
		{apierrors.NewConflict(pods, "p", errors.New("changed")), false, false},
		{terminating, false, false},
		{context.DeadlineExceeded, false, false},
	} {
		for asked, want := range map[bool]bool{false: c.refusal, true: c.evenIfAsked} {
			l, _ := answered(t, Call{Key: Key{Kind: EvictPod, Subject: "n/p"}, ExpectsDenial: asked}, c.err, c.err, c.err, c.err)
			assert.Equal(t, want, len(l.Refusals()) == 1, "%v, with a denial expected: %t", c.err, asked)
		}
	}
}

func TestARefusalStandsWhileItIsRepeated(t *testing.T) {
	edit := Call{Key: Key{Kind: EditNode, Subject: "a"}}
	no := func(n int) error { return apierrors.NewBadRequest(fmt.Sprint("no,\nsays ", n)) }
	messageAfter := func(answers ...error) string {
		l, _ := answered(t, edit, answers...)
		if all := l.Refusals(); len(all) > 0 {
			return all[0].String()
		}
		return ""
	}
	assert.Empty(t, messageAfter(no(1), no(1), no(1)), "it may yet pass")
	assert.Equal(t, "the API server refused to update node a: no, says 1", messageAfter(no(1), no(2), no(3), no(4)), "a message that always differs")
	assert.Contains(t, messageAfter(no(1), no(1), no(2), no(2)), "says 2")
	assert.NotEmpty(t, messageAfter(no(1), no(1), no(1), no(1), context.DeadlineExceeded), "no answer is no consent")
	assert.Empty(t, messageAfter(no(1), no(1), no(1), no(1), nil))

	l, at := answered(t, edit, no(1), no(1), no(1), no(1))
	at.Set(at.Now().Add(time.Minute))
	assert.Empty(t, l.Refusals(), "it is no longer asked for")
}

func TestARefusalThatLapsedInAPauseIsBackAfterOneTry(t *testing.T) {
	edit, no := Call{Key: Key{Kind: EditNode, Subject: "a"}}, apierrors.NewBadRequest("no")
	l, at := answered(t, edit, no, no, no, no)
	at.Set(at.Now().Add(3 * time.Minute))
	require.Empty(t, l.Refusals())
	require.True(t, l.Request(edit, func(Result) {}))
	l.Release()
	l.Finish(Result{Key: edit.Key, Err: no})
	assert.Len(t, l.Refusals(), 1)
}
