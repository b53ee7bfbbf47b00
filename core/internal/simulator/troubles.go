package simulator

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/tenure-project/tenure/core/internal/call"
	"github.com/tenure-project/tenure/core/internal/simulator/scenario"
	"github.com/tenure-project/tenure/plugins"
	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/sdk"
)

// troubles are the faults that are upon the controller now, whichever process it is.
type troubles struct {
	outages      int
	skew         time.Duration
	lags         []*scenario.Lag
	breaks       []*scenario.MissEvents
	callFaults   []*callFault
	pluginFaults []*scenario.PluginFault
	// notices are the cloud's, which stay on its queue until a controller has stored them.
	notices []providers.Notice
	// answering orders the calls of plugins, which may run side by side.
	answering sync.Mutex
}

type callFault struct {
	scenario.CallFault
	// until is zero for a fault that ends by its count.
	until time.Time
}

// during adds a fault to a list, and returns what takes it off.
func during[T any](list *[]*T, fault T) func() {
	*list = append(*list, &fault)
	return func() { *list = slices.DeleteFunc(*list, func(other *T) bool { return other == &fault }) }
}

func (t *troubles) lagOf(name scenario.Watch) (lag time.Duration, broken bool) {
	lag = watchLag
	for _, fault := range t.lags {
		if cmp.Or(fault.Watch, name) == name {
			lag = max(lag, time.Duration(fault.By))
		}
	}
	return lag, t.outages > 0 || slices.ContainsFunc(t.breaks, func(fault *scenario.MissEvents) bool { return cmp.Or(fault.Watch, name) == name })
}

// pluginFate says whether a call of a plugin fails, and how late its answer comes.
func (t *troubles) pluginFate(plugin string, hook sdk.Hook) (fails bool, late time.Duration) {
	for _, fault := range t.pluginFaults {
		if cmp.Or(fault.Plugin, plugins.Builtin) == plugin && cmp.Or(fault.Hook, hook) == hook {
			fails, late = fails || fault.LateBy == 0, max(late, time.Duration(fault.LateBy))
		}
	}
	return fails, late
}

func (t *troubles) fateOf(kind call.Kind, now time.Time) scenario.Fate {
	poll := kind == call.Instances || kind == call.Describe
	for i, fault := range t.callFaults {
		if fault.Call != kind && (fault.Call != "" || poll) || fault.Fate == scenario.Refuse && !kind.Writes() || !fault.until.IsZero() && !now.Before(fault.until) {
			continue
		}
		if fault.Skip > 0 {
			fault.Skip--
			continue
		}
		if fault.Times--; fault.Times == 0 {
			t.callFaults = slices.Delete(t.callFaults, i, i+1)
		}
		return fault.Fate
	}
	return ""
}

// trouble brings a fault upon the controller. It returns what to say of it and what ends it, or nothing for another verb.
func (s *simulation) trouble(verb scenario.Verb, lasting time.Duration) (string, func()) {
	t := &s.troubles
	eachController := func(do func(*controller)) {
		for _, c := range s.controllers {
			do(c)
		}
	}
	switch v := verb.(type) {
	case *scenario.Release:
		s.leave()
		return "the controller is stopped, the pools are deleted, and tenure release is run", nil
	case *scenario.Restart:
		eachController(func(c *controller) { c.crash(cmp.Or(lasting, failover)) })
		return "the controller is killed", nil
	case *scenario.SecondLeader:
		deposed := s.controllers
		s.checker.Hindered(lasting)
		s.startController()
		return "a second controller takes itself for the leader", func() {
			for _, c := range deposed {
				c.crash(0)
			}
		}
	case *scenario.Outage:
		t.outages++
		s.checker.Hindered(lasting + failover)
		restore := s.cluster.CutOff()
		return "the API server cannot be reached", func() {
			restore()
			if t.outages--; t.outages == 0 {
				eachController(func(c *controller) { c.watch.relist(""); c.reconnected() })
			}
		}
	case *scenario.Lag:
		s.checker.Hindered(lasting)
		end := during(&t.lags, *v)
		return fmt.Sprintf("%s lag by %s", watches(v.Watch), v.By), func() {
			end()
			eachController(func(c *controller) { c.watch.alarm.Within(0) })
		}
	case *scenario.Rewind:
		s.checker.Hindered(time.Duration(v.By))
		eachController(func(c *controller) { c.watch.rewind(v.Watch, time.Duration(v.By)) })
		return fmt.Sprintf("%s go back by %s", watches(v.Watch), v.By), nil
	case *scenario.MissEvents:
		s.checker.Hindered(lasting)
		end := during(&t.breaks, *v)
		return watches(v.Watch) + " are lost", func() {
			end()
			eachController(func(c *controller) { c.watch.relist(v.Watch) })
		}
	case *scenario.ClockJump:
		by, way := time.Duration(v.By), "forward"
		if v.Back {
			by, way = -by, "back"
		}
		jump := func(by time.Duration) {
			t.skew += by
			s.checker.Skewed(t.skew)
			s.checker.Hindered(by.Abs())
			eachController(func(c *controller) { c.stepping.Within(0) })
		}
		jump(by)
		return fmt.Sprintf("the controller's clock jumps %s by %s", way, v.By), func() { jump(-by) }
	case *scenario.CallFault:
		fault := callFault{CallFault: *v}
		if lasting > 0 {
			fault.until = s.agenda.Now().Add(lasting)
		} else {
			fault.Times = max(1, fault.Times)
		}
		return fmt.Sprintf("%s is to meet the fate %s", cmp.Or(v.Call, "a call"), v.Fate), during(&t.callFaults, fault)
	case *scenario.PluginFault:
		what := "fails"
		if v.LateBy > 0 {
			what = fmt.Sprintf("answers %s late", v.LateBy)
		}
		return fmt.Sprintf("plugin %s %s", cmp.Or(v.Plugin, plugins.Builtin), what), during(&t.pluginFaults, *v)
	}
	return "", nil
}

func watches(name scenario.Watch) string {
	if name == "" {
		return "the controller's watch events"
	}
	return "the controller's watch events on " + string(name)
}
