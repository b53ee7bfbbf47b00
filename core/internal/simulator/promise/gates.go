package promise

import (
	"cmp"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/simulator/apiserver"
	"github.com/tenure-project/tenure/providers"
)

// gateChecker holds retirements to their pools' gates, and the gates' Jobs to their retirements.
type gateChecker struct {
	*observer
	writes *writeLedger
	waits  map[waitKey]*gateWait
	// annotatedAt is when each gate's annotation was last set to open.
	annotatedAt map[annotationKey]time.Time
	jobs        map[string]*gateWait // by the Job's name
}

// waitKey is one gate of one retirement.
type waitKey struct {
	tenure  types.UID
	started time.Time
	gate    string
}

type annotationKey struct{ providerID, gate string }

// gateWait is what was seen of a gate, from when it was first awaited.
type gateWait struct {
	waitKey
	since time.Time
	runs  int
	// succeeded and lost are what came of its Job. One that fails, or is deleted by anyone but Tenure, is lost.
	succeeded, lost bool
}

// gateSlack is time for a last look at a Job, and for a few calls after it.
const gateSlack = 30 * time.Second

func watchGates(o *observer, writes *writeLedger) {
	c := &gateChecker{o, writes, map[waitKey]*gateWait{}, map[annotationKey]time.Time{}, map[string]*gateWait{}}
	o.api.Watch(func(change apiserver.Change) {
		switch change.Object().(type) {
		case *v1alpha1.Tenure:
			before, after := apiserver.Sides[*v1alpha1.Tenure](change)
			c.noticeTenure(before, after, change.By)
		case *corev1.Node:
			c.noticeNode(apiserver.Sides[*corev1.Node](change))
		case *batchv1.Job:
			before, after := apiserver.Sides[*batchv1.Job](change)
			c.noticeJob(before, after, change.By)
		}
	})
}

func gatesOf(tenure *v1alpha1.Tenure) []v1alpha1.GateStatus {
	if tenure == nil {
		return nil
	}
	return tenure.Status.Retirement.Gates
}

func keyOfWait(tenure *v1alpha1.Tenure, gate string) waitKey {
	key := waitKey{tenure: tenure.UID, gate: gate}
	if started := tenure.Status.Retirement.StartedAt; started != nil {
		key.started = started.UTC()
	}
	return key
}

// awaitedIn returns the wait's record, if that version of its Tenure waits there.
func (w *gateWait) awaitedIn(tenure *v1alpha1.Tenure) *v1alpha1.GateStatus {
	for _, record := range gatesOf(tenure) {
		if record.State == v1alpha1.GateAwaited && underway(tenure) && keyOfWait(tenure, record.Name) == w.waitKey {
			return &record
		}
	}
	return nil
}

func atGate(tenure *v1alpha1.Tenure) bool {
	return slices.ContainsFunc(gatesOf(tenure), func(record v1alpha1.GateStatus) bool { return record.State == v1alpha1.GateAwaited })
}

// specOf returns the pool's gate of that name, if it applies to the retirement.
func specOf(pool *v1alpha1.TenurePool, tenure *v1alpha1.Tenure, name string) *v1alpha1.Gate {
	if pool == nil {
		return nil
	}
	for _, gate := range pool.Spec.Gates {
		if gate.Name == name && (gate.Reasons == nil || slices.Contains(gate.Reasons, tenure.Status.Reason)) {
			return &gate
		}
	}
	return nil
}

func (c *gateChecker) noticeTenure(before, after *v1alpha1.Tenure, by *apiserver.Caller) {
	for _, record := range gatesOf(after) {
		key := keyOfWait(after, record.Name)
		w, known := c.waits[key]
		if !known {
			if w = (&gateWait{waitKey: key, since: c.now()}); by != nil {
				w.since = by.DecidedAt
			}
			c.waits[key] = w
			c.writes.reset() // What comes of a gate is news, even if nobody answers it. Promise 15 limits how often it is asked.
			c.watchWait(w)
		}
		if record.Job != "" {
			c.jobs[record.Job] = w
		}
		if by != nil && record.State != v1alpha1.GateAwaited && (!known || w.awaitedIn(before) != nil) && !c.mayPass(w, before, after, record, by) {
			c.violated(Protection, subject(after), "its gate %s is %s (%s), though nothing has opened it, and neither its timeout nor a deadline allows that", record.Name, record.State, record.Why)
		}
	}
	switch {
	case by == nil || after == nil:
	case in(before, v1alpha1.Replacing) && in(after, v1alpha1.Draining) && before.Status.Retirement.BootID == "" && !after.Status.Retirement.RebootFailed:
		c.checkBehind(after, v1alpha1.BeforeDrain, by)
	case disrupting(before) && in(after, v1alpha1.Kept, v1alpha1.Terminating):
		c.checkBehind(after, v1alpha1.BeforeTermination, by)
	}
	if (disrupting(before) || kept(before)) && !underway(after) {
		c.watchLeftovers(c.nodeOf(before))
	}
}

// mayPass reports whether a gate may be put behind the retirement.
func (c *gateChecker) mayPass(w *gateWait, before, tenure *v1alpha1.Tenure, record v1alpha1.GateStatus, by *apiserver.Caller) bool {
	p, m := c.tenureRecords[tenure.UID], c.machine(tenure.Status.ProviderID)
	if record.State == v1alpha1.GateOpened {
		annotatedAt, found := c.annotatedAt[annotationKey{m.ID, w.gate}]
		return w.succeeded || found && !annotatedAt.Before(p.startedBy.Horizon)
	}
	// The same write may set the deadline, or put the end of a keep in its place.
	if m.State != providers.Running || c.pressed(before, record.Before) || c.pressed(tenure, record.Before) {
		return true
	}
	deleted := m.node == nil || m.node.ever(by.Horizon, func(object *corev1.Node) bool { return object == nil })
	// A silent node may come back, and must then find the gates of a Graceful retirement as they were.
	givenUp := tenure.Status.Mode != v1alpha1.Graceful || tenure.Status.Reason == v1alpha1.Unhealthy
	return c.pools[tenure.Spec.Pool].ever(by.Horizon, func(pool *v1alpha1.TenurePool) bool {
		gate := specOf(pool, tenure, w.gate)
		switch {
		case gate == nil:
			return true
		case record.Before == v1alpha1.BeforeDrain && (deleted || givenUp && c.mayBeDead(m.node, by.Horizon) && !slices.Contains(gate.Reasons, v1alpha1.Unhealthy)):
			return true
		case gate.OnTimeout != v1alpha1.Proceed && !deleted:
			return false
		default:
			return w.lost || c.unpausedFor(w, tenure) >= c.shortestTimeout(w, tenure)-c.leeway()
		}
	})
}

// unpausedFor is how long the gate has been awaited, less the time for which its Tenure said that it was paused.
func (c *gateChecker) unpausedFor(w *gateWait, tenure *v1alpha1.Tenure) time.Duration {
	waited, versions := c.now().Sub(w.since), c.tenureRecords[tenure.UID].versions
	for i, v := range versions[:len(versions)-1] {
		if w.awaitedIn(v.object) != nil && v.object.Status.PausedAt != nil && c.unhindered(v.since) {
			waited -= versions[i+1].since.Sub(v.since)
		}
	}
	return waited
}

func (c *gateChecker) shortestTimeout(w *gateWait, tenure *v1alpha1.Tenure) time.Duration {
	var timeouts []time.Duration
	for pool := range c.pools[tenure.Spec.Pool].since(w.since.Add(-remembered / 4)) {
		if gate := specOf(pool, tenure, w.gate); gate != nil {
			timeouts = append(timeouts, gate.Timeout.Or(0))
		}
	}
	return slices.Min(timeouts)
}

// pressed reports whether the deadline is near enough to end the gates before that point.
// Before the drain, that is half of the grace period, or what its pods need.
func (c *gateChecker) pressed(tenure *v1alpha1.Tenure, point v1alpha1.GatePoint) bool {
	if deadlineOf(tenure).IsZero() {
		return false
	}
	var margin time.Duration
	if point == v1alpha1.BeforeDrain {
		margin = max(time.Duration(*cmp.Or(tenure.Status.Retirement.GracePeriodSeconds, new(int64)))*time.Second/2, 2*c.longestGrace(tenure, true))
	}
	return deadlineOf(tenure).Sub(c.now()) <= margin+c.leeway()
}

// leftToGates is the most of a drain of that length that may be set aside for gates before the termination.
func (c *observer) leftToGates(tenure *v1alpha1.Tenure, length time.Duration, horizon time.Time) time.Duration {
	for pool := range c.pools[tenure.Spec.Pool].since(horizon) {
		if pool != nil && slices.ContainsFunc(pool.Spec.Gates, func(gate v1alpha1.Gate) bool {
			return gate.Before == v1alpha1.BeforeTermination && specOf(pool, tenure, gate.Name) != nil
		}) {
			return length / 4
		}
	}
	return 0
}

// longestGrace is of the pods that a drain would stop. With anywhere, it is of every pod, since one may have only just left the node.
func (c *gateChecker) longestGrace(tenure *v1alpha1.Tenure, anywhere bool) (longest time.Duration) {
	for _, pod := range c.api.Pods.List() {
		if !apiserver.PartOfNode(pod) && (anywhere || pod.Spec.NodeName == tenure.Status.NodeName && active(pod) && c.pods.boundAt(pod).Before(c.now().Add(-promptly))) {
			longest = max(longest, time.Duration(apiserver.GraceSeconds(pod))*time.Second)
		}
	}
	return longest
}

// checkBehind is for the step that the gates before that point must precede.
func (c *gateChecker) checkBehind(tenure *v1alpha1.Tenure, point v1alpha1.GatePoint, by *apiserver.Caller) {
	pools := c.pools[tenure.Spec.Pool]
	if pools.latest() == nil {
		return
	}
	for _, gate := range pools.latest().Spec.Gates {
		behind := slices.ContainsFunc(gatesOf(tenure), func(record v1alpha1.GateStatus) bool {
			return record.Name == gate.Name && record.State != v1alpha1.GateAwaited
		})
		if !behind && pools.always(by.Horizon, func(pool *v1alpha1.TenurePool) bool {
			spec := specOf(pool, tenure, gate.Name)
			return spec != nil && spec.Before == point
		}) {
			c.violated(Protection, subject(tenure), "it is %s, though its gate %s is not behind it", tenure.Status.Phase, gate.Name)
		}
	}
}

// watchWait looks at a gate for as long as it is awaited, to see that it ends in time.
func (c *gateChecker) watchWait(w *gateWait) {
	c.checkBy(c.now().Add(gateSlack), func() {
		tenure := c.tenureRecords[w.tenure].latest()
		record := w.awaitedIn(tenure)
		if record == nil {
			return
		}
		c.watchWait(w)
		recently, pools := c.now().Add(-gateSlack), c.pools[tenure.Spec.Pool]
		if !pools.always(recently, working) || c.mayBeShifted(tenure.Status.Zone, recently) ||
			c.poolRecord(tenure.Spec.Pool).editedAt.After(recently) || !c.holds(tenure.Spec.Pool, c.nodeOf(tenure), recently) {
			return
		}
		gate, deadline := specOf(pools.latest(), tenure, w.gate), deadlineOf(tenure)
		switch {
		case gate == nil:
		case !record.Failed && c.now().Sub(record.Since.Time) > gate.Timeout.Or(0)+gateSlack+c.leeway():
			c.violated(Ends, subject(tenure), "it still waits at gate %s, whose timeout is %s", w.gate, gate.Timeout)
		case record.Failed && (deadline.IsZero() || gate.OnTimeout == v1alpha1.Proceed):
			c.violated(Ends, subject(tenure), "it still waits at gate %s, which has failed", w.gate)
		case record.Before == v1alpha1.BeforeDrain && !deadline.IsZero() && c.tenureRecords[w.tenure].deadlineAt.Before(recently) &&
			deadline.Sub(c.now())+c.leeway() < c.longestGrace(tenure, false):
			c.violated(Applications, subject(tenure), "its gate %s is using up the time that its pods need to stop", w.gate)
		}
	})
}

func (c *gateChecker) noticeJob(before, after *batchv1.Job, by *apiserver.Caller) {
	job := cmp.Or(after, before)
	w, node := c.jobs[job.Name], job.Annotations[v1alpha1.AnnotationGateNode]
	switch {
	case w == nil:
		c.violated(Restart, node, "Job %s was made before any Tenure named it, so a restart would make another", job.Name)
	case after == nil && by != nil && len(before.Status.Conditions) > 0:
		c.violated(Data, node, "Job %s had finished, and was deleted with its logs", job.Name)
	case after == nil:
		w.lost = w.lost || by == nil
	case len(after.Status.Conditions) > 0:
		w.succeeded = after.Status.Conditions[0].Type == batchv1.JobComplete
		w.lost = !w.succeeded
	case apiserver.JobRuns(after) && !apiserver.JobRuns(before):
		if w.runs++; w.runs > 1 {
			c.violated(Restart, node, "the Job of its gate %s ran a second time", w.gate)
		}
		if tenure := c.tenureRecords[w.tenure].latest(); tenure != nil {
			c.checkHandsOff(tenure, by, "the Job of its gate was started")
		}
		c.watchJob(w, after)
	}
}

// watchJob looks at a Job for as long as it runs.
func (c *gateChecker) watchJob(w *gateWait, job *batchv1.Job) {
	c.checkBy(c.now().Add(gateSlack), func() {
		if !apiserver.JobRuns(c.api.Jobs.Get(apiserver.KeyOf(job))) {
			return
		}
		if c.tenureRecords[w.tenure].ever(c.now().Add(-gateSlack), func(t *v1alpha1.Tenure) bool { return w.awaitedIn(t) != nil && !w.awaitedIn(t).Failed }) {
			c.watchJob(w, job)
		} else {
			c.violated(Outlasts, job.Annotations[v1alpha1.AnnotationGateNode], "Job %s still runs, though its gate has timed out or is no longer awaited", job.Name)
		}
	})
}

func (c *gateChecker) noticeNode(before, after *corev1.Node) {
	if after == nil {
		return
	}
	for key, value := range after.Annotations {
		gate, found := strings.CutPrefix(key, v1alpha1.AnnotationGatePrefix)
		if found && value == v1alpha1.GateOpen && (before == nil || before.Annotations[key] != value) {
			c.annotatedAt[annotationKey{after.Spec.ProviderID, gate}] = c.now()
			c.watchLeftovers(c.machine(apiserver.MachineOf(after)).node)
		}
	}
}

// watchLeftovers sees to it that a node in service soon loses the label and the annotations of gates.
func (c *gateChecker) watchLeftovers(n *node) {
	c.checkBy(c.now().Add(marksLinger+rounding), func() {
		if n == nil {
			return
		}
		recently := c.now().Add(-marksLinger)
		tenure, _ := n.machine.tenure()
		if tenure == nil || n.machine.findTenure(recently, underway) != nil || !c.holds(tenure.Spec.Pool, n, recently) || !c.pools[tenure.Spec.Pool].always(recently, enforcing) {
			return
		}
		if n.always(recently, func(object *corev1.Node) bool { return gateMarkOn(object) != "" }) {
			c.violated(Outlasts, n.name, "it still has %s, though no retirement is under way", gateMarkOn(n.latest()))
		}
	})
}

func gateMarkOn(object *corev1.Node) string {
	if object.Labels[v1alpha1.LabelGate] != "" {
		return "the label " + v1alpha1.LabelGate
	}
	for key := range object.Annotations {
		if strings.HasPrefix(key, v1alpha1.AnnotationGatePrefix) {
			return "a gate's annotation"
		}
	}
	return ""
}

// checkGatesReleased is for a release that has reported success.
func (c *observer) checkGatesReleased() {
	for _, job := range c.api.Jobs.List() {
		if apiserver.JobRuns(job) {
			c.violated(Outlasts, job.Annotations[v1alpha1.AnnotationGateNode], "Job %s still runs after a release", job.Name)
		}
	}
	for _, object := range c.api.Nodes.List() {
		if object.Labels[v1alpha1.LabelGate] != "" {
			c.violated(Outlasts, object.Name, "it still has the label %s after a release", v1alpha1.LabelGate)
		}
	}
}

// longestGateBackOff is the longest wait after a gate before the termination has called a retirement off.
const longestGateBackOff = 7 * day
