package simulator

import (
	"cmp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/request"
	"github.com/tenure-project/tenure/core/internal/simulator/scenario"
)

// retire does to one node what `tenure retire --force` would.
func (s *simulation) retire(node *corev1.Node, v *scenario.Retire) string {
	r := request.Request{Mode: cmp.Or(v.Mode, v1alpha1.Graceful), Roll: v.Selects() || strings.ContainsAny(v.Node, "*?")}
	r.Keep = request.KeepFromNow((*time.Duration)(v.Keep), s.tenureOf(node), s.agenda.Now())
	what, how := "retirement", string(r.Mode)
	if v.By != "" {
		var err error
		if r.By, err = request.ParseDate(v.By, s.agenda.Now()); err != nil {
			s.recorder.Warn("the event retire was refused: by: " + err.Error())
			return "someone gives it a date that is refused"
		}
		how += ", by " + r.By.Format(time.RFC3339)
	}
	if v.Keep != nil {
		how += ", keeping its instance for " + v.Keep.String()
	}
	if v.Reboot {
		what, r.RebootFrom = "reboot", node.Status.NodeInfo.BootID
	}
	patch := r.Patch(node.Annotations)
	if patch == nil || v.Reboot && r.RebootFrom == "" {
		return "its reboot is not asked for: it is to be replaced, or has no boot ID"
	}
	s.editNode(node, scenario.EditNode{Annotations: patch})
	return "someone asks for its " + what + ", " + how
}

// cancel does to one node what `tenure retire --cancel` would.
func (s *simulation) cancel(node *corev1.Node, v *scenario.Cancel) string {
	s.editNode(node, scenario.EditNode{Annotations: request.Withdrawal(node.Annotations)})
	if tenure := s.tenureOf(node); tenure != nil && tenure.Status.Phase.Underway() && tenure.Status.Phase != v1alpha1.Terminating {
		if requested := tenure.Status.Reason == v1alpha1.Requested; requested && request.Lost(node.CreationTimestamp.Time, &tenure.Status) || !requested && !v.Selects() {
			s.api.Tenures.Edit(tenure, func(t *v1alpha1.Tenure) { t.Spec.Cancel = true })
		}
	}
	return "someone cancels its retirement"
}
