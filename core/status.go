package core

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/internal/badinput"
	"github.com/tenure-project/tenure/internal/textfile"
)

// Status is what the controller has stored of each pool. Its JSON form is that of `tenure status -o json`.
type Status struct {
	Now time.Time `json:"now"`
	// Controller is nil if its lease was not read, as from files. The zero value means that there is no lease.
	Controller *Controller   `json:"controller,omitempty"`
	Pools      []PoolSummary `json:"pools"`
	// Unheld names the nodes that no pool holds. It is left out for a single pool.
	Unheld   []string `json:"unheld,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}

// PoolSummary is one pool at a glance.
type PoolSummary struct {
	Name        string               `json:"name"`
	Provider    string               `json:"provider"`
	Enforcement v1alpha1.Enforcement `json:"enforcement"`
	// Current means that the controller has seen the pool as it is now written.
	Current bool            `json:"current"`
	Pause   *v1alpha1.Pause `json:"pause,omitempty"`
	// Faults keep the pool from doing all that it was asked to. Warnings only deserve a look.
	Faults   []string `json:"faults,omitempty"`
	Warnings []string `json:"warnings,omitempty"`

	Size  PoolSize            `json:"size"`
	Price *v1alpha1.PoolPrice `json:"price,omitempty"`
	// Budget is nil for a pool that is not valid.
	Budget *BudgetUse `json:"budget,omitempty"`
	// Roll is the one that is under way, or else the last.
	Roll *v1alpha1.Roll `json:"roll,omitempty"`

	// InProgress are the launches, retirements and reboots that are under way, the oldest first.
	InProgress []NodeStatus `json:"inProgress,omitempty"`
	// Blocked nodes are due, and held by something that has no known end. Their other blockers are left out.
	Blocked []NodeStatus `json:"blocked,omitempty"`
	// Waiting nodes are due, and wait only for their turn, for a known time, or for a pause to end. Under Observe, some wait for nothing.
	Waiting []NodeStatus `json:"waiting,omitempty"`
	// Upcoming nodes fall due at a known time, the earliest first.
	Upcoming []NodeStatus `json:"upcoming,omitempty"`
}

// PoolSize is what a pool has, and may have.
type PoolSize struct {
	Nodes    int `json:"nodes"`
	NotReady int `json:"notReady,omitempty"`
	// InstanceTypes counts the nodes of each type. The empty name is for those with no such label.
	InstanceTypes map[string]int      `json:"instanceTypes,omitempty"`
	Allocatable   corev1.ResourceList `json:"allocatable,omitempty"`
	MinNodes      int32               `json:"minNodes,omitempty"`
	Limits        corev1.ResourceList `json:"limits,omitempty"`
}

// NodeStatus is the controller's last decision on a node. Name is empty for a launch whose node has yet to join.
type NodeStatus struct {
	NodeDecision
	// Tenure names its record.
	Tenure string `json:"tenure"`
	// Since is when its launch or its retirement began.
	Since time.Time `json:"since,omitzero"`
}

// BudgetUse is how much of a pool's budgets is in use.
type BudgetUse = decision.BudgetUse

// Allowance is how many nodes a pool's budgets allow now, for some reasons.
type Allowance = decision.Allowance

// StatusOf sums up a snapshot's pools, or only the named one. It decides nothing, and so needs no plugin and no provider.
func StatusOf(s *Snapshot, pool string) (*Status, error) { return statusOf(s.view, pool, s.now) }

func statusOf(cluster *view.Cluster, only string, now time.Time) (*Status, error) {
	status, byName := &Status{Now: now, Pools: []PoolSummary{}}, map[string]*PoolSummary{}
	standings := engine.Standings(cluster, now)
	var names []string
	for _, pool := range cluster.Pools() {
		if names = append(names, pool.Name); only == "" || pool.Name == only {
			status.Pools = append(status.Pools, newPoolSummary(pool, standings[pool.Name]))
		}
	}
	if only != "" && len(status.Pools) == 0 {
		return nil, noSuchPool(only, names)
	}
	for i := range status.Pools {
		byName[status.Pools[i].Name] = &status.Pools[i]
	}
	allocatable := map[string]view.Resources{}
	for _, node := range cluster.Nodes() {
		pool, warning := cluster.PoolOf(node)
		if pool != nil && byName[pool.Name] != nil {
			byName[pool.Name].Size.add(node)
			allocatable[pool.Name] = allocatable[pool.Name].Plus(node.Allocatable)
		} else if only == "" {
			status.Unheld = append(status.Unheld, node.Name)
			if warning != "" {
				status.Warnings = append(status.Warnings, warning)
			}
		}
	}
	for _, tenure := range cluster.Tenures() {
		if summary := byName[tenure.Spec.Pool]; summary != nil {
			summary.add(tenure, cluster.Pool(tenure.Spec.Pool).TenurePool)
		}
	}
	for name, summary := range byName {
		summary.Size.Allocatable = allocatable[name].List()
		summary.sort()
	}
	return status, nil
}

func noSuchPool(name string, names []string) error {
	if len(names) == 0 {
		return badinput.Errorf("there is no pool %q, nor any other: apply a TenurePool", name)
	}
	return badinput.Errorf("there is no pool %q: %s", name, textfile.Suggest(name, names))
}

func newPoolSummary(pool *view.Pool, standing engine.Standing) PoolSummary {
	summary := PoolSummary{
		Name: pool.Name, Provider: pool.Spec.Provider, Enforcement: cmp.Or(pool.Spec.Enforcement, v1alpha1.Enforce),
		Current: hasSeenLastEdit(pool), Pause: standing.Pause,
		Faults: reported(pool, v1alpha1.ConditionReady, metav1.ConditionFalse), Warnings: reported(pool, v1alpha1.ConditionWarning, metav1.ConditionTrue),
		Price: pool.Status.Price, Budget: standing.Budget, Roll: pool.Status.Roll,
	}
	if pool.Fault != nil && len(summary.Faults) == 0 {
		summary.Faults = strings.Split(pool.Fault.Error(), "\n")
	}
	if launch := pool.Spec.Launch; launch != nil {
		summary.Size.MinNodes, summary.Size.Limits = launch.MinNodes, launch.Limits
	}
	return summary
}

func (s *PoolSize) add(node *view.Node) {
	if s.Nodes++; !node.Ready() {
		s.NotReady++
	}
	if s.InstanceTypes == nil {
		s.InstanceTypes = map[string]int{}
	}
	s.InstanceTypes[node.InstanceType()]++
}

func (s *PoolSummary) add(tenure *v1alpha1.Tenure, pool *v1alpha1.TenurePool) {
	status := &tenure.Status
	node := NodeStatus{NodeDecision: StoredDecision(tenure, pool), Tenure: tenure.Name}
	switch {
	case status.Phase == v1alpha1.Retired:
	case status.Phase == v1alpha1.Launching || status.Phase.Underway():
		node.Since = view.TimeOf(cmp.Or(status.Retirement.StartedAt, status.PhaseSince))
		s.InProgress = append(s.InProgress, node)
	case status.Decision == v1alpha1.InProgress:
		// Another controller is removing it.
		s.InProgress = append(s.InProgress, node)
	case status.Decision == v1alpha1.Wait:
		s.Upcoming = append(s.Upcoming, node)
	case status.Decision == v1alpha1.Blocked && (len(status.BlockedBy) == 0 || slices.ContainsFunc(status.BlockedBy, endless)):
		lasting := tenure.DeepCopy()
		lasting.Status.BlockedBy = slices.DeleteFunc(lasting.Status.BlockedBy, func(b v1alpha1.Blocker) bool { return !endless(b) })
		node.NodeDecision = StoredDecision(lasting, pool)
		s.Blocked = append(s.Blocked, node)
	case status.Decision == v1alpha1.Blocked || status.Decision == v1alpha1.Start:
		s.Waiting = append(s.Waiting, node)
	}
}

func endless(b v1alpha1.Blocker) bool {
	return b.Until == nil && b.Cause != string(decision.Turn) && b.Kind != string(decision.Paused)
}

func (s *PoolSummary) sort() {
	for _, nodes := range [][]NodeStatus{s.InProgress, s.Blocked, s.Waiting, s.Upcoming} {
		slices.SortFunc(nodes, func(a, b NodeStatus) int {
			return cmp.Or(a.Since.Compare(b.Since), a.At.Compare(b.At), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Tenure, b.Tenure))
		})
	}
}
