package release

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/engine/lifecycle"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/providers"
)

const notNeeded = "tenure release found that it was not needed"

var errHasPods = errors.New("it runs pods")

// ending reports whether an earlier run began to end this surge.
func ending(tenure *v1alpha1.Tenure) bool {
	return tenure != nil && tenure.Status.Phase == v1alpha1.Terminating && tenure.Status.Why == notNeeded
}

// replacedBy returns the Tenure that a surge was launched to replace, and nil
// for what is no surge. The replacement of a node that is broken, or as good as gone, is needed.
func (r *Release) replacedBy(tenure *v1alpha1.Tenure) *v1alpha1.Tenure {
	launch := tenure.Status.Launch
	if launch == nil || launch.Refill {
		return nil
	}
	old := r.View.Tenure(launch.Replaces)
	if old == nil {
		return nil
	}
	status, node := old.Status, r.View.NodeOf(old.Status.ProviderID)
	if node == nil || !node.Ready() || node.Deleting || status.Phase == v1alpha1.Terminating || status.Phase == v1alpha1.Retired ||
		status.Reason == v1alpha1.Unhealthy || status.Reason == v1alpha1.Interrupted {
		return nil
	}
	return old
}

// settleInstance ends a surge, and lists any other instance that was Tenure's to end.
func (r *Release) settleInstance(ctx context.Context, tenure *v1alpha1.Tenure) {
	status := tenure.Status
	if status.Launch == nil && status.Phase != v1alpha1.Terminating {
		return
	}
	old, provider := r.replacedBy(tenure), r.World.Providers[status.Provider]
	instance := Instance{ProviderID: status.ProviderID, Node: status.NodeName, Pool: tenure.Spec.Pool}
	fail := func(err error) {
		r.fail(fmt.Errorf("%s, of pool %s: %w", cmp.Or(instance.Node, instance.ProviderID, "launch "+tenure.Name), instance.Pool, err), tenure, old)
	}
	if provider == nil {
		fail(fmt.Errorf("provider %q is not known: give the --config that the controller had", status.Provider))
		return
	}
	var err error
	if instance.ProviderID, err = r.instanceOf(ctx, provider, tenure); err != nil {
		fail(err)
		return
	}
	if instance.ProviderID == "" {
		return
	}
	if old != nil || ending(tenure) {
		switch err := r.endSurge(ctx, provider, tenure, instance.ProviderID); {
		case err == nil:
			r.list(&r.result.Terminated, instance)
			return
		case !errors.Is(err, errHasPods):
			fail(err)
			return
		case provider.Capabilities().Refills:
			fail(fmt.Errorf("it was added to its group to replace %s, but %w: run kubectl drain, then tenure release again", old.Status.NodeName, err))
			return
		}
	}
	// What cannot launch by itself launches through something, such as a group, that goes on managing the instance.
	if provider.Capabilities().Launch {
		r.list(&r.result.Unmanaged, instance)
	}
}

// instanceOf returns a Tenure's provider ID, or none if its launch came to nothing.
func (r *Release) instanceOf(ctx context.Context, provider providers.Provider, tenure *v1alpha1.Tenure) (string, error) {
	if status := tenure.Status; status.ProviderID != "" || status.Launch == nil || status.Launch.Refill {
		return status.ProviderID, nil
	}
	switch found, err := provider.Find(ctx, lifecycle.LaunchRequestOf(r.View, tenure)); {
	case errors.Is(err, providers.ErrNotFound), errors.Is(err, providers.ErrNoCapacity):
		return "", nil
	case err == nil && found.ID == "":
		return "", errors.New("its instance is still to come: run tenure release again in a minute")
	default:
		return found.ID, err
	}
}

// endSurge terminates an instance, unless pods depend on it.
func (r *Release) endSurge(ctx context.Context, provider providers.Provider, tenure *v1alpha1.Tenure, providerID string) error {
	node := r.View.NodeOf(providerID)
	if node != nil && !ending(tenure) {
		if err := r.closeIfEmpty(ctx, node); err != nil {
			return err
		}
	}
	// As in the controller, the intent is stored first: from here on, whoever comes next finishes the job.
	err := r.withLatest(ctx, tenure, func(latest *v1alpha1.Tenure) error {
		status := &latest.Status
		status.Phase, status.ProviderID, status.Why = v1alpha1.Terminating, providerID, notNeeded
		status.Retirement.Shrink = true
		_, err := r.World.Cluster.SaveTenure(ctx, latest)
		return err
	})
	if err == nil {
		err = provider.Terminate(ctx, providers.TerminateRequest{Pool: r.poolOf(tenure), Node: r.nodeOf(providerID), Shrink: true})
	}
	if err != nil || node == nil {
		return err
	}
	if err := r.awaitGone(ctx, provider, tenure, providerID); err != nil {
		return err
	}
	return client.IgnoreNotFound(r.World.Cluster.DeleteNode(ctx, node.Name, node.UID))
}

// closeIfEmpty leaves the node tainted if it runs no pods, and otherwise as it was.
func (r *Release) closeIfEmpty(ctx context.Context, node *view.Node) error {
	mark := func(ctx context.Context, marks view.Marks) error {
		_, err := r.World.Cluster.EditNode(ctx, node.Name, node.UID, marks.ApplyTo)
		return client.IgnoreNotFound(err)
	}
	err := mark(ctx, view.Marks{Retiring: true})
	if err == nil {
		err = r.checkEmpty(ctx, node.Name)
	}
	if err == nil {
		return nil
	}
	lastCall, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	return cmp.Or(mark(lastCall, view.Marks{}), err)
}

func (r *Release) checkEmpty(ctx context.Context, node string) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(r.Settle):
	}
	pods, err := r.World.Cluster.ReadPods(ctx, node)
	if err == nil && slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return view.NewPod(&pod).Workload() }) {
		return errHasPods
	}
	return err
}

// awaitGone keeps the promise that no Node is deleted before its instance is gone.
func (r *Release) awaitGone(ctx context.Context, provider providers.Provider, tenure *v1alpha1.Tenure, providerID string) error {
	err := wait.PollUntilContextCancel(ctx, r.Poll, true, func(ctx context.Context) (bool, error) {
		instances, err := provider.Instances(ctx, r.poolOf(tenure), []providers.Node{r.nodeOf(providerID)})
		if errors.Is(err, providers.ErrThrottled) {
			return false, nil
		}
		return slices.ContainsFunc(instances, func(i providers.Instance) bool { return i.ID == providerID && i.State == providers.Gone }), err
	})
	if err != nil {
		return fmt.Errorf("it was told to terminate, but is not known to be gone (%w): run tenure release again", err)
	}
	return nil
}
