package cli

import (
	"bytes"
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure-project/tenure/internal/textfile"
)

// fields is a JSON object.
type fields = map[string]any

// expectation is a case's expect.yaml. It states only what matters to the case.
type expectation struct {
	About string `json:"about"`
	Now   string `json:"now"`
	// Nodes must each have the stated fields.
	Nodes map[string]any `json:"nodes"`
	// Counts say exactly how many nodes have the stated fields.
	Counts []struct {
		Where fields `json:"where"`
		Is    int    `json:"is"`
	} `json:"counts"`
	Launches struct {
		Count    *int     `json:"count"`
		Pods     *int     `json:"pods"`
		MaxPrice *float64 `json:"maxPrice"`
		Include  []any    `json:"include"`
	} `json:"launches"`
	Unschedulable []string `json:"unschedulable"`
	// Warnings are words that must each be in some warning.
	Warnings []string `json:"warnings"`
	// Error are words that must be in the message for bad input.
	Error []string `json:"error"`
}

// holds reports whether got has all that want states: maps by key, lists by
// member, and null for "left out".
func holds(want, got any) bool {
	switch want := want.(type) {
	case nil:
		return got == nil
	case fields:
		object, ok := got.(fields)
		for key, value := range want {
			ok = ok && holds(value, object[key])
		}
		return ok
	case []any:
		list, ok := got.([]any)
		for _, member := range want {
			ok = ok && slices.ContainsFunc(list, func(item any) bool { return holds(member, item) })
		}
		return ok
	default:
		return want == got
	}
}

func runTenure(t testing.TB, args ...string) (status int, stdout, stderr string) {
	var out, errOut bytes.Buffer
	status = execute(t.Context(), args, strings.NewReader(""), &out, &errOut)
	return status, out.String(), errOut.String()
}

func glob(t *testing.T, parts ...string) []string {
	found, err := filepath.Glob(filepath.Join(parts...))
	require.NoError(t, err)
	return found
}

// Each folder of testdata/cases is a small cluster, and what plan must say about it.
func TestCases(t *testing.T) {
	cases := glob(t, "testdata", "cases", "*")
	require.NotEmpty(t, cases)
	for _, dir := range cases {
		t.Run(filepath.Base(dir), func(t *testing.T) {
			t.Parallel()
			var want expectation
			require.NoError(t, textfile.Load(filepath.Join(dir, "expect.yaml"), &want))
			t.Log(want.About)
			args := []string{"plan", "--now", want.Now, "-o", "json"}
			for _, file := range glob(t, dir, "cluster*") {
				args = append(args, "-f", file)
			}
			for _, config := range glob(t, dir, "tenure.yaml") {
				args = append(args, "--config", config)
			}

			status, stdout, stderr := runTenure(t, args...)

			if want.Error != nil {
				assert.Equal(t, exitBadInput, status)
				for _, word := range want.Error {
					assert.Contains(t, stderr, word)
				}
				return
			}
			require.Zero(t, status, stderr)
			want.checkNodes(t, []byte(stdout))
			want.checkLaunches(t, []byte(stdout))
		})
	}
}

func (want expectation) checkNodes(t *testing.T, output []byte) {
	var plan struct {
		Nodes    []fields
		Warnings []string
	}
	require.NoError(t, json.Unmarshal(output, &plan))
	nodes := fields{}
	for _, node := range plan.Nodes {
		nodes[node["name"].(string)] = node
	}
	for name, node := range want.Nodes {
		assert.True(t, holds(node, nodes[name]), "node %s: want %v, got %v", name, node, nodes[name])
	}
	for _, rule := range want.Counts {
		matching := maps.Clone(nodes)
		maps.DeleteFunc(matching, func(_ string, node any) bool { return !holds(rule.Where, node) })
		assert.Len(t, matching, rule.Is, "nodes with %v", rule.Where)
	}
	for _, word := range want.Warnings {
		assert.Contains(t, strings.Join(plan.Warnings, "\n"), word)
	}
}

func (want expectation) checkLaunches(t *testing.T, output []byte) {
	var plan struct {
		Launches []struct {
			Price float64
			Pods  []string
		}
		Unschedulable []struct{ Pod string }
	}
	var loose fields
	require.NoError(t, json.Unmarshal(output, &plan))
	require.NoError(t, json.Unmarshal(output, &loose))
	var price float64
	var served, stuck []string
	for _, launch := range plan.Launches {
		price += launch.Price
		served = append(served, launch.Pods...)
	}
	for _, entry := range plan.Unschedulable {
		stuck = append(stuck, entry.Pod)
	}
	assert.ElementsMatch(t, want.Unschedulable, stuck)
	assert.ElementsMatch(t, slices.Compact(slices.Sorted(slices.Values(served))), served, "no pod is served twice")
	if want.Launches.Count != nil {
		assert.Len(t, plan.Launches, *want.Launches.Count)
	}
	if want.Launches.Pods != nil {
		assert.Len(t, served, *want.Launches.Pods)
	}
	if want.Launches.MaxPrice != nil {
		assert.LessOrEqual(t, price, *want.Launches.MaxPrice+1e-9)
	}
	if want.Launches.Include != nil {
		assert.True(t, holds(want.Launches.Include, loose["launches"]), "want %v among %v", want.Launches.Include, loose["launches"])
	}
}
