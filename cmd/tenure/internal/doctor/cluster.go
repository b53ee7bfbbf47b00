package doctor

import (
	"context"
	"fmt"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenure-project/tenure/core"
	"github.com/tenure-project/tenure/internal/checkup"
)

// Cluster is what has been found out about the Kubernetes cluster.
type Cluster struct {
	// Controller is the zero value if none was found.
	Controller Controller

	// Config and api are nil if there is no cluster, or it does not answer.
	Config *rest.Config
	api    client.Client
	checks []checkup.Check
	// installed means that a CRD or the controller is there.
	installed bool
}

// NoCluster is for checking files with no kubeconfig.
func NoCluster() *Cluster {
	return &Cluster{checks: []checkup.Check{checkup.Warn("API server", "no cluster is configured, so only the files are checked", "give --kubeconfig, or set KUBECONFIG")}}
}

// Examine checks what is installed, and reads the nodes into setup, with the pools unless those are from files.
// It comes before the providers are built, since they take the controller's flags.
func Examine(ctx context.Context, config *rest.Config, api client.Client, setup *core.Setup, fromFiles bool) *Cluster {
	c := &Cluster{}
	who := &authenticationv1.SelfSubjectReview{}
	// The client's discovery takes no context.
	answered := make(chan error, 1)
	go func() { answered <- api.Create(ctx, who) }()
	var err error
	select {
	case err = <-answered:
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		c.add(checkup.FromError("API server", err, "check --kubeconfig and --context, and that you are logged in"))
		return c
	}
	c.api, c.Config = api, config
	c.add(checkup.Pass("API server", fmt.Sprintf("%s, as %s", config.Host, who.Status.UserInfo.Username)))

	crds, absent := checkCRDs(ctx, api)
	controller, found := findController(ctx, api)
	c.Controller, c.installed = controller, !absent || controller.Account.Name != ""
	switch {
	case c.installed:
		c.add(append(crds, found)...)
	case fromFiles:
		c.add(checkup.Warn("CRDs", "Tenure is not installed yet", "install the chart when these pools pass"))
	default:
		c.add(checkup.Fail("CRDs", "Tenure is not installed", "install the chart, or check pools before that with -f"))
	}
	if err := setup.ReadNodes(ctx, config); err != nil {
		c.add(failure("nodes", err))
	}
	if !fromFiles && !absent {
		if err := setup.ReadPools(ctx, config); err != nil {
			c.add(failure("pools", err))
		}
	}
	return c
}

func (c *Cluster) add(checks ...checkup.Check) { c.checks = append(c.checks, checks...) }

// failure explains an error from the API server.
func failure(name string, err error) checkup.Check {
	if apierrors.IsForbidden(err) {
		return checkup.Fail(name, "you may not check this: "+err.Error(), "use a kubeconfig that has this right")
	}
	return checkup.FromError(name, err, "check that the API server is well, and try again")
}

func (c *Cluster) server() string {
	if c.Config == nil {
		return ""
	}
	return c.Config.Host
}

// mapRoles is for ec2.NewDoctor.
func (c *Cluster) mapRoles() func(context.Context) (string, error) {
	if c.api == nil {
		return nil
	}
	return func(ctx context.Context) (string, error) {
		var auth corev1.ConfigMap
		err := c.api.Get(ctx, client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: "aws-auth"}, &auth)
		return auth.Data["mapRoles"], client.IgnoreNotFound(err)
	}
}
