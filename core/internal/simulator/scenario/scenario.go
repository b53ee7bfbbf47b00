// Package scenario is the file that says what to simulate: pools, nodes, workloads, and the events that happen to them.
package scenario

import (
	"cmp"
	_ "embed" // The demo needs no file at hand.
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/reads"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/internal/badinput"
	"github.com/tenure-project/tenure/internal/duration"
	"github.com/tenure-project/tenure/internal/textfile"
	"github.com/tenure-project/tenure/providers"
)

// Scenario is one file.
type Scenario struct {
	Description string         `json:"description,omitempty"`
	Start       time.Time      `json:"start,omitzero"`
	Duration    duration.Value `json:"duration,omitempty"`
	// StopAtRest ends the run early, once the events are over, nothing has changed for an hour, and no wait is running.
	StopAtRest bool   `json:"stopAtRest,omitempty"`
	Timing     Timing `json:"timing,omitzero"`
	// SchedulerScoring is that of the simulated scheduler, and the controller is told of it.
	SchedulerScoring providers.Scoring `json:"schedulerScoring,omitempty"`
	Pools            []Pool            `json:"pools,omitempty"`
	Nodes            []NodeGroup       `json:"nodes,omitempty"`
	Workloads        []Workload        `json:"workloads,omitempty"`
	Events           []Event           `json:"events,omitempty"`
	// Objects and Reads are what the plugins' reads find at the start.
	Objects []Object `json:"objects,omitempty"`
	Reads   []Read   `json:"reads,omitempty"`
	// Agents change nodes after they join.
	Agents []Agent `json:"agents,omitempty"`
	// Gates say what comes of the pools' gates.
	Gates []Gate `json:"gates,omitempty"`
	// Alternatives are other settings, to be compared on the same load.
	Alternatives []Alternative `json:"alternatives,omitempty"`

	// Source names the file in messages.
	Source string `json:"-"`
	// Dump is the objects of a real cluster to start from, but for its pools.
	Dump []runtime.Object `json:"-"`
	// DumpedReads is what that has for the plugins, in the kinds that are not simulated.
	DumpedReads reads.Written `json:"-"`
	// Gaps is what the dump has left out.
	Gaps view.Gaps `json:"-"`

	isAlternative bool
}

// Timing is how long machines take.
type Timing struct {
	Boot      *duration.Value `json:"boot,omitempty"`
	Reboot    *duration.Value `json:"reboot,omitempty"`
	Terminate *duration.Value `json:"terminate,omitempty"`
	// Detach is how long a volume takes to leave a node.
	Detach *duration.Value `json:"detach,omitempty"`
}

// Or returns a duration that may have been left out.
func Or(value *duration.Value, fallback time.Duration) time.Duration {
	if value == nil {
		return fallback
	}
	return time.Duration(*value)
}

// Pool is a TenurePool, flattened.
type Pool struct {
	Name        string            `json:"name"`
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
	v1alpha1.PoolSpec
	// Group bounds what owns the nodes of an Autoscaling or a Karpenter pool.
	Group Group `json:"group,omitzero"`

	// Status is kept for a pool from a dump, which holds its stabilization history.
	Status v1alpha1.PoolStatus `json:"-"`
}

// The providers whose nodes belong to something that launches by itself.
const (
	Autoscaling = "autoscaling"
	Karpenter   = "karpenter"
)

// Group is the settings of an Auto Scaling group, or a NodePool's limit on nodes.
type Group struct {
	MinSize int `json:"minSize,omitempty"`
	// MaxSize is zero for no limit.
	MaxSize int `json:"maxSize,omitempty"`
	// Size sets the group's size outright each time that it changes. The group gives up its newest machines.
	Size int `json:"size,omitempty"`
	// WarmPool stops the machines that the group gives up, and starts them again when it grows.
	WarmPool bool `json:"warmPool,omitempty"`
	// TerminationHook is how long a machine that the group gives up still runs.
	TerminationHook duration.Value `json:"terminationHook,omitempty"`
	// CapacityRebalance makes the group replace a machine as soon as it has a notice.
	CapacityRebalance bool `json:"capacityRebalance,omitempty"`
	// Refreshing makes the provider report an instance refresh.
	Refreshing bool `json:"refreshing,omitempty"`
	// WindingDown makes it launch no more, as a NodePool with a limit of 0.
	WindingDown bool `json:"windingDown,omitempty"`
}

// Grouped reports whether the pool's nodes belong to a group.
func (p Pool) Grouped() bool { return p.Provider == Autoscaling || p.Provider == Karpenter }

// PoolOf flattens a TenurePool.
func PoolOf(pool *v1alpha1.TenurePool) Pool {
	return Pool{Name: pool.Name, Labels: pool.Labels, Annotations: pool.Annotations, PoolSpec: pool.Spec, Status: pool.Status}
}

// groupLabel is what a pool selects that names neither nodes to adopt nor nodes to launch.
const groupLabel = "nodegroup"

// Object is the TenurePool, with the scenario's defaults.
func (p Pool) Object() *v1alpha1.TenurePool {
	pool := &v1alpha1.TenurePool{
		ObjectMeta: metav1.ObjectMeta{Name: p.Name, Labels: p.Labels, Annotations: p.Annotations},
		Spec:       p.PoolSpec, Status: p.Status,
	}
	pool.Spec.Provider = cmp.Or(p.Provider, "sim")
	pool.Spec.Enforcement = cmp.Or(p.Enforcement, v1alpha1.Enforce)
	if p.NodeSelector == nil && (p.Launch == nil || p.Grouped()) {
		pool.Spec.NodeSelector = &metav1.LabelSelector{MatchLabels: map[string]string{groupLabel: p.Name}}
	}
	return pool
}

// MemberLabels are labels that put a node in the pool.
func (p Pool) MemberLabels() map[string]string {
	selector := p.Object().Spec.NodeSelector
	if p.Launch != nil && !p.Grouped() || len(selector.MatchExpressions) > 0 {
		return map[string]string{v1alpha1.LabelPool: p.Name}
	}
	return selector.MatchLabels
}

// PoolPatch changes the named pool as a JSON merge patch does: maps merge, lists are replaced, and null removes.
type PoolPatch struct {
	Name string
	JSON json.RawMessage
}

// UnmarshalJSON keeps the patch whole, since null and absent differ in one.
func (p *PoolPatch) UnmarshalJSON(data []byte) error {
	var pool Pool
	if err := textfile.DecodeStrict(data, &pool); err != nil {
		return err
	}
	*p = PoolPatch{pool.Name, slices.Clone(data)}
	return nil
}

// MarshalJSON gives the patch back.
func (p PoolPatch) MarshalJSON() ([]byte, error) { return p.JSON, nil }

// Fields names what the patch changes.
func (p PoolPatch) Fields() string {
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(p.JSON, &fields) // It was read as a pool.
	delete(fields, "name")
	return strings.Join(slices.Sorted(maps.Keys(fields)), ", ")
}

// ApplyTo returns the changed pool.
func (p PoolPatch) ApplyTo(pool Pool) (Pool, error) {
	text, err := json.Marshal(pool)
	if err == nil {
		text, err = jsonpatch.MergePatch(text, p.JSON)
	}
	changed := Pool{Status: pool.Status}
	if err == nil {
		err = textfile.DecodeStrict(text, &changed)
	}
	return changed, err
}

// PatchBetween returns the patch that makes one pool of another.
func PatchBetween(from, to Pool) (PoolPatch, error) {
	original, fromErr := json.Marshal(from)
	modified, toErr := json.Marshal(to)
	patch, err := jsonpatch.CreateMergePatch(original, modified)
	return PoolPatch{to.Name, patch}, cmp.Or(fromErr, toErr, err)
}

// Alternative is another setting of the pools.
type Alternative struct {
	Name  string      `json:"name"`
	Pools []PoolPatch `json:"pools"`
}

// NodeGroup is one node, or several alike, that Tenure did not launch.
type NodeGroup struct {
	Name string `json:"name"`
	// Count makes that many nodes, named NAME-1, NAME-2 and so on. With 0, they only say what an Auto Scaling group launches.
	Count *int   `json:"count,omitempty"`
	Pool  string `json:"pool,omitempty"`
	// Type names an instance type of the pool.
	Type string `json:"type,omitempty"`
	// Zones are dealt out to the nodes in turn.
	Zones []string       `json:"zones,omitempty"`
	Age   duration.Value `json:"age,omitempty"`
	// Stagger makes each node that much younger than the one before.
	Stagger     duration.Value    `json:"stagger,omitempty"`
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
	Taints      []corev1.Taint    `json:"taints,omitempty"`
}

// Names lists the group's nodes.
func (g NodeGroup) Names() []string {
	if g.Count == nil {
		return []string{g.Name}
	}
	names := make([]string, max(0, min(*g.Count, MaxNodes+1)))
	for i := range names {
		names[i] = fmt.Sprintf("%s-%d", g.Name, i+1)
	}
	return names
}

// Budget is a PodDisruptionBudget over one workload.
type Budget struct {
	MinAvailable   *intstr.IntOrString `json:"minAvailable,omitempty"`
	MaxUnavailable *intstr.IntOrString `json:"maxUnavailable,omitempty"`
	// AlwaysAllowUnready is unhealthyPodEvictionPolicy: AlwaysAllow.
	AlwaysAllowUnready bool `json:"alwaysAllowUnready,omitempty"`
}

// defaultStart is a Monday.
var defaultStart = time.Date(2026, time.March, 2, 0, 0, 0, 0, time.UTC)

// Span is when the simulation starts and ends.
func (s *Scenario) Span() (start, end time.Time) {
	start = cmp.Or(s.Start, defaultStart).UTC().Truncate(time.Second)
	return start, start.Add(cmp.Or(time.Duration(s.Duration), duration.Day))
}

// Pool returns the pool of that name. With no name, it is the only pool.
func (s *Scenario) Pool(name string) (Pool, bool) {
	at := slices.IndexFunc(s.Pools, func(p Pool) bool { return p.Name == name || name == "" && len(s.Pools) == 1 })
	if at < 0 {
		return Pool{}, false
	}
	return s.Pools[at], true
}

// With returns the scenario under other settings.
func (s *Scenario) With(alternative Alternative) (*Scenario, error) {
	changed := *s
	changed.Pools, changed.Alternatives, changed.isAlternative = slices.Clone(s.Pools), nil, true
	changed.Source = fmt.Sprintf("%s: alternative %q", s.Source, alternative.Name)
	for _, patch := range alternative.Pools {
		at := slices.IndexFunc(changed.Pools, func(p Pool) bool { return p.Name == patch.Name })
		if at < 0 {
			return nil, badinput.Errorf("%s: there is no pool %q: %s", changed.Source, patch.Name, textfile.Suggest(patch.Name, s.poolNames()))
		}
		var err error
		if changed.Pools[at], err = patch.ApplyTo(changed.Pools[at]); err != nil {
			return nil, badinput.In(changed.Source, err)
		}
	}
	return &changed, nil
}

// Observing names the pools that start in Observe.
func (s *Scenario) Observing() (names []string) {
	for _, pool := range s.Pools {
		if pool.Enforcement == v1alpha1.Observe {
			names = append(names, pool.Name)
		}
	}
	return names
}

// Enforce takes the pools out of Observe. A misspelt value stays, for Validate to refuse.
func (s *Scenario) Enforce() {
	for i, pool := range s.Pools {
		if pool.Enforcement == v1alpha1.Observe {
			s.Pools[i].Enforcement = v1alpha1.Enforce
		}
	}
}

func (s *Scenario) poolNames() []string {
	var names []string
	for _, pool := range s.Pools {
		names = append(names, pool.Name)
	}
	return names
}

// Load reads a scenario and its traces. It is validated when it is run, since a dump may add to it.
func Load(path string) (*Scenario, error) {
	text, err := textfile.Read(path, textfile.MaxSize)
	if err != nil {
		return nil, err
	}
	s, err := Parse(path, text)
	if err != nil {
		return nil, err
	}
	for i := range s.Workloads {
		workload := &s.Workloads[i]
		if workload.Trace == "" {
			continue
		}
		trace := filepath.FromSlash(strings.ReplaceAll(workload.Trace, `\`, "/"))
		if !filepath.IsAbs(trace) {
			trace = filepath.Join(filepath.Dir(path), trace)
		}
		if workload.Rows, err = loadTrace(trace); err != nil {
			return nil, badinput.In(fmt.Sprintf("%s: workloads[%d].trace", path, i), err)
		}
	}
	return s, nil
}

var manifestStart = regexp.MustCompile(`(?m)^(apiVersion:|\{?\s*"apiVersion"\s*:)`)

// Parse reads a scenario's text, but not its traces.
func Parse(source string, text []byte) (*Scenario, error) {
	s := &Scenario{Source: source}
	if err := textfile.Unmarshal(text, s); err != nil {
		if manifestStart.Match(text) {
			err = errors.New("it holds Kubernetes objects, and no scenario: give a dump or a pool with -f")
		}
		return nil, badinput.In(source, err)
	}
	return s, nil
}

// Demo is the text of the scenario that ships in the command.
//
//go:embed demo.yaml
var Demo string
