package kubelet

import (
	"context"
	"crypto/sha256"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenure-project/tenure/internal/duration"
)

const exitTerminated = 143

func (f *Fleet) syncPod(ctx context.Context, key string) (time.Duration, error) {
	pod, exists := f.pods.get(key)
	if !exists {
		return 0, nil
	}
	k, live := f.live(pod.Spec.NodeName)
	switch {
	case !live:
		return 0, nil
	case pod.DeletionTimestamp != nil:
		return f.shutDown(ctx, k, pod)
	case Finished(pod):
		return 0, nil
	}
	if booting := k.bootRemaining(); booting > 0 {
		return booting, nil
	}
	startup, _ := f.scripted(pod, AnnotationStartupTakes)
	if pod.Status.Phase != corev1.PodRunning || pod.Status.StartTime == nil {
		if mounted, err := f.mounted(k, pod); !mounted {
			return 0, err
		}
		return 0, f.updatePod(ctx, running(pod, startup <= 0))
	}
	if left := startup - time.Since(pod.Status.StartTime.Time); startup > 0 && left > 0 {
		return left, nil
	}
	// Kubernetes marks the pods of a node that is not Ready, and leaves it to the kubelet to undo that.
	if !ready(pod) && !k.has(corev1.NodeReady) {
		return 0, f.updatePod(ctx, running(pod, true))
	}
	runFor, limited := f.scripted(pod, AnnotationRunFor)
	if !limited || pod.Spec.RestartPolicy == corev1.RestartPolicyAlways {
		return 0, nil
	}
	if left := runFor - time.Since(pod.Status.StartTime.Time); left > 0 {
		return left, nil
	}
	return 0, f.updatePod(ctx, exited(pod, 0))
}

func (f *Fleet) shutDown(ctx context.Context, k kubelet, pod *corev1.Pod) (time.Duration, error) {
	var grace time.Duration
	if pod.DeletionGracePeriodSeconds != nil {
		grace = time.Duration(*pod.DeletionGracePeriodSeconds) * time.Second
	}
	if takes, _ := f.scripted(pod, AnnotationShutdownTakes); takes > 0 && pod.Status.Phase == corev1.PodRunning {
		if left := time.Until(pod.DeletionTimestamp.Add(min(takes, grace) - grace)); left > 0 {
			return left, nil
		}
	}
	if hasClaims(pod) && pod.Status.Phase == corev1.PodRunning && !f.driverRuns(k) {
		return 0, nil
	}
	// Whoever holds a finalizer, such as the Job controller, wants to see how the pod ended.
	if len(pod.Finalizers) > 0 && !Finished(pod) {
		return 0, f.updatePod(ctx, exited(pod, exitTerminated))
	}
	if grace == 0 {
		return 0, nil
	}
	return 0, f.client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{
		GracePeriodSeconds: new(int64(0)),
		Preconditions:      metav1.NewUIDPreconditions(string(pod.UID)),
	})
}

// scripted reads a duration from an annotation.
func (f *Fleet) scripted(pod *corev1.Pod, annotation string) (time.Duration, bool) {
	text, ok := pod.Annotations[annotation]
	if !ok {
		return 0, false
	}
	d, err := duration.Parse(text)
	if err != nil {
		f.options.Log.Warn("ignoring an annotation", "pod", keyOf(pod), "annotation", annotation, "error", err)
	}
	return d, err == nil
}

func (f *Fleet) updatePod(ctx context.Context, pod *corev1.Pod) error {
	_, err := f.client.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	return err
}

// Finished reports whether the pod has succeeded or failed.
func Finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

func ready(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

func running(pod *corev1.Pod, isReady bool) *corev1.Pod {
	pod, now := pod.DeepCopy(), metav1.Now()
	if pod.Status.StartTime == nil {
		pod.Status.StartTime = &now
	}
	if pod.Status.PodIP == "" {
		pod.Status.PodIP = addressOf(pod)
	}
	setPhase(pod, corev1.PodRunning, isReady, corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: now}})
	return pod
}

// addressOf is in the range that is set aside for benchmarks. Nothing answers there, but a Service lists no pod without one.
func addressOf(pod *corev1.Pod) string {
	sum := sha256.Sum256([]byte(pod.UID))
	return netip.AddrFrom4([4]byte{198, 18, sum[0], sum[1]}).String()
}

func exited(pod *corev1.Pod, code int32) *corev1.Pod {
	pod = pod.DeepCopy()
	phase, reason := corev1.PodSucceeded, "Completed"
	if code != 0 {
		phase, reason = corev1.PodFailed, "Error"
	}
	setPhase(pod, phase, false, corev1.ContainerState{
		Terminated: &corev1.ContainerStateTerminated{ExitCode: code, Reason: reason, FinishedAt: metav1.Now()},
	})
	return pod
}

func setPhase(pod *corev1.Pod, phase corev1.PodPhase, isReady bool, state corev1.ContainerState) {
	readiness := corev1.ConditionFalse
	if isReady {
		readiness = corev1.ConditionTrue
	}
	pod.Status.Phase = phase
	setPodCondition(&pod.Status, corev1.PodInitialized, corev1.ConditionTrue)
	setPodCondition(&pod.Status, corev1.ContainersReady, readiness)
	setPodCondition(&pod.Status, corev1.PodReady, readiness)
	pod.Status.ContainerStatuses = nil
	for _, container := range pod.Spec.Containers {
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses,
			corev1.ContainerStatus{Name: container.Name, Image: container.Image, Ready: isReady, Started: &isReady, State: state})
	}
}

func setPodCondition(status *corev1.PodStatus, conditionType corev1.PodConditionType, value corev1.ConditionStatus) {
	condition := corev1.PodCondition{Type: conditionType, Status: value, LastTransitionTime: metav1.Now()}
	i := slices.IndexFunc(status.Conditions, func(c corev1.PodCondition) bool { return c.Type == conditionType })
	if i < 0 {
		status.Conditions = append(status.Conditions, condition)
	} else if status.Conditions[i].Status != value {
		status.Conditions[i] = condition
	}
}
