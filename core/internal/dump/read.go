// Package dump reads a cluster's objects and its pools from files.
package dump

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/reads"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/internal/badinput"
	"github.com/tenure-project/tenure/internal/manifest"
	"github.com/tenure-project/tenure/internal/textfile"
)

const maxPoolSize = 256 << 10

// Summary is what a message may need to know of the files that were read.
type Summary struct {
	// PoolFiles names the file that gave each pool its spec.
	PoolFiles map[string]string
	Warnings  []string
	// Reads is what the files have for the plugins.
	Reads reads.Written
	// Time is the dump's own: the latest that its objects show. It is zero if they show none.
	Time time.Time
	// Gaps are not among the Warnings, since a scenario may fill them.
	Gaps view.Gaps
	// Strays counts the pods whose nodes are missing. A scenario may add those too.
	Strays int
}

// Read visits, as manifest.Walk does, the objects of the kinds that Tenure reads, decoded
// without their bulk and with their namespace filled in. An object that is given again
// is visited again, and should replace the first. Pools come last, once each, and valid.
// progress, unless nil, is told what share of the files has been read, where their size is known.
// The objects of a kind that wanted reports are also kept whole, for the plugins' reads.
func Read(paths []string, stdin io.Reader, progress func(done float64), wanted func(apiVersion, kind string) bool, visit func(runtime.Object) error) (Summary, error) {
	r := reader{seen: sets.New[string](), pools: map[string]*v1alpha1.TenurePool{}, files: map[string]string{}, census: newCensus()}
	info, err := manifest.WalkDecoded(paths, stdin, types, progress, decode, func(raw manifest.Object, object typed) error {
		if wanted(raw.APIVersion, raw.Kind) {
			r.reads.Objects = append(r.reads.Objects, reads.Object{APIVersion: raw.APIVersion, Kind: raw.Kind, Namespace: raw.Namespace, Name: raw.Name, JSON: raw.JSON})
		}
		switch {
		case raw.Kind == reads.StatementKind:
			return badinput.In(raw.Source+": "+raw.Kind, r.addStatement(raw))
		case raw.Kind == poolKind:
			return badinput.In(raw.String(), r.addPool(raw))
		case object == nil:
			return nil
		}
		r.noteRepeat(raw, object)
		r.census.add(object)
		r.latest = latestOf(object, r.latest)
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
	summary := Summary{PoolFiles: r.files, Reads: r.reads, Time: r.latest, Gaps: r.census.gaps(info), Strays: r.census.strays(), Warnings: r.census.budgetWarning(info)}
	if r.repeats > 0 {
		summary.Warnings = append(summary.Warnings,
			fmt.Sprintf("%s is given more than once, and the newer or else the later is used (repeats in all: %d)", r.firstRepeat, r.repeats))
	}
	return summary, nil
}

type reader struct {
	seen        sets.Set[string]
	repeats     int
	firstRepeat string
	pools       map[string]*v1alpha1.TenurePool
	files       map[string]string
	reads       reads.Written
	census      census
	latest      time.Time
	// poolFaults do not stop the reading, so that one run names them all.
	poolFaults []error
}

func (r *reader) noteRepeat(raw manifest.Object, object typed) {
	key := raw.Kind + "/" + object.GetNamespace() + "/" + raw.Name
	if r.seen.Has(key) {
		r.repeats++
		r.firstRepeat = cmp.Or(r.firstRepeat, raw.String())
	}
	r.seen.Insert(key)
}

func (r *reader) addStatement(raw manifest.Object) error {
	var stated struct {
		APIVersion string `json:"apiVersion"`
		Kind       string `json:"kind"`
		reads.Statement
	}
	if err := textfile.DecodeStrict(raw.JSON, &stated); err != nil {
		return err
	}
	r.reads.Statements = append(r.reads.Statements, stated.Statement)
	return stated.Check()
}

func (r *reader) addPool(raw manifest.Object) error {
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
