package apiserver

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/call"
)

var _ call.Cluster = (*Server)(nil)

var (
	nodes   = corev1.Resource("nodes")
	pods    = corev1.Resource("pods")
	tenures = schema.GroupResource{Group: "tenure.sh", Resource: "tenures"}
	pools   = schema.GroupResource{Group: "tenure.sh", Resource: "tenurepools"}

	errModified = errors.New("the object has been modified")
	errOtherUID = errors.New("the UID in the precondition is not the object's")
)

// overTheWire copies a value as JSON does, which keeps times to the second and drops what is empty.
func overTheWire[T any](value *T) (*T, error) {
	text, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	var copied T
	return &copied, json.Unmarshal(text, &copied)
}

// SaveTenure implements call.Cluster.
func (s *Server) SaveTenure(_ context.Context, tenure *v1alpha1.Tenure) (*v1alpha1.Tenure, error) {
	next, err := overTheWire(tenure)
	if err != nil {
		return nil, err
	}
	if next.Name == "" {
		next.Name = next.GenerateName + strconv.FormatUint(s.version, 36)
	}
	stored, creating := s.Tenures.Named(next.Name), next.ResourceVersion == ""
	switch {
	case creating && stored != nil:
		return nil, apierrors.NewAlreadyExists(tenures, next.Name)
	case creating:
		next.UID, next.CreationTimestamp = "", s.Timestamp()
	case stored == nil:
		return nil, apierrors.NewNotFound(tenures, next.Name)
	case stored.ResourceVersion != next.ResourceVersion:
		return nil, apierrors.NewConflict(tenures, next.Name, errModified)
	default:
		next.UID, next.CreationTimestamp = stored.UID, stored.CreationTimestamp
	}
	return s.Tenures.Put(next).DeepCopy(), nil
}

// ReadTenure implements call.Cluster.
func (s *Server) ReadTenure(_ context.Context, name string) (*v1alpha1.Tenure, error) {
	if stored := s.Tenures.Named(name); stored != nil {
		return stored.DeepCopy(), nil
	}
	return nil, apierrors.NewNotFound(tenures, name)
}

// DeleteTenure implements call.Cluster.
func (s *Server) DeleteTenure(_ context.Context, tenure *v1alpha1.Tenure) error {
	switch stored := s.Tenures.Named(tenure.Name); {
	case stored == nil:
		return apierrors.NewNotFound(tenures, tenure.Name)
	case stored.UID != tenure.UID || stored.ResourceVersion != tenure.ResourceVersion:
		return apierrors.NewConflict(tenures, tenure.Name, errModified)
	default:
		s.Tenures.Remove(stored)
		return nil
	}
}

// SavePoolStatus implements call.Cluster.
func (s *Server) SavePoolStatus(_ context.Context, pool *v1alpha1.TenurePool) (*v1alpha1.TenurePool, error) {
	stored := s.Pools.Named(pool.Name)
	if stored == nil {
		return nil, apierrors.NewNotFound(pools, pool.Name)
	}
	status, err := overTheWire(&pool.Status)
	if err != nil {
		return nil, err
	}
	return s.Pools.Edit(stored, func(p *v1alpha1.TenurePool) { p.Status = *status }), nil
}

// EditNode implements call.Cluster.
func (s *Server) EditNode(_ context.Context, name string, uid types.UID, edit func(*corev1.Node)) (*corev1.Node, error) {
	stored := s.Nodes.Named(name)
	if stored == nil || stored.UID != uid {
		return nil, apierrors.NewNotFound(nodes, name)
	}
	next := stored.DeepCopy()
	edit(next)
	next.Status = stored.Status
	added := slices.ContainsFunc(next.Finalizers, func(name string) bool { return !slices.Contains(stored.Finalizers, name) })
	switch {
	case equality.Semantic.DeepEqual(&stored.ObjectMeta, &next.ObjectMeta) && equality.Semantic.DeepEqual(&stored.Spec, &next.Spec):
		return stored, nil
	case stored.DeletionTimestamp != nil && added:
		return nil, apierrors.NewForbidden(nodes, name, errors.New("no new finalizers can be added if the object is being deleted"))
	case stored.DeletionTimestamp != nil && len(next.Finalizers) == 0:
		// The reply shows the edit, and the watch only the deletion.
		s.Nodes.Remove(stored)
		return next, nil
	default:
		return s.Nodes.Put(next), nil
	}
}

// DeleteNode implements call.Cluster. A node with finalizers is only marked.
func (s *Server) DeleteNode(_ context.Context, name string, uid types.UID) error {
	switch stored := s.Nodes.Named(name); {
	case stored == nil:
		return apierrors.NewNotFound(nodes, name)
	case stored.UID != uid:
		return apierrors.NewConflict(nodes, name, errOtherUID)
	default:
		s.RequestNodeDeletion(stored)
		return nil
	}
}

// RequestNodeDeletion deletes a stored node, or marks it if it has finalizers.
func (s *Server) RequestNodeDeletion(node *corev1.Node) {
	if len(node.Finalizers) == 0 {
		s.Nodes.Remove(node)
	} else if node.DeletionTimestamp == nil {
		s.Nodes.Edit(node, func(n *corev1.Node) { n.DeletionTimestamp = new(s.Timestamp()) })
	}
}

// ReadPods implements call.Cluster.
func (s *Server) ReadPods(_ context.Context, node string) ([]corev1.Pod, error) {
	var list []corev1.Pod
	for _, pod := range s.PodsOn(node) {
		list = append(list, *pod)
	}
	return list, nil
}
