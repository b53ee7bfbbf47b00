// Package kube is the real API server, as the engine and the view need it. It
// keeps no cache: the view is the only copy of the cluster.
package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes/scheme"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/call"
	"github.com/tenure-project/tenure/core/internal/view"
)

// Client is one cluster's API server. It speaks protobuf for Kubernetes' own kinds.
type Client struct {
	api client.WithWatch
	// untyped is for the kinds that plugins read.
	untyped dynamic.Interface
	// Core is for evictions and Events, which api cannot send as they need.
	Core corev1client.CoreV1Interface
}

var _ call.Cluster = (*Client)(nil)

// known holds the types of all of view.Kinds.
var known = runtime.NewScheme()

func init() { utilruntime.Must(errors.Join(scheme.AddToScheme(known), v1alpha1.AddToScheme(known))) }

// New returns a client, and calls nothing.
func New(config *rest.Config) (*Client, error) {
	// The kinds are fixed, so there is no need for discovery, which any broken API extension can fail.
	mapper := meta.NewDefaultRESTMapper(nil)
	for _, kind := range view.Kinds {
		scope := meta.RESTScopeRoot
		if kind.Namespaced {
			scope = meta.RESTScopeNamespace
		}
		mapper.Add(kind.GroupVersionKind, scope)
	}
	mapper.Add(accessReviewKind, meta.RESTScopeRoot)
	mapper.AddSpecific(historyKind, v1alpha1.GroupVersion.WithResource("tenurehistories"), v1alpha1.GroupVersion.WithResource("tenurehistory"), meta.RESTScopeRoot)
	mapper.Add(leaseKind, meta.RESTScopeNamespace)
	for _, kind := range []string{"CronJob", "Job"} {
		mapper.Add(batchv1.SchemeGroupVersion.WithKind(kind), meta.RESTScopeNamespace)
	}
	api, err := client.NewWithWatch(config, client.Options{Scheme: known, Mapper: mapper, FieldOwner: "tenure"})
	if err != nil {
		return nil, err
	}
	core, err := corev1client.NewForConfig(config)
	untyped, untypedErr := dynamic.NewForConfig(config)
	return &Client{api: api, untyped: untyped, Core: core}, cmp.Or(err, untypedErr)
}

// SaveTenure implements call.Cluster.
func (c *Client) SaveTenure(ctx context.Context, tenure *v1alpha1.Tenure) (*v1alpha1.Tenure, error) {
	saved := tenure.DeepCopy()
	if saved.ResourceVersion == "" {
		return trimmed(saved, c.api.Create(ctx, saved))
	}
	return trimmed(saved, c.api.Update(ctx, saved))
}

func trimmed(tenure *v1alpha1.Tenure, err error) (*v1alpha1.Tenure, error) {
	if err != nil {
		return nil, err
	}
	tenure.ManagedFields = nil
	return tenure, nil
}

// ReadTenure implements call.Cluster.
func (c *Client) ReadTenure(ctx context.Context, name string) (*v1alpha1.Tenure, error) {
	tenure := &v1alpha1.Tenure{}
	return trimmed(tenure, c.api.Get(ctx, client.ObjectKey{Name: name}, tenure))
}

// DeleteTenure implements call.Cluster.
func (c *Client) DeleteTenure(ctx context.Context, tenure *v1alpha1.Tenure) error {
	return c.api.Delete(ctx, tenure.DeepCopy(), client.Preconditions{UID: &tenure.UID, ResourceVersion: &tenure.ResourceVersion})
}

// SavePoolStatus implements call.Cluster.
func (c *Client) SavePoolStatus(ctx context.Context, pool *v1alpha1.TenurePool) (*v1alpha1.TenurePool, error) {
	patch, err := json.Marshal([]map[string]any{
		{"op": "test", "path": "/metadata/uid", "value": pool.UID},
		{"op": "add", "path": "/status", "value": pool.Status},
	})
	if err != nil {
		return nil, err
	}
	stored := &unstructured.Unstructured{}
	stored.SetGroupVersionKind(view.PoolKind.GroupVersionKind)
	stored.SetName(pool.Name)
	if err := c.api.Status().Patch(ctx, stored, client.RawPatch(types.JSONPatchType, patch)); err != nil {
		return nil, err
	}
	saved, undecodable := decodePool(stored)
	if undecodable != nil {
		// Only the watch can tell the view of a fault, so the view must not get a part of the pool from here.
		return pool, nil
	}
	return saved, nil
}

// EditNode implements call.Cluster. It writes nothing when edit changes
// nothing, and reads again when a heartbeat got in between.
func (c *Client) EditNode(ctx context.Context, name string, uid types.UID, edit func(*corev1.Node)) (*corev1.Node, error) {
	var edited *corev1.Node
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		node := &corev1.Node{}
		if err := c.api.Get(ctx, client.ObjectKey{Name: name}, node); err != nil {
			return err
		}
		if node.UID != uid {
			return apierrors.NewNotFound(corev1.Resource("nodes"), name)
		}
		edited = node.DeepCopy()
		if edit(edited); equality.Semantic.DeepEqual(node, edited) {
			return nil
		}
		return c.api.Patch(ctx, edited, client.MergeFromWithOptions(node, client.MergeFromWithOptimisticLock{}))
	})
	if err != nil {
		return nil, err
	}
	return edited, nil
}

// DeleteNode implements call.Cluster.
func (c *Client) DeleteNode(ctx context.Context, name string, uid types.UID) error {
	return c.api.Delete(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}, client.Preconditions{UID: &uid})
}

// ReadPods implements call.Cluster.
func (c *Client) ReadPods(ctx context.Context, node string) ([]corev1.Pod, error) {
	var pods corev1.PodList
	err := c.api.List(ctx, &pods, client.MatchingFields{"spec.nodeName": node})
	return pods.Items, err
}

// EvictPod implements call.Cluster. The client's own retries are off: one that
// came ten seconds later might follow a pause, or a retirement called off.
func (c *Client) EvictPod(ctx context.Context, pod view.Key, uid types.UID) error {
	eviction := &policyv1.Eviction{
		ObjectMeta:    metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
		DeleteOptions: metav1.NewPreconditionDeleteOptions(string(uid)),
	}
	return c.Core.RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("eviction").
		MaxRetries(0).Body(eviction).Do(ctx).Error()
}

// DeletePod implements call.Cluster.
func (c *Client) DeletePod(ctx context.Context, pod view.Key, uid types.UID, graceSeconds int64) error {
	return c.api.Delete(ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}},
		client.Preconditions{UID: &uid}, client.GracePeriodSeconds(graceSeconds))
}

// SteerPod implements call.Cluster. The patch has the whole list, so that it can be repeated.
func (c *Client) SteerPod(ctx context.Context, pod view.Key, uid types.UID, tolerations []corev1.Toleration) (*corev1.Pod, error) {
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"uid": uid}, "spec": map[string]any{"tolerations": tolerations}})
	if err != nil {
		return nil, err
	}
	steered := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}}
	return steered, c.api.Patch(ctx, steered, client.RawPatch(types.MergePatchType, patch))
}

// RestartRollout implements call.Cluster.
func (c *Client) RestartRollout(ctx context.Context, deployment view.Key, version view.Version, movedFrom string) (*appsv1.Deployment, error) {
	before := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: deployment.Namespace, Name: deployment.Name, ResourceVersion: version.String()}}
	restarted := before.DeepCopy()
	restarted.Spec.Template.Annotations = map[string]string{v1alpha1.AnnotationMovedFrom: movedFrom}
	return restarted, c.api.Patch(ctx, restarted, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}
