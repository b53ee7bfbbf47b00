package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/schedule"
	"github.com/tenure-project/tenure/core/internal/simulator/agenda"
	"github.com/tenure-project/tenure/core/internal/simulator/apiserver"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/internal/duration"
	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/sim"
)

// maxEntries bounds the memory of a long run. The summary counts everything.
const maxEntries = 200_000

// Prices knows what machines cost.
type Prices interface {
	// Price is for an hour.
	Price(sim.Machine) (float64, bool)
	// Bound is a price that no set of machines can beat that holds the demand, and meets the pools' minimum sizes and spare room.
	Bound(demand view.Resources, pools []*v1alpha1.TenurePool) schedule.Bound
	// FollowPool takes a pool's own prices, and reports whether they have changed.
	FollowPool(*v1alpha1.TenurePool) (changed bool)
}

// Recorder follows a simulation.
type Recorder struct {
	api    *apiserver.Server
	agenda *agenda.Agenda
	prices Prices
	result Result
	// begun is set once the starting state stands.
	begun    bool
	machines map[string]*machine
	// launches are those under way, by token.
	launches map[string]*v1alpha1.LaunchRecord
	// unexplained holds the places of the Blocked entries that lack their blockers.
	unexplained []int
	pods        podRecords
	meter       meter
	shadows     map[shadowVerdict]bool
}

type machine struct {
	Life
	last sim.Machine
	// priced means that it counts in the cost, and so its demand, the requests of its pods, counts in the bound.
	priced bool
	demand view.Resources
	// evicted, deleted and restarted count the pods of the drain under way.
	evicted, deleted, restarted int
}

// NewRecorder returns a recorder, which must see every write from the first.
func NewRecorder(api *apiserver.Server, clock *agenda.Agenda, end time.Time, prices Prices) *Recorder {
	r := &Recorder{
		api: api, agenda: clock, prices: prices, machines: map[string]*machine{}, launches: map[string]*v1alpha1.LaunchRecord{}, pods: newPodRecords(),
		result: Result{Start: clock.Now(), End: end, Reached: map[string]int{}, Summary: Summary{Retired: map[v1alpha1.Reason]int{}}},
		meter:  newMeter(clock.Now(), end),
	}
	api.Watch(r.notice)
	return r
}

// Begin says that the starting state stands.
func (r *Recorder) Begin() {
	r.begun = true
	r.result.Summary.NodesAtStart, r.result.Summary.PriceAtStart = r.meter.nodes, decision.Round(r.meter.price)
}

// LacksPods says why the run does not have all of the cluster's pods. It then has no bound.
func (r *Recorder) LacksPods(why string) { r.result.Incomplete = why }

// Add puts a line on the timeline.
func (r *Recorder) Add(entry Entry) {
	switch entry.At = r.agenda.Now(); {
	case !r.begun:
	case len(r.result.Timeline) < maxEntries:
		r.result.Timeline = append(r.result.Timeline, entry)
	default:
		r.Warn(fmt.Sprintf("the timeline stops after %d entries; the summary counts everything", maxEntries))
	}
}

// Warn adds a warning, once.
func (r *Recorder) Warn(warning string) {
	if !slices.Contains(r.result.Warnings, warning) {
		r.result.Warnings = append(r.result.Warnings, warning)
	}
}

// Explain completes the latest Blocked entries, since a Tenure does not store its blockers. It calls whys only if there are any.
func (r *Recorder) Explain(whys func() map[string]string) {
	if len(r.unexplained) == 0 {
		return
	}
	byNode := whys()
	for _, at := range r.unexplained {
		if at < len(r.result.Timeline) && r.result.Timeline[at].What == Blocked {
			entry := &r.result.Timeline[at]
			entry.Why = cmp.Or(byNode[entry.Node], entry.Why)
		}
	}
	r.unexplained = nil
}

// Block notes something that holds a node at the end.
func (r *Recorder) Block(blocker Blocker) { r.result.Blockers = append(r.result.Blockers, blocker) }

// Reach counts something that happened.
func (r *Recorder) Reach(what string) { r.result.Reached[what]++ }

// Finish returns the result.
func (r *Recorder) Finish() *Result {
	r.measure()
	summary := &r.result.Summary
	summary.NodesAtEnd, summary.PriceAtEnd = r.meter.nodes, decision.Round(r.meter.price)
	summary.Cost, summary.CostBound, summary.PendingSeconds = decision.Round(r.meter.total.Price), decision.Round(r.meter.total.PriceBound), decision.Round(r.meter.total.PendingPods*3600)
	summary.DowntimeSeconds = r.pods.downtime.seconds(r.agenda.Now())
	for _, since := range r.pods.pendingSince {
		r.waited(since)
	}
	unpriced := 0
	for _, m := range r.machines {
		if !m.priced {
			unpriced++
		}
	}
	if unpriced > 0 {
		r.Warn(fmt.Sprintf("the cost leaves out %d of the nodes, which have no price: give --catalog, or a price in the pool's spec.prices", unpriced))
	}
	r.result.End, r.result.Series = r.agenda.Now(), r.meter.finish()
	return &r.result
}

func (r *Recorder) acted() { r.result.Summary.LastAction = r.agenda.Now() }

func (r *Recorder) notice(change apiserver.Change) {
	if change.By != nil {
		r.result.Summary.Writes++
	}
	switch object := change.Object().(type) {
	case *v1alpha1.TenurePool:
		if change.By == nil {
			// Its minimum size or its spare room may have changed.
			r.measure()
			r.meter.boundKnown = false
		}
		if change.By == nil && r.prices.FollowPool(object) {
			r.measure()
			for _, id := range slices.Sorted(maps.Keys(r.machines)) {
				r.reprice(r.machines[id], r.machines[id].last)
			}
		}
	case *v1alpha1.Tenure:
		if before, after := apiserver.Sides[*v1alpha1.Tenure](change); after != nil {
			r.noticeTenure(cmp.Or(before, &v1alpha1.Tenure{}), after)
		}
	case *corev1.Node:
		before, after := apiserver.Sides[*corev1.Node](change)
		r.noticeNode(before, after, change.By != nil)
	case *corev1.Pod:
		before, after := apiserver.Sides[*corev1.Pod](change)
		r.noticePod(before, after, change.Remover())
	case *batchv1.Job:
		r.noticeJob(apiserver.Sides[*batchv1.Job](change))
	case *appsv1.Deployment:
		if change.By != nil {
			r.noticeRestart(object)
		} else {
			r.noticeUndoing(apiserver.Sides[*appsv1.Deployment](change))
		}
	case *storagev1.VolumeAttachment:
		if change.New == nil {
			r.Add(Entry{What: Detached, Node: object.Spec.NodeName, Why: "volume " + *object.Spec.Source.PersistentVolumeName, Detail: true})
		}
	}
}

// NoticeMachine must be told of every change to a machine.
func (r *Recorder) NoticeMachine(truth sim.Machine) {
	r.measure()
	m := r.machines[truth.ID]
	if m == nil {
		m = r.addMachine(truth)
	}
	entry := Entry{Node: m.Name, Pool: m.Pool, Detail: true}
	if m.Reserved && truth.Choice.CapacityType != providers.Reserved {
		r.reprice(m, truth)
		r.Add(Entry{What: Event, Node: m.Name, Pool: m.Pool, Why: "its reservation has ended, so it runs as on-demand"})
	}
	if truth.Reboots > m.last.Reboots {
		r.result.Summary.Reboots++
		entry.What = Rebooted
		r.Add(entry)
		r.acted()
	}
	if truth.Terminations > 0 && m.last.Terminations == 0 {
		entry.What = Terminated
		r.Add(entry)
		r.acted()
	}
	if truth.State == providers.Gone && m.GoneAt.IsZero() {
		m.GoneAt, entry.What = truth.GoneAt, Gone
		r.meter.nodes--
		r.meter.price -= m.Price
		r.Add(entry)
	}
	m.last = truth
}

// reprice must follow measure.
func (r *Recorder) reprice(m *machine, truth sim.Machine) {
	if price, known := r.prices.Price(truth); m.GoneAt.IsZero() {
		r.meter.price += price - m.Price
		if known && !m.priced {
			r.meter.demand = r.meter.demand.Plus(m.demand)
		} else if !known && m.priced {
			r.meter.demand = r.meter.demand.Minus(m.demand)
		}
		m.priced = known
		m.Price, m.Reserved, r.meter.boundKnown = price, truth.Choice.CapacityType == providers.Reserved, false
	}
}

func (r *Recorder) addMachine(truth sim.Machine) *machine {
	price, known := r.prices.Price(truth)
	m := &machine{priced: known, Life: Life{Name: truth.Node.Name, Pool: truth.Pool, InstanceType: truth.Choice.InstanceType, Zone: truth.Choice.Zone, Price: price}}
	m.Reserved = truth.Choice.CapacityType == providers.Reserved
	r.machines[truth.ID], r.result.Nodes = m, append(r.result.Nodes, &m.Life)
	r.meter.nodes++
	r.meter.price += price
	r.result.Summary.NodesAtPeak = max(r.result.Summary.NodesAtPeak, r.meter.nodes)
	if truth.Pool != "" {
		r.result.Summary.Launches++
		r.acted()
		where := "zone " + m.Zone
		if m.Reserved {
			where += " and reservation " + truth.Choice.Reservation
		}
		r.Add(Entry{What: Launched, Node: m.Name, Pool: m.Pool, Why: fmt.Sprintf("%s in %s, %s", m.InstanceType, where, r.purpose(truth.Token))})
	}
	return m
}

func (r *Recorder) purpose(token string) string {
	if launch := r.launches[token]; launch != nil && launch.Replaces != "" {
		if old := r.api.Tenures.Named(launch.Replaces); old != nil {
			return "to replace " + cmp.Or(old.Status.NodeName, "a launch that failed")
		}
		return "to replace another"
	}
	return cmp.Or(r.launches[token], &v1alpha1.LaunchRecord{}).For.Purpose()
}

func (r *Recorder) noticeNode(before, after *corev1.Node, byTenure bool) {
	node := cmp.Or(after, before)
	m := r.machines[apiserver.MachineOf(node)]
	add := func(what, why string) {
		if m != nil {
			r.Add(Entry{What: what, Node: node.Name, Pool: m.Pool, Why: why, Detail: true})
		}
	}
	switch {
	case after == nil:
		add(NodeDeleted, "")
	case apiserver.NodeReady(after) && !apiserver.NodeReady(before):
		add(Ready, "")
	case apiserver.NodeReady(before) && !apiserver.NodeReady(after):
		add(NotReady, apiserver.Condition(after, corev1.NodeReady).Reason)
	}
	if after == nil || !byTenure {
		return
	}
	had, has := marksOf(before), marksOf(after)
	for _, mark := range has {
		if !slices.Contains(had, mark) {
			add(mark.set, mark.name)
			r.acted()
		}
	}
	for _, mark := range had {
		if !slices.Contains(has, mark) && mark.lifted != "" {
			add(mark.lifted, mark.name)
		}
	}
}

type mark struct{ name, set, lifted string }

func marksOf(node *corev1.Node) []mark {
	var marks []mark
	for _, taint := range node.Spec.Taints {
		if taint.Key == v1alpha1.TaintCandidate || taint.Key == v1alpha1.TaintRetiring || taint.Key == v1alpha1.TaintReserved {
			marks = append(marks, mark{taint.ToString(), Tainted, Untainted})
		}
	}
	if node.Spec.Unschedulable {
		marks = append(marks, mark{set: Cordoned, lifted: Uncordoned})
	}
	if _, found := node.Labels[corev1.LabelNodeExcludeBalancers]; found {
		marks = append(marks, mark{set: ExcludedFromLB})
	}
	return marks
}

func (r *Recorder) noticeTenure(before, after *v1alpha1.Tenure) {
	was, status := before.Status, after.Status
	if r.launches[string(after.UID)] = status.Launch; status.Phase != v1alpha1.Launching {
		delete(r.launches, string(after.UID))
	}
	m := r.machines[status.ProviderID]
	if was.Phase != status.Phase {
		r.Reach(fmt.Sprintf("phase %s > %s", cmp.Or(was.Phase, "none"), status.Phase))
	}
	if m == nil {
		return
	}
	m.Pool = after.Spec.Pool
	r.noticeGates(m, was, status)
	if len(m.Phases) == 0 || m.Phases[len(m.Phases)-1].Phase != status.Phase {
		m.Phases = append(m.Phases, Span{status.Phase, r.agenda.Now()})
	}
	if was.Phase != status.Phase {
		r.Add(r.transition(m, was, status))
	}
	if was.Decision == status.Decision && was.Reason == status.Reason && was.Phase == status.Phase {
		return
	}
	if status.Decision == v1alpha1.Blocked {
		r.unexplained = append(r.unexplained, len(r.result.Timeline))
		again := was.Decision == status.Decision && was.Reason == status.Reason
		r.Add(Entry{What: Blocked, Node: m.Name, Pool: m.Pool, Why: string(status.Reason), Detail: again || status.Reason.Consolidates()})
	} else if status.Decision == v1alpha1.Start && status.Phase == v1alpha1.Active {
		r.Add(Entry{What: WouldStart, Node: m.Name, Pool: m.Pool, Why: status.Why})
	}
}

// transition tells of a change of phase. A short timeline has the start and the end of each retirement, and what ends one early.
func (r *Recorder) transition(m *machine, was, status v1alpha1.TenureStatus) Entry {
	entry := Entry{What: string(status.Phase), Node: m.Name, Pool: m.Pool, Detail: true}
	switch underway := status.Phase.Underway(); {
	case status.Phase == v1alpha1.Retired:
		entry.Why, entry.Detail = r.retired(m, status), false
	case status.Phase == v1alpha1.Kept && status.Deadline != nil:
		entry.Why, entry.Detail = "its instance is kept for "+duration.Approximate(status.Deadline.Sub(r.agenda.Now())), false
	case status.Phase == v1alpha1.Terminating && status.Retirement.Keep != nil && status.Retirement.Keep.WhyNot != "":
		entry.Why, entry.Detail = status.Retirement.Keep.Refusal(), false
	case underway && (!was.Phase.Underway() || was.Action != status.Action || was.Mode != status.Mode):
		entry.Why, entry.Detail = fmt.Sprintf("%s, %s: %s", status.Reason, status.Mode, status.Why), false
		if status.Reason == "" {
			entry.Why = status.Why
		}
		r.Reach(fmt.Sprintf("start %s %s %s", status.Reason, status.Mode, status.Action))
	case status.Phase == v1alpha1.Draining:
		entry.Why, entry.Detail = "no deadline", false
		if status.Deadline != nil {
			entry.Why = "deadline in " + duration.Approximate(status.Deadline.Sub(r.agenda.Now()))
		}
	case status.Phase == v1alpha1.Rebooting:
		entry.Why, entry.Detail = m.drained(), false
	case !underway && was.Phase == v1alpha1.Rebooting:
		entry.Why, entry.Detail = "the reboot is over, and the node is back in service", false
	case !underway && was.Phase.Underway():
		m.drained()
		entry.Why, entry.Detail = "the retirement is called off", false
	case status.Phase == v1alpha1.Candidate:
		entry.Why = string(status.Reason)
	}
	return entry
}

func (r *Recorder) retired(m *machine, status v1alpha1.TenureStatus) string {
	m.Reason, m.Why = status.Reason, status.Why
	if status.Reason == "" || status.TerminatedAt == nil {
		return status.Why
	}
	r.result.Summary.Retired[status.Reason]++
	return m.drained()
}

// drained says what the drain did, and forgets it.
func (m *machine) drained() string {
	var actions []string
	if m.restarted > 0 {
		actions = append(actions, fmt.Sprintf("%s moved by a restart", pods(m.restarted)))
	}
	if m.evicted > 0 {
		actions = append(actions, fmt.Sprintf("%s evicted", pods(m.evicted)))
	}
	if m.deleted > 0 {
		actions = append(actions, fmt.Sprintf("%s deleted for the deadline", pods(m.deleted)))
	}
	m.evicted, m.deleted, m.restarted = 0, 0, 0
	return cmp.Or(strings.Join(actions, ", "), "no pod had to be evicted")
}

func pods(n int) string {
	if n == 1 {
		return "1 pod"
	}
	return fmt.Sprintf("%d pods", n)
}
