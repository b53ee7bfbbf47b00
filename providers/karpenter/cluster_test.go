//go:build e2e

package karpenter

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	api "github.com/tenure-project/tenure/internal/karpenterapi"
	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/conformance"
)

// withPods has Karpenter launch for the pods of a node that went unreplaced.
type withPods struct {
	providers.Provider
	w *world
}

func (p withPods) Terminate(ctx context.Context, request providers.TerminateRequest) error {
	if !request.Shrink {
		_, err := p.w.karpenter.Provision(ctx, p.w.nodePool)
		require.NoError(p.w, err)
	}
	return p.Provider.Terminate(ctx, request)
}

func TestConformance(t *testing.T) {
	conformance.Run(t, func(t *testing.T) conformance.Subject {
		w := newWorld(t, `limits: {cpu: 100}`)
		return conformance.Subject{
			Provider: withPods{w.provider, w},
			Pool:     providers.Pool{Name: "general"},
			Adopt:    w.provision,
			Wait:     func() { w.step(); time.Sleep(10 * time.Millisecond) },
			Foreign:  func() providers.Node { return providers.Node{ProviderID: "aws:///a/i-foreign"} },
			Live:     func() int { return len(w.live()) },
			Reboots:  func(node providers.Node) int { return w.reboots[node.ProviderID] },
			Restart:  func() providers.Provider { return withPods{w.restart(), w} },
		}
	})
}

func TestNoKarpenterAndNoPermissionAreMisconfigured(t *testing.T) {
	assert.ErrorIs(t, beforeInstall, providers.ErrMisconfigured)
	assert.ErrorContains(t, beforeInstall, "install Karpenter")

	_, err := New(Options{Cluster: dynamic.NewForConfigOrDie(plane.Tenure.Config)}).Describe(t.Context(), providers.Pool{}, nil)
	assert.ErrorIs(t, err, providers.ErrMisconfigured)
	assert.ErrorContains(t, err, `cannot list resource "nodeclaims"`)
}

func TestConcurrentLaunchesKeepWithinTheLimits(t *testing.T) {
	for _, limits := range []string{`limits: {cpu: 7}`, `limits: {nodes: 3}`} {
		t.Run(limits, func(t *testing.T) {
			w := newWorld(t, limits)
			old := w.provision()
			var calls sync.WaitGroup
			for range 6 {
				calls.Go(func() {
					if _, err := w.Launch(t.Context(), w.like(old)); err != nil {
						assert.ErrorIs(t, err, providers.ErrNoCapacity)
						assert.ErrorContains(t, err, "spec.limits.")
					}
				})
			}
			calls.Wait()
			assert.Len(t, w.live(), 3, "nodes of 2 CPUs")
		})
	}
}

func TestALargerTypeThanExpectedIsWithdrawn(t *testing.T) {
	w := newWorld(t, `limits: {cpu: 6}`)
	old := w.provision()
	w.change(`template: {spec: {requirements: [{key: node.kubernetes.io/instance-type, operator: NotIn, values: [small]}]}}`)
	request := w.launch(old)
	w.step()
	_, err := w.Find(t.Context(), request)
	assert.ErrorIs(t, err, providers.ErrNoCapacity)
	assert.ErrorContains(t, err, "to 10 cpu")
	assert.Len(t, w.live(), 1)
}

func TestNoUnlaunchedClaimIsLeft(t *testing.T) {
	for name, test := range map[string]struct {
		arrange func(*world)
		want    string
	}{
		"the launch fails":  {func(w *world) { w.karpenter.SetLaunchFault("no subnet"); w.step() }, "no subnet"},
		"it is sold out":    {func(w *world) { w.karpenter.SetSoldOut(true); w.step() }, "was deleted"},
		"Karpenter is down": {func(w *world) { w.ahead = launchTimeout + time.Second }, "check that Karpenter is running"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, `{}`)
			request := w.launch(w.provision())
			instance, err := w.Find(t.Context(), request)
			require.NoError(t, err)
			require.Empty(t, instance.ID)

			test.arrange(w)
			_, err = w.Find(t.Context(), request)
			assert.ErrorIs(t, err, providers.ErrNoCapacity)
			assert.ErrorContains(t, err, test.want)
			_, err = w.Launch(t.Context(), request)
			assert.ErrorIs(t, err, providers.ErrNoCapacity, "the token is spent")
			assert.Len(t, w.live(), 1)
		})
	}
}

func TestASoldOutTypeGivesWayToOneThatIsNoSmaller(t *testing.T) {
	w := newWorld(t, `{}`)
	old := w.provision()
	request := w.launch(old)
	w.karpenter.SetSoldOut(true)
	w.step()
	_, err := w.Find(t.Context(), request)
	require.ErrorIs(t, err, providers.ErrNoCapacity)

	claim := w.claim(claimName(w.launch(old).Token))
	assert.Empty(t, pinnedType(claim))
	assert.Contains(t, claim.Spec.Requirements, in(corev1.LabelTopologyZone, old.Labels[corev1.LabelTopologyZone]), "its pods' volumes are there")
	assert.True(t, claim.Spec.Resources.Requests.Cpu().Equal(*old.Allocatable.Cpu()))

	w.ahead = soldOutFor
	assert.Equal(t, old.Labels[corev1.LabelInstanceTypeStable], pinnedType(w.claim(claimName(w.launch(old).Token))))
}

func TestOnlyTenuresForgottenClaimsAreSwept(t *testing.T) {
	w := newWorld(t, `{}`)
	old := w.provision()
	launched := w.launch(old)
	w.step()
	theirs, err := w.karpenter.Provision(t.Context(), w.nodePool)
	require.NoError(t, err)
	forgotten := w.launch(old)

	w.restart()
	w.launch(old)
	require.NotNil(t, w.claim(claimName(forgotten.Token)), "it is still young")
	w.ahead = 2 * launchTimeout
	w.launch(old)
	assert.Nil(t, w.claim(claimName(forgotten.Token)))
	assert.NotNil(t, w.claim(theirs))
	assert.Nil(t, w.claim(claimName(launched.Token)).DeletionTimestamp)
}

func TestWhatPlanCallsWritesNothing(t *testing.T) {
	w := newWorld(t, `{}`)
	old := w.provision()
	w.launch(old)
	before := w.live()

	w.restart()
	w.ahead = time.Hour
	w.instance(old)
	_, err := w.Describe(t.Context(), providers.Pool{}, []providers.Node{old})
	require.NoError(t, err)
	assert.Equal(t, before, w.live())
}

func TestAnInstanceKnownOnlyByItsIDIsSeenToGo(t *testing.T) {
	w := newWorld(t, `{}`)
	old := w.provision()
	request := w.launch(old)
	w.step()
	launched, err := w.Find(t.Context(), request)
	require.NoError(t, err)

	require.NoError(t, w.cluster.Resource(api.NodeClaims).Delete(t.Context(), claimName(request.Token), metav1.DeleteOptions{}))
	require.NoError(t, w.Terminate(t.Context(), providers.TerminateRequest{Node: old}))
	for _, node := range []providers.Node{{ProviderID: launched.ID}, {Name: old.Name, ProviderID: old.ProviderID}} {
		w.eventually(node.ProviderID+" is gone", func() bool { w.step(); return w.instance(node).State == providers.Gone })
		assert.NoError(t, w.Terminate(t.Context(), providers.TerminateRequest{Node: node}))
	}
}

func TestAStaticNodePoolIsNeverOverfilled(t *testing.T) {
	w := newWorld(t, `replicas: 1`)
	_, err := w.Launch(t.Context(), w.like(w.provision()))
	assert.ErrorIs(t, err, providers.ErrNoCapacity)
	assert.ErrorContains(t, err, "TerminateFirst")
	assert.Len(t, w.live(), 1)
}

func TestUnshieldLeavesWhatTheUserSet(t *testing.T) {
	annotated := func(value bool) string {
		return fmt.Sprintf(`template: {metadata: {annotations: {karpenter.sh/do-not-disrupt: "%t"}}}`, value)
	}
	for _, test := range []struct{ atLaunch, later bool }{{false, false}, {true, true}, {false, true}, {true, false}} {
		w := newWorld(t, annotated(test.atLaunch))
		name := claimName(w.launch(w.provision()).Token)
		w.step()
		require.Equal(t, "true", w.claim(name).Annotations[api.AnnotationDoNotDisrupt])

		w.change(annotated(test.later))
		require.NoError(t, w.Unshield(t.Context(), providers.Pool{}, providers.Node{ProviderID: w.claim(name).Status.ProviderID}))
		assert.Equal(t, test.atLaunch, w.claim(name).Annotations[api.AnnotationDoNotDisrupt] == "true", "%+v", test)
		assert.NotContains(t, w.claim(name).Annotations, providers.AnnotationBorrowed)
	}
}

func TestTerminateEndsKarpentersOwnWaits(t *testing.T) {
	w := newWorld(t, `{}`)
	node := w.provision()
	require.NoError(t, w.Terminate(t.Context(), providers.TerminateRequest{Node: node}))
	claim := w.claim(w.claimOf(node))
	assert.NotNil(t, claim.DeletionTimestamp)
	assert.NotEmpty(t, claim.Finalizers)
	deadline, err := time.Parse(time.RFC3339, claim.Annotations[api.AnnotationDeadline])
	require.NoError(t, err)
	assert.False(t, deadline.After(time.Now()))
	assert.ErrorIs(t, w.Reboot(t.Context(), providers.Pool{}, node), providers.ErrNotFound)
	assert.Empty(t, w.reboots)
}

func TestANodeWithNoProviderIDMatchesNoClaim(t *testing.T) {
	w := newWorld(t, `{}`)
	w.launch(w.provision())
	assert.Error(t, w.Terminate(t.Context(), providers.TerminateRequest{Node: providers.Node{Group: w.nodePool}}))
	assert.Len(t, w.live(), 2)
}

func TestANodeThatOutlivesItsClaimIsNotGone(t *testing.T) {
	w := newWorld(t, `{}`)
	node := w.provision()
	claims := w.cluster.Resource(api.NodeClaims)
	_, err := claims.Patch(t.Context(), w.claimOf(node), types.MergePatchType, []byte(`{"metadata": {"finalizers": null}}`), metav1.PatchOptions{})
	require.NoError(t, err)
	require.NoError(t, claims.Delete(t.Context(), w.claimOf(node), metav1.DeleteOptions{}))

	w.eventually("the claim has gone", func() bool { return w.instance(node).State != providers.Running })
	assert.Zero(t, w.instance(node))
	assert.ErrorIs(t, w.Terminate(t.Context(), providers.TerminateRequest{Node: node}), providers.ErrMisconfigured)
}

func TestAClaimThatTheWatchLacksIsNotGone(t *testing.T) {
	w := newWorld(t, `{}`)
	w.instance(w.provision())
	require.NoError(t, w.Close())
	w.eventually("the watch has ended", w.claims.informer.IsStopped)
	assert.Equal(t, providers.Running, w.instance(providers.Node{ProviderID: w.provision().ProviderID, Group: w.nodePool}).State)
}

func TestADriftedNodeIsReplacedByOneThatIsNot(t *testing.T) {
	w := newWorld(t, `{}`)
	old := w.provision()
	w.change(`template: {spec: {requirements: [{key: topology.kubernetes.io/zone, operator: NotIn, values: [a]}]}}`)
	request := w.launch(old)
	for range 3 {
		w.step()
	}
	w.eventually("the drift shows", func() bool { return w.instance(old).Drift == "Karpenter reports NodePoolDrifted" })
	replacement, err := w.Find(t.Context(), request)
	require.NoError(t, err)
	assert.Empty(t, replacement.Drift)
	assert.Equal(t, providers.Choice{InstanceType: "small", Zone: "b", CapacityType: providers.OnDemand}, replacement.Choice)
}

func TestOneRefillServesOneToken(t *testing.T) {
	w := newWorld(t, `{}`)
	old := w.provision()
	first, second := w.like(old), w.like(old)
	first.Refill, second.Refill = true, true
	refill := w.provision()
	find := func(request providers.LaunchRequest) string {
		instance, err := w.Find(t.Context(), request)
		require.NoError(t, err)
		return instance.ID
	}
	w.eventually("the refill is found", func() bool { return find(first) == refill.ProviderID })
	assert.Empty(t, find(second))

	w.restart()
	assert.Equal(t, refill.ProviderID, find(first))
	w.ahead = 2 * refillWait
	_, err := w.Find(t.Context(), second)
	assert.ErrorIs(t, err, providers.ErrNotFound)
}

func TestDescribeNamesRivalsAndStrangers(t *testing.T) {
	w := newWorld(t, `limits: {cpu: 2}`)
	nodes := []providers.Node{w.provision(), {Name: "bastion", ProviderID: "aws:///a/i-1", Labels: map[string]string{corev1.LabelOSStable: "linux"}}}
	description, err := w.Describe(t.Context(), providers.Pool{Expires: true}, nodes)
	require.NoError(t, err)
	require.Len(t, description.Warnings, 3)
	assert.Contains(t, description.Warnings[0], "node bastion is not Karpenter's")
	assert.Contains(t, description.Warnings[1], "NodePool "+w.nodePool+" has spec.template.spec.expireAfter: 720h")
	assert.Contains(t, description.Warnings[2], "spec.limits.cpu is 2")
}
