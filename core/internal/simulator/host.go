package simulator

import (
	"cmp"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/internal/duration"
)

// rescueAfter is how long the controller has no pod before a person runs it outside the cluster.
// Without that, a cluster whose last node is lost could never get another.
const rescueAfter = 30 * time.Minute

// findHost returns the pod for a new controller to run in, which is nil for one outside the cluster.
func (s *simulation) findHost() (host *corev1.Pod, found bool) {
	now := s.agenda.Now()
	host, needed := s.cluster.TenurePod()
	if s.leaving {
		return nil, true
	}
	if needed && host == nil {
		s.noteActivity(now)
		if s.noHostSince = cmp.Or(s.noHostSince, now); now.Sub(s.noHostSince) < rescueAfter {
			return nil, false
		}
		s.note("someone runs the controller outside the cluster", "")
		s.recorder.Warn(fmt.Sprintf("the controller had no Ready pod for %s, so the run went on with one outside the cluster", duration.Format(rescueAfter)))
	}
	s.noHostSince = time.Time{}
	return host, true
}

// checkHosts ends each controller whose pod has been told to stop, or whose machine is down.
func (s *simulation) checkHosts() {
	for _, c := range s.controllers {
		if c.host != nil && !s.cluster.Runs(c.host) {
			s.note(HostLost, c.host.Spec.NodeName)
			c.crash(failover)
		}
	}
}
