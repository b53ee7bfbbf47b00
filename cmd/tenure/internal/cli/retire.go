package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/internal/badinput"
)

func newRetireCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "retire NODE",
		Short: "Ask for a node's retirement, or call one off",
		Long: `Ask the controller to retire a node, by setting its annotation ` + v1alpha1.AnnotationRetire + `.

  Graceful   waits for the budget and for every pod that blocks, and has no deadline
  Eventual   waits for the budget, then gives the pods the pool's grace period
  Forceful   waits for nothing, and ends the node a grace period from now

--cancel calls off a retirement, whatever its reason, until the instance is told to terminate.`,
		Example: `  tenure retire ip-10-0-1-7
  tenure retire ip-10-0-1-7 --mode Eventual
  tenure retire ip-10-0-1-7 --cancel`,
		Args: exactlyOne("a node's name"),
	}
	mode := addChoiceFlag(cmd, "mode", "", "how much to wait for", string(v1alpha1.Graceful), string(v1alpha1.Eventual), string(v1alpha1.Forceful))
	cancel := cmd.Flags().Bool("cancel", false, "call the retirement off")
	cmd.MarkFlagsMutuallyExclusive("mode", "cancel")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		api, err := g.client()
		if err != nil {
			return err
		}
		r := retirement{cmd: cmd, api: api, node: &corev1.Node{}}
		err = api.Get(cmd.Context(), client.ObjectKey{Name: nodeName(args[0])}, r.node)
		if apierrors.IsNotFound(err) {
			return badinput.Errorf("there is no node %q: kubectl get nodes lists them", nodeName(args[0]))
		} else if err != nil {
			return err
		}
		var outcome string
		if *cancel {
			outcome, err = r.cancel(cmd.Context())
		} else {
			outcome, err = r.request(cmd.Context(), v1alpha1.Mode(*mode))
		}
		if err != nil {
			return fmt.Errorf("node %s: %w", r.node.Name, err)
		}
		p := newPage(cmd.OutOrStdout())
		p.linef("node %s: %s", r.node.Name, outcome)
		return p.err
	}
	return cmd
}

type retirement struct {
	cmd  *cobra.Command
	api  client.Client
	node *corev1.Node
}

// tenure returns the node's Tenure, one with a retirement under way if there is a choice, or nil.
func (r retirement) tenure(ctx context.Context) (*v1alpha1.Tenure, error) {
	var tenures v1alpha1.TenureList
	if err := r.api.List(ctx, &tenures, client.MatchingFields{"status.nodeName": r.node.Name}); err != nil {
		return nil, explainNoCRDs(err)
	}
	var found *v1alpha1.Tenure
	for _, tenure := range tenures.Items {
		if tenure.Status.ProviderID == r.node.Spec.ProviderID && tenure.Status.Phase != v1alpha1.Retired && (found == nil || underway(&tenure)) {
			found = &tenure
		}
	}
	return found, nil
}

func underway(tenure *v1alpha1.Tenure) bool {
	return tenure != nil && tenure.Status.Phase.Underway()
}

func (r retirement) request(ctx context.Context, mode v1alpha1.Mode) (string, error) {
	tenure, err := r.tenure(ctx)
	if err != nil {
		return "", err
	}
	if err := annotate(ctx, r.api, r.node, v1alpha1.AnnotationRetire, new(string(mode))); err != nil {
		return "", err
	}
	if tenure == nil {
		warn(r.cmd, "no controller holds this node now; the request stands until one does, or until tenure retire --cancel")
	}
	return fmt.Sprintf("%s retirement requested; tenure explain %s shows how it goes", mode, r.node.Name), nil
}

func (r retirement) cancel(ctx context.Context) (outcome string, err error) {
	_, requested := r.node.Annotations[v1alpha1.AnnotationRetire]
	if r.node.DeletionTimestamp != nil {
		return "", errors.New("too late to cancel: the Node has been deleted, and that cannot be undone")
	}
	// The request goes first, or the controller would start again what it has just called off.
	if requested {
		if err := annotate(ctx, r.api, r.node, v1alpha1.AnnotationRetire, nil); err != nil {
			return "", err
		}
	}
	err = retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		tenure, err := r.tenure(ctx)
		switch {
		case err != nil:
			return err
		case !underway(tenure) && requested:
			outcome = "request withdrawn"
		case !underway(tenure):
			outcome = "no retirement is requested or under way; to prevent one, annotate the node " + v1alpha1.AnnotationDoNotDisrupt + "=true"
		case tenure.Status.Phase == v1alpha1.Terminating:
			return errors.New("too late to cancel: its instance is being terminated")
		case tenure.Status.Phase == v1alpha1.Rebooting:
			return errors.New("too late to cancel: it is being rebooted")
		case tenure.Status.Reason == v1alpha1.Interrupted:
			return errors.New("cannot cancel: its provider is taking the instance away")
		case tenure.Status.Reason == v1alpha1.Requested:
			outcome = "retirement cancelled"
		default:
			outcome = fmt.Sprintf("retirement cancelled for an hour; it is still %s, and %s", tenure.Status.Reason, wayToKeep(tenure.Status))
			before := tenure.DeepCopy()
			tenure.Spec.Cancel = true
			return r.api.Patch(ctx, tenure, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
		}
		return nil
	})
	return outcome, err
}

func wayToKeep(status v1alpha1.TenureStatus) string {
	switch {
	case status.Mode == v1alpha1.Forceful:
		return "only a change of policy, or tenure pause, keeps it longer"
	case status.Reason == v1alpha1.Unhealthy:
		return "the annotation " + v1alpha1.AnnotationDoNotRepair + "=true keeps it longer"
	default:
		return "the annotation " + v1alpha1.AnnotationDoNotDisrupt + "=true keeps it longer"
	}
}
