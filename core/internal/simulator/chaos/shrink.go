package chaos

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tenure-project/tenure/core/internal/simulator"
	"github.com/tenure-project/tenure/core/internal/simulator/promise"
	"github.com/tenure-project/tenure/core/internal/simulator/scenario"
)

// essential are the fields that shrinking must keep: without them a fault would never end, or the run would stop too early.
var essential = []string{"for", "until", "duration", "stopAtRest", "description", "instanceTypes", "maxSize"}

// Shrink returns, as YAML, the least of a scenario that still breaks a promise. It takes parts away one at a time.
func Shrink(ctx context.Context, s *scenario.Scenario, options simulator.Options, broken promise.Promise) (string, error) {
	text, err := json.Marshal(s)
	if err != nil {
		return "", err
	}
	var tree map[string]any
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&tree); err != nil {
		return "", err
	}
	stillBreaks := func() bool {
		smaller, err := scenario.Parse(s.Source, []byte(asYAML(tree)))
		if err != nil {
			return false
		}
		result, err := Play(ctx, smaller, options)
		return err == nil && len(result.Broken) > 0 && result.Broken[0].Promise == broken
	}
	for before := ""; broken != "" && before != asYAML(tree) && ctx.Err() == nil; {
		before = asYAML(tree)
		prune(tree, func(any) {}, stillBreaks)
	}
	return asYAML(tree), ctx.Err()
}

// prune removes from a JSON value each part that is not needed. store puts a changed value in its place.
func prune(value any, store func(any), stillBreaks func() bool) {
	switch v := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			part := v[key]
			if slices.Contains(essential, key) {
				continue
			}
			if delete(v, key); !stillBreaks() {
				v[key] = part
				prune(part, func(changed any) { v[key] = changed }, stillBreaks)
			}
		}
	case []any:
		for i := len(v) - 1; i >= 0; i-- {
			shorter := slices.Delete(slices.Clone(v), i, i+1)
			if store(shorter); stillBreaks() {
				v = shorter
			}
		}
		store(v)
		for i := range v {
			prune(v[i], func(changed any) { v[i] = changed }, stillBreaks)
		}
	}
}

// asYAML writes a scenario with one item of each list on a line.
func asYAML(tree map[string]any) string {
	var out strings.Builder
	for _, key := range []string{"description", "duration", "stopAtRest", "timing", "pools", "nodes", "agents", "workloads", "gates", "events"} {
		if items, list := tree[key].([]any); list {
			fmt.Fprintf(&out, "%s:\n", key)
			for _, item := range items {
				fmt.Fprintf(&out, "- %s\n", flow(item))
			}
		} else if tree[key] != nil {
			fmt.Fprintf(&out, "%s: %s\n", key, flow(tree[key]))
		}
	}
	return out.String()
}

var (
	plainText = regexp.MustCompile(`^([a-zA-Z][\w./ -]*|\d+([a-zA-Z]+\d*)+)$`)
	notText   = regexp.MustCompile(`^(?i:true|false|null|y|n|yes|no|on|off)$`)
	// leading are the keys that a reader looks for first.
	leading = []string{"delay", "when", "at", "name"}
)

func flow(value any) string {
	var parts []string
	switch v := value.(type) {
	case map[string]any:
		keys := slices.Sorted(maps.Keys(v))
		slices.SortStableFunc(keys, func(a, b string) int { return slices.Index(leading, b) - slices.Index(leading, a) })
		for _, key := range keys {
			if v[key] != "" {
				parts = append(parts, flow(key)+": "+flow(v[key]))
			}
		}
		return "{" + strings.Join(parts, ", ") + "}"
	case []any:
		for _, item := range v {
			parts = append(parts, flow(item))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case string:
		if plainText.MatchString(v) && !notText.MatchString(v) {
			return v
		}
	}
	text, _ := json.Marshal(value) // It came from JSON.
	return string(text)
}
