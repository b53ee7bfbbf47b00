package simulator

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/simulator/apiserver"
	"github.com/tenure-project/tenure/core/internal/simulator/scenario"
	"github.com/tenure-project/tenure/providers"
)

// applyToNode does something to one node. It returns what to say of it, and what undoes it.
// The cloud refuses to alter a machine that is ending, which leaves nothing to do.
func (s *simulation) applyToNode(node *corev1.Node, verb scenario.Verb) (string, func()) {
	id, cloud := apiserver.MachineOf(node), s.cluster.Cloud
	switch v := verb.(type) {
	case *scenario.Condition:
		return "it reports " + describe(v.Fault), s.cluster.ReportFault(node, v.Fault)
	case *scenario.Silence:
		return "its kubelet falls silent", s.cluster.Silence(node, v.CuredByReboot)
	case *scenario.Stop:
		_ = cloud.Stop(id)
		return "its machine stops", func() { _ = cloud.Start(id) }
	case *scenario.Notice:
		notice := providers.Notice{InstanceID: id, At: s.agenda.Now().Add(time.Duration(v.In)), Why: "the cloud is taking the instance back"}
		if cloud.Interrupt(id, notice.At, notice.Why) == nil {
			s.troubles.notices = append(s.troubles.notices, notice)
		}
		for _, c := range s.controllers {
			c.stepping.Within(latency)
		}
		return fmt.Sprintf("the cloud will take its machine in %s", v.In), nil
	case *scenario.Maintenance:
		event := &providers.Maintenance{At: s.agenda.Now().Add(time.Duration(v.In)), Why: "the cloud will retire its host", Reboot: v.Reboot}
		if v.Reboot {
			event.Why = "the cloud will reboot its host"
		}
		_ = cloud.Schedule(id, event)
		return fmt.Sprintf("the cloud schedules maintenance in %s", v.In), func() { _ = cloud.Schedule(id, nil) }
	case *scenario.Drift:
		_ = cloud.Drift(id, "its image is out of date")
		return "its image goes out of date", func() { _ = cloud.Drift(id, "") }
	case *scenario.ListedGone:
		return "the cloud lists its machine as gone, though it runs", s.cluster.ListAsGone(node)
	case *scenario.EditNode:
		return s.editNode(node, *v)
	case *scenario.Retire:
		return s.retire(node, v), nil
	case *scenario.Cancel:
		return s.cancel(node, v), nil
	case *scenario.DeleteNode:
		s.err = cmp.Or(s.err, s.cluster.DeleteNode(node, v.Then))
		s.recorder.Reach("deleted, then " + string(cmp.Or(v.Then, "nothing")))
		return "someone deletes the Node", nil
	case *scenario.DeleteTenure:
		if tenure := s.tenureOf(node); tenure != nil {
			s.api.Tenures.Remove(tenure)
		}
		return "someone deletes its Tenure", nil
	}
	panic(fmt.Sprintf("the simulator lacks the event %T", verb))
}

func describe(fault scenario.Fault) string {
	text := fmt.Sprintf("%s=%s", fault.Type, fault.Status)
	if fault.Reason != "" {
		text += " (" + fault.Reason + ")"
	}
	return text
}

func (s *simulation) tenureOf(node *corev1.Node) *v1alpha1.Tenure {
	for _, tenure := range s.api.Tenures.List() {
		if tenure.Status.ProviderID == node.Spec.ProviderID && tenure.Status.Phase != v1alpha1.Retired {
			return tenure
		}
	}
	return nil
}

func (s *simulation) editNode(node *corev1.Node, edit scenario.EditNode) (string, func()) {
	reverse := scenario.EditNode{Labels: previous(node.Labels, edit.Labels), Annotations: previous(node.Annotations, edit.Annotations)}
	changes := slices.Concat(formatPatch(edit.Labels), formatPatch(edit.Annotations))
	taints := slices.Clone(node.Spec.Taints)
	reverse.Taints = map[string]*corev1.TaintEffect{}
	for _, key := range slices.Sorted(maps.Keys(edit.Taints)) {
		reverse.Taints[key] = nil
		if at := slices.IndexFunc(taints, func(taint corev1.Taint) bool { return taint.Key == key }); at >= 0 {
			reverse.Taints[key] = new(taints[at].Effect)
			taints = slices.Delete(taints, at, at+1)
		}
		if effect := edit.Taints[key]; effect == nil {
			changes = append(changes, "taint "+key+"-")
		} else {
			taints, changes = append(taints, corev1.Taint{Key: key, Effect: *effect}), append(changes, fmt.Sprintf("taint %s:%s", key, *effect))
		}
	}
	if edit.Cordon != nil {
		changes = append(changes, fmt.Sprintf("cordon=%t", *edit.Cordon))
		if *edit.Cordon != node.Spec.Unschedulable {
			reverse.Cordon = &node.Spec.Unschedulable
		}
	}
	s.api.Nodes.Edit(node, func(n *corev1.Node) {
		n.Labels, n.Annotations = patched(n.Labels, edit.Labels), patched(n.Annotations, edit.Annotations)
		n.Spec.Taints, n.Spec.Unschedulable = taints, *cmp.Or(edit.Cordon, &n.Spec.Unschedulable)
	})
	return "someone sets " + strings.Join(changes, " "), func() {
		if current := s.api.Nodes.Named(node.Name); current != nil && current.UID == node.UID {
			s.editNode(current, reverse)
		}
	}
}

func patched(values map[string]string, patch map[string]*string) map[string]string {
	values = scenario.Merged(values)
	for key, value := range patch {
		if value == nil {
			delete(values, key)
		} else {
			values[key] = *value
		}
	}
	return values
}

// previous returns the patch that undoes one.
func previous(values map[string]string, patch map[string]*string) map[string]*string {
	reverse := map[string]*string{}
	for key := range patch {
		reverse[key] = nil
		if value, found := values[key]; found {
			reverse[key] = &value
		}
	}
	return reverse
}

// formatPatch writes a patch as kubectl takes it.
func formatPatch(patch map[string]*string) []string {
	var words []string
	for _, key := range slices.Sorted(maps.Keys(patch)) {
		if value := patch[key]; value == nil {
			words = append(words, key+"-")
		} else {
			words = append(words, key+"="+*value)
		}
	}
	return words
}
