package doctor

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/pflag"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenure-project/tenure/internal/checkup"
	"github.com/tenure-project/tenure/internal/rights"
)

// Controller is how the installed controller is set up.
type Controller struct {
	Account rights.Account
	// These are its flags and its AWS_REGION, where set.
	ClusterName, Queue, Region   string
	Rebalance                    bool
	leaseNamespace, jobNamespace string
	noLease                      bool
}

// findController looks for a Deployment with the chart's label that runs `tenure run`.
func findController(ctx context.Context, api client.Reader) (Controller, checkup.Check) {
	const name = "controller"
	var list appsv1.DeploymentList
	if err := api.List(ctx, &list, client.MatchingLabels{"app.kubernetes.io/name": "tenure"}); err != nil {
		return Controller{}, failure(name, err)
	}
	for _, deployment := range list.Items {
		pod := deployment.Spec.Template.Spec
		at := slices.IndexFunc(pod.Containers, func(c corev1.Container) bool { return slices.Contains(slices.Concat(c.Command, c.Args), "run") })
		if at < 0 {
			continue
		}
		controller := settingsOf(pod.Containers[at])
		controller.Account = rights.Account{Namespace: deployment.Namespace, Name: cmp.Or(pod.ServiceAccountName, "default")}
		detail := fmt.Sprintf("Deployment %s/%s has %d of %d pods ready", deployment.Namespace, deployment.Name, deployment.Status.ReadyReplicas, deployment.Status.Replicas)
		if deployment.Status.ReadyReplicas == 0 {
			return controller, checkup.Fail(name, detail, fmt.Sprintf("find the cause with: kubectl describe pods -n %s -l app.kubernetes.io/name=tenure", deployment.Namespace))
		}
		return controller, checkup.Pass(name, detail)
	}
	return Controller{}, checkup.Warn(name, "no Deployment with the label app.kubernetes.io/name=tenure runs it",
		"install the chart. If it runs in another way, give its --service-account, --cluster-name and --interruption-queue")
}

func settingsOf(container corev1.Container) (c Controller) {
	flags := pflag.NewFlagSet("run", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	flags.StringVar(&c.ClusterName, "cluster-name", "", "")
	flags.StringVar(&c.Queue, "interruption-queue", "", "")
	flags.BoolVar(&c.Rebalance, "rebalance", false, "")
	flags.StringVar(&c.leaseNamespace, "leader-elect-namespace", "", "")
	flags.StringVar(&c.jobNamespace, "namespace", "", "")
	elect := flags.Bool("leader-elect", true, "")
	_ = flags.Parse(slices.Concat(container.Command, container.Args)) // With a bad flag no pod is ready, which is reported.
	c.noLease = !*elect
	for _, variable := range container.Env {
		if variable.Name == "AWS_REGION" {
			c.Region = variable.Value
		}
	}
	return c
}
