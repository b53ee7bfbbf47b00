package apiserver

import (
	"context"
	"errors"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/view"
)

var deployments = appsv1.Resource("deployments")

// RestartRollout implements call.Cluster.
func (s *Server) RestartRollout(_ context.Context, key view.Key, version view.Version, movedFrom string) (*appsv1.Deployment, error) {
	switch stored := s.Deployments.Get(key); {
	case stored == nil:
		return nil, apierrors.NewNotFound(deployments, key.Name)
	case s.ProtectedDeployments[key]:
		return nil, apierrors.NewForbidden(deployments, key.Name, errors.New("an admission policy denies it"))
	case stored.ResourceVersion != version.String():
		return nil, apierrors.NewConflict(deployments, key.Name, errModified)
	case stored.Spec.Template.Annotations[v1alpha1.AnnotationMovedFrom] == movedFrom:
		return stored, nil
	default:
		return s.Deployments.Edit(stored, func(d *appsv1.Deployment) {
			d.Generation++
			d.Spec.Template.Annotations = labels.Merge(d.Spec.Template.Annotations, labels.Set{v1alpha1.AnnotationMovedFrom: movedFrom})
		}), nil
	}
}
