//go:build e2e

package e2e

import (
	"time"

	"github.com/stretchr/testify/assert"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/e2e/internal/harness"
	"github.com/tenure-project/tenure/internal/test/sandbox/kubelet"
)

// nodeWithVolume is nodeWithWeb, with a storage driver and a database that takes a while to shut down.
func nodeWithVolume(s *harness.Story) string {
	node := nodeWithWeb(s)
	s.StorageDriver()
	s.AwaitRunning("csi", 1)
	s.StatefulSet(harness.Workload{Name: "db", Replicas: 1, GraceSeconds: 30, Annotations: map[string]string{kubelet.AnnotationShutdownTakes: "4s"}})
	s.AwaitRunning("db", 1)
	return node
}

func awaitDrainedInOrder(s *harness.Story, node string) {
	s.Helper()
	s.InOrder(
		launched+" is Ready",
		node+" pod db-0 is leaving",
		node+" pod db-0 is deleted",
		node+" volume is detached",
		node+` pod csi-\S+ is leaving`,
		node+" gets terminate",
		node+" is deleted",
	)
	s.AwaitRunning("db", 1, node)
	awaitReplaced(s, node, v1alpha1.Expired)
}

func volumesDetachBeforeTheirDriverGoes(s *harness.Story) {
	const balancerDelay = 12 * time.Second
	node := nodeWithVolume(s)
	s.Pool(expire(v1alpha1.Graceful, "1h") + "drain: {loadBalancerDelay: " + balancerDelay.String() + "}")
	awaitDrainedInOrder(s, node)
	assert.Greater(s, s.Await(node+" gets terminate").At.Sub(s.Await(node+" is excluded").At), balancerDelay-lead)
}

func podThatLandsLateCallsTheRetirementOff(s *harness.Story) {
	node := nodeWithWeb(s)
	s.Pool(expire(v1alpha1.Graceful, "1h") + "providerConfig: {bootDelay: 10s}")
	s.Await(node + " is tainted tenure.sh/retiring:NoSchedule")

	// Naming the node is what a scheduler does that has not seen the taint yet.
	backup := s.Template(harness.Workload{Name: "backup", Annotations: map[string]string{v1alpha1.AnnotationDoNotDisrupt: "true"}})
	backup.Spec.NodeName, backup.Spec.RestartPolicy = node, corev1.RestartPolicyNever
	s.Create(&batchv1.Job{ObjectMeta: s.Meta("backup"), Spec: batchv1.JobSpec{Template: backup}})

	s.Await(node + " is no longer tainted tenure.sh/retiring:NoSchedule")
	s.Await(launched + " is Ready")
	s.Quiet(5*time.Second, node+` (is cordoned|pod \S+ is leaving)`)
	assert.Equal(s, v1alpha1.Candidate, s.Tenure(node).Phase)

	s.Patch(&s.AwaitRunning("backup", 1)[0], "metadata: {annotations: {"+kubelet.AnnotationRunFor+": 0s}}")
	s.InOrder(node+` pod backup-\S+ is Succeeded`, webLeaving)
	awaitReplaced(s, node, v1alpha1.Expired)
}

func pauseHoldsADrain(s *harness.Story) {
	node := nodeWithWeb(s)
	s.Protect("web", 0)
	s.Pool(expire(v1alpha1.Eventual, "20s"))
	deadline := awaitDeadline(s, node)

	s.CLI("pause", s.ID)
	s.Until("the controller has seen the pause", func() bool { return s.Tenure(node).PausedAt != nil })
	paused := time.Now()
	s.Protect("web", 2)
	s.Quiet(time.Until(deadline)+lead, webLeaving+"|"+anyEnd)

	length := time.Since(paused)
	s.CLI("resume", s.ID)
	s.Await(webLeaving)
	s.Until("the deadline has moved back by the length of the pause", func() bool {
		return s.Tenure(node).Deadline.Sub(deadline) > length-lead
	})
	awaitReplaced(s, node, v1alpha1.Expired)
}

// stuckDrain asks for a node's retirement, and waits until only a PodDisruptionBudget holds it up.
func stuckDrain(s *harness.Story) string {
	node := nodeWithWeb(s)
	s.Protect("web", 0)
	s.Pool("policies: {candidate: [{settings: {minTTL: 0s}}]}")
	s.Await(node + " enters Active")
	s.CLI("retire", node, "--mode", "Eventual")
	s.Await(node + " enters Draining Requested Eventual")
	s.Await(node + " is cordoned")
	return node
}

func cancellingUndoesADrain(s *harness.Story) {
	node := stuckDrain(s)
	s.CLI("retire", node, "--cancel")
	awaitUnmarked(s, node)
	// The replacement is surplus now.
	s.Await(launched + " is deleted")
	s.Never(node + " gets terminate|" + webLeaving)
}

func deletingThePoolReleasesItsNodes(s *harness.Story) {
	node := stuckDrain(s)
	s.Delete(&v1alpha1.TenurePool{ObjectMeta: metav1.ObjectMeta{Name: s.ID}})
	awaitUnmarked(s, node)
	s.Until("no finalizer is left", func() bool {
		nodes := s.Nodes()
		return len(nodes) == 2 && len(nodes[0].Finalizers)+len(nodes[1].Finalizers) == 0
	})
	s.Protect("web", 2)
	s.Quiet(5*time.Second, anyEnd+"|"+webLeaving)
}

// badPoolSaysWhy runs beside the other stories, which shows that it stops none of them.
func badPoolSaysWhy(s *harness.Story) {
	nodeWithWeb(s)
	s.Pool("policies: {expiration: [{settings: {after: 1s, mod: Forceful}}]}")
	s.AwaitPoolFault("mod")
	s.Quiet(5*time.Second, `\S+ (gets|is tainted)`)
}
