package dump

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/reads"
	"github.com/tenure-project/tenure/core/internal/view"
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

// kinds are by name. Pools are read apart.
var kinds = func() map[string]view.Kind {
	byName := map[string]view.Kind{}
	for _, kind := range view.Kinds {
		byName[kind.Kind] = kind
	}
	delete(byName, poolKind)
	return byName
}()

// types has pools too.
var types = func() manifest.Kinds {
	byName := manifest.Kinds{poolKind: reflect.TypeOf(view.PoolKind.Empty)}
	for name, kind := range kinds {
		byName[name] = reflect.TypeOf(kind.Empty)
	}
	return byName
}()

// decode returns nil for a pool, which is read strictly, and for a kind that does not matter.
func decode(raw manifest.Object) (typed, error) {
	ours := raw.Group() == v1alpha1.GroupVersion.Group
	switch {
	case (ours || raw.Kind == poolKind || raw.Kind == reads.StatementKind) && raw.APIVersion != v1alpha1.GroupVersion.String():
		return nil, fmt.Errorf("apiVersion: %.80q is not known: give %s", raw.APIVersion, v1alpha1.GroupVersion)
	case raw.Kind == poolKind, ours && (raw.Kind == reads.StatementKind || raw.Kind == "TenureHistory"):
		return nil, nil
	case ours && raw.Kind != "Tenure":
		return nil, fmt.Errorf("kind: %.80q is not known: %s", raw.Kind, textfile.Suggest(raw.Kind, []string{poolKind, "Tenure", reads.StatementKind}))
	}
	k, known := kinds[raw.Kind]
	if !known {
		return nil, checkOtherKind(raw.Kind)
	}
	// The earlier versions of resource.k8s.io have other fields, and the controller does not read them either.
	if raw.Group() != k.Group && raw.Group() != "" || raw.Group() == resourcev1.GroupName && raw.APIVersion != k.GroupVersion().String() {
		return nil, nil
	}
	if raw.Name == "" {
		return nil, errors.New("metadata.name is missing: give the object a name")
	}
	if bytes.Count(raw.JSON, []byte("{")) > maxMaps {
		return nil, fmt.Errorf("has more than the limit of %d maps", maxMaps)
	}
	object := k.Empty.DeepCopyObject().(typed)
	if err := manifest.Decode(raw.JSON, object); err != nil {
		return nil, err
	}
	if tenure, ok := object.(*v1alpha1.Tenure); ok {
		if err := tenure.Validate(); err != nil {
			return nil, err
		}
	}
	if k.Namespaced {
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
