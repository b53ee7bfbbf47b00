package lifecycle

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/call"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/request"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/providers"
)

// Release takes the place of Advance and Conclude for `tenure release`. It takes all that is Tenure's
// off each node, deletes the Tenures, and ends the empty replacements of nodes that now stay.
// It returns what has been done so far, and what is left.
func (lc *Lifecycle) Release() (done decision.Released, left []decision.Unreleased) {
	for _, member := range lc.fleet.Members {
		m := releasing{lc.of(member)}
		if why, stuck := m.advance(); why != "" {
			m.KeepWatching()
			left = append(left, decision.Unreleased{Instance: m.instance(), Why: why, Stuck: stuck})
		}
	}
	return lc.released, left
}

// Abort returns the calls with which a release that stops short lifts the taint from the replacements that it has not ended.
// They may run pods, and no controller is left to lift it.
func (lc *Lifecycle) Abort() (calls []call.Call) {
	for _, tenure := range lc.view.Tenures() {
		if node := lc.view.NodeOf(tenure.Status.ProviderID); node != nil && lc.surplusFor(tenure) != nil {
			marks := node.Marks
			marks.Retiring = false
			calls = append(calls, call.Call{Key: call.Key{Kind: call.EditNode, Subject: node.Name}, UID: node.UID, Edit: call.NodeEdit{Marks: &marks}})
		}
	}
	return calls
}

// releasing is a node or a Tenure that is being given up. No pool holds it.
type releasing struct{ *node }

// advance says what is left to do, and whether that needs a person.
func (m releasing) advance() (why string, stuck bool) {
	status := &m.Status
	switch {
	case m.WritePending:
		return "its Tenure could not be written", false
	case len(status.Jobs) > 0:
		m.stopJobs()
		m.write()
		return "the Job of its gate is still to be stopped", false
	case status.Phase == v1alpha1.Retired:
		return "", false
	case (status.Launch != nil || status.Phase == v1alpha1.Terminating) && m.pools.Provider(status.Provider) == nil:
		m.clean()
		return fmt.Sprintf("provider %q is not known: give the --config that the controller had", status.Provider), true
	case m.Kept() && !m.handOver():
		return "its cordon is still Tenure's", false
	case status.Launch != nil && status.ProviderID == "" && !m.fleet.Abandoned(m.Tenure) && !status.Launch.Refill:
		launching(m).trace(false)
		m.write()
		return "its instance is still to come", false
	case dismissed(status):
		return m.terminate(), false
	}
	old := m.surplusFor(m.Tenure)
	if old != nil && !m.progress.hasPods {
		if why := m.dismissIfEmpty(old); why != "" {
			return why, false
		}
	}
	if m.registersReserved() {
		return "it is still booting, and will have the taint " + v1alpha1.TaintReserved + ": once it has joined, run tenure release again", true
	}
	if old != nil && m.pools.OfTenure(m.Tenure).Capabilities.Refills {
		m.clean()
		return fmt.Sprintf("it was added to its group to replace %s, but it runs pods: run kubectl drain, then tenure release again", old.Status.NodeName), true
	}
	m.listIfUnmanaged()
	if !m.clean() {
		return "its marks are still on it", false
	}
	if m.Tenure == nil {
		return "", false
	}
	// A later run tells a surplus replacement by the Tenure of the node that it was to replace.
	if slices.ContainsFunc(m.view.Replacements(m.Tenure.Name), func(t *v1alpha1.Tenure) bool { return t.Status.ProviderID == "" || m.surplusFor(t) != nil }) {
		m.KeepWatching()
		return "", false
	}
	// Otherwise a controller that is installed later would take up a retirement from long ago.
	m.Store.DeleteTenure(m.Tenure)
	return "its Tenure is still to be deleted", false
}

// registersReserved reports whether a node is still to come whose taint nothing would lift.
func (m releasing) registersReserved() bool {
	status := &m.Status
	return m.Node == nil && status.Phase == v1alpha1.Launching && status.Launch != nil && status.Launch.Reserved && status.ProviderID != "" &&
		m.clock.Now().Sub(view.TimeOf(status.CreatedAt)) < m.clock.Waits.Launch
}

// surplusFor returns the Tenure that a launch was to replace, if that node stays. One that is broken, or as good as gone, needs its replacement.
func (lc *Lifecycle) surplusFor(tenure *v1alpha1.Tenure) *v1alpha1.Tenure {
	if tenure == nil || tenure.Status.Launch == nil || tenure.Status.Launch.Refill || tenure.Status.ProviderID == "" || !fleet.StaysForNow(tenure) {
		return nil
	}
	if own := lc.view.NodeOf(tenure.Status.ProviderID); own != nil && lc.view.TenureOf(own).Name != tenure.Name {
		return nil
	}
	old := lc.view.Tenure(tenure.Status.Launch.Replaces)
	if old == nil || !fleet.StaysForNow(old) || old.Status.Reason == v1alpha1.Unhealthy || old.Status.Reason == v1alpha1.Interrupted {
		return nil
	}
	if node := lc.view.NodeOf(old.Status.ProviderID); node == nil || !node.Ready() || node.Deleting {
		return nil
	}
	return old
}

// dismissIfEmpty goes on to Terminating once the node is tainted and has no pods. It returns "" if the node has some.
func (m releasing) dismissIfEmpty(old *v1alpha1.Tenure) string {
	if m.view.NodeOf(old.Status.ProviderID).Marks.Retiring {
		return "the node that it was to replace cannot take pods yet"
	}
	if m.Node != nil {
		if m.Drainer.NoteMarks(m.Member); !m.Node.Marks.Retiring {
			m.setMarks(func(marks *view.Marks) { marks.Retiring = true })
			return "it is not tainted yet"
		}
		pods, read := m.Drainer.ReadPods(m.Member)
		if !read {
			return "it is tainted, and its pods have not been read yet"
		}
		if m.progress.hasPods = slices.ContainsFunc(pods, (*view.Pod).Workload); m.progress.hasPods {
			return ""
		}
	}
	if phase := m.Status.Phase; phase == v1alpha1.Active || phase == v1alpha1.Launching {
		m.Status.Reason, m.Status.Why = "", "tenure release found that it was not needed"
		launching(m).terminate()
	} else {
		m.backInService("")
	}
	m.write()
	return "it is still to be terminated"
}

// dismissed reports whether the Tenure is of a launch that is ended with no drain, since it never served.
// Any other termination is left as it is: whoever stopped the controller may have meant to stop that too.
func dismissed(status *v1alpha1.TenureStatus) bool {
	return status.Phase == v1alpha1.Terminating && status.Launch != nil && status.Retirement.DrainStartedAt == nil && status.Deadline == nil
}

func (m releasing) terminate() string {
	if m.Node != nil && m.Node.Marks.Finalizer && m.view.Instance(m.Status.ProviderID).State == providers.Gone {
		m.setMarks(func(marks *view.Marks) { marks.Finalizer = false })
	}
	terminating(m).advance()
	if m.write(); m.Status.Phase == v1alpha1.Retired {
		// It was listed as unmanaged if its node was seen before its launch had been traced to it.
		same := func(i decision.Instance) bool { return i.ProviderID == m.Status.ProviderID }
		m.released.Unmanaged = slices.DeleteFunc(m.released.Unmanaged, same)
		m.released.Terminated = append(slices.DeleteFunc(m.released.Terminated, same), m.instance())
	}
	return cmp.Or(m.next, "it is terminating")
}

func (m releasing) setMarks(change func(*view.Marks)) {
	marks := m.Node.Marks
	change(&marks)
	m.Store.EditNode(m.Member, call.ForDrain, call.NodeEdit{Marks: &marks})
}

func (m releasing) write() {
	if next := *m.Tenure; !equality.Semantic.DeepEqual(&m.Status, &next.Status) {
		next.Status = m.Status
		m.save(&next, call.ForDrain, "")
	}
}

// clean takes all that is Tenure's off the node, and reports whether that is done.
func (m releasing) clean() bool {
	if m.Node == nil {
		return true
	}
	// A provider may put a shield back on the Node from wherever else it keeps one, so that goes first.
	if m.Tenure != nil && (m.Status.Launch != nil || len(m.Node.Marks.Shield) > 0) && !m.unshield() {
		return false
	}
	spent := m.spentGateAnnotations()
	edit := call.NodeEdit{Marks: &view.Marks{}, DropAnnotations: slices.Concat(request.Keys, spent)}
	if m.Launched() {
		edit.DropLabels = []string{v1alpha1.LabelPool, providers.LabelCapacityType}
	}
	requested := len(request.Withdrawal(m.Node.Annotations)) > 0
	labelled := slices.ContainsFunc(edit.DropLabels, func(key string) bool { return m.Node.Labels[key] != "" })
	if m.Node.Marks.Equal(view.Marks{}) && !requested && !labelled && len(spent) == 0 {
		if m.cleaning.Has(m.Node.Name) {
			delete(m.cleaning, m.Node.Name)
			m.released.Cleaned = append(m.released.Cleaned, m.Node.Name)
		}
		return true
	}
	m.cleaning.Insert(m.Node.Name)
	m.Store.EditNode(m.Member, call.ForDrain, edit)
	return false
}

// listIfUnmanaged must come before the labels go, since they may be all that says who launched the node.
func (m releasing) listIfUnmanaged() {
	ours := m.Node != nil && m.Launched() || m.Status.Launch != nil || m.Status.Phase == v1alpha1.Terminating
	// A provider that cannot launch by itself launches through something, such as a group, that goes on managing the instance.
	provider := m.pools.Provider(m.Status.Provider)
	if instance := m.instance(); ours && (provider == nil || provider.Capabilities().Launch) && instance.ProviderID != "" && !m.listed.Has(instance.ProviderID) {
		m.listed.Insert(instance.ProviderID)
		m.released.Unmanaged = append(m.released.Unmanaged, instance)
	}
}

func (m releasing) instance() decision.Instance {
	if m.Tenure == nil {
		return decision.Instance{ProviderID: m.Node.ProviderID, Node: m.Node.Name, Pool: m.Node.Labels[v1alpha1.LabelPool]}
	}
	return decision.Instance{ProviderID: m.Status.ProviderID, Node: m.Status.NodeName, Pool: m.Tenure.Spec.Pool}
}
