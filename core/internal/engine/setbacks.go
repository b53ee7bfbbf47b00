package engine

import (
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/providers"
)

// setbacks are the launches that a pool's provider has lately refused, which keep it from trying the same again at once.
type setbacks struct {
	// noCapacity has the offerings that could not be had, and refusedLike the kinds of node, each until when.
	noCapacity  map[providers.Choice]time.Time
	refusedLike map[likeKey]refused
	// misconfiguredUntil stops every launch.
	misconfiguredUntil time.Time
}

type likeKey struct{ group, instanceType, zone string }

func likeKeyOf(like *v1alpha1.NodeLikeness) likeKey {
	node := view.Node{Labels: like.Labels}
	return likeKey{like.Group, node.InstanceType(), node.Zone()}
}

type refused struct {
	until time.Time
	why   string
}

func isRefusal(err error) bool {
	return errors.Is(err, providers.ErrNoCapacity) || errors.Is(err, providers.ErrMisconfigured) || errors.Is(err, providers.ErrUnsupported)
}

// refuse notes that a launch was refused.
func (e *Engine) refuse(p *pool, record *v1alpha1.LaunchRecord, err error) {
	b, until := &p.setbacks, e.now.Add(e.waits.NoCapacity)
	p.launchErr = err
	switch {
	case record.Like != nil:
		// What is wrong may be one group's, and the pool may have others.
		if b.refusedLike == nil {
			b.refusedLike = map[likeKey]refused{}
		}
		b.refusedLike[likeKeyOf(record.Like)] = refused{until, err.Error()}
	case errors.Is(err, providers.ErrMisconfigured):
		b.misconfiguredUntil = until
	default:
		if b.noCapacity == nil {
			b.noCapacity = map[providers.Choice]time.Time{}
		}
		for _, choice := range record.Choices {
			b.noCapacity[providers.Choice(choice)] = until
		}
	}
	p.launchErrLapses = until.Add(describeEvery)
	e.voidPlannedLaunches()
}

// refusal says why the pool can launch nothing now, or nothing like that node, if that is so.
func (e *Engine) refusal(p *pool, like *v1alpha1.NodeLikeness) string {
	if p.launch == nil {
		if !p.capabilities.LaunchLike {
			return fmt.Sprintf("provider %s cannot launch: set the pool's replacement to TerminateFirst", p.provider)
		}
		if like == nil {
			return ""
		}
		if r := p.setbacks.refusedLike[likeKeyOf(like)]; !e.reached(r.until) {
			return "its replacement was refused: " + r.why
		}
		return ""
	}
	switch {
	case errors.Is(p.describeErr, providers.ErrMisconfigured):
		return "the pool cannot launch: " + p.describeErr.Error()
	case p.launchErr != nil && !e.reached(p.setbacks.misconfiguredUntil):
		e.pending.retryAt = Earliest(e.pending.retryAt, p.setbacks.misconfiguredUntil)
		return "the pool cannot launch: " + p.launchErr.Error()
	default:
		return ""
	}
}

func (b *setbacks) avoided(e *Engine) map[providers.Choice]bool {
	maps.DeleteFunc(b.noCapacity, func(_ providers.Choice, until time.Time) bool { return e.reached(until) })
	avoid := map[providers.Choice]bool{}
	for choice, until := range b.noCapacity {
		avoid[choice] = true
		e.pending.retryAt = Earliest(e.pending.retryAt, until)
	}
	return avoid
}
