package simulator

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/simulator/report"
	"github.com/tenure-project/tenure/core/internal/simulator/scenario"
)

type pauseEdit func(v1alpha1.PauseRequests) v1alpha1.PauseRequests

// pause writes what `tenure pause` does.
func (s *simulation) pause(verb scenario.Pause) report.Entry {
	request, now := v1alpha1.PauseRequest{By: verb.By, Reason: verb.Reason, ClusterWide: verb.All}, s.api.Timestamp().UTC()
	entry := report.Entry{Why: "every pool is paused"}
	if !verb.All {
		pool, _ := s.scenario.Pool(verb.Pool)
		entry = report.Entry{Pool: pool.Name, Why: "the pool is paused"}
	}
	if verb.For > 0 {
		request.Until = now.Add(time.Duration(verb.For)).Truncate(time.Second)
		entry.Why += " with --for " + verb.For.String()
		s.noteActivity(request.Until)
	}
	add := func(requests v1alpha1.PauseRequests) v1alpha1.PauseRequests { return requests.With(request, now) }
	if verb.All {
		if s.api.Namespaces.Named(v1alpha1.PauseNamespace) == nil {
			s.api.Namespaces.Put(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: v1alpha1.PauseNamespace}})
		}
		s.editClusterPause(add)
	}
	s.editPoolPauses(entry.Pool, add)
	return entry
}

// resume writes what `tenure resume` does.
func (s *simulation) resume(verb scenario.Resume) report.Entry {
	none := func(v1alpha1.PauseRequests) v1alpha1.PauseRequests { return nil }
	entry, lift := report.Entry{Why: "every pool is resumed"}, none
	if !verb.All {
		pool, _ := s.scenario.Pool(verb.Pool)
		entry = report.Entry{Pool: pool.Name, Why: "the pool is resumed"}
		lift = func(requests v1alpha1.PauseRequests) v1alpha1.PauseRequests {
			if stored := s.api.Pools.Named(pool.Name); stored != nil {
				return requests.Excepting(stored.UID)
			}
			return requests
		}
	}
	s.editClusterPause(lift)
	s.editPoolPauses(entry.Pool, none)
	return entry
}

func (s *simulation) editClusterPause(edit pauseEdit) {
	if namespace := s.api.Namespaces.Named(v1alpha1.PauseNamespace); namespace != nil {
		s.api.Namespaces.Edit(namespace, func(n *corev1.Namespace) { n.Annotations = withPauses(n.Annotations, edit) })
	}
}

// editPoolPauses edits the named pool, or with no name every pool.
func (s *simulation) editPoolPauses(name string, edit pauseEdit) {
	for _, pool := range s.api.Pools.List() {
		if name == "" || pool.Name == name {
			s.editPool(pool.Name, func(p *v1alpha1.TenurePool) { p.Annotations = withPauses(p.Annotations, edit) })
		}
	}
}

func withPauses(annotations map[string]string, edit pauseEdit) map[string]string {
	return patched(annotations, edit(v1alpha1.PauseRequestsIn(annotations)).Annotations())
}
