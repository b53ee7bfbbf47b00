//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/dynamic"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/e2e/internal/harness"
	"github.com/tenure-project/tenure/internal/karpenterapi"
	"github.com/tenure-project/tenure/internal/test/karpentertest"
	"github.com/tenure-project/tenure/internal/test/sandbox"
	"github.com/tenure-project/tenure/internal/test/sandbox/kubelet"
	"github.com/tenure-project/tenure/providers"
)

func TestBesideKarpenter(t *testing.T) {
	t.Parallel()
	stage := harness.Start(t)
	k := startKarpenter(t, stage)
	stage.Run(harness.Run{})
	stage.Stories(map[string]func(*harness.Story){
		"repair": k.repairLaunchesFirst,
		"expiry": k.expiryKeepsToItsBudget,
		"drift":  k.anImportedPoolTakesOverDrift,
		"refill": k.terminateFirstLeavesTheLaunchToKarpenter,
	})
}

func (k *karpenter) repairLaunchesFirst(s *harness.Story) {
	nodes := k.nodePool(s, 2)
	s.Pool("provider: karpenter")
	s.Break(nodes[0], kubelet.Fault{Condition: "KernelReady", Age: time.Hour})

	const replacement = `node-tenure-\S+`
	s.AwaitRunning("web", 2, nodes[0])
	k.awaitRest(s, 2, 3)
	s.InOrder(nodes[0]+" enters Replacing Unhealthy", nodes[0]+` pod web-\S+ is leaving`, nodes[0]+" enters Terminating", nodes[0]+" is deleted", nodes[0]+" enters Retired")
	s.Await(replacement + ` pod web-\S+ is Running`)
	s.Never(nodes[1] + " enters Replacing")
}

func (k *karpenter) expiryKeepsToItsBudget(s *harness.Story) {
	nodes := k.nodePool(s, 2)
	// Or the replacements would expire in their turn.
	require.NoError(s, k.ChangeNodePool(s.Context(), s.ID, `template: {metadata: {annotations: {tenure.sh/do-not-disrupt: "true"}}}`))
	s.Pool("{provider: karpenter, budgets: [{nodes: 1}], policies: {expiration: [{settings: {after: 30s}}]}}")
	s.AwaitPoolCondition(v1alpha1.ConditionWarning, "NodePool expiry has spec.template.spec.expireAfter: 720h")

	for _, node := range nodes {
		s.InOrder(node+" enters Replacing Expired", node+" enters Retired")
	}
	s.AwaitRunning("web", 2, nodes...)
	k.awaitRest(s, 2, 4)
}

func (k *karpenter) anImportedPoolTakesOverDrift(s *harness.Story) {
	node := k.nodePool(s, 1)[0]
	documents := strings.Split(s.CLI("import", "karpenter"), "---\n")
	at := slices.IndexFunc(documents, func(text string) bool { return strings.Contains(text, "name: karpenter-drift\n") })
	require.GreaterOrEqual(s, at, 0, documents)
	s.Apply(documents[at])

	pool := &v1alpha1.TenurePool{ObjectMeta: s.Meta("karpenter-drift")}
	require.NoError(s, k.ChangeNodePool(s.Context(), s.ID,
		`{disruption: {budgets: [{nodes: "0", reasons: [Drifted]}]}, template: {spec: {expireAfter: Never}}}`))
	s.Patch(pool, "spec: {enforcement: Enforce, drain: {loadBalancerDelay: 0s}}")

	s.InOrder(node+" enters Replacing Drifted", node+" enters Retired")
	s.AwaitRunning("web", 1, node)
	claims := k.awaitRest(s, 1, 2)
	assert.Equal(s, karpenterapi.Never, claims[0].Spec.ExpireAfter)
	assert.False(s, claims[0].Is(karpenterapi.Drifted))
}

func (k *karpenter) terminateFirstLeavesTheLaunchToKarpenter(s *harness.Story) {
	node := k.nodePool(s, 1)[0]
	s.Pool("{provider: karpenter, replacement: TerminateFirst}")
	s.Break(node, kubelet.Fault{Condition: "KernelReady", Age: time.Hour})
	s.Await(node + " is deleted")
	_, err := k.Provision(s.Context(), s.ID)
	require.NoError(s, err)

	s.AwaitRunning("web", 1, node)
	s.Await(node + " enters Retired")
	k.awaitRest(s, 1, 2)
}

// karpenter is the stand-in, with the stage's kubelets for its machines.
type karpenter struct {
	*karpentertest.StandIn
	kubelets *kubelet.Fleet

	mu sync.Mutex
	// boots counts the machines of each NodePool.
	boots map[string]int
}

func startKarpenter(t *testing.T, stage *harness.Stage) *karpenter {
	require.NoError(t, karpentertest.InstallCRDs(t.Context(), dynamic.NewForConfigOrDie(stage.Admin.Config)))
	k := &karpenter{kubelets: stage.Kubelets, boots: map[string]int{}}
	k.StandIn = karpentertest.New(stage.Admin.Config, k)
	every(t, 300*time.Millisecond, func() {
		if err := k.Step(t.Context()); t.Context().Err() == nil {
			assert.NoError(t, err)
		}
	})
	return k
}

func (k *karpenter) Boot(_ context.Context, node *corev1.Node) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.boots[node.Labels[karpenterapi.LabelNodePool]]++
	k.kubelets.Set(kubelet.Machine{Node: node, Up: true, BootID: "first"})
	return nil
}

func (k *karpenter) Halt(_ context.Context, node string) error {
	k.kubelets.Remove(node)
	return nil
}

// nodePool makes the story's NodePool, with nodes that each hold one pod and have no room for another.
func (k *karpenter) nodePool(s *harness.Story, size int) (nodes []string) {
	require.NoError(s, k.AddNodePool(s.Context(), s.ID, fmt.Sprintf("template: {metadata: {labels: {%s: %s}}}", sandbox.LabelGroup, s.ID)))
	for range size {
		_, err := k.Provision(s.Context(), s.ID)
		require.NoError(s, err)
	}
	s.Deployment(harness.Workload{Name: "web", Replicas: int32(size), CPU: "1500m"})
	for _, pod := range s.AwaitRunning("web", size) {
		nodes = append(nodes, pod.Spec.NodeName)
	}
	return nodes
}

// awaitRest waits until the NodePool has its size and no shield is left, and checks that nothing surplus was ever launched.
func (k *karpenter) awaitRest(s *harness.Story, size, launches int) (claims []*karpenterapi.NodeClaim) {
	shielded := func(annotations map[string]string) bool {
		return annotations[karpenterapi.AnnotationDoNotDisrupt]+annotations[providers.AnnotationBorrowed] != ""
	}
	s.Until("no old or shielded claim or node is left", func() bool {
		all, err := k.Claims(s.Context())
		require.NoError(s, err)
		claims = slices.DeleteFunc(all, func(c *karpenterapi.NodeClaim) bool { return c.Labels[karpenterapi.LabelNodePool] != s.ID })
		nodes := s.Nodes()
		return len(claims) == size && !slices.ContainsFunc(claims, func(c *karpenterapi.NodeClaim) bool { return shielded(c.Annotations) }) &&
			len(nodes) == size && !slices.ContainsFunc(nodes, func(n corev1.Node) bool { return shielded(n.Annotations) })
	})
	s.Throughout(3*time.Second, fmt.Sprint("there were ", launches, " launches"), func() bool {
		k.mu.Lock()
		defer k.mu.Unlock()
		return k.boots[s.ID] == launches
	})
	return claims
}
