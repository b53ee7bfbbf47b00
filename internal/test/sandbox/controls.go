package sandbox

import (
	"context"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/tenure-project/tenure/internal/badinput"
	"github.com/tenure-project/tenure/internal/test/sandbox/kubelet"
	"github.com/tenure-project/tenure/internal/test/sandbox/simclient"
	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/sim"
)

// The controls that another process can work a sandbox with.
const (
	CallAddNodes    simclient.Method[NodeGroup, []string]           = "AddNodes"
	CallBreak       simclient.Method[Damage, simclient.None]        = "Break"
	CallHeal        simclient.Method[string, simclient.None]        = "Heal"
	CallInject      simclient.Method[sim.Fault, simclient.None]     = "Inject"
	CallClearFaults simclient.Method[string, simclient.None]        = "ClearFaults"
	CallMachines    simclient.Method[simclient.None, []sim.Machine] = "Machines"
)

// Damage is something that befalls a node. Just one field besides Node is set.
type Damage struct {
	Node  string
	Fault *kubelet.Fault
	// Stop powers its instance off.
	Stop bool
	// Notice takes its instance away after so long a warning.
	Notice *time.Duration
	// Drift is why its instance no longer fits its pool.
	Drift string
}

// Break does the damage to a node of the simulated cloud.
func (s *Sandbox) Break(damage Damage) error {
	id, err := s.instanceOf(damage.Node)
	if err != nil {
		return err
	}
	switch {
	case damage.Fault != nil:
		if condition := string(damage.Fault.Condition); condition != "" && len(validation.IsQualifiedName(condition)) > 0 {
			return badinput.Errorf("%q is no type of condition: give a name such as Ready or KernelDeadlock", condition)
		}
		s.followCloud()
		return s.Kubelets.Break(damage.Node, *damage.Fault)
	case damage.Stop:
		return s.Cloud.Stop(id)
	case damage.Notice != nil:
		return s.Cloud.Interrupt(id, time.Now().Add(*damage.Notice), "the sandbox is taking the instance away")
	}
	return s.Cloud.Drift(id, damage.Drift)
}

// Heal ends a node's faults and its drift. A stop and a notice are for good.
func (s *Sandbox) Heal(node string) error {
	id, err := s.instanceOf(node)
	if err != nil {
		return err
	}
	if err := s.Cloud.Drift(id, ""); err != nil {
		return err
	}
	s.followCloud()
	return s.Kubelets.Heal(node)
}

func (s *Sandbox) handler(cloud providers.Provider) http.Handler {
	mux := http.NewServeMux()
	simclient.HandleProvider(mux, cloud)
	CallAddNodes.Handle(mux, s.AddNodes)
	CallBreak.Handle(mux, command(s.Break))
	CallHeal.Handle(mux, command(s.Heal))
	CallInject.Handle(mux, command(func(fault sim.Fault) error { return badinput.Mark(s.Cloud.Inject(fault)) }))
	CallClearFaults.Handle(mux, command(func(pool string) error {
		s.Cloud.ClearFaults(pool)
		return nil
	}))
	CallMachines.Handle(mux, func(context.Context, simclient.None) ([]sim.Machine, error) { return s.Cloud.Machines(), nil })
	return mux
}

func command[In any](do func(In) error) func(context.Context, In) (simclient.None, error) {
	return func(_ context.Context, in In) (simclient.None, error) { return simclient.None{}, do(in) }
}
