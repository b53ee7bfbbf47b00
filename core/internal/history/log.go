package history

import (
	"cmp"
	"slices"
	"time"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/view"
)

// Log is all that the stored pages tell.
type Log struct {
	// from is when the pages begin, and until when they were last added to. Both are zero if there are none.
	from, until time.Time
	// behind means that the Tenures show changes which the pages should have by now.
	behind bool

	lives       []*life
	byTenure    map[string]*life
	retirements []*Retirement
	launches    []*Launch
	outages     []*Outage
	down        map[string]*Outage
	notes       []Entry
	sizes       sizes
}

// life is one machine.
type life struct {
	Machine
	createdAt, goneAt time.Time
	launch            *Launch
	retirements       []*Retirement
}

// storedWithin is far longer than an entry takes to be stored.
const storedWithin = time.Minute

// Read puts the pages in order and follows their entries. The Tenures add what is too recent for the pages, and the nodes to which nothing has happened.
func Read(pages []Page, tenures []v1alpha1.Tenure, now time.Time) *Log {
	l := &Log{byTenure: map[string]*life{}, down: map[string]*Outage{}, sizes: sizes{}}
	pages = slices.Clone(pages)
	slices.SortFunc(pages, func(a, b Page) int { return comparePages(&a, &b) })
	for i := range pages {
		l.readPage(&pages[i])
	}
	var recent []Entry
	for i := range tenures {
		recent = append(recent, entriesSince(&tenures[i], nil, l.until)...)
	}
	slices.SortStableFunc(recent, func(a, b Entry) int { return a.At.Compare(b.At.Time) })
	for _, entry := range recent {
		l.behind = l.behind || !l.until.IsZero() && entry.At.After(l.until) && now.Sub(entry.At.Time) > storedWithin
		l.follow(entry)
	}
	for i := range tenures {
		if status := &tenures[i].Status; status.NodeName != "" && (status.Phase != v1alpha1.Retired || l.byTenure[tenures[i].Name] != nil) {
			entry := entryOn(&tenures[i], "")
			entry.Machine = machineOf(status)
			l.lifeOf(entry)
		}
	}
	return l
}

func (l *Log) readPage(page *Page) {
	// A page that a controller began without the earlier ones lacks what had stood until then.
	for workload, outage := range l.down {
		if !slices.ContainsFunc(page.Standing, func(e Entry) bool { return e.Workload == workload }) {
			outage.Until = l.until
			delete(l.down, workload)
		}
	}
	l.sizes.beginPage(page)
	for _, entry := range page.Standing {
		if entry.What == v1alpha1.WorkloadDown || l.from.IsZero() && entry.What != v1alpha1.PoolSized {
			l.follow(entry)
		}
	}
	l.from, l.until = cmp.Or(l.from, page.From.UTC()), page.Until.UTC()
	for _, entry := range page.Entries {
		l.follow(entry)
	}
}

func (l *Log) follow(e Entry) {
	switch e.At.Time = e.At.UTC(); {
	case e.What == v1alpha1.WorkloadDown:
		if l.down[e.Workload] == nil {
			l.down[e.Workload] = &Outage{Workload: e.Workload, Pod: e.Pod, Node: e.Node, Pool: e.Pool, From: e.At.Time, Why: e.Why}
			l.outages = append(l.outages, l.down[e.Workload])
		}
	case e.What == v1alpha1.WorkloadUp:
		if outage := l.down[e.Workload]; outage != nil {
			outage.Until = clock.Latest(outage.From, e.At.Time)
			delete(l.down, e.Workload)
		}
	case e.What == v1alpha1.PoolSized:
		l.sizes.set(e.Pool, e.At.Time, e.Size)
	case e.Pod != "":
		l.followPod(e)
	case e.Tenure != "":
		l.followNode(e)
	default:
		if l.notes = append(l.notes, e); e.What == v1alpha1.PoolDeleted {
			l.sizes.set(e.Pool, e.At.Time, nil)
		}
	}
}

// lifeOf returns the entry's machine, with what the entry adds to the knowledge of it.
func (l *Log) lifeOf(e Entry) *life {
	m := l.byTenure[e.Tenure]
	if m == nil {
		m = &life{Machine: Machine{Node: e.Tenure}}
		l.byTenure[e.Tenure], l.lives = m, append(l.lives, m)
	}
	m.Node, m.Pool = cmp.Or(e.Node, m.Node), cmp.Or(e.Pool, m.Pool)
	if e.Machine != nil {
		m.InstanceType, m.Zone = cmp.Or(e.Machine.InstanceType, m.InstanceType), cmp.Or(e.Machine.Zone, m.Zone)
		m.createdAt = cmp.Or(m.createdAt, view.TimeOf(e.Machine.CreatedAt))
	}
	return m
}

// latest returns the machine's last retirement, or nil.
func (m *life) latest() *Retirement {
	if len(m.retirements) == 0 {
		return nil
	}
	return m.retirements[len(m.retirements)-1]
}

func (l *Log) begin(m *life, at time.Time) *Retirement {
	r := &Retirement{Machine: &m.Machine, StartedAt: at, Outcome: UnderWay}
	m.retirements, l.retirements = append(m.retirements, r), append(l.retirements, r)
	return r
}

func (l *Log) followPod(e Entry) {
	m := l.lifeOf(e)
	if e.What == v1alpha1.PodReplaced {
		m.succeed(e)
		return
	}
	// The reply to an eviction can come after its retirement has ended. The start may be on a page that has expired.
	r := m.latest()
	if r == nil {
		r = l.begin(m, e.At.Time)
	}
	// A controller that takes over does not know what the last one recorded.
	if e.What.Moves() || !slices.ContainsFunc(r.Pods, func(other Entry) bool { return other.Pod == e.Pod }) {
		r.Pods = append(r.Pods, e)
	}
}

// succeed adds the successor to the pod's latest move that has none.
func (m *life) succeed(e Entry) {
	for _, r := range slices.Backward(m.retirements) {
		for i, pod := range slices.Backward(r.Pods) {
			if pod.Pod == e.Pod && pod.Successor == nil {
				r.Pods[i].Successor = e.Successor
				return
			}
		}
	}
}

func (l *Log) followNode(e Entry) {
	phase := v1alpha1.Phase(e.What)
	// Once a Tenure has been deleted, another may get its name.
	if old := l.byTenure[e.Tenure]; old != nil && !old.goneAt.IsZero() && e.At.After(old.goneAt) && (phase == v1alpha1.Launching || phase.Underway() && e.Reason != "") {
		delete(l.byTenure, e.Tenure)
	}
	m := l.lifeOf(e)
	switch r := m.latest(); {
	case phase == v1alpha1.Launching:
		l.followLaunch(m, e)
	case m.launch != nil && m.launch.Outcome == UnderWay && e.Reason == "":
		if m.launch.EndedAt, m.launch.Outcome = e.At.Time, Launched; phase != v1alpha1.Active {
			m.launch.Outcome, m.launch.Ending, m.goneAt = Failed, e.Why, e.At.Time
		}
	case !m.goneAt.IsZero() && phase != v1alpha1.Active:
		// The rest of a failed launch, or an end that two controllers recorded.
	case r != nil && r.Outcome == UnderWay:
		r.advance(m, e)
	case phase != v1alpha1.Active:
		if m.launch != nil && m.launch.Outcome == UnderWay {
			m.launch.EndedAt, m.launch.Outcome = e.At.Time, Launched
		}
		l.begin(m, e.At.Time).advance(m, e)
	}
}

func (l *Log) followLaunch(m *life, e Entry) {
	if m.launch != nil {
		return
	}
	m.launch = &Launch{Machine: &m.Machine, At: e.At.Time, Outcome: UnderWay, Why: e.Why}
	l.launches = append(l.launches, m.launch)
	if e.Replaces == "" {
		return
	}
	old := l.lifeOf(Entry{Tenure: e.Replaces})
	if m.launch.Replaces = &old.Machine; old.latest() != nil {
		old.latest().Replacements = append(old.latest().Replacements, &m.Machine)
	}
}

func (r *Retirement) advance(m *life, e Entry) {
	phase, last := v1alpha1.Phase(e.What), Phase{}
	if len(r.Phases) > 0 {
		last = r.Phases[len(r.Phases)-1]
	}
	if phase != last.Phase {
		r.Phases = append(r.Phases, Phase{phase, e.At.Time})
	}
	if e.Reason != "" {
		r.Reason, r.Action, r.Mode, r.Why, r.DecidedBy, r.AskedBy = e.Reason, e.Action, e.Mode, e.Why, e.DecidedBy, cmp.Or(e.AskedBy, r.AskedBy)
	}
	if e.Until != nil && phase != v1alpha1.Kept {
		r.Deadline = e.Until.UTC()
	}
	switch {
	case phase == v1alpha1.Active && last.Phase == v1alpha1.Rebooting:
		r.EndedAt, r.Outcome, r.Ending = e.At.Time, Rebooted, e.Why
	case phase == v1alpha1.Active:
		r.EndedAt, r.Outcome, r.Ending = e.At.Time, CalledOff, e.Why
	case phase == v1alpha1.Retired && e.Reason == "" && last.Phase != v1alpha1.Terminating:
		r.EndedAt, r.Outcome, r.Ending, m.goneAt = e.At.Time, Removed, e.Why, e.At.Time
	case phase == v1alpha1.Retired:
		r.EndedAt, r.Outcome, m.goneAt = e.At.Time, Retired, e.At.Time
	case e.Reason == "":
		r.Why = cmp.Or(r.Why, e.Why)
	}
}
