package pools

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/providers"
)

// refusals are the launches that a pool's provider has lately refused. They keep the pool from repeating a launch at once.
type refusals struct {
	// noCapacity has the offerings that had no capacity, and refusedLike the nodes whose copies were refused, each with when to retry.
	noCapacity  map[providers.Choice]time.Time
	refusedLike map[likeKey]refused
	// warnings are those of the refusals that a person could end, each with when it stops being shown.
	warnings map[string]time.Time
	// total means that the last such refusals covered all of the pool's offerings.
	total bool
	// misconfiguredUntil stops every launch.
	misconfiguredUntil time.Time
	// lastAt is when a launch was last refused, and firstAt when those refusals began.
	firstAt, lastAt time.Time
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

// IsRefusal reports whether a launch's error means that nothing was launched.
func IsRefusal(err error) bool {
	return errors.Is(err, providers.ErrNoCapacity) || errors.Is(err, providers.ErrMisconfigured) || errors.Is(err, providers.ErrUnsupported)
}

// NoteRefusal notes that a launch was refused.
func (ps *Pools) NoteRefusal(p *Pool, record *v1alpha1.LaunchRecord, err error) {
	b, until := &p.refusals, ps.clock.Now().Add(ps.clock.Waits.NoCapacity)
	if ps.clock.Now().Sub(b.lastAt) > 2*longestShortage {
		b.firstAt = ps.clock.Now()
	}
	p.LaunchErr, b.lastAt = err, ps.clock.Now()
	switch {
	case record.Like != nil:
		// Only copies of this node are held back: the fault may be in its group, and the pool may have other groups.
		if b.refusedLike == nil {
			b.refusedLike = map[likeKey]refused{}
		}
		b.refusedLike[likeKeyOf(record.Like)] = refused{until, err.Error()}
	case errors.Is(err, providers.ErrMisconfigured):
		b.misconfiguredUntil = until
	default:
		for _, choice := range record.Choices {
			b.avoid(providers.Choice(choice), until)
		}
	}
	p.launchErrLapses = until.Add(describeEvery)
	ps.news.Refused = true
}

func (r *refusals) avoid(choice providers.Choice, until time.Time) {
	if r.noCapacity == nil {
		r.noCapacity = map[providers.Choice]time.Time{}
	}
	r.noCapacity[choice] = until
}

// SetAside keeps the pool from the offerings that a launch was refused, and from those that the provider says would be.
func (ps *Pools) SetAside(p *Pool, met []providers.Refusal) {
	if len(met) == 0 {
		return
	}
	b, until := &p.refusals, ps.clock.Now().Add(ps.clock.Waits.NoCapacity)
	for _, choice := range p.coveredBy(met) {
		b.avoid(choice, until)
	}
	for _, refusal := range met {
		if refusal.Warning == "" {
			continue
		}
		if b.warnings == nil {
			b.warnings = map[string]time.Time{}
		}
		b.warnings[refusal.Warning] = until.Add(describeEvery)
	}
	b.total = p.stoppedBy(met)
}

// coveredBy lists the pool's offerings that any of the refusals covers.
func (p *Pool) coveredBy(refusals []providers.Refusal) []providers.Choice {
	if p.Catalogue == nil || len(refusals) == 0 {
		return nil
	}
	return slices.DeleteFunc(p.Catalogue.Choices(), func(choice providers.Choice) bool {
		return !slices.ContainsFunc(refusals, func(r providers.Refusal) bool { return r.Covers(choice) })
	})
}

// stoppedBy reports whether the refusals leave the pool nothing to launch until a person acts.
func (p *Pool) stoppedBy(refusals []providers.Refusal) bool {
	covered := p.coveredBy(slices.DeleteFunc(slices.Clone(refusals), func(r providers.Refusal) bool { return r.Warning == "" }))
	return len(covered) > 0 && len(covered) == len(p.Catalogue.Choices())
}

// maxRefusalsShown keeps a pool's condition readable when each type is refused in other words.
const maxRefusalsShown = 3

// refusalTrouble tells of the refusals that a person could end: with total, if they stop the whole pool, and otherwise if they do not.
func (p *Pool) refusalTrouble(total bool) (problems []problem) {
	if p.Launch == nil || total != (p.refusals.total || p.describedAsStopped) {
		return nil
	}
	messages := sets.KeySet(p.refusals.warnings)
	for _, refusal := range p.description.Refusals {
		messages.Insert(refusal.Warning)
	}
	for _, message := range sets.List(messages.Delete("")) {
		problems = append(problems, problem{"LaunchRefused", message})
	}
	return problems[:min(len(problems), maxRefusalsShown)]
}

// lapse drops the warnings of refusals that no launch has met again.
func (r *refusals) lapse(c *clock.Clock) {
	maps.DeleteFunc(r.warnings, func(_ string, until time.Time) bool { return c.Reached(until) })
	r.total = r.total && len(r.warnings) > 0
}

// RefusedAt is when the provider last refused a launch, and zero if it has not since the pool was edited.
func (p *Pool) RefusedAt() time.Time { return p.refusals.lastAt }

// A shortage is expected to go on for as long as it has lasted, within these bounds.
const (
	shortestShortage = 30 * time.Minute
	longestShortage  = 6 * time.Hour
)

// ShortUntil is when a launch that can wait is next worth trying, after the provider's refusals.
func (p *Pool) ShortUntil() time.Time {
	r := p.refusals
	return r.lastAt.Add(min(max(r.lastAt.Sub(r.firstAt), shortestShortage), longestShortage))
}

// Refusal says why the pool can launch nothing now, or nothing like that node, if that is so.
// It also returns when pending pods should be tried again, if a time is known.
func (ps *Pools) Refusal(p *Pool, like *v1alpha1.NodeLikeness) (why string, retryAt time.Time) {
	if p.Launch == nil || p.Grows() && like != nil {
		if !p.Capabilities.LaunchLike {
			return fmt.Sprintf("provider %s cannot launch: set the pool's replacement to TerminateFirst", p.Provider), retryAt
		}
		if like == nil {
			return "", retryAt
		}
		if shift, shifted := p.ShiftFrom(likeKeyOf(like).zone); shifted {
			return ShiftedAway(shift.Zone), retryAt
		}
		if r := p.refusals.refusedLike[likeKeyOf(like)]; !ps.clock.Reached(r.until) {
			return "its replacement was refused: " + r.why, retryAt
		}
		return "", retryAt
	}
	switch {
	case errors.Is(p.DescribeErr, providers.ErrMisconfigured):
		return "the pool cannot launch: " + p.DescribeErr.Error(), retryAt
	case p.LaunchErr != nil && !ps.clock.Reached(p.refusals.misconfiguredUntil):
		return "the pool cannot launch: " + p.LaunchErr.Error(), p.refusals.misconfiguredUntil
	default:
		return "", retryAt
	}
}

// Avoided returns the offerings that cannot be had now, and when the first may be tried again.
func (ps *Pools) Avoided(p *Pool) (avoid map[providers.Choice]bool, retryAt time.Time) {
	maps.DeleteFunc(p.refusals.noCapacity, func(_ providers.Choice, until time.Time) bool { return ps.clock.Reached(until) })
	avoid = map[providers.Choice]bool{}
	for _, choice := range slices.Concat(p.describedAsRefused, p.shiftedChoices()) {
		avoid[choice] = true
	}
	for choice, until := range p.refusals.noCapacity {
		avoid[choice], retryAt = true, clock.Earliest(retryAt, until)
	}
	p.avoidEnding(avoid, ps.clock.Now())
	return avoid, retryAt
}
