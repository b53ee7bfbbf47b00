package lifecycle

import (
	"cmp"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/call"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/engine/instances"
	"github.com/tenure-project/tenure/core/internal/engine/pools"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/providers"
)

// trace makes the launch that the Tenure requests, or finds the instance that came of it, and records that instance.
func (m launching) trace(timedOut bool) {
	progress, record := m.progress, *m.Status.Launch
	switch instance := progress.instance; {
	case instance.ID != "":
		m.Status.ProviderID, m.Status.CreatedAt = instance.ID, clock.Stamp(cmp.Or(instance.LaunchedAt, m.clock.Now()))
		m.Status.InstanceType, m.Status.Zone, m.Status.Group = instance.Choice.InstanceType, instance.Choice.Zone, instance.Group
		if fleet.Raises(&record) {
			m.dismissIfLate()
		} else if record.Like == nil && instance.Choice.InstanceType != "" {
			record.Choices = []v1alpha1.Choice{v1alpha1.Choice(instance.Choice)}
			if offering, found := m.Pool.OfferingOf(&record); found {
				record.Allocatable = offering.Allocatable
			}
			m.Status.Launch = &record
		}
	case m.fleet.Abandoned(m.Tenure), record.Refill && !m.Enforced():
		m.discarded = true
	case m.Enforced() && !timedOut && !record.Refill && !progress.answered && (progress.permit || m.Pool.Capabilities.RepeatableLaunch):
		m.callLaunch()
	default:
		m.callFind(timedOut)
	}
}

// LaunchRequestOf builds the request from a Tenure's launch record, so that every try sends the same request.
func LaunchRequestOf(cluster *view.Cluster, tenure *v1alpha1.Tenure) providers.LaunchRequest {
	record := tenure.Status.Launch
	request := providers.LaunchRequest{
		Pool: pools.ForProvider(cluster, tenure.Spec.Pool), Token: string(tenure.UID), RequestedAt: record.RequestedAt.UTC(),
		Refill: record.Refill, Labels: record.Labels, Taints: slices.Concat(record.Taints, record.StartupTaints),
	}
	if record.Reserved {
		request.Taints = append(request.Taints, view.NewlyRegistered.Taint())
	}
	for _, choice := range record.Choices {
		request.Choices = append(request.Choices, providers.Choice(choice))
	}
	if like := record.Like; like != nil {
		request.Like = &providers.Node{
			Name: like.Name, ProviderID: like.ProviderID, Group: like.Group, Labels: fleet.KnownLabels(like), Taints: like.Taints, Allocatable: like.Allocatable,
		}
	}
	return request
}

// launchClass makes a launch as urgent as the retirement that it is for, and never less urgent than ForLaunch.
func (lc *Lifecycle) launchClass(record *v1alpha1.LaunchRecord) call.Class {
	if old := lc.view.Tenure(record.Replaces); old != nil {
		return min(call.ForLaunch, call.ClassOf(&old.Status))
	}
	return call.ForLaunch
}

// callOf builds a Launch or a Find call. Both carry the whole request.
func (m launching) callOf(kind call.Kind) call.Call {
	request := LaunchRequestOf(m.view, m.Tenure)
	if shield := m.Pool.Capabilities.Shield; len(shield) > 0 && m.Status.Launch.Like != nil && !request.Refill {
		var node corev1.Node
		view.Marks{Shield: shield}.ApplyTo(&node)
		request.Annotations = node.Annotations
	}
	return call.Call{Key: m.keyOf(kind), Class: m.launchClass(m.Status.Launch), Provider: m.Pool.Provider, Request: &request}
}

func (m launching) keyOf(kind call.Kind) call.Key {
	return call.Key{Kind: kind, Subject: m.Tenure.Name, Variant: string(m.Tenure.UID)}
}

func (m launching) callLaunch() {
	progress, record, first := m.progress, m.Status.Launch, m.progress.permit
	asked := m.Calls.Request(m.callOf(call.Launch), func(r call.Result) {
		m.pools.SetAside(m.Pool, r.Instance.Refusals)
		switch {
		case errors.Is(r.Err, providers.ErrThrottled):
			progress.permit = first
		case pools.IsRefusal(r.Err):
			// A refusal proves that nothing was launched only on the first call: an earlier call may have succeeded.
			if progress.answered = true; first {
				m.fleet.Abandon(m.Tenure)
			}
			m.pools.NoteRefusal(m.Pool, record, r.Err)
		default:
			if m.pools.NoteLaunch(m.Pool, r.Err); r.Err == nil {
				progress.instance, progress.answered = r.Instance, true
			}
		}
	})
	progress.permit = first && !asked
}

func (m launching) callFind(timedOut bool) {
	// A Find that ran while the Launch was under way could miss the instance.
	if m.Calls.UnderWay(m.keyOf(call.Launch)) {
		return
	}
	progress, record, c := m.progress, m.Status.Launch, m.callOf(call.Find)
	// "Not found" is not final at once after a Launch with an unknown outcome, as before a restart: the instance may take a while to show.
	conclusive := progress.answered || progress.permit || record.Refill || m.clock.Now().Sub(view.TimeOf(m.Status.PhaseSince)) >= m.clock.Waits.Lag
	if c.Rest = instances.ClosePoll; timedOut || m.fleet.Stalled(m.Tenure) {
		c.Rest = m.clock.Waits.Poll
	}
	m.Calls.Request(c, func(r call.Result) {
		notFound := errors.Is(r.Err, providers.ErrNotFound)
		switch {
		case r.Err == nil && r.Instance.ID == "" && len(r.Instance.Refusals) > 0 && fleet.Raises(record):
			m.fleet.NoteUnfilled(m.Tenure)
			m.pools.NoteUnfilled(m.Pool, record, r.Instance.Refusals)
		case r.Err == nil:
			progress.instance = r.Instance
		case notFound && record.Refill:
			m.fleet.Abandon(m.Tenure)
			m.remembered.Of(record.Replaces).noRefill = true
		case notFound && conclusive, errors.Is(r.Err, providers.ErrNoCapacity):
			m.fleet.Abandon(m.Tenure)
			if !notFound || progress.answered && m.Pool.LaunchErr == nil {
				m.pools.NoteRefusal(m.Pool, record, r.Err)
			}
		}
	})
}
