package pools

import (
	"cmp"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/internal/textfile"
)

// PauseEnded reports whether a pause has reached its end, which Refresh then takes in. If not, it asks for a step at that time.
func (ps *Pools) PauseEnded() (ended bool) {
	for _, p := range ps.all {
		if p.Pause != nil && p.Pause.Until != nil && ps.clock.Reached(p.Pause.Until.Time) {
			ended = true
		}
	}
	return ended
}

// followPause brings the pool's pause up to date.
func (ps *Pools) followPause(p *Pool, source *view.Pool) {
	before := p.Pause
	// After a restart, the stored status says since when.
	if stored := source.Status.Pause; p.Source == nil && stored != nil && (stored.Until == nil || ps.clock.Now().Before(stored.Until.Time)) {
		before = stored
	}
	request, found := ps.view.PauseOf(source, ps.clock.Now())
	if p.Pause, p.Paused = nil, found && !ps.Releasing; !p.Paused {
		return
	}
	p.Pause = &v1alpha1.Pause{
		Since: *clock.Stamp(request.Since), Until: clock.Stamp(request.Until), ClusterWide: request.ClusterWide,
		By: textfile.Cut(request.By, v1alpha1.MaxPauseReason), Reason: textfile.Cut(request.Reason, v1alpha1.MaxPauseReason),
	}
	if before != nil {
		p.Pause.Since = before.Since
	}
	p.lastPause = p.Pause
	ps.clock.Wake(request.Until)
}

// PauseBlocker is for a pool that is paused.
func (p *Pool) PauseBlocker() decision.Blocker {
	// The blocker has a field for the end, so its reason leaves that out.
	endless := *p.Pause
	endless.Until = nil
	return decision.Blocker{Kind: decision.Paused, Name: p.Name, Until: view.TimeOf(p.Pause.Until), Why: describePause(&endless), Keeps: true}
}

func describePause(pause *v1alpha1.Pause) string {
	text := "the pool is paused"
	if pause.ClusterWide {
		text += " cluster-wide"
	}
	if pause.By != "" {
		text += " by " + pause.By
	}
	if pause.Until != nil {
		text += " until " + clock.Text(pause.Until.Time)
	}
	if pause.Reason != "" {
		text += ": " + pause.Reason
	}
	return text
}

func samePause(a, b *v1alpha1.Pause) bool {
	return a == nil && b == nil || equality.Semantic.DeepEqual(a, b)
}

// announcePause is called once a pool's status is stored, so that a restart does not repeat the Event.
func (ps *Pools) announcePause(p *Pool, before, after *v1alpha1.Pause) {
	if samePause(before, after) {
		return
	}
	event := decision.Event{Pool: p.Source, Reason: "Resumed", Message: "the pause was ended"}
	if after != nil {
		event.Reason, event.Message = "Paused", describePause(after)
	} else if end := cmp.Or(p.lastPause, before).Until; end != nil && !ps.clock.Now().Before(end.Time) {
		event.Message = "the pause ran out at " + clock.Text(end.Time)
	}
	ps.news.Events = append(ps.news.Events, event)
}
