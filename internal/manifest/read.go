package manifest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/internal/badinput"
	"github.com/tenure-project/tenure/internal/textfile"
)

const (
	poolKind    = "TenurePool"
	maxPoolSize = 256 << 10
	// maxMaps bounds what one object can cost, since "{}" decodes to as much as a kilobyte.
	maxMaps = 50_000
)

type typed interface {
	runtime.Object
	metav1.Object
}

// kind is one that Tenure reads.
type kind struct {
	group      string
	namespaced bool
	empty      typed
}

var kinds = map[string]kind{
	"Node":                  {empty: &corev1.Node{}},
	"Pod":                   {empty: &corev1.Pod{}, namespaced: true},
	"Namespace":             {empty: &corev1.Namespace{}},
	"PersistentVolume":      {empty: &corev1.PersistentVolume{}},
	"PersistentVolumeClaim": {empty: &corev1.PersistentVolumeClaim{}, namespaced: true},
	"DaemonSet":             {group: appsv1.GroupName, empty: &appsv1.DaemonSet{}, namespaced: true},
	"PodDisruptionBudget":   {group: policyv1.GroupName, empty: &policyv1.PodDisruptionBudget{}, namespaced: true},
	"CSINode":               {group: storagev1.GroupName, empty: &storagev1.CSINode{}},
	"StorageClass":          {group: storagev1.GroupName, empty: &storagev1.StorageClass{}},
	"VolumeAttachment":      {group: storagev1.GroupName, empty: &storagev1.VolumeAttachment{}},
	"Tenure":                {group: v1alpha1.GroupVersion.Group, empty: &v1alpha1.Tenure{}},
}

// Summary is what a message may need to know of the files that were read.
type Summary struct {
	// PoolFiles names the file that gave each pool its spec.
	PoolFiles map[string]string
	Warnings  []string
}

// Read visits, as Walk does, the objects of the kinds that Tenure reads, decoded
// and with their namespace filled in. An object that is given again is visited
// again, and should replace the first. Pools come last, once each, and valid.
func Read(paths []string, stdin io.Reader, visit func(runtime.Object) error) (Summary, error) {
	r := reader{seen: map[string]struct{}{}, pools: map[string]*v1alpha1.TenurePool{}, files: map[string]string{}}
	err := Walk(paths, stdin, func(raw Object) error {
		object, err := r.decode(raw)
		if err != nil || object == nil {
			return badinput.In(raw.String(), err)
		}
		return visit(object)
	})
	if err = errors.Join(append(r.poolFaults, err)...); err != nil {
		return Summary{}, err
	}
	for _, name := range slices.Sorted(maps.Keys(r.pools)) {
		if err := visit(r.pools[name]); err != nil {
			return Summary{}, err
		}
	}
	summary := Summary{PoolFiles: r.files}
	if r.repeats > 0 {
		summary.Warnings = append(summary.Warnings,
			fmt.Sprintf("%s is given more than once, and the newer or else the later is used (repeats in all: %d)", r.firstRepeat, r.repeats))
	}
	return summary, nil
}

type reader struct {
	seen        map[string]struct{}
	repeats     int
	firstRepeat string
	pools       map[string]*v1alpha1.TenurePool
	files       map[string]string
	// poolFaults do not stop the reading, so that one run names them all.
	poolFaults []error
}

// decode returns nil for a pool, which it keeps, and for a kind that does not matter.
func (r *reader) decode(raw Object) (typed, error) {
	ours := raw.Group() == v1alpha1.GroupVersion.Group
	switch {
	case (ours || raw.Kind == poolKind) && raw.APIVersion != v1alpha1.GroupVersion.String():
		return nil, fmt.Errorf("apiVersion: %.80q is not known: give %s", raw.APIVersion, v1alpha1.GroupVersion)
	case raw.Kind == poolKind:
		return nil, r.addPool(raw)
	case ours && raw.Kind != "Tenure":
		return nil, fmt.Errorf("kind: %.80q is not known: %s", raw.Kind, textfile.Suggest(raw.Kind, []string{poolKind, "Tenure"}))
	}
	k, known := kinds[raw.Kind]
	if !known {
		return nil, checkOtherKind(raw.Kind)
	}
	if raw.Group() != k.group && raw.Group() != "" {
		return nil, nil
	}
	if raw.Name == "" {
		return nil, errors.New("metadata.name is missing: give the object a name")
	}
	if bytes.Count(raw.JSON, []byte("{")) > maxMaps {
		return nil, fmt.Errorf("has more than the limit of %d maps", maxMaps)
	}
	object := k.empty.DeepCopyObject().(typed)
	if err := decodeLeniently(raw.JSON, object); err != nil {
		return nil, err
	}
	if tenure, ok := object.(*v1alpha1.Tenure); ok {
		if err := tenure.Validate(); err != nil {
			return nil, err
		}
	}
	object.SetManagedFields(nil)
	if k.namespaced {
		object.SetNamespace(cmp.Or(raw.Namespace, metav1.NamespaceDefault))
	}
	key := raw.Kind + "/" + object.GetNamespace() + "/" + raw.Name
	if _, repeated := r.seen[key]; repeated {
		r.repeats++
		r.firstRepeat = cmp.Or(r.firstRepeat, raw.String())
	}
	r.seen[key] = struct{}{}
	return object, nil
}

var wellFormedKind = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9-]*$`)

// checkOtherKind catches a slip in a kind that matters. Passing over a "pod" would make its node look empty.
func checkOtherKind(name string) error {
	slip := !wellFormedKind.MatchString(name)
	for known := range kinds {
		slip = slip || strings.EqualFold(known, name)
	}
	if slip {
		return fmt.Errorf("kind: %.80q is not known: %s", name, textfile.Suggest(name, slices.Collect(maps.Keys(kinds))))
	}
	return nil
}

func (r *reader) addPool(raw Object) error {
	const mostFaultyPools = 10
	if len(raw.JSON) > maxPoolSize {
		return fmt.Errorf("larger than a pool's limit of %s", textfile.Size(maxPoolSize))
	}
	pool := &v1alpha1.TenurePool{}
	err := textfile.DecodeStrict(raw.JSON, pool)
	if err == nil {
		err = pool.Validate()
	}
	if err != nil && len(r.poolFaults) < mostFaultyPools {
		r.poolFaults = append(r.poolFaults, badinput.In(raw.String(), err))
		return nil
	}
	if err != nil {
		return err
	}
	earlier := r.pools[pool.Name]
	switch {
	case earlier == nil || stored(earlier) && stored(pool):
	case stored(earlier):
		pool = applied(earlier, pool)
	case stored(pool):
		r.pools[pool.Name] = applied(pool, earlier)
		return nil
	case !reflect.DeepEqual(earlier, pool):
		return fmt.Errorf("%s has another pool of this name: rename one, or leave one out", r.files[pool.Name])
	}
	r.pools[pool.Name], r.files[pool.Name] = pool, raw.Source
	return nil
}

// stored tells a pool that was dumped from a cluster from one written by hand.
func stored(pool *v1alpha1.TenurePool) bool { return pool.UID != "" }

// applied returns a stored pool as it would be after kubectl apply of a written
// one: with the new spec, but with its status, and its pause, as they were.
func applied(dumped, written *v1alpha1.TenurePool) *v1alpha1.TenurePool {
	pool := dumped.DeepCopy()
	pool.Spec = written.Spec
	for key, value := range written.Labels {
		metav1.SetMetaDataLabel(&pool.ObjectMeta, key, value)
	}
	for key, value := range written.Annotations {
		metav1.SetMetaDataAnnotation(&pool.ObjectMeta, key, value)
	}
	return pool
}
