package controller

import (
	"context"
	"errors"
	"log/slog"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/call"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/policy"
	"github.com/tenure-project/tenure/providers"
)

// journal tells people what happens, in the log and in Events. It is safe for concurrent use.
type journal struct {
	log          *slog.Logger
	broadcasters []record.EventBroadcaster
	// owners has a queue of its own, so that the pods of a large drain cannot crowd out a warning.
	recorder, owners record.EventRecorder
}

// newJournal records core Events. The newer API's recorder takes two with one
// reason for the same, and writes again minutes later, when all is at rest.
func newJournal(ctx context.Context, core corev1client.CoreV1Interface, log *slog.Logger) *journal {
	j := &journal{log: log}
	for _, recorder := range []*record.EventRecorder{&j.recorder, &j.owners} {
		broadcaster := record.NewBroadcaster(record.WithContext(ctx))
		broadcaster.StartRecordingToSink(&corev1client.EventSinkImpl{Interface: core.Events("")})
		j.broadcasters, *recorder = append(j.broadcasters, broadcaster), broadcaster.NewRecorder(scheme.Scheme, corev1.EventSource{Component: "tenure"})
	}
	return j
}

func (j *journal) close() {
	for _, broadcaster := range j.broadcasters {
		broadcaster.Shutdown()
	}
}

func (j *journal) event(event decision.Event) {
	about := &corev1.ObjectReference{APIVersion: "v1"}
	switch {
	case event.Node != nil:
		about.Kind, about.Name, about.UID = "Node", event.Node.Name, event.Node.UID
	case event.Pod != nil:
		about.Kind, about.Namespace, about.Name, about.UID = "Pod", event.Pod.Namespace, event.Pod.Name, event.Pod.UID
	case event.Pool != nil:
		about.APIVersion, about.Kind, about.Name, about.UID = v1alpha1.GroupVersion.String(), "TenurePool", event.Pool.Name, event.Pool.UID
	default:
		return
	}
	kind := corev1.EventTypeNormal
	if event.Warning {
		kind = corev1.EventTypeWarning
	}
	j.recorder.Event(about, kind, event.Reason, event.Message)
}

// transition logs a change of phase. The line for Retired is the audit trail.
func (j *journal) transition(t decision.Transition) {
	status := t.Tenure.Status
	attributes := stated(
		"node", status.NodeName, "pool", t.Tenure.Spec.Pool, "tenure", t.Tenure.Name, "providerID", status.ProviderID,
		"from", string(t.From), "phase", string(status.Phase),
		"reason", string(status.Reason), "action", string(status.Action), "mode", string(status.Mode),
		"deadline", timeText(status.Deadline), "why", status.Why)
	if len(status.DecidedBy) > 0 {
		attributes = append(attributes, slog.Any("decidedBy", status.DecidedBy))
	}
	level, message := slog.LevelInfo, "phase changed"
	switch {
	case status.Phase == v1alpha1.Retired:
		message = "node retired"
		attributes = append(attributes, stated("instanceType", status.InstanceType, "zone", status.Zone,
			"createdAt", timeText(status.CreatedAt), "terminatedAt", timeText(status.TerminatedAt))...)
	case t.From == "" && status.Phase == v1alpha1.Active:
		level, message = slog.LevelDebug, "node adopted"
	}
	j.log.LogAttrs(context.Background(), level, message, attributes...)
}

// stated makes attributes of the pairs that have a value.
func stated(pairs ...string) []slog.Attr {
	var attributes []slog.Attr
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			attributes = append(attributes, slog.String(pairs[i], pairs[i+1]))
		}
	}
	return attributes
}

func timeText(t *metav1.Time) string {
	if t == nil {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}

func (j *journal) action(action call.Call, err error) {
	attributes := stated("call", string(action.Kind), "subject", action.Subject, "provider", action.Provider)
	level, message := slog.LevelDebug, "call made"
	switch {
	case err != nil:
		message, attributes = "call failed", append(attributes, slog.Any("error", err))
		if !routine(action, err) {
			level = slog.LevelWarn
		}
	case action.Kind == call.StopJob, action.Kind == call.Launch, action.Kind.Disrupts():
		level = slog.LevelInfo
	}
	j.log.LogAttrs(context.Background(), level, message, attributes...)
}

// routine reports whether an error is an answer that the engine expects, and no sign of trouble.
func routine(action call.Call, err error) bool {
	if action.Provider != "" {
		return action.Kind == call.Find && errors.Is(err, providers.ErrNotFound)
	}
	return apierrors.IsNotFound(err) || apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || refusedEviction(action, err)
}

func refusedEviction(action call.Call, err error) bool {
	return action.Kind == call.EvictPod && err != nil && (apierrors.IsTooManyRequests(err) || call.DeniedByWebhook(err))
}

// pluginCall logs a plugin's first failure for a node, and its recovery.
func (j *journal) pluginCall(asked *policy.Call, err error) {
	switch {
	case err != nil && !asked.Retry:
		j.log.Warn("plugin failed", "plugin", asked.Plugin, "hook", asked.Hook, "subject", asked.Subject, "error", err)
	case err == nil && asked.Retry:
		j.log.Info("plugin recovered", "plugin", asked.Plugin, "hook", asked.Hook, "subject", asked.Subject)
	}
}
