package cli

import (
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/internal/badinput"
	"github.com/tenure-project/tenure/internal/duration"
	"github.com/tenure-project/tenure/internal/test/sandbox"
	"github.com/tenure-project/tenure/internal/test/sandbox/kubelet"
	"github.com/tenure-project/tenure/internal/test/sandbox/simclient"
	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/sim"
)

// callSandbox works one control of the sandbox that the kubeconfig leads to.
func callSandbox[In, Out any](cmd *cobra.Command, g *globals, method simclient.Method[In, Out], in In) (Out, error) {
	cluster, err := g.restConfig()
	if err != nil {
		var none Out
		return none, err
	}
	return method.Call(cmd.Context(), simclient.New(cluster), in)
}

func newSandboxAdd(g *globals) *cobra.Command {
	group := sandbox.NodeGroup{Name: sandboxGroup}
	var taints []string
	cmd := &cobra.Command{
		Use:     "add [GROUP]",
		Short:   "Add nodes for a pool to adopt",
		Long:    "Add nodes labelled " + sandbox.LabelGroup + "=GROUP (by default " + sandboxGroup + "), and print their names once they are Ready.",
		Example: "  tenure sandbox add gpu --count 2 --type gpu-8 --taint nvidia.com/gpu:NoSchedule --age 29d",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				group.Name = args[0]
			}
			for _, text := range taints {
				pair, effect, ok := strings.Cut(text, ":")
				if !ok {
					return badinput.Errorf("--taint: %q has no effect: write KEY[=VALUE]:EFFECT, such as dedicated=ml:NoSchedule", text)
				}
				key, value, _ := strings.Cut(pair, "=")
				group.Taints = append(group.Taints, corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffect(effect)})
			}
			if err := group.Validate(); err != nil {
				return err
			}
			names, err := callSandbox(cmd, g, sandbox.CallAddNodes, group)
			if err != nil {
				return err
			}
			p := newPage(cmd.OutOrStdout())
			for _, name := range names {
				p.linef("%s", name)
			}
			return p.err
		},
	}
	flags := cmd.Flags()
	flags.IntVar(&group.Count, "count", 1, "how many nodes to add")
	flags.StringVar(&group.InstanceType, "type", sandbox.DefaultInstanceType, "their instance type, from the built-in catalogue")
	flags.StringVar(&group.Zone, "zone", "", "their zone (default: a, b and c in turn)")
	flags.StringToStringVar(&group.Labels, "label", nil, "a `key=value` to label them with (may be repeated)")
	flags.StringArrayVar(&taints, "taint", nil, "a `key[=value]:effect` to taint them with (may be repeated)")
	flags.IntVar(&group.Devices, "devices", 0, "how many GPUs each publishes for resource claims, in the DeviceClass "+sandbox.GPUDriver)
	flags.Var((*duration.Value)(&group.Age), "age", "how long ago their instances were launched")
	return cmd
}

func newSandboxBreak(g *globals) *cobra.Command {
	var (
		damage sandbox.Damage
		fault  kubelet.Fault
		silent bool
		notice time.Duration
	)
	cmd := &cobra.Command{
		Use:   "break NODE",
		Short: "Make a node or its instance go wrong",
		Example: `  tenure sandbox break demo-1 --silent
  tenure sandbox break demo-1 --condition AcceleratedHardwareReady --reason NvidiaXID63Error --since 10m --reboot-cures
  tenure sandbox break demo-1 --notice 2m`,
		Args: cobra.ExactArgs(1),
	}
	flags := cmd.Flags()
	flags.BoolVar(&silent, "silent", false, "the kubelet stops reporting")
	flags.StringVar((*string)(&fault.Condition), "condition", "", "the node shows a condition of this `type`")
	status := addChoiceFlag(cmd, "status", "", "the condition's status (auto is False if its type ends in Ready, and else True)", "auto", "True", "False", "Unknown")
	flags.StringVar(&fault.Reason, "reason", "Broken", "the condition's reason")
	flags.Var((*duration.Value)(&fault.Age), "since", "date the condition back by so long")
	flags.BoolVar(&fault.RebootCures, "reboot-cures", false, "a reboot ends the silence or the condition")
	flags.BoolVar(&damage.Stop, "stop", false, "the instance is powered off")
	flags.Var((*duration.Value)(&notice), "notice", "the instance is taken away, after a warning of so long")
	flags.StringVar(&damage.Drift, "drift", "", "the instance no longer fits its pool, for this `reason`")
	kinds := []string{"silent", "condition", "stop", "notice", "drift"}
	cmd.MarkFlagsOneRequired(kinds...)
	cmd.MarkFlagsMutuallyExclusive(kinds...)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		damage.Node = args[0]
		if *status != "auto" {
			fault.Status = corev1.ConditionStatus(*status)
		}
		if silent || fault.Condition != "" {
			damage.Fault = &fault
		}
		if flags.Changed("notice") {
			damage.Notice = &notice
		}
		switch {
		case fault.Condition == "" && (flags.Changed("status") || flags.Changed("reason") || flags.Changed("since")):
			return badinput.Errorf("--status, --reason and --since describe a condition: give --condition too")
		case damage.Fault == nil && fault.RebootCures:
			return badinput.Errorf("--reboot-cures needs --condition or --silent")
		case damage == sandbox.Damage{Node: args[0]}:
			return badinput.Errorf("nothing would break: give a value to one of --%s", strings.Join(kinds, ", --"))
		}
		_, err := callSandbox(cmd, g, sandbox.CallBreak, damage)
		return err
	}
	return cmd
}

func newSandboxHeal(g *globals) *cobra.Command {
	return &cobra.Command{
		Use:     "heal NODE",
		Short:   "End a node's silence, conditions and drift",
		Example: "  tenure sandbox heal demo-1",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			_, err := callSandbox(cmd, g, sandbox.CallHeal, args[0])
			return err
		},
	}
}

func newSandboxFault(g *globals) *cobra.Command {
	const clearAll = "clear"
	var (
		fault sim.Fault
		lasts time.Duration
	)
	cmd := &cobra.Command{
		Use:   "fault KIND",
		Short: "Make the simulated cloud go wrong",
		Long: `Make the simulated cloud go wrong. KIND is one of:

  NoCapacity     launches find no capacity
  OverQuota      the same, and the pool avoids all that the fault covers
  Throttled      calls are refused for now
  Misconfigured  calls are denied
  LostRequest    calls time out, with no effect
  LostReply      calls take effect, and then time out
  NeverJoins     launched machines run, but never become nodes
  clear          ends all faults, or those that name --pool`,
		Example: `  tenure sandbox fault NoCapacity --zone a --for 10m
  tenure sandbox fault LostReply --call Launch --times 1
  tenure sandbox fault clear`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if lasts > 0 {
				fault.Until = time.Now().Add(lasts)
			}
			if args[0] != clearAll {
				fault.Kind = sim.FaultKind(args[0])
				_, err = callSandbox(cmd, g, sandbox.CallInject, fault)
				return err
			}
			if (fault != sim.Fault{Pool: fault.Pool}) {
				return badinput.Errorf("%s takes no flag but --pool", clearAll)
			}
			_, err = callSandbox(cmd, g, sandbox.CallClearFaults, fault.Pool)
			return err
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&fault.Call, "call", "", "only this call: Describe, Launch, Find, Instances, Reboot or Terminate")
	flags.StringVar(&fault.Pool, "pool", "", "only this pool")
	flags.StringVar(&fault.Zone, "zone", "", "only this zone")
	flags.StringVar(&fault.InstanceType, "type", "", "only this instance type")
	flags.StringVar(&fault.CapacityType, "capacity-type", "", "only on-demand, or only spot")
	flags.IntVar(&fault.Times, "times", 0, "end the fault once it has struck so often")
	flags.Var((*duration.Value)(&lasts), "for", "end the fault after so long")
	return cmd
}

// sandboxInstance is a row of `tenure sandbox instances`.
type sandboxInstance struct {
	Node         string          `json:"node"`
	ProviderID   string          `json:"providerID"`
	State        providers.State `json:"state"`
	InstanceType string          `json:"instanceType"`
	Zone         string          `json:"zone"`
	LaunchedBy   string          `json:"launchedBy,omitempty"`
	Reboots      int             `json:"reboots"`
}

func newSandboxInstances(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "instances",
		Short:   "List the simulated cloud's instances, past and present",
		Example: "  tenure sandbox instances -o json",
		Args:    cobra.NoArgs,
	}
	output := addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		machines, err := callSandbox(cmd, g, sandbox.CallMachines, simclient.None{})
		if err != nil {
			return err
		}
		instances := []sandboxInstance{}
		for _, m := range machines {
			instances = append(instances, sandboxInstance{m.Node.Name, m.ID, m.State, m.Choice.InstanceType, m.Choice.Zone, m.Pool, m.Reboots})
		}
		return output.print(cmd.OutOrStdout(), instances, func(p *page) {
			rows := [][]string{{"NODE", "STATE", "TYPE", "ZONE", "REBOOTS", "LAUNCHED BY"}}
			for _, i := range instances {
				rows = append(rows, []string{i.Node, string(i.State), i.InstanceType, i.Zone, strconv.Itoa(i.Reboots), i.LaunchedBy})
			}
			p.table(rows, nil)
		})
	}
	return cmd
}
