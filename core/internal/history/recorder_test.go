package history_test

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
	"k8s.io/apimachinery/pkg/types"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/call"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/history"
	"github.com/tenure-project/tenure/core/internal/view"
)

// scene is a node that alice has asked to retire, with the one pod of a StatefulSet on it.
type scene struct {
	view     *view.Cluster
	book     *history.Book
	recorder *history.Recorder
	now      time.Time
	version  int
	pod      *corev1.Pod
	downtime time.Duration
	moves    int
}

func podOn(node, name, uid, ownerKind, owner string, createdAt time.Time) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "shop", Name: name, UID: types.UID(uid), CreationTimestamp: metav1.NewTime(createdAt), Labels: map[string]string{"pod-template-hash": "abc"},
			OwnerReferences: []metav1.OwnerReference{{Kind: ownerKind, Name: owner, Controller: new(true)}},
		},
		Spec:   corev1.PodSpec{NodeName: node},
		Status: corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}},
	}
}

func newScene() *scene {
	s := &scene{view: view.New(), book: history.NewBook(history.DefaultRetention), now: start, pod: podOn("old", "db-0", "1", "StatefulSet", "db", start.Add(-time.Hour))}
	s.view.Set(&corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: "old", Annotations: map[string]string{v1alpha1.AnnotationRequestedBy: "alice"}}, Spec: corev1.NodeSpec{ProviderID: "sim://old"},
		Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
	}, s.now)
	s.view.Set(s.pod, s.now)
	s.enter(v1alpha1.Active)
	s.restart()
	s.enter(v1alpha1.Draining)
	s.pass(time.Second)
	return s
}

func (s *scene) restart() {
	s.recorder = history.NewRecorder(s.view, s.book, s.now)
	s.pass(0)
}

func (s *scene) enter(phase v1alpha1.Phase) *v1alpha1.Tenure {
	s.version++
	tenure := &v1alpha1.Tenure{ObjectMeta: metav1.ObjectMeta{Name: "t", ResourceVersion: fmt.Sprint(s.version)}, Spec: v1alpha1.TenureSpec{Pool: "p"}}
	tenure.Status = v1alpha1.TenureStatus{NodeName: "old", ProviderID: "sim://old", Phase: phase, PhaseSince: new(metav1.NewTime(s.now))}
	if phase != v1alpha1.Active {
		tenure.Status.Deadline = new(metav1.NewTime(start.Add(time.Hour)))
		tenure.Status.Reason, tenure.Status.Why, tenure.Status.Retirement.DrainStartedAt = v1alpha1.Requested, "it was asked for", new(metav1.NewTime(start))
	}
	s.view.SetTenure(tenure)
	return tenure
}

func (s *scene) pass(d time.Duration, transitions ...decision.Transition) {
	s.now = s.now.Add(d)
	out := s.recorder.Observe(s.now, transitions)
	s.downtime, s.moves = s.downtime+out.Downtime["p"], s.moves+len(out.Moves)
}

func (s *scene) ask(kind call.Kind, graceSeconds int64) call.Key {
	key := call.Key{Kind: kind, Subject: "shop/db-0"}
	s.recorder.Asked(call.Call{Key: key, For: "t", UID: s.pod.UID, GraceSeconds: graceSeconds})
	return key
}

func (s *scene) removePod() {
	s.view.Delete(s.pod, s.now)
	s.pass(0)
}

func (s *scene) report(name string, pods ...corev1.Pod) *history.Report {
	return history.Read(s.book.Unsaved(), nil, s.now).Select(history.Query{Subject: history.Subject{Name: name}, Until: s.now, Pods: pods})
}

func TestWhatBecameOfAPod(t *testing.T) {
	webhook := apierrors.NewInternalError(errors.New(`admission webhook "drain.example.com" denied the request: it will be rolled`))
	for name, c := range map[string]struct {
		kind     call.Kind
		grace    int64
		err      error
		want     v1alpha1.Happening
		override bool
	}{
		"evicted":                      {call.EvictPod, 0, nil, v1alpha1.PodEvicted, false},
		"the reply was lost":           {call.EvictPod, 0, context.DeadlineExceeded, v1alpha1.PodEvicted, false},
		"refused, and then it left":    {call.EvictPod, 0, apierrors.NewTooManyRequests("budget", 1), v1alpha1.PodLeft, false},
		"its operator moved it itself": {call.EvictPod, 0, webhook, v1alpha1.PodLeft, false},
		"forced":                       {call.DeletePod, 30, nil, v1alpha1.PodDeleted, true},
		"its node was terminated":      {call.Terminate, 0, nil, v1alpha1.PodKilled, true},
		"its instance had gone":        {call.DeletePod, 0, nil, v1alpha1.PodLost, false},
	} {
		for _, watchFirst := range []bool{false, true} {
			t.Run(fmt.Sprint(name, ", watch first ", watchFirst), func(t *testing.T) {
				s := newScene()
				key := s.ask(c.kind, c.grace)
				if watchFirst {
					s.removePod()
				}
				s.recorder.Finished(call.Result{Key: key, Err: c.err})
				s.removePod()
				past := s.report("db-0")
				require.Len(t, past.Retirements, 1)
				require.Len(t, past.Retirements[0].Pods, 1)
				assert.Equal(t, c.want, past.Retirements[0].Pods[0].What)
				assert.Equal(t, c.override, past.Summary.Overrides == 1)
				assert.Equal(t, c.want.Moves(), len(past.Outages) == 1, "only Tenure's own moves count as its downtime")
				assert.Equal(t, c.want != v1alpha1.PodLeft, s.moves == 1)
				assert.Equal(t, "Requested by alice: it was asked for", past.Retirements[0].Cause())
			})
		}
	}
}

func TestAnEvictionWithNoReplyAndNoEffectIsNoMove(t *testing.T) {
	s := newScene()
	s.recorder.Finished(call.Result{Key: s.ask(call.EvictPod, 0), Err: context.DeadlineExceeded})
	s.pass(time.Minute, decision.Transition{Tenure: s.enter(v1alpha1.Active), Note: "called off, since it was cancelled"})
	s.removePod()
	past := s.report("old")
	require.Len(t, past.Retirements, 1)
	assert.Empty(t, past.Retirements[0].Pods)
	assert.Equal(t, history.CalledOff, past.Retirements[0].Outcome)
	assert.Equal(t, "called off, since it was cancelled", past.Retirements[0].Ending)
}

func (s *scene) evict() {
	s.recorder.Finished(call.Result{Key: s.ask(call.EvictPod, 0)})
	s.removePod()
}

func TestDowntimeOutlastsARestartAndEndsWithAReadyPod(t *testing.T) {
	s := newScene()
	s.evict()
	next := podOn("new", "db-0", "2", "StatefulSet", "db", s.now)
	next.Status.Conditions = nil
	s.view.Set(next, s.now)
	s.pass(100 * time.Second)
	s.restart()
	s.view.Set(podOn("new", "db-0", "2", "StatefulSet", "db", s.now), s.now)
	s.pass(20 * time.Second)
	s.pass(time.Hour)
	assert.Equal(t, 120*time.Second, s.downtime)
	assert.InDelta(t, 120, s.report("sts/db").Summary.DowntimeSeconds, 0)
}

func TestDowntimeThatEndedWhileNoControllerRanEndsAtItsOwnTime(t *testing.T) {
	s := newScene()
	s.evict()
	next := podOn("new", "db-0", "2", "StatefulSet", "db", s.now)
	next.Status.StartTime, next.Status.Conditions[0].LastTransitionTime = new(metav1.NewTime(s.now)), metav1.NewTime(s.now.Add(20*time.Second))
	s.view.Set(next, s.now)
	crashedAt := s.now.Add(5 * time.Second)
	s.now = s.now.Add(time.Hour)

	meanwhile := history.Read(s.book.Unsaved(), nil, s.now).Select(history.Query{Until: s.now, StoppedAt: crashedAt})
	assert.InDelta(t, 5, meanwhile.Summary.DowntimeSeconds, 0)
	assert.Contains(t, meanwhile.Warnings[0], "no controller ran for")
	s.restart()
	assert.InDelta(t, 20, s.report("").Summary.DowntimeSeconds, 0)
}

func TestOnlyOneNewPodFollowsAMove(t *testing.T) {
	s := newScene()
	s.pod = podOn("old", "web-abc-1", "4", "ReplicaSet", "web-abc", start.Add(-time.Hour))
	s.view.Set(s.pod, s.now)
	key := s.ask(call.EvictPod, 0)
	successor, scaledUp := podOn("new", "web-abc-2", "5", "ReplicaSet", "web-abc", s.now), podOn("new", "web-abc-3", "6", "ReplicaSet", "web-abc", s.now.Add(3*time.Second))
	// The watch is ahead of the reply.
	s.view.Set(successor, s.now)
	s.removePod()
	s.recorder.Finished(call.Result{Key: key})
	s.view.Set(scaledUp, s.now)
	s.pass(3 * time.Second)

	require.NotNil(t, s.report("web-abc-2", *successor).Pods[0].Follows)
	assert.Nil(t, s.report("web-abc-3", *scaledUp).Pods[0].Follows)
	afterItHasGone := s.report("web-abc-2")
	assert.Len(t, afterItHasGone.Retirements, 1)
	assert.Empty(t, afterItHasGone.Warnings)
}

func TestAWorkloadThatIsDeletedIsNotDownForEver(t *testing.T) {
	s := newScene()
	s.evict()
	for range 10 {
		s.pass(30 * time.Second)
	}
	assert.Zero(t, s.downtime)
	assert.False(t, s.report("").Outages[0].Until.IsZero())
}

func TestAnotherReadyReplicaMeansNoDowntime(t *testing.T) {
	s := newScene()
	s.view.Set(podOn("other", "db-1", "3", "StatefulSet", "db", start), s.now)
	s.evict()
	assert.Empty(t, s.report("").Outages)
}

func TestARestartRecordsWhatItMissedAndNothingTwice(t *testing.T) {
	s := newScene()
	s.now = s.now.Add(time.Minute)
	s.enter(v1alpha1.Retired)
	for range 3 {
		s.now = s.now.Add(time.Minute)
		s.restart()
	}
	past := s.report("node/old")
	require.Len(t, past.Retirements, 1)
	assert.Equal(t, []history.Phase{{Phase: v1alpha1.Draining, From: start.Add(time.Second)}, {Phase: v1alpha1.Retired, From: start.Add(61 * time.Second)}}, past.Retirements[0].Phases)
	assert.Equal(t, map[v1alpha1.Reason]int{v1alpha1.Requested: 1}, past.Summary.Retired)
	assert.Len(t, s.book.Unsaved()[0].Entries, 6, "four starts and two phases")
}

func TestAPodIsFoundByAnyOfItsNames(t *testing.T) {
	s := newScene()
	s.pod = podOn("old", "web-abc-11111", "4", "ReplicaSet", "web-abc", start.Add(-time.Hour))
	s.view.Set(s.pod, s.now)
	s.evict()
	movedAt := s.now
	s.pass(5 * time.Hour)
	for name, found := range map[string]bool{
		"web-abc-11111": true, "pod/web-abc-11111": true, "shop/web-abc-11111": true, "web": true, "deploy/web": true, "deployment.apps/web": true,
		"shop/Deployment/web": true, "web-abc-99999": true, "bank/web": false, "sts/web": false, "node/web": false, "webby-abc-1": false, "db-0": false,
	} {
		assert.Equal(t, found, len(s.report(name).Retirements) == 1, name)
	}

	successor := s.report("web-abc-22222", *podOn("new", "web-abc-22222", "5", "ReplicaSet", "web-abc", movedAt))
	require.NotNil(t, successor.Pods[0].Follows)
	assert.Equal(t, "shop/web-abc-11111", successor.Pods[0].Follows.Pod)
	for _, unrelated := range []time.Time{movedAt.Add(-time.Minute), movedAt.Add(time.Hour)} {
		assert.Nil(t, s.report("web-abc-33333", *podOn("new", "web-abc-33333", "6", "ReplicaSet", "web-abc", unrelated)).Pods[0].Follows, "made at %s", unrelated)
	}
}

func TestGapsAreToldOf(t *testing.T) {
	s := newScene()
	s.recorder.Stop(s.now)
	s.now = s.now.Add(3 * time.Hour)
	retired := s.enter(v1alpha1.Retired)
	later := s.now.Add(time.Hour)

	past := history.Read(s.book.Unsaved(), []v1alpha1.Tenure{*retired}, later).Select(history.Query{Until: later})
	assert.Equal(t, history.Retired, past.Retirements[0].Outcome, "a Tenure adds what the pages lack")
	require.Len(t, past.Warnings, 2)
	assert.Contains(t, past.Warnings[0], "nothing has been stored since 2026-03-02T12:00:01Z")
	assert.Contains(t, past.Warnings[1], "no controller ran for 4h")

	past = history.Read(nil, []v1alpha1.Tenure{*retired}, later).Select(history.Query{Until: later})
	assert.Equal(t, history.Retired, past.Retirements[0].Outcome)
	assert.Contains(t, past.Warnings[0], "no history is stored")
}
