package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/internal/badinput"
	"github.com/tenure-project/tenure/internal/textfile"
)

// poolSelection is the pools that a pause or a resume is for.
type poolSelection struct {
	api   client.Client
	names []string
	uids  map[string]types.UID
	// clusterWide has the pools that show a pause from --all. It serves a user who may not read the Namespace.
	clusterWide map[string]bool
	// unknown has an error for each name that is no pool's.
	unknown []error
}

// findPools selects every pool if no names are given.
func (g *globals) findPools(ctx context.Context, names []string) (*poolSelection, error) {
	api, err := g.client()
	if err != nil {
		return nil, err
	}
	pools, err := listPools(ctx, api)
	if err != nil {
		return nil, err
	}
	s := &poolSelection{api: api, uids: map[string]types.UID{}, clusterWide: map[string]bool{}}
	var known []string
	for _, pool := range pools {
		name := pool.GetName()
		if known = append(known, name); len(names) == 0 || slices.Contains(names, name) {
			s.names, s.uids[name] = append(s.names, name), pool.GetUID()
		}
		shown, _, _ := unstructured.NestedBool(pool.Object, "status", "pause", "clusterWide")
		copies := slices.DeleteFunc(v1alpha1.PauseRequestsIn(pool.GetAnnotations()), func(r v1alpha1.PauseRequest) bool { return !r.ClusterWide })
		_, copied := copies.Longest(pool.GetUID(), time.Now())
		s.clusterWide[name] = shown || copied
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			s.unknown = append(s.unknown, badinput.Errorf("there is no pool %q: %s", name, textfile.Suggest(name, known)))
		}
	}
	return s, nil
}

// pauseHolder reads an object that stores pauses, as it is now.
type pauseHolder func(context.Context) (client.Object, error)

// poolNamed lists, so that the user needs no right to get.
func poolNamed(api client.Client, name string) pauseHolder {
	return func(ctx context.Context) (client.Object, error) {
		pools, err := listPools(ctx, api, client.MatchingFields{"metadata.name": name})
		if err != nil {
			return nil, err
		}
		if len(pools) == 0 {
			return nil, fmt.Errorf("pool %s has just been deleted", name)
		}
		return &pools[0], nil
	}
}

func pauseNamespace(api client.Client) pauseHolder {
	return func(ctx context.Context) (client.Object, error) {
		var namespace corev1.Namespace
		return &namespace, api.Get(ctx, client.ObjectKey{Name: v1alpha1.PauseNamespace}, &namespace)
	}
}

func noPauses(v1alpha1.PauseRequests) v1alpha1.PauseRequests { return nil }

// editPauses loses no pause that someone else adds at the same moment. With an error, after is nil.
func editPauses(ctx context.Context, api client.Client, read pauseHolder, edit func(v1alpha1.PauseRequests) v1alpha1.PauseRequests) (before, after v1alpha1.PauseRequests, err error) {
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		object, err := read(ctx)
		if err != nil {
			return err
		}
		before = v1alpha1.PauseRequestsIn(object.GetAnnotations())
		if after = edit(before); reflect.DeepEqual(before, after) {
			return nil
		}
		type metadata struct {
			ResourceVersion string             `json:"resourceVersion"`
			Annotations     map[string]*string `json:"annotations"`
		}
		patch, err := json.Marshal(map[string]metadata{"metadata": {object.GetResourceVersion(), after.Annotations()}})
		if err != nil {
			return err
		}
		return api.Patch(ctx, object, client.RawPatch(types.MergePatchType, patch))
	})
	if err != nil {
		return before, nil, err
	}
	return before, after, nil
}
