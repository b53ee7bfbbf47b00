package scenario

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/call"
	"github.com/tenure-project/tenure/core/internal/request"
	"github.com/tenure-project/tenure/internal/duration"
	"github.com/tenure-project/tenure/internal/textfile"
	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/sim"
	"github.com/tenure-project/tenure/sdk"
)

// MaxLag is the most that a watch lags or goes back, and that a clock jumps.
const MaxLag = 10 * time.Minute

func (v *validator) checkEvents() {
	start, end := v.Span()
	order := make([]int, len(v.Events))
	for i := range order {
		order[i] = i
	}
	// An event may name a node that an earlier one added, and an edit builds on the one before.
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(v.Events[a].At, v.Events[b].At) })
	occurrences := 0
	for _, i := range order {
		event := &v.Events[i]
		v.place = fmt.Sprintf("events[%d]", i)
		v.atMost("", time.Duration(max(event.At, event.Delay, event.Every, event.Until, event.For)), MaxDuration)
		oneOf(v, "when", event.When, append(Phases(), "")...)
		if event.Delay > 0 && event.When == "" {
			v.fail("delay", "counts from a change of phase: give when, or add the delay to at")
		}
		if event.Every > 0 {
			occurrences += int(min(end.Sub(start)/time.Duration(event.Every), maxOccurrences+1))
		}
		switch names, verbs := event.verbs(); len(verbs) {
		case 0:
			v.fail("", "nothing happens: give one of %s (with {} if it takes no fields)", strings.Join(VerbNames(), ", "))
		case 1:
			v.place += "." + names[0]
			verbs[0].check(v, event)
		default:
			v.fail("", "has both %s and %s: give each an event of its own", names[0], names[1])
		}
	}
	if v.place = ""; occurrences > maxOccurrences {
		v.fail("events", "they would happen more often than the limit of %d times: lengthen every", maxOccurrences)
	}
}

// final refuses `for` on an event that cannot be undone.
func (v *validator) final(event *Event) {
	if event.For > 0 {
		v.fail("", "cannot be undone: remove for")
	}
}

// passing requires `for` on an event that must end.
func (v *validator) passing(event *Event) {
	if event.For == 0 {
		v.fail("", "say how long it lasts, such as for: 5m")
	}
}

func (n Nodes) checkTarget(v *validator, event *Event) {
	if selector, err := labels.Parse(n.Selector); err != nil || n.Selector != "" && selector.Empty() {
		v.fail("selector", "%.60q is no label selector: write it like team=web,tier!=db", n.Selector)
	}
	if n == (Nodes{}) && event.When == "" {
		v.fail("", "say which nodes: give node, pool or zone")
	}
	if n.Node != "" {
		v.pattern("node", n.Node, true)
	}
	v.optionalPool(n.Pool)
}

// check serves the verbs that are final, and take nothing but their nodes.
func (n Nodes) check(v *validator, event *Event) {
	n.checkTarget(v, event)
	v.final(event)
}

func (f Fault) checkFault(v *validator) {
	if f.Type == "" {
		v.fail("type", "is missing: give the condition's, such as Ready or KernelReady")
	}
	oneOf(v, "status", corev1.ConditionStatus(f.Status), corev1.ConditionTrue, corev1.ConditionFalse, corev1.ConditionUnknown)
	if f.Type == corev1.NodeReady && f.Status == Status(corev1.ConditionTrue) {
		v.fail("status", "Ready: True is no fault: to end one, give its event a for")
	}
}

func (c *Condition) check(v *validator, event *Event) {
	c.checkTarget(v, event)
	c.checkFault(v)
}

func (s *Silence) check(v *validator, event *Event) { s.checkTarget(v, event) }

func (s *Stop) check(v *validator, event *Event) { s.checkTarget(v, event) }

func (d *Drift) check(v *validator, event *Event) { d.checkTarget(v, event) }

func (l *ListedGone) check(v *validator, event *Event) {
	l.checkTarget(v, event)
	v.passing(event)
}

func (n *Notice) check(v *validator, event *Event) {
	n.Nodes.check(v, event)
	v.atMost("in", time.Duration(n.In), MaxDuration)
}

func (m *Maintenance) check(v *validator, event *Event) {
	m.checkTarget(v, event)
	if m.In == 0 {
		v.fail("in", "is missing: say how far ahead the maintenance is, such as in: 3d")
	}
	v.atMost("in", time.Duration(m.In), MaxDuration)
}

func (e *EditNode) check(v *validator, event *Event) {
	e.checkTarget(v, event)
	if len(e.Labels)+len(e.Annotations)+len(e.Taints) == 0 && e.Cordon == nil {
		v.fail("", "changes nothing: give labels, annotations, taints or cordon")
	}
	for _, key := range slices.Sorted(maps.Keys(e.Taints)) {
		if effect := e.Taints[key]; effect != nil {
			oneOf(v, "taints."+key, *effect, corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule)
		}
	}
}

func (r *Retire) check(v *validator, event *Event) {
	r.Nodes.check(v, event)
	oneOf(v, "mode", r.Mode, "", v1alpha1.Graceful, v1alpha1.Eventual, v1alpha1.Forceful)
	if start, _ := v.Span(); r.By != "" {
		if _, err := request.ParseDate(r.By, start.Add(time.Duration(event.At))); err != nil {
			v.fail("by", "%v", err)
		} else if r.Mode == v1alpha1.Forceful {
			v.fail("by", "Forceful waits for no date: leave out mode or by")
		}
	}
	if r.Keep != nil {
		v.atMost("keep", time.Duration(*r.Keep), v1alpha1.MaxKeep)
	}
	if r.Reboot && r.Keep != nil {
		v.fail("keep", "a rebooted node goes back into service: leave out keep or reboot")
	}
}

func (d *DeleteNode) check(v *validator, event *Event) {
	d.Nodes.check(v, event)
	oneOf(v, "then", d.Then, "", Rejoin, ReuseName)
}

// ID is the namespace and name of the workload, whose namespace may be left out if the name alone tells.
func (s *Scale) ID(among []string) (string, bool) {
	named := slices.DeleteFunc(slices.Clone(among), func(id string) bool { return id != s.Workload && !strings.HasSuffix(id, "/"+s.Workload) })
	if len(named) != 1 {
		return "", false
	}
	return named[0], true
}

func (s *Scale) check(v *validator, event *Event) {
	if s.Replicas == nil {
		v.fail("replicas", "is missing: give the new size")
	} else {
		v.within("replicas", *s.Replicas, MaxPods)
	}
	ids := slices.Sorted(maps.Keys(v.workloads))
	id, found := s.ID(ids)
	if !found {
		// A dump's workloads are known only once it is loaded, and one that is missing then gets a warning.
		if len(v.Dump) == 0 {
			v.fail("workload", "%.80q does not name one workload: %s", s.Workload, textfile.Suggest(s.Workload, ids))
		}
		return
	}
	switch w := v.workloads[id]; w.KindOrDefault() {
	case DaemonSet:
		v.fail("workload", "%q is a DaemonSet, which has a pod on each node: it cannot be scaled", s.Workload)
	case Job, CronJob:
		if w.RunFor == 0 {
			v.fail("workload", "%q has no runFor: give it one", s.Workload)
		}
		v.final(event)
	case Pod:
		v.final(event)
	}
}

func (p *Pause) check(v *validator, _ *Event) { v.poolOrAll(p.Pool, p.All) }

func (r *Resume) check(v *validator, event *Event) {
	v.poolOrAll(r.Pool, r.All)
	v.final(event)
}

func (v *validator) poolOrAll(pool string, all bool) {
	if !all {
		v.pool("pool", pool)
	} else if pool != "" {
		v.fail("pool", "is given beside all: remove one")
	}
}

func (d *DeletePool) check(v *validator, _ *Event) { v.pool("pool", d.Pool) }

func (p *PoolPatch) check(v *validator, _ *Event) {
	v.pool("name", p.Name)
	pool, found := v.Pool(p.Name)
	if !found {
		return
	}
	for _, version := range v.versions {
		if version.Pool.Name == pool.Name {
			pool = PoolOf(version.Pool)
			pool.Group = version.group
		}
	}
	changed, err := p.ApplyTo(pool)
	if v.failWith("", err); err == nil {
		v.checkPool(changed)
	}
	if err == nil && changed.Object().Spec.Provider != pool.Provider {
		v.fail("provider", "a pool keeps its provider: remove it")
	}
}

func (b *BadImage) check(v *validator, _ *Event) {
	v.optionalPool(b.Pool)
	if !b.NoDrivers {
		b.checkFault(v)
	} else if b.Fault != (Fault{}) || b.After > 0 {
		v.fail("noDrivers", "it takes the place of a fault: give the fault in an event of its own")
	}
	v.atMost("after", time.Duration(b.After), MaxDuration)
}

func (f *CloudFault) check(v *validator, _ *Event) {
	oneOf(v, "capacityType", f.CapacityType, "", providers.OnDemand, providers.Spot, providers.Reserved)
	v.optionalPool(f.Pool)
	v.failWith("", sim.New(sim.Options{Now: func() time.Time { return defaultStart }}).Inject(f.Fault()))
}

func (z *ZonalShift) check(v *validator, event *Event) {
	if v.passing(event); z.Zone == "" {
		v.fail("zone", "is missing: give the zone that traffic leaves")
	}
}

func (f *PluginFault) check(v *validator, _ *Event) {
	oneOf(v, "hook", f.Hook, "", sdk.HookRepair, sdk.HookExpiration, sdk.HookCandidate)
	v.atMost("lateBy", time.Duration(f.LateBy), MaxLag)
}

func (f *CallFault) check(v *validator, _ *Event) {
	oneOf(v, "fate", f.Fate, append(Fates(), Refuse)...)
	oneOf(v, "call", f.Call, append(slices.DeleteFunc(Calls(), func(kind call.Kind) bool { return f.Fate == Refuse && !kind.Writes() }), "")...)
	v.within("skip", f.Skip, maxOccurrences)
	v.within("times", f.Times, maxOccurrences)
}

func (*Release) check(*validator, *Event) {}

func (*Restart) check(*validator, *Event) {}

func (*SecondLeader) check(v *validator, event *Event) {
	v.passing(event)
	v.atMost("", time.Duration(event.For), MaxLag)
}

func (*Outage) check(v *validator, event *Event) { v.passing(event) }

func (v *validator) skew(by duration.Value) {
	if by == 0 {
		v.fail("by", "is missing: give a length of time, such as 20s")
	}
	v.atMost("by", time.Duration(by), MaxLag)
}

func (v *validator) watch(watch Watch) { oneOf(v, "watch", watch, append(Watches(), "")...) }

func (l *Lag) check(v *validator, event *Event) {
	v.passing(event)
	v.skew(l.By)
	v.watch(l.Watch)
}

func (r *Rewind) check(v *validator, event *Event) {
	v.final(event)
	v.skew(r.By)
	v.watch(r.Watch)
}

func (m *MissEvents) check(v *validator, event *Event) {
	v.passing(event)
	v.atMost("", time.Duration(event.For), MaxLag)
	v.watch(m.Watch)
}

func (c *ClockJump) check(v *validator, event *Event) {
	v.passing(event)
	v.skew(c.By)
}
