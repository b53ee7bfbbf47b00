package rego

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/storage"
	"github.com/open-policy-agent/opa/v1/storage/inmem"
	"github.com/open-policy-agent/opa/v1/util"

	"github.com/tenure-project/tenure/internal/textfile"
	"github.com/tenure-project/tenure/plugins/internal/source"
)

// loadData puts each data file under its folder's path, as OPA does for a bundle.
func loadData(files map[string][]byte) (storage.Store, error) {
	root := map[string]any{}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if !source.IsData(name) {
			continue
		}
		if err := addData(root, name, files[name]); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	return inmem.NewFromObjectWithOpts(root, inmem.OptReturnASTValuesOnRead(true)), nil
}

func addData(root map[string]any, name string, text []byte) error {
	var value any
	documents, err := textfile.Documents(text)
	switch {
	case err != nil || len(documents) == 0:
		return err
	case len(documents) > 1:
		return fmt.Errorf("line %d: a data file holds one document", documents[1].Line)
	}
	if err := util.UnmarshalJSON(documents[0].JSON, &value); err != nil {
		return err
	}
	if dir := path.Dir(name); dir != "." {
		for _, key := range slices.Backward(strings.Split(dir, "/")) {
			value = map[string]any{key: value}
		}
	}
	return mergeData(root, value, "data")
}

func mergeData(into, value any, at string) error {
	target, targetIsMap := into.(map[string]any)
	members, valueIsMap := value.(map[string]any)
	if !targetIsMap || !valueIsMap {
		return fmt.Errorf("%s must be a map of names to values here, or be given only once", textfile.Safe(at))
	}
	for _, key := range slices.Sorted(maps.Keys(members)) {
		if _, taken := target[key]; !taken {
			target[key] = members[key]
		} else if err := mergeData(target[key], members[key], at+"."+key); err != nil {
			return err
		}
	}
	return nil
}
