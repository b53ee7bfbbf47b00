package history

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/engine/workloads"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/internal/duration"
)

// Query chooses what a Report has.
type Query struct {
	Subject
	// From is zero for as far back as the records go.
	From, Until time.Time
	// StoppedAt is when the last controller was last seen, if none runs now.
	StoppedAt time.Time
	// Pods are the pods that exist now and have the subject's name, if it is known which do.
	Pods []corev1.Pod
}

// OfPools reports whether the subject is the cluster or a pool, and not a node, a pod or a workload.
func (l *Log) OfPools(s Subject) bool {
	for pool := range l.sizes {
		if s.is("", poolKind, pool) {
			return true
		}
	}
	return s == Subject{}
}

func (q *Query) within(from, until time.Time) bool {
	return !from.After(q.Until) && (until.IsZero() || !until.Before(q.From))
}

func (q *Query) hasPool(pool string) bool { return q.Subject == Subject{} || q.is("", poolKind, pool) }

// Select answers a query.
func (l *Log) Select(q Query) *Report {
	report := &Report{From: clock.Earliest(clock.Latest(q.From, l.from), q.Until), Until: q.Until, Pods: l.runningPods(q), Warnings: l.warnings(q)}
	if l.from.IsZero() {
		report.From = q.From
	}
	related := l.relatedWorkloads(q, report)
	hasPod := func(pod, workload string) bool {
		return q.isPod(pod) || q.isWorkload(workload) || slices.Contains(related, workload)
	}
	for _, r := range l.retirements {
		if chosen := chosenOf(r, q, hasPod, report.Pods); chosen != nil {
			report.Retirements = append(report.Retirements, chosen)
		}
	}
	for _, launch := range l.launches {
		if q.within(launch.At, launch.EndedAt) && (q.hasPool(launch.Pool) || q.isNode(launch.Machine)) {
			report.Launches = append(report.Launches, launch)
		}
	}
	for _, o := range l.outages {
		if o.Until.IsZero() && !q.StoppedAt.IsZero() {
			// Nothing has watched it since.
			o = &Outage{Workload: o.Workload, Pod: o.Pod, Node: o.Node, Pool: o.Pool, From: o.From, Why: "it was still down when the controller stopped", Until: clock.Latest(o.From, q.StoppedAt)}
		}
		if q.within(o.From, o.Until) && (q.hasPool(o.Pool) || q.is("", nodeKind, o.Node) || hasPod(o.Pod, o.Workload)) {
			report.Outages = append(report.Outages, o)
		}
	}
	if l.OfPools(q.Subject) {
		report.Costs = l.sizes.costs(q.hasPool, report.From, q.Until)
		report.Notes = slices.DeleteFunc(slices.Clone(l.notes), func(e Entry) bool { return !q.within(e.At.Time, e.At.Time) || e.Pool != "" && !q.hasPool(e.Pool) })
	}
	slices.SortStableFunc(report.Retirements, func(a, b *Retirement) int { return a.StartedAt.Compare(b.StartedAt) })
	slices.SortStableFunc(report.Launches, func(a, b *Launch) int { return a.At.Compare(b.At) })
	report.Summary = summaryOf(report, q)
	return report
}

// chosenOf returns the retirement with the pods that are asked about, or nil if it has nothing to do with the query.
func chosenOf(r *Retirement, q Query, hasPod func(pod, workload string) bool, running []RunningPod) *Retirement {
	if !q.within(r.StartedAt, r.EndedAt) {
		return nil
	} else if q.hasPool(r.Pool) || q.isNode(r.Machine) {
		return r
	}
	chosen := *r
	chosen.Pods = slices.DeleteFunc(slices.Clone(r.Pods), func(e Entry) bool { return !hasPod(e.Pod, e.Workload) && !q.isSuccessor(e) })
	// A reboot restarts the containers of a pod that stays on the node, such as a DaemonSet's.
	rebooted := r.Outcome == Rebooted && slices.ContainsFunc(running, func(pod RunningPod) bool { return pod.Node == r.Node && pod.CreatedAt.Before(r.EndedAt) })
	if len(chosen.Pods) == 0 && !rebooted {
		return nil
	}
	return &chosen
}

// moves lists every entry on a pod.
func (l *Log) moves() (all []Entry) {
	for _, r := range l.retirements {
		all = append(all, r.Pods...)
	}
	return all
}

// relatedWorkloads returns the workloads of the pods that are asked about and were not moved themselves. People know the new pod's name, and not the old one's.
func (l *Log) relatedWorkloads(q Query, report *Report) (related []string) {
	var known []string
	for _, e := range l.moves() {
		if known = append(known, e.Workload); q.isPod(e.Pod) || q.isWorkload(e.Workload) || q.isSuccessor(e) {
			return nil
		}
	}
	for _, pod := range report.Pods {
		related = append(related, pod.Workload)
	}
	if len(related) > 0 || l.OfPools(q.Subject) || slices.ContainsFunc(l.lives, func(m *life) bool { return q.isNode(&m.Machine) }) {
		return related
	}
	if like := q.workloadByName(known); like != "" {
		report.Warnings = append(report.Warnings, fmt.Sprintf("Tenure has no record of a pod %s, so this shows %s, whose pods have such names", q.BaseName(), like))
		return []string{like}
	}
	return nil
}

func (l *Log) runningPods(q Query) (running []RunningPod) {
	moves := l.moves()
	for i := range q.Pods {
		pod := view.NewPod(&q.Pods[i])
		if !q.isPod(pod.String()) || pod.Terminating() {
			continue
		}
		one := RunningPod{Pod: pod.String(), Workload: workloads.WorkloadOf(pod), Node: pod.Node, CreatedAt: pod.CreatedAt}
		for _, container := range q.Pods[i].Status.ContainerStatuses {
			if ended := container.LastTerminationState.Terminated; ended != nil && ended.FinishedAt.After(one.RestartedAt) {
				one.RestartedAt, one.RestartedFor = ended.FinishedAt.UTC(), fmt.Sprintf("container %s ended: %s, exit code %d", container.Name, ended.Reason, ended.ExitCode)
			}
		}
		one.Follows = followed(moves, pod, one.Workload)
		running = append(running, one)
	}
	return running
}

// followed returns the move whose pod this one took the place of, or nil.
func followed(moves []Entry, pod *view.Pod, workload string) (move *Entry) {
	// A controller makes a pod at once. That is all there is to go by if no successor is on record: the node was dead, or Tenure crashed.
	const atOnce = 10 * time.Second
	for _, e := range moves {
		switch gap := pod.CreatedAt.Sub(e.At.Time); {
		case e.Workload != workload:
		case e.Successor != nil && e.Successor.Name == pod.Name && e.Successor.CreatedAt.Time.Equal(pod.CreatedAt):
			return &e
		case e.Successor == nil && gap >= -clockSkew && gap < atOnce && (pod.Owner.Kind == "StatefulSet") == (e.Pod == pod.String()):
			move = &e
		}
	}
	return move
}

func summaryOf(report *Report, q Query) Summary {
	s := Summary{Retired: map[v1alpha1.Reason]int{}}
	during := func(at time.Time) bool { return q.within(at, at) }
	for _, r := range report.Retirements {
		for _, pod := range r.Pods {
			if pod.What.Moves() && during(pod.At.Time) {
				s.Moved++
				s.Overrides += min(1, len(pod.Overrides))
			}
		}
		switch {
		case !during(r.EndedAt):
		case r.Outcome == Retired && r.Reason != "":
			s.Retired[r.Reason]++
		case r.Outcome == Rebooted:
			s.Reboots++
		case r.Outcome == CalledOff:
			s.CalledOff++
		}
	}
	for _, launch := range report.Launches {
		if during(launch.At) {
			s.Launches++
		}
	}
	for _, o := range report.Outages {
		s.DowntimeSeconds += clock.Earliest(o.Until, q.Until).Sub(clock.Latest(o.From, q.From)).Seconds()
	}
	return s
}

// longestHandOver is far longer than a restart or a change of leader takes.
const longestHandOver = 5 * time.Minute

// warnings say where the records may be incomplete.
func (l *Log) warnings(q Query) (warnings []string) {
	const check = "tenure doctor checks the CRD tenurehistories.tenure.sh, and the controller's rights to it"
	switch {
	case l.from.IsZero():
		return []string{"no history is stored, so this has no pods and no costs, and only the nodes that still have a Tenure: " + check}
	case l.behind:
		warnings = append(warnings, "nothing has been stored since "+clock.Text(l.until)+", although nodes have changed, so pods and costs are missing from then on: "+check)
	}
	var stoppedAt time.Time
	notes := slices.Clone(l.notes)
	if !q.StoppedAt.IsZero() {
		notes = append(notes, Entry{What: v1alpha1.ControllerStopped, At: *clock.Stamp(q.StoppedAt)})
	}
	for _, e := range append(notes, Entry{What: v1alpha1.ControllerStarted, At: *clock.Stamp(q.Until)}) {
		if gap := e.At.Sub(stoppedAt); e.What == v1alpha1.ControllerStarted && !stoppedAt.IsZero() && gap > longestHandOver && q.within(stoppedAt, e.At.Time) {
			warnings = append(warnings, fmt.Sprintf("no controller ran for %s from %s, so that time has no records, and costs what the pools did before it", duration.Approximate(gap), clock.Text(stoppedAt)))
		}
		switch e.What {
		case v1alpha1.ControllerStarted:
			stoppedAt = time.Time{}
		case v1alpha1.ControllerStopped:
			stoppedAt = cmp.Or(stoppedAt, e.At.Time)
		}
	}
	return warnings
}
