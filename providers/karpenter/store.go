package karpenter

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/pager"

	api "github.com/tenure-project/tenure/internal/karpenterapi"
	"github.com/tenure-project/tenure/providers"
)

const byProviderID = "providerID"

// claimStore reads and writes NodeClaims. It keeps a watch, because a claim can
// list hundreds of instance types and the engine asks every few seconds. The
// watch may lag, so whatever ends an instance or calls it gone reads afresh.
type claimStore struct {
	cluster dynamic.Interface

	mu       sync.Mutex
	informer cache.SharedIndexInformer
	life     context.Context
	close    context.CancelFunc
}

func newClaimStore(cluster dynamic.Interface) *claimStore {
	s := &claimStore{cluster: cluster}
	s.life, s.close = context.WithCancel(context.Background())
	return s
}

func (s *claimStore) client() dynamic.ResourceInterface { return s.cluster.Resource(api.NodeClaims) }

// watched returns the watch's contents once they are whole.
func (s *claimStore) watched(ctx context.Context) (cache.Indexer, error) {
	informer, err := s.started(ctx)
	if err != nil {
		return nil, err
	}
	if !cache.WaitFor(ctx, "", informer.HasSyncedChecker()) {
		return nil, fmt.Errorf("waiting for the list of NodeClaims: %w", ctx.Err())
	}
	return informer.GetIndexer(), nil
}

// started starts the watch on first use.
func (s *claimStore) started(ctx context.Context) (cache.SharedIndexInformer, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.informer != nil {
		return s.informer, nil
	}
	// An informer would retry a missing CRD or permission in silence.
	if _, err := s.client().List(ctx, metav1.ListOptions{Limit: 1}); err != nil {
		return nil, listError(err)
	}
	informer, err := s.newInformer()
	if err != nil {
		return nil, err
	}
	s.informer = informer
	go informer.RunWithContext(s.life)
	return informer, nil
}

func (s *claimStore) newInformer() (cache.SharedIndexInformer, error) {
	source := cache.ToListWatcherWithWatchListSemantics(&cache.ListWatch{
		ListWithContextFunc: s.page,
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return s.client().Watch(ctx, options)
		},
	}, s.cluster)
	informer := cache.NewSharedIndexInformer(source, &unstructured.Unstructured{}, 0, cache.Indexers{
		byProviderID: func(object any) ([]string, error) { return []string{object.(*api.NodeClaim).Status.ProviderID}, nil },
	})
	return informer, informer.SetTransform(func(object any) (any, error) {
		if whole, ok := object.(*unstructured.Unstructured); ok {
			return decodeClaim(whole)
		}
		return object, nil
	})
}

func (s *claimStore) page(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	return s.client().List(ctx, options)
}

// decodeClaim leaves out the bulk, which nothing here reads.
func decodeClaim(object *unstructured.Unstructured) (*api.NodeClaim, error) {
	claim, err := api.Decode[api.NodeClaim](object)
	if err != nil {
		return nil, fmt.Errorf("reading NodeClaim %s: %w", object.GetName(), err)
	}
	claim.ManagedFields = nil
	for i, requirement := range claim.Spec.Requirements {
		if len(requirement.Values) > 1 {
			claim.Spec.Requirements[i].Values = nil
		}
	}
	return claim, nil
}

// cached lists every claim as the watch has it.
func (s *claimStore) cached(ctx context.Context) ([]*api.NodeClaim, error) {
	index, err := s.watched(ctx)
	if err != nil {
		return nil, err
	}
	var claims []*api.NodeClaim
	for _, object := range index.List() {
		claims = append(claims, object.(*api.NodeClaim))
	}
	return claims, nil
}

// list reads afresh the claims of a NodePool, or of all if it is empty.
func (s *claimStore) list(ctx context.Context, nodePool string) ([]*api.NodeClaim, error) {
	var options metav1.ListOptions
	if nodePool != "" {
		options.LabelSelector = api.LabelNodePool + "=" + nodePool
	}
	var claims []*api.NodeClaim
	err := pager.New(s.page).EachListItem(ctx, options, func(object runtime.Object) error {
		claim, err := decodeClaim(object.(*unstructured.Unstructured))
		claims = append(claims, claim)
		return err
	})
	if err != nil {
		return nil, listError(err)
	}
	return claims, nil
}

// get reads a claim afresh. It is nil if there is none.
func (s *claimStore) get(ctx context.Context, name string) (*api.NodeClaim, error) {
	object, err := s.client().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, ignoreNotFound(apiError("reading NodeClaim "+name, err))
	}
	return decodeClaim(object)
}

// fresh reads an instance's claim afresh. It is nil if there is none.
func (s *claimStore) fresh(ctx context.Context, providerID string) (*api.NodeClaim, error) {
	if providerID == "" { // It would match every claim that is not launched yet.
		return nil, nil
	}
	index, err := s.watched(ctx)
	if err != nil {
		return nil, err
	}
	if names, _ := index.IndexKeys(byProviderID, providerID); len(names) == 1 {
		if claim, err := s.get(ctx, names[0]); err != nil || claim != nil && claim.Status.ProviderID == providerID {
			return claim, err
		}
	}
	claims, err := s.list(ctx, "")
	return indexByProviderID(claims)[providerID], err
}

func indexByProviderID(claims []*api.NodeClaim) map[string]*api.NodeClaim {
	index := make(map[string]*api.NodeClaim, len(claims))
	for _, claim := range claims {
		if claim.Status.ProviderID != "" {
			index[claim.Status.ProviderID] = claim
		}
	}
	return index
}

func (s *claimStore) create(ctx context.Context, claim *api.NodeClaim) error {
	object, err := api.Encode(claim)
	if err != nil {
		return err
	}
	_, err = s.client().Create(ctx, object, metav1.CreateOptions{})
	return apiError("creating NodeClaim "+claim.Name, err)
}

// A precondition says how much of what was read must still hold for a write.
type precondition func(*api.NodeClaim) *metav1.Preconditions

func sameObject(claim *api.NodeClaim) *metav1.Preconditions {
	return &metav1.Preconditions{UID: &claim.UID}
}

func unchanged(claim *api.NodeClaim) *metav1.Preconditions {
	return &metav1.Preconditions{UID: &claim.UID, ResourceVersion: &claim.ResourceVersion}
}

// annotate sets annotations, and removes those that are nil.
func (s *claimStore) annotate(ctx context.Context, claim *api.NodeClaim, provided precondition, annotations map[string]*string) error {
	type metadata struct {
		*metav1.Preconditions
		Annotations map[string]*string `json:"annotations"`
	}
	patch, err := json.Marshal(map[string]metadata{"metadata": {provided(claim), annotations}})
	if err != nil {
		return err
	}
	_, err = s.client().Patch(ctx, claim.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	return apiError("annotating NodeClaim "+claim.Name, err)
}

func (s *claimStore) delete(ctx context.Context, claim *api.NodeClaim, provided precondition) error {
	err := s.client().Delete(ctx, claim.Name, metav1.DeleteOptions{Preconditions: provided(claim)})
	return apiError("deleting NodeClaim "+claim.Name, err)
}

// apiError gives the API server's refusals their kind. Nil stays nil.
func apiError(doing string, err error) error {
	switch {
	case err == nil:
		return nil
	case apierrors.IsTooManyRequests(err):
		return fmt.Errorf("%w: %s: %w", providers.ErrThrottled, doing, err)
	case apierrors.IsForbidden(err), apierrors.IsInvalid(err), apierrors.IsBadRequest(err):
		return fmt.Errorf("%w: %s: %w", providers.ErrMisconfigured, doing, err)
	}
	return fmt.Errorf("%s: %w", doing, err)
}

var errNotInstalled = errors.New("this cluster does not serve " + api.APIVersion + ": install Karpenter 1.0 or later, or give the pool another provider")

func listError(err error) error {
	if apierrors.IsNotFound(err) {
		return fmt.Errorf("%w: %w", providers.ErrMisconfigured, errNotInstalled)
	}
	return apiError("listing NodeClaims", err)
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
