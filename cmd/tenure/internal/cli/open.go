package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/internal/badinput"
	"github.com/tenure-project/tenure/internal/textfile"
)

func newOpenCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "open NODE GATE",
		Short: "Open a gate that a node's retirement waits at",
		Long: `Open one of the pool's gates for the retirement that is under way, by annotating
the node ` + v1alpha1.AnnotationGatePrefix + `GATE=` + v1alpha1.GateOpen + `. The gate may be awaited now, or still be ahead.
If it has a Job that is running, the Job is stopped.

kubectl get tenures shows which gate each node waits at.`,
		Example: "  tenure open ip-10-0-1-7 approval",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 2 {
				return errors.New("give a node's name and a gate's name, and no other argument")
			}
			return nil
		},
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		api, err := g.client()
		if err != nil {
			return err
		}
		name := nodeName(args[0])
		outcome, err := openGate(cmd.Context(), api, name, args[1])
		if err != nil {
			return err
		}
		p := newPage(cmd.OutOrStdout())
		p.linef("node %s: %s", name, outcome)
		return p.err
	}
	return cmd
}

func openGate(ctx context.Context, api client.Client, name, gate string) (outcome string, err error) {
	node, err := getNode(ctx, api, name)
	if err != nil {
		return "", err
	}
	tenure, err := tenureOf(ctx, api, node)
	if err != nil {
		return "", err
	}
	if !underway(tenure) {
		return "", fmt.Errorf("node %s is not being retired, and a gate opens only for the retirement under way: tenure explain %s says why", name, name)
	}
	progress := &tenure.Status.Retirement
	switch record := progress.Gate(gate); {
	case slices.Contains(progress.StaleGates, gate):
		return "", fmt.Errorf("node %s still has the annotation of gate %s from before this retirement: try again once the controller has removed it", name, gate)
	case record == nil:
		outcome, err = fmt.Sprintf("gate %s is opened in advance", gate), checkGate(ctx, api, tenure.Spec.Pool, gate)
	case record.State == v1alpha1.GateAwaited:
		outcome = fmt.Sprintf("gate %s is opened", gate)
	default:
		return fmt.Sprintf("gate %s is behind it already: %s", gate, record.Why), nil
	}
	if err != nil {
		return "", err
	}
	return outcome, annotate(ctx, api, node, v1alpha1.AnnotationGatePrefix+gate, new(v1alpha1.GateOpen))
}

func checkGate(ctx context.Context, api client.Client, poolName, name string) error {
	var pool v1alpha1.TenurePool
	if err := api.Get(ctx, client.ObjectKey{Name: poolName}, &pool); err != nil {
		return err
	}
	var names []string
	for _, gate := range pool.Spec.Gates {
		names = append(names, gate.Name)
	}
	switch {
	case len(names) == 0:
		return badinput.Errorf("pool %s has no gates: list them in its spec.gates", poolName)
	case !slices.Contains(names, name):
		return badinput.Errorf("pool %s has no gate %q: %s", poolName, name, textfile.Suggest(name, names))
	default:
		return nil
	}
}
