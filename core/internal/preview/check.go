package preview

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/tenure-project/tenure/core/internal/engine"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/internal/badinput"
	"github.com/tenure-project/tenure/internal/textfile"
	"github.com/tenure-project/tenure/providers"
)

// CheckPools names every fault of every pool, as bad input. The policies must
// have been evaluated. files names the file of each pool that has one.
func CheckPools(c *view.Cluster, policies engine.Policies, known map[string]providers.Provider, files map[string]string) error {
	var faults []error
	for _, pool := range c.Pools() {
		faults = append(faults, CheckPool(pool, policies, known, files[pool.Name]))
	}
	return errors.Join(faults...)
}

// CheckPool is CheckPools for one pool.
func CheckPool(pool *view.Pool, policies engine.Policies, known map[string]providers.Provider, file string) error {
	faults := append([]error{pool.Fault}, policies.Faults(pool.Name)...)
	if provider := known[pool.Spec.Provider]; provider == nil {
		faults = append(faults, fmt.Errorf("spec.provider: %.80q is not known: %s",
			pool.Spec.Provider, textfile.Suggest(pool.Spec.Provider, slices.Collect(maps.Keys(known)))))
	} else {
		described := providers.Pool{Name: pool.Name}
		if config := pool.Spec.ProviderConfig; config != nil {
			described.Config = config.Raw
		}
		faults = append(faults, provider.Validate(described))
	}
	err := badinput.In(fmt.Sprintf("TenurePool %q", pool.Name), errors.Join(faults...))
	if file != "" {
		return badinput.In(file, err)
	}
	return err
}
