// Package enginetest builds the parts of the engine around a cluster that is written as a struct literal, so that
// each can be tested alone. Verdicts are fixed, and no call has an effect: a test reads the calls, and may answer them.
package enginetest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/call"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/decision"
	"github.com/tenure-project/tenure/core/internal/engine/admit"
	"github.com/tenure-project/tenure/core/internal/engine/assess"
	"github.com/tenure-project/tenure/core/internal/engine/capacity"
	"github.com/tenure-project/tenure/core/internal/engine/drain"
	"github.com/tenure-project/tenure/core/internal/engine/fleet"
	"github.com/tenure-project/tenure/core/internal/engine/instances"
	"github.com/tenure-project/tenure/core/internal/engine/newnodes"
	"github.com/tenure-project/tenure/core/internal/engine/pools"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/providers"
)

// World has the parts below package lifecycle. The view, the clock and the pools are the fleet's.
type World struct {
	*fleet.Fleet
	Calls     *call.Ledger
	Instances *instances.Tracker
	NewNodes  *newnodes.Tracker
	Assessor  *assess.Assessor
	Admission *admit.Admission
	Model     *capacity.Model
	Rooms     *capacity.Rooms
	Pending   *capacity.Pending
	Drainer   *drain.Drainer
}

// New builds a world whose pool has been described and polled. Step must follow.
func New(t testing.TB, c Cluster) *World {
	t.Helper()
	pool := &v1alpha1.TenurePool{ObjectMeta: meta("", PoolName), Spec: v1alpha1.PoolSpec{Provider: "fixed"}}
	pool.Spec.NodeSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"group": PoolName}}
	if err := yaml.UnmarshalStrict([]byte(c.Pool), &pool.Spec); err != nil {
		t.Fatalf("the pool cannot be read: %v", err)
	}
	if c.Paused {
		pool.Annotations = map[string]string{v1alpha1.AnnotationPaused: "true"}
	}
	cluster, now, verdicts := view.New(), &clock.Clock{Waits: clock.DefaultWaits()}, policies{}
	now.Set(At(0))
	cluster.SetPool(pool, nil)
	for _, n := range c.Nodes {
		for _, object := range n.objects() {
			cluster.Set(object, At(0))
		}
		n.Instance.ID, n.Instance.State, verdicts[n.Name] = n.Name, cmp.Or(n.Instance.State, providers.Running), &n.Verdicts
		cluster.SetInstance(n.Instance, At(0))
	}
	for app := range c.Budgets {
		cluster.Set(c.budget(app), At(0))
	}

	w := &World{Calls: call.NewLedger(now, func(call.Call) bool { return true })}
	w.Fleet = fleet.New(cluster, now, pools.New(cluster, now, w.Calls, map[string]providers.Provider{"fixed": provider{reboots: !c.CannotReboot, refills: c.Refills}}, false), false)
	w.Instances, w.NewNodes, w.Drainer = instances.New(w.Fleet, w.Calls), newnodes.New(w.Fleet), drain.New(w.Fleet, w.Calls)
	w.Assessor = assess.New(w.Fleet, verdicts, w.NewNodes)
	w.Admission, w.Model = admit.New(w.Fleet, w.Assessor, w.NewNodes, w.Instances), capacity.NewModel(w.Fleet, w.NewNodes)
	w.Rooms, w.Pending = capacity.NewRooms(w.Model, w.Admission, ""), capacity.NewPending(w.Model)
	w.AddPods(c.Pods...)

	w.Pools.Refresh()
	p := w.Pools.Named(PoolName)
	if p.Fault != nil {
		t.Fatalf("the pool is not valid: %v", p.Fault)
	}
	p.NotePoll(nil)
	w.Pools.Describe(p, func(*pools.Pool) []providers.Node { return nil })
	w.Answer(call.Result{Description: providers.Description{Offerings: []providers.Offering{offering("east")}}})
	return w
}

// AddPods puts pods in the view.
func (w *World) AddPods(pods ...Pod) {
	for _, pod := range pods {
		w.View.Set(pod.object(), w.Clock.Now())
	}
}

// Step ends the last step and begins another, in which every node has been assessed and the budgets counted.
func (w *World) Step(at time.Duration) {
	for _, part := range []interface{ EndStep() }{w.Fleet, w.NewNodes, w.Admission, w.Model, w.Rooms, w.Drainer} {
		part.EndStep()
	}
	w.Clock.Set(At(at))
	for _, tenure := range w.View.Tenures() {
		w.Index(tenure.Name)
	}
	for _, node := range w.View.Nodes() {
		w.LookAt(node.Name)
	}
	for _, m := range w.Members {
		w.Assessor.Node(m, w.Instances.Heard(m.Node.ProviderID))
	}
	w.Admission.Count()
	w.Admission.AdmitForceful()
}

// StepSettled is Step for a node whose marks were seen as the test began, and whose pods have just been read again.
func (w *World) StepSettled(node string, at time.Duration) {
	w.Step(0)
	w.Drainer.NoteMarks(w.Node(node))
	w.Step(at)
	w.Drainer.ConfirmPods(w.Node(node))
	w.Answer(call.Result{Pods: w.View.PodsOn(node)})
}

// Take returns the calls that have been asked for, as "EvictPod web, DeletePod db 30s", and leaves them unanswered.
func (w *World) Take() string { return describe(w.release()) }

// Answer is Take, but gives every call that result.
func (w *World) Answer(result call.Result) string {
	calls := w.release()
	for _, c := range calls {
		result.Key = c.Key
		w.Calls.Finish(result)
	}
	return describe(calls)
}

func (w *World) release() []call.Call { return w.Calls.Release() }

func describe(calls []call.Call) string {
	var all []string
	for _, c := range calls {
		switch c.Kind {
		case call.DeletePod:
			all = append(all, fmt.Sprintf("DeletePod %s %ds", c.Pod.Name, c.GraceSeconds))
		case call.SaveTenure:
			all = append(all, "SaveTenure "+string(c.Tenure.Status.Phase))
		default:
			all = append(all, string(c.Kind)+" "+cmp.Or(c.Pod.Name, c.Subject))
		}
	}
	slices.Sort(all)
	return strings.Join(all, ", ")
}

// Kinds names the blockers' kinds, as "Budget+Paused".
func Kinds(blockers []decision.Blocker) string {
	var kinds []string
	for _, b := range blockers {
		kinds = append(kinds, string(b.Kind))
	}
	slices.Sort(kinds)
	return strings.Join(kinds, "+")
}

type policies map[string]*decision.Verdicts

func (p policies) Verdicts(node string) *decision.Verdicts { return p[node] }
func (policies) Changed() []string                         { return nil }
func (policies) Faults(string) []error                     { return nil }

// provider has only the methods that the engine may call itself.
type provider struct {
	providers.Provider
	reboots, refills bool
}

func (p provider) Capabilities() providers.Capabilities {
	return providers.Capabilities{Launch: true, LaunchLike: true, Reboot: p.reboots, Refills: p.refills, Keep: true}
}

func (provider) Validate(providers.Pool) error { return nil }
