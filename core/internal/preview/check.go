package preview

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/tenure-project/tenure/internal/badinput"
)

// PoolFaults turns an decision.Report's Faults into bad input. files names the file of each pool that has one.
func PoolFaults(faults map[string]error, files map[string]string) error {
	var all []error
	for _, pool := range slices.Sorted(maps.Keys(faults)) {
		place := fmt.Sprintf("TenurePool %q", pool)
		if file := files[pool]; file != "" {
			place = file + ": " + place
		}
		all = append(all, badinput.In(place, faults[pool]))
	}
	return errors.Join(all...)
}
