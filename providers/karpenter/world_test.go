//go:build e2e

package karpenter

import (
	"context"
	"crypto/rand"
	"errors"
	"log"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	api "github.com/tenure-project/tenure/internal/karpenterapi"
	"github.com/tenure-project/tenure/internal/test/karpentertest"
	"github.com/tenure-project/tenure/internal/test/sandbox/controlplane"
	"github.com/tenure-project/tenure/providers"
)

var (
	plane *controlplane.ControlPlane
	// beforeInstall is what the provider said while the cluster had no Karpenter.
	beforeInstall error
)

func TestMain(m *testing.M) {
	var err error
	ctx := context.Background()
	if plane, err = controlplane.Start(ctx, controlplane.Options{NoControllerManager: true}); err != nil {
		log.Fatal(err)
	}
	cluster := dynamic.NewForConfigOrDie(plane.Admin.Config)
	_, beforeInstall = New(Options{Cluster: cluster}).Instances(ctx, providers.Pool{}, nil)
	code := 1
	if err = karpentertest.InstallCRDs(ctx, cluster); err == nil {
		code = m.Run()
	}
	if err = errors.Join(err, plane.Stop()); err != nil {
		log.Fatal(err)
	}
	os.Exit(code)
}

// world is a NodePool of a test's own, and a Karpenter that moves only when told to.
type world struct {
	*testing.T
	*provider
	karpenter *karpentertest.StandIn
	nodes     corev1client.NodeInterface
	nodePool  string
	reboots   map[string]int
	// ahead is added to the provider's clock.
	ahead time.Duration
}

func newWorld(t *testing.T, nodePoolChanges string) *world {
	w := &world{T: t, nodePool: unique(), nodes: corev1client.NewForConfigOrDie(plane.Admin.Config).Nodes(), reboots: map[string]int{}}
	w.karpenter = karpentertest.New(plane.Admin.Config, w)
	require.NoError(t, w.karpenter.AddNodePool(t.Context(), w.nodePool, nodePoolChanges))
	w.restart()
	t.Cleanup(func() { // Or the next test's Karpenter would launch what this one left unlaunched.
		ctx := context.WithoutCancel(t.Context())
		require.NoError(t, w.cluster.Resource(api.NodeClaims).DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{}))
		require.NoError(t, w.cluster.Resource(api.NodePools).Delete(ctx, w.nodePool, metav1.DeleteOptions{}))
	})
	return w
}

func unique() string { return "x" + strings.ToLower(rand.Text()[:10]) }

func (w *world) restart() providers.Provider {
	p := New(Options{
		Cluster:   dynamic.NewForConfigOrDie(plane.Admin.Config),
		RebootEC2: func(_ context.Context, id string) error { w.reboots[id]++; return nil },
	}).(*provider)
	p.now = func() time.Time { return time.Now().Add(w.ahead) }
	w.Cleanup(func() { require.NoError(w, p.Close()) })
	w.provider = p
	return p
}

func (w *world) Boot(ctx context.Context, node *corev1.Node) error {
	_, err := w.nodes.Create(ctx, node, metav1.CreateOptions{})
	return err
}

func (*world) Halt(context.Context, string) error { return nil }

func (w *world) step() { require.NoError(w, w.karpenter.Step(w.Context())) }

func (w *world) change(changes string) {
	require.NoError(w, w.karpenter.ChangeNodePool(w.Context(), w.nodePool, changes))
}

// eventually gives the provider's watch the time to catch up.
func (w *world) eventually(what string, done func() bool) {
	w.Helper()
	for began := time.Now(); !done(); time.Sleep(10 * time.Millisecond) {
		require.Less(w, time.Since(began), time.Minute, "gave up waiting until "+what)
	}
}

// live lists the NodePool's claims that are not being deleted.
func (w *world) live() []*api.NodeClaim {
	claims, err := w.claims.list(w.Context(), w.nodePool)
	require.NoError(w, err)
	return slices.DeleteFunc(claims, func(c *api.NodeClaim) bool { return c.DeletionTimestamp != nil })
}

func (w *world) claim(name string) *api.NodeClaim {
	claim, err := w.claims.get(w.Context(), name)
	require.NoError(w, err)
	return claim
}

// provision returns a node that Karpenter launched by itself.
func (w *world) provision() providers.Node {
	name, err := w.karpenter.Provision(w.Context(), w.nodePool)
	require.NoError(w, err)
	w.step()
	w.step()
	node, err := w.nodes.Get(w.Context(), w.claim(name).Status.NodeName, metav1.GetOptions{})
	require.NoError(w, err)
	return providers.Node{Name: node.Name, ProviderID: node.Spec.ProviderID, Labels: node.Labels, Allocatable: node.Status.Allocatable}
}

func (w *world) claimOf(node providers.Node) string { return strings.TrimPrefix(node.Name, "node-") }

func (w *world) like(node providers.Node) providers.LaunchRequest {
	return providers.LaunchRequest{
		Token: unique(), RequestedAt: time.Now(), Like: &node,
		Annotations: merged(w.Capabilities().Shield, map[string]string{providers.AnnotationBorrowed: api.AnnotationDoNotDisrupt}),
	}
}

func (w *world) launch(like providers.Node) providers.LaunchRequest {
	request := w.like(like)
	_, err := w.Launch(w.Context(), request)
	require.NoError(w, err)
	return request
}

// instance is zero if the node is left out.
func (w *world) instance(node providers.Node) providers.Instance {
	instances, err := w.Instances(w.Context(), providers.Pool{}, []providers.Node{node})
	require.NoError(w, err)
	return append(instances, providers.Instance{})[0]
}
