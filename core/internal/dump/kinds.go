package dump

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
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
	"github.com/tenure-project/tenure/internal/manifest"
	"github.com/tenure-project/tenure/internal/textfile"
)

const (
	poolKind = "TenurePool"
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

// decode returns nil for a pool, which is read strictly, and for a kind that does not matter.
func decode(raw manifest.Object) (typed, error) {
	ours := raw.Group() == v1alpha1.GroupVersion.Group
	switch {
	case (ours || raw.Kind == poolKind) && raw.APIVersion != v1alpha1.GroupVersion.String():
		return nil, fmt.Errorf("apiVersion: %.80q is not known: give %s", raw.APIVersion, v1alpha1.GroupVersion)
	case raw.Kind == poolKind:
		return nil, nil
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
	if err := manifest.Decode(raw.JSON, object); err != nil {
		return nil, err
	}
	if tenure, ok := object.(*v1alpha1.Tenure); ok {
		if err := tenure.Validate(); err != nil {
			return nil, err
		}
	}
	if k.namespaced {
		object.SetNamespace(cmp.Or(raw.Namespace, metav1.NamespaceDefault))
	}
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
