package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenure-project/tenure/core"
	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/internal/checkup"
	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/ec2"
)

const providerCheck = "provider"

type poolDoctor struct {
	Options
	aws *ec2.Doctor
	// hasCluster and hasAWS mean that each can be asked.
	hasCluster, hasAWS bool
}

func (d *poolDoctor) usesAWS(pool core.PoolSetup) bool {
	return pool.Spec.Provider == "ec2" || pool.Spec.Provider == "autoscaling" || pool.Spec.Provider == "karpenter" && d.OnEKS
}

func (d *poolDoctor) check(ctx context.Context, pool core.PoolSetup) []checkup.Check {
	if d.FromFiles {
		return d.examine(ctx, pool)
	}
	return append(d.examine(ctx, pool), reported(pool.TenurePool)...)
}

func (d *poolDoctor) examine(ctx context.Context, pool core.PoolSetup) []checkup.Check {
	provider := d.Providers[pool.Spec.Provider]
	switch {
	case provider == nil && !d.FromFiles:
		return []checkup.Check{checkup.Warn("spec", fmt.Sprintf("it was not checked, since provider %q is not built in", pool.Spec.Provider), "give --config, with the controller's tenure.yaml")}
	case pool.Fault != nil:
		return eachLine("spec", checkup.Failed, pool.Fault.Error(), "correct the pool")
	}
	checks := []checkup.Check{checkup.Pass("spec", "valid for provider "+pool.Spec.Provider)}
	switch {
	case d.usesAWS(pool) && !d.hasAWS:
		return append(checks, checkup.Skip(providerCheck, "AWS cannot be asked"))
	case !d.hasCluster && (pool.Spec.Provider == "karpenter" || pool.Spec.Provider == "sim"):
		return append(checks, checkup.Skip(providerCheck, "it needs the cluster"))
	}

	description, err := provider.Describe(ctx, pool.ForProvider, pool.Nodes)
	var launchable []providers.Offering
	var whyNone string
	if err == nil && pool.Spec.Launch != nil {
		launchable, whyNone = pool.Launchable(description.Offerings)
	}
	if pool.Spec.Provider == "ec2" {
		checks = append(checks, d.aws.Pool(ctx, pool.ForProvider, architecturesOf(pool.Spec.Launch), launchable)...)
	}
	if err == nil {
		return append(checks, described(pool, description.Warnings, len(launchable), whyNone)...)
	}
	failed := checkup.FromError(providerCheck, err, "check that the provider can be reached from here, and try again")
	if d.usesAWS(pool) {
		failed = d.aws.Failure(providerCheck, err)
	}
	if slices.ContainsFunc(checks, func(c checkup.Check) bool { return c.Detail == failed.Detail }) {
		return checks
	}
	return append(checks, failed)
}

// architecturesOf lists those that the requirements ask for by name.
func architecturesOf(launch *v1alpha1.LaunchSpec) (names []string) {
	if launch == nil {
		return nil
	}
	for _, requirement := range launch.Requirements {
		if requirement.Key == corev1.LabelArchStable && requirement.Operator == corev1.NodeSelectorOpIn {
			names = append(names, requirement.Values...)
		}
	}
	return names
}

func described(pool core.PoolSetup, warnings []string, launchable int, whyNone string) []checkup.Check {
	check := checkup.Pass(providerCheck, fmt.Sprintf("nodes: %d", len(pool.Nodes)))
	switch {
	case pool.Spec.Launch == nil:
	case launchable == 0:
		check = checkup.FromMessage(providerCheck, checkup.Failed, whyNone, "")
	default:
		check.Detail += fmt.Sprintf("; offerings that meet the requirements: %d", launchable)
	}
	checks := []checkup.Check{check}
	for _, warning := range warnings {
		checks = append(checks, checkup.FromMessage(providerCheck, checkup.Warning, warning, ""))
	}
	return checks
}

// reported shows the pool's conditions. Only they tell what the controller's own credentials allow.
func reported(pool *v1alpha1.TenurePool) []checkup.Check {
	const name, readTheLog = "controller says", "read the controller's log"
	ready := meta.FindStatusCondition(pool.Status.Conditions, v1alpha1.ConditionReady)
	if ready == nil || ready.ObservedGeneration < pool.Generation {
		return []checkup.Check{checkup.Warn(name, "nothing yet of the pool as it is now", "check that the controller is running")}
	}
	checks := []checkup.Check{checkup.Pass(name, "Ready")}
	if pool.Spec.Launch != nil && pool.Spec.Enforcement == v1alpha1.Observe {
		checks[0].Detail = "Ready. In Observe it does not try its right to launch"
	}
	if ready.Status != metav1.ConditionTrue {
		checks = eachLine(name, checkup.Failed, ready.Message, readTheLog)
	}
	if warning := meta.FindStatusCondition(pool.Status.Conditions, v1alpha1.ConditionWarning); warning != nil && warning.Status == metav1.ConditionTrue {
		checks = append(checks, eachLine(name, checkup.Warning, warning.Message, "")...)
	}
	return checks
}

func eachLine(name string, result checkup.Result, messages, fallback string) (checks []checkup.Check) {
	for message := range strings.SplitSeq(messages, "\n") {
		checks = append(checks, checkup.FromMessage(name, result, message, fallback))
	}
	return checks
}
