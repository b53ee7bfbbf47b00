package fleet

import (
	"maps"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/engine/pools"
)

// Memory is what a part of the engine remembers of each pool, Tenure or member.
type Memory[K comparable, T any] map[K]*T

// Of returns the entry for a key, and makes it if there is none.
func (m *Memory[K, T]) Of(key K) *T {
	if *m == nil {
		*m = Memory[K, T]{}
	}
	if (*m)[key] == nil {
		(*m)[key] = new(T)
	}
	return (*m)[key]
}

// ForgetDeleted drops the entries of pools that have been deleted.
func ForgetDeleted[T any](m Memory[*pools.Pool, T], all *pools.Pools) {
	maps.DeleteFunc(m, func(p *pools.Pool, _ *T) bool { return all.Named(p.Name) != p })
}

// TenureSet is a set of Tenures. A Tenure that is created again under the same name is not in the set.
type TenureSet map[string]types.UID

// Add puts a Tenure in the set.
func (s TenureSet) Add(tenure *v1alpha1.Tenure) { s[tenure.Name] = tenure.UID }

// Has reports whether the Tenure is in the set.
func (s TenureSet) Has(tenure *v1alpha1.Tenure) bool {
	uid, found := s[tenure.Name]
	return found && uid == tenure.UID
}
