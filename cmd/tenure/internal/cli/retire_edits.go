package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenure-project/tenure/core"
	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/internal/badinput"
)

// This file makes the edits of `tenure retire`.

// patchesAtOnce gets a roll annotated before its first drain, which would take a node that is not annotated yet for room.
const patchesAtOnce = 16

// forEach goes on after a failure, since half a roll, or half a cancel, is worse than all but one node of it.
func forEach(count int, do func(i int) error) []error {
	var group errgroup.Group
	group.SetLimit(patchesAtOnce)
	faults := make([]error, count)
	for i := range count {
		group.Go(func() error {
			faults[i] = do(i)
			return nil
		})
	}
	_ = group.Wait() // Each fault is in faults.
	return slices.DeleteFunc(faults, func(err error) bool { return err == nil })
}

// sign adds the user's name, for the history. A request goes ahead without it.
func (r *retireCommand) sign() {
	if api, err := r.globals.client(); err == nil {
		r.request.User, _, _ = whoAndWhen(r.cmd.Context(), api)
	}
}

func (r *retireCommand) annotateAll(nodes []core.RollNode) error {
	api, err := r.globals.client()
	if err != nil {
		return err
	}
	faults := forEach(len(nodes), func(i int) error {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: nodes[i].Name, UID: nodes[i].UID}}
		if err := client.IgnoreNotFound(patchAnnotations(r.cmd.Context(), api, node, nodes[i].Patch)); err != nil {
			return fmt.Errorf("node %s: %w", nodes[i].Name, err)
		}
		return nil
	})
	if len(faults) == 0 {
		return nil
	}
	shown, _ := capped(faults, rowLimit(r.all))
	return fmt.Errorf("%d of %s did not get the request, and the others did:\n%w", len(faults), count(len(nodes), "node"), errors.Join(shown...))
}

func (r *retireCommand) requestOne() error {
	api, err := r.globals.client()
	if err != nil {
		return err
	}
	ctx := r.cmd.Context()
	node, err := getNode(ctx, api, r.selection.Names[0])
	if err != nil {
		return err
	}
	tenure, err := tenureOf(ctx, api, node)
	if r.sign(); err == nil {
		err = patchAnnotations(ctx, api, node, r.request.Patch(node.Annotations, ""))
	}
	if err != nil {
		return fmt.Errorf("node %s: %w", node.Name, err)
	}
	if tenure == nil {
		warn(r.cmd, "no controller holds this node now; the request stands until one does, or until tenure retire --cancel")
	}
	if tenure != nil && tenure.Status.Phase == v1alpha1.Kept {
		warn(r.cmd, "it is out of service already, and its instance is being kept: --keep 0 ends that now")
	}
	p := newPage(r.cmd.OutOrStdout())
	p.linef("node %[1]s: %[2]s retirement requested%[3]s; tenure explain %[1]s shows how it goes",
		node.Name, r.request.Mode, prefixed(", still by ", node.Annotations[v1alpha1.AnnotationRetireBy]))
	return p.err
}

func getNode(ctx context.Context, api client.Client, name string) (*corev1.Node, error) {
	node := &corev1.Node{}
	err := api.Get(ctx, client.ObjectKey{Name: name}, node)
	if apierrors.IsNotFound(err) {
		return nil, badinput.Errorf("there is no node %q: kubectl get nodes lists them", name)
	}
	return node, err
}

// tenureOf returns the node's Tenure, one with a retirement under way if there is a choice, or nil.
func tenureOf(ctx context.Context, api client.Client, node *corev1.Node) (*v1alpha1.Tenure, error) {
	var tenures v1alpha1.TenureList
	if err := api.List(ctx, &tenures, client.MatchingFields{"status.nodeName": node.Name}); err != nil {
		return nil, explainNoCRDs(err)
	}
	var found *v1alpha1.Tenure
	for _, tenure := range tenures.Items {
		if tenure.Status.ProviderID == node.Spec.ProviderID && tenure.Status.Phase != v1alpha1.Retired && (found == nil || underway(&tenure)) {
			found = &tenure
		}
	}
	return found, nil
}

func underway(tenure *v1alpha1.Tenure) bool {
	return tenure != nil && tenure.Status.Phase.Underway()
}

func (r *retireCommand) cancelAll() error {
	api, err := r.globals.client()
	if err != nil {
		return err
	}
	ctx, names, p := r.cmd.Context(), r.selection.Names, newPage(r.cmd.OutOrStdout())
	c := cancellation{api: api, anyReason: len(names) > 0}
	if r.dryRun {
		c.api = client.NewDryRunClient(api)
		p.say("Nothing is changed. Without --dry-run:")
	}
	if !c.anyReason {
		if names, err = r.requestedNodes(); err != nil {
			return err
		} else if len(names) == 0 {
			p.linef("no selected node has a request; to stop what is under way for other reasons, name the node, or use tenure pause")
		}
	}
	outcomes := make([]string, len(names))
	faults := forEach(len(names), func(i int) error {
		node, err := getNode(ctx, api, names[i])
		if err != nil {
			return err
		}
		if outcomes[i], err = c.cancel(ctx, node); err != nil {
			outcomes[i] = ""
			return fmt.Errorf("node %s: %w", names[i], err)
		}
		return nil
	})
	for i, outcome := range outcomes {
		if outcome != "" {
			p.linef("node %s: %s", names[i], outcome)
		}
	}
	return errors.Join(append(faults, p.err)...)
}

// requestedNodes names the selected nodes that have a request.
func (r *retireCommand) requestedNodes() (names []string, err error) {
	config, err := r.globals.restConfig()
	if err != nil {
		return nil, err
	}
	nodes, err := core.Select(r.cmd.Context(), config, r.selection)
	for _, node := range nodes {
		if len(core.Withdrawal(node.Annotations)) > 0 {
			names = append(names, node.Name)
		}
	}
	return names, err
}

type cancellation struct {
	api client.Client
	// anyReason is set for nodes that were named. The cancel of a whole roll must not call off the repairs among its nodes.
	anyReason bool
}

func (c cancellation) cancel(ctx context.Context, node *corev1.Node) (outcome string, err error) {
	if node.DeletionTimestamp != nil {
		return "", errors.New("too late to cancel: the Node has been deleted, and that cannot be undone")
	}
	// The request goes first, or the controller would start again what it has just called off.
	withdrawal := core.Withdrawal(node.Annotations)
	if len(withdrawal) > 0 {
		if err := patchAnnotations(ctx, c.api, node, withdrawal); err != nil {
			return "", err
		}
	}
	err = retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		tenure, err := tenureOf(ctx, c.api, node)
		switch {
		case err != nil:
			return err
		case !underway(tenure) && len(withdrawal) > 0:
			outcome = "request withdrawn"
		case !underway(tenure):
			outcome = "no retirement is requested or under way; to prevent one, annotate the node " + v1alpha1.AnnotationDoNotDisrupt + "=true"
		case !c.anyReason && tenure.Status.Reason != v1alpha1.Requested:
			outcome = fmt.Sprintf("request withdrawn; it is still %s, as %s", tenure.Status.Phase, tenure.Status.Reason)
		case tenure.Status.Phase == v1alpha1.Terminating:
			return errors.New("too late to cancel: its instance is being terminated")
		case tenure.Status.Phase == v1alpha1.Rebooting:
			return errors.New("too late to cancel: it is being rebooted")
		case tenure.Status.Reason == v1alpha1.Interrupted:
			return errors.New("cannot cancel: its provider is taking the instance away")
		case tenure.Status.Reason == v1alpha1.Requested:
			if outcome = "retirement cancelled"; core.RequestLost(node.CreationTimestamp.Time, &tenure.Status) {
				return c.cancelOnTenure(ctx, tenure)
			}
		default:
			outcome = fmt.Sprintf("retirement cancelled for an hour; it is still %s, and %s", tenure.Status.Reason, wayToKeep(tenure.Status))
			return c.cancelOnTenure(ctx, tenure)
		}
		return nil
	})
	return outcome, err
}

func (c cancellation) cancelOnTenure(ctx context.Context, tenure *v1alpha1.Tenure) error {
	before := tenure.DeepCopy()
	tenure.Spec.Cancel = true
	return c.api.Patch(ctx, tenure, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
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
