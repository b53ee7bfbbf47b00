// Package rights asks the API server what the controller may do. The controller asks for itself, and `tenure doctor` for its service account.
package rights

import (
	"context"
	"fmt"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Right is some verbs on one resource.
type Right struct {
	// Resource may have capitals, for messages, and a subresource after a slash.
	Group, Resource string
	Verbs           []string
	// Namespace and Name narrow it, if set.
	Namespace, Name string
	// Value is the chart's, under rbac, that grants it.
	Value string
}

// The rights that the controller can do without.
var (
	Steering = Right{Resource: "pods", Verbs: []string{"patch"}, Value: "steerPods"}
	Restarts = Right{Group: "apps", Resource: "Deployments", Verbs: []string{"list", "watch", "patch"}, Value: "restartDeployments"}
)

// Account is a service account. The zero value stands for whoever asks.
type Account struct{ Namespace, Name string }

func (a Account) String() string { return a.Namespace + "/" + a.Name }

// Missing lists the verbs of the right that the account lacks. A review is not stored, so this changes nothing.
func (a Account) Missing(ctx context.Context, api client.Writer, r Right) (missing []string, err error) {
	resource, subresource, _ := strings.Cut(strings.ToLower(r.Resource), "/")
	for _, verb := range r.Verbs {
		allowed, err := a.may(ctx, api, &authorizationv1.ResourceAttributes{
			Group: r.Group, Resource: resource, Subresource: subresource, Verb: verb, Namespace: r.Namespace, Name: r.Name,
		})
		if err != nil {
			return nil, fmt.Errorf("asking for the right to %s %s: %w", verb, r.Resource, err)
		}
		if !allowed {
			missing = append(missing, verb)
		}
	}
	return missing, nil
}

func (a Account) may(ctx context.Context, api client.Writer, what *authorizationv1.ResourceAttributes) (bool, error) {
	if a == (Account{}) {
		review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: what}}
		err := api.Create(ctx, review)
		return review.Status.Allowed, err
	}
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		ResourceAttributes: what,
		User:               "system:serviceaccount:" + a.Namespace + ":" + a.Name,
		Groups:             []string{"system:authenticated", "system:serviceaccounts", "system:serviceaccounts:" + a.Namespace},
	}}
	err := api.Create(ctx, review)
	return review.Status.Allowed, err
}

// Remedy says how to grant the right.
func (r Right) Remedy() string {
	return fmt.Sprintf("set the chart's rbac.%s to true, or apply deploy/rbac.yaml", r.Value)
}
