package overview

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/engine/pools"
	"github.com/tenure-project/tenure/sdk"
)

// detected are the conditions in the configurations that node-problem-detector ships. Each is True when something is wrong.
var detected = []string{
	"ContainerRuntimeUnhealthy", "CorruptDockerOverlay2", "CperHardwareErrorFatal", "DiskBadBlock", "FrequentContainerdRestart", "FrequentDockerRestart",
	"FrequentKubeletRestart", "FrequentUnregisterNetDevice", "KernelDeadlock", "KubeProxyUnhealthy", "KubeletUnhealthy", "NTPProblem", "ReadonlyFilesystem",
	"XfsShutdown",
}

// uncovered is a node's bad conditions that no policy speaks of.
type uncovered struct {
	pool       *pools.Pool
	conditions []string
}

// uncoveredOn goes by what the policies answered, so it holds for a pool's own plugins too. A plugin covers a condition
// if it gives any verdict on it, even Ignore, or if its manifest names it. One that fails may cover anything.
func uncoveredOn(m *fleet.Member) (conditions []string) {
	for _, c := range m.Node.Conditions {
		if c.Status != corev1.ConditionTrue || !slices.Contains(detected, c.Type) {
			continue
		}
		if !slices.ContainsFunc(m.Verdicts.Repair.Answers, func(a decision.Answer[sdk.RepairVerdict]) bool {
			return a.MightName(c.Type) || slices.Contains(a.Conditions, c.Type) ||
				slices.ContainsFunc(a.Verdicts, func(v sdk.RepairVerdict) bool { return v.Condition == c.Type })
		}) {
			conditions = append(conditions, c.Type)
		}
	}
	return conditions
}

// followConditions keeps a node's last result while its policies have yet to answer.
func (o *Overview) followConditions() {
	for _, m := range o.fleet.Members {
		switch {
		case m.Node == nil:
		case !m.InPool():
			o.setUncovered(m.Node.Name, uncovered{})
		case m.Verdicts != nil && !m.Verdicts.Repair.Outdated:
			o.setUncovered(m.Node.Name, uncovered{m.Pool, uncoveredOn(m)})
		}
	}
}

// Forget drops a node that has gone.
func (o *Overview) Forget(node string) { o.setUncovered(node, uncovered{}) }

func (o *Overview) setUncovered(node string, u uncovered) {
	if old := o.uncovered[node]; slices.Equal(old.conditions, u.conditions) && (old.pool == u.pool || len(u.conditions) == 0) {
		return
	}
	if o.uncovered[node], o.warnings = u, nil; len(u.conditions) == 0 {
		delete(o.uncovered, node)
	}
}

// Uncovered has a warning for each condition that a detector reports as bad on the pool's nodes, and that no repair policy covers.
func (o *Overview) Uncovered(p *pools.Pool) []string {
	if len(o.uncovered) == 0 {
		return nil
	}
	if o.warnings[p] == nil {
		nodes, warnings := map[string][]string{}, o.warnings.Of(p)
		for node, u := range o.uncovered {
			for _, condition := range u.conditions {
				if u.pool == p {
					nodes[condition] = append(nodes[condition], node)
				}
			}
		}
		for _, condition := range slices.Sorted(maps.Keys(nodes)) {
			*warnings = append(*warnings, decision.UncoveredWarning(condition, some(nodes[condition])))
		}
	}
	return *o.warnings[p]
}

func some(nodes []string) string {
	const shown = 3
	slices.Sort(nodes)
	if len(nodes) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(nodes[:shown], ", "), len(nodes)-shown)
	}
	return strings.Join(nodes, ", ")
}
