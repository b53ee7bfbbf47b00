package engine

import (
	"cmp"
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/view"
)

// save writes a Tenure, and reports whether it asked for that. Until the outcome is known the view shows the intent.
func (e *Engine) save(tenure *v1alpha1.Tenure, urgent bool, note string) bool {
	name, before := tenure.Name, e.view.StoredTenure(tenure.Name)
	// Two nodes that claim one instance have one Tenure.
	if e.view.Unsettled(name) {
		return false
	}
	written := tenure.DeepCopy()
	asked := request(e, call{callKey: callKey{call: SaveTenure, subject: name}, urgent: urgent, maxBackOff: 10 * time.Second},
		func(ctx context.Context, world World) (*v1alpha1.Tenure, error) {
			return world.Cluster.SaveTenure(ctx, written)
		},
		func(saved *v1alpha1.Tenure, err error) {
			if err != nil {
				e.doubts.Add(name)
				return
			}
			// The watch may have shown its deletion meanwhile.
			if before == nil || e.view.StoredTenure(name) != nil {
				e.view.SetTenure(saved)
			}
			e.view.Settle(name)
			e.stored(before, saved, note)
		})
	if asked {
		e.view.Intend(tenure)
	}
	return asked
}

// stored follows a write that is known to be this process's own.
func (e *Engine) stored(before, saved *v1alpha1.Tenure, note string) {
	status, change := &saved.Status, Transition{Tenure: saved}
	if before != nil {
		change.From, change.Since = before.Status.Phase, view.TimeOf(before.Status.PhaseSince)
	}
	event := Event{Node: e.view.NodeOf(status.ProviderID), Reason: string(status.Decision), Message: note}
	if change.From != status.Phase {
		e.out.Transitions = append(e.out.Transitions, change)
		e.progressOf(saved.Name).permit = status.Phase == v1alpha1.Rebooting || status.Phase == v1alpha1.Launching
		event.Reason, event.Message = string(status.Phase), cmp.Or(note, story(status))
	}
	if status.Phase == v1alpha1.Retired {
		e.view.ForgetInstance(status.ProviderID)
	}
	if event.Node != nil && event.Message != "" {
		e.out.Events = append(e.out.Events, event)
	}
}

// story tells of a phase that people would want to hear of.
func story(status *v1alpha1.TenureStatus) string {
	// Consolidation takes nodes by the hundred, and its phases follow within seconds with the same words.
	if status.Reason.Consolidates() && status.Phase != v1alpha1.Draining {
		return ""
	}
	switch status.Phase {
	case v1alpha1.Replacing, v1alpha1.Draining, v1alpha1.Rebooting, v1alpha1.Terminating:
		if status.Reason == "" {
			return status.Why
		}
		message := fmt.Sprintf("%s, %s: %s", status.Reason, status.Mode, status.Why)
		if status.Deadline != nil {
			message += "; the deadline is " + text(status.Deadline.Time)
		}
		return message
	default:
		return ""
	}
}

// resolveDoubts reads each Tenure whose write failed. The write may have been
// stored all the same, so its intent keeps its slot in the budget until that is known.
func (e *Engine) resolveDoubts() {
	for _, name := range e.doubts.Sorted() {
		held := e.view.StoredTenure(name)
		request(e, call{callKey: callKey{call: ReadTenure, subject: name}, urgent: true, maxBackOff: 5 * time.Second},
			func(ctx context.Context, world World) (*v1alpha1.Tenure, error) {
				return world.Cluster.ReadTenure(ctx, name)
			},
			func(tenure *v1alpha1.Tenure, err error) {
				switch {
				case err == nil:
					e.view.SetTenure(tenure)
				case !apierrors.IsNotFound(err):
					return
				case held != nil:
					e.forget(held)
				}
				delete(e.doubts, name)
				e.view.Settle(name)
			})
	}
}

func (e *Engine) deleteTenure(tenure *v1alpha1.Tenure) {
	doomed := tenure.DeepCopy()
	command(e, call{callKey: callKey{call: DeleteTenure, subject: tenure.Name}, urgent: tenure.Status.Phase == v1alpha1.Launching},
		func(ctx context.Context, world World) error { return world.Cluster.DeleteTenure(ctx, doomed) },
		func(err error) {
			if err == nil || apierrors.IsNotFound(err) {
				e.forget(tenure)
			}
		})
}

func (e *Engine) forget(tenure *v1alpha1.Tenure) {
	e.view.Bury(tenure.UID, e.now)
	e.view.DeleteTenure(tenure.Name, tenure.UID)
}
