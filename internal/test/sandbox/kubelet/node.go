package kubelet

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	// readyDelay is how long a kubelet that has just come up reports Ready=False.
	readyDelay = time.Second

	// Without it, the attach-detach controller leaves the node's volumes to the kubelet.
	annotationManagedVolumes = "volumes.kubernetes.io/controller-managed-attach-detach"
)

func (k *kubelet) bootRemaining() time.Duration { return max(0, readyDelay-time.Since(k.upSince)) }

func (f *Fleet) syncNode(ctx context.Context, name string) (time.Duration, error) {
	k, live := f.live(name)
	if !live {
		return 0, nil
	}
	if !k.registered {
		if err := f.register(ctx, k); err != nil {
			return 0, err
		}
	}
	// Like a real kubelet, this one does not bring back a Node that was deleted under it.
	cached, exists := f.nodes.get(name)
	if !exists {
		return 0, nil
	}
	booting := k.bootRemaining()
	node := cached.DeepCopy()
	k.report(node, booting > 0)
	unmounting := f.reportVolumes(k, node)
	if !equality.Semantic.DeepEqual(cached, node) {
		if _, err := f.client.CoreV1().Nodes().UpdateStatus(ctx, node, metav1.UpdateOptions{}); err != nil {
			return 0, err
		}
	}
	return cmp.Or(booting, unmounting), nil
}

func (f *Fleet) register(ctx context.Context, k kubelet) error {
	node := k.Node.DeepCopy()
	k.report(node, true)
	if _, err := f.client.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{}); err != nil && !apierrors.IsAlreadyExists(err) {
		return err
	}
	f.edit(node.Name, func(k *kubelet) { k.registered = true })
	return nil
}

// report writes into node all that its kubelet has to say, but for the volumes.
func (k *kubelet) report(node *corev1.Node, booting bool) {
	metav1.SetMetaDataAnnotation(&node.ObjectMeta, annotationManagedVolumes, "true")
	if len(node.Status.Capacity) == 0 {
		node.Status.Capacity = node.Status.Allocatable
	}
	info := &node.Status.NodeInfo
	info.BootID = k.BootID
	info.Architecture, info.OperatingSystem = node.Labels[corev1.LabelArchStable], node.Labels[corev1.LabelOSStable]
	info.KubeletVersion, info.OSImage = cmp.Or(info.KubeletVersion, "v1.34.3"), cmp.Or(info.OSImage, "Tenure sandbox")

	conditions := map[corev1.NodeConditionType]corev1.NodeCondition{
		corev1.NodeMemoryPressure: {Status: corev1.ConditionFalse, Reason: "KubeletHasSufficientMemory"},
		corev1.NodeDiskPressure:   {Status: corev1.ConditionFalse, Reason: "KubeletHasNoDiskPressure"},
		corev1.NodePIDPressure:    {Status: corev1.ConditionFalse, Reason: "KubeletHasSufficientPID"},
		corev1.NodeReady:          {Status: corev1.ConditionTrue, Reason: "KubeletReady"},
	}
	if booting {
		conditions[corev1.NodeReady] = corev1.NodeCondition{Status: corev1.ConditionFalse, Reason: "KubeletNotReady"}
	}
	for conditionType, f := range k.faults {
		if _, builtIn := conditions[conditionType]; conditionType != silence && (!f.healed || !builtIn) {
			conditions[conditionType] = f.condition()
		}
	}
	for _, conditionType := range slices.Sorted(maps.Keys(conditions)) {
		condition := conditions[conditionType]
		condition.Type = conditionType
		setCondition(&node.Status, condition)
	}
}

func setCondition(status *corev1.NodeStatus, condition corev1.NodeCondition) {
	i := slices.IndexFunc(status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == condition.Type })
	if i < 0 {
		i = len(status.Conditions)
		status.Conditions = append(status.Conditions, corev1.NodeCondition{})
	}
	old := status.Conditions[i]
	if old.Status == condition.Status && old.Reason == condition.Reason {
		return
	}
	condition.LastHeartbeatTime = metav1.Now()
	if old.Status == condition.Status {
		condition.LastTransitionTime = old.LastTransitionTime
	} else if condition.LastTransitionTime.IsZero() {
		condition.LastTransitionTime = condition.LastHeartbeatTime
	}
	status.Conditions[i] = condition
}

func (f *Fleet) renewLease(ctx context.Context, name string) (time.Duration, error) {
	if _, live := f.live(name); !live {
		return 0, nil
	}
	// The jitter spreads out the nodes that were added together.
	next := wait.Jitter(f.options.Heartbeat*9/10, 0.2)
	node, exists := f.nodes.get(name)
	if !exists {
		return next, nil
	}
	leases, now := f.client.CoordinationV1().Leases(corev1.NamespaceNodeLease), metav1.NowMicro()
	patch := fmt.Appendf(nil, `{"spec":{"renewTime":%q}}`, now.UTC().Format(metav1.RFC3339Micro))
	_, err := leases.Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
	if apierrors.IsNotFound(err) {
		owner := metav1.OwnerReference{APIVersion: "v1", Kind: "Node", Name: name, UID: node.UID}
		_, err = leases.Create(ctx, &coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{Name: name, OwnerReferences: []metav1.OwnerReference{owner}},
			Spec:       coordinationv1.LeaseSpec{HolderIdentity: &name, LeaseDurationSeconds: new(int32(40)), RenewTime: &now},
		}, metav1.CreateOptions{})
	}
	return next, err
}
