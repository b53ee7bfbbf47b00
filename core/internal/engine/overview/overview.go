// Package overview works out what a pool's status says of the pool as a whole: its price, its roll, and the conditions
// that no policy covers. No decision rests on any of them.
//
// The first two take a look at every node, so they are measured only when the status is about to be written anyway, or else once in a poll's
// time if something has changed. Time alone never changes the result, so nothing is written at rest.
package overview

import (
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/admit"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/engine/newnodes"
	"github.com/tenure-project/tenure/core/internal/engine/pools"
)

// Overview remembers what it last found of each pool.
type Overview struct {
	fleet     *fleet.Fleet
	admission *admit.Admission
	newNodes  *newnodes.Tracker
	// decisions are the engine's latest, by node.
	decisions map[string]*decision.Node

	byPool fleet.Memory[*pools.Pool, survey]
	// turns are by the Tenure's name, and uncovered by the node's. warnings are made from those when they are first needed.
	turns     map[string]turn
	uncovered map[string]uncovered
	warnings  fleet.Memory[*pools.Pool, []string]
}

type survey struct {
	pools.Overview
	// price is nil until it has been measured.
	price *decision.Price
	at    time.Time
	// done are the turns that have ended since.
	done []turn
	// outdated means that something has changed since, and urgent that it should not wait for a poll's time.
	outdated, urgent bool
}

// New returns an Overview, which only reads the other parts.
func New(fl *fleet.Fleet, admission *admit.Admission, newNodes *newnodes.Tracker, decisions map[string]*decision.Node) *Overview {
	return &Overview{fleet: fl, admission: admission, newNodes: newNodes, decisions: decisions, uncovered: map[string]uncovered{}}
}

// Follow takes in what a step has found of its members.
func (o *Overview) Follow() {
	o.followTurns()
	o.followConditions()
}

// surveyOf starts from what the pool's status says, so that a restart forgets nothing.
func (o *Overview) surveyOf(p *pools.Pool) *survey {
	if o.byPool[p] == nil {
		fleet.ForgetDeleted(o.byPool, o.fleet.Pools)
		*o.byPool.Of(p) = survey{Overview: p.SavedOverview(), urgent: true}
	}
	return o.byPool[p]
}

// Outdate says that something has changed. With urgent, it is a pool or its offerings.
func (o *Overview) Outdate(urgent bool) {
	for _, s := range o.byPool {
		s.outdated, s.urgent = true, s.urgent || urgent
	}
}

// Price is the pool's as it was last measured, and false before that.
func (o *Overview) Price(p *pools.Pool) (decision.Price, bool) {
	if s := o.byPool[p]; s != nil && s.price != nil {
		return *s.price, true
	}
	return decision.Price{}, false
}

// Roll is the pool's as it was last measured, or nil.
func (o *Overview) Roll(p *pools.Pool) *v1alpha1.Roll { return o.surveyOf(p).Roll }

// Of is what the pool's status should say. With recounted, the status is to be written anyway.
func (o *Overview) Of(p *pools.Pool, recounted bool) pools.Overview {
	s, now := o.surveyOf(p), o.fleet.Clock.Now()
	// It asks for its own step, so that the time of the write does not depend on what else wakes the engine.
	due := recounted || o.fleet.Preview || s.urgent || s.outdated && (now.Before(s.at) || o.fleet.Clock.Reached(s.at.Add(o.fleet.Clock.Waits.Poll)))
	if !due || !p.KnowsPrices() || !o.fleet.Preview && !o.fleet.Pools.MaySaveStatus(p) {
		return s.Overview
	}
	s.at, s.outdated, s.urgent, s.price = now, false, false, new(o.measurePrice(p))
	s.Price, s.Roll, s.done = unlessSame(s.Price, storedPrice(*s.price)), unlessSame(s.Roll, o.measureRoll(p, s.Roll, s.done)), nil
	return s.Overview
}

// unlessSame keeps the old pointer for an equal value. That is how package pools knows that there is nothing to write.
func unlessSame[T any](old, fresh *T) *T {
	if equality.Semantic.DeepEqual(old, fresh) {
		return old
	}
	return fresh
}
