package doctor

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/tenure-project/tenure/core"
	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/deploy"
	"github.com/tenure-project/tenure/internal/checkup"
	"github.com/tenure-project/tenure/internal/manifest"
	"github.com/tenure-project/tenure/internal/rights"
)

// optional has the rights that the controller can do without, and what it does then.
var optional = []struct {
	rights.Right
	loss string
}{
	{rights.Steering, "pending pods are not steered to their nodes"},
	{rights.Restarts, "one-replica Deployments are evicted"},
}

// checkRights asks the API server for each right of deploy/rbac.yaml that the pools need.
func (c *Cluster) checkRights(ctx context.Context, pools []core.PoolSetup) []checkup.Check {
	const name = "rights"
	account := c.Controller.Account
	switch {
	case c.api == nil || !c.installed && account.Name == "":
		return nil
	case account.Name == "":
		return []checkup.Check{checkup.Skip(name, "the controller's service account is not known")}
	}
	needed, err := c.Controller.neededRights(pools)
	if err != nil {
		return []checkup.Check{failure(name, err)}
	}
	missing := make([][]string, len(needed))
	var asking errgroup.Group
	asking.SetLimit(sideBySide)
	for i, right := range needed {
		asking.Go(func() (err error) {
			missing[i], err = account.Missing(ctx, c.api, right)
			return err
		})
	}
	if err := asking.Wait(); err != nil {
		return []checkup.Check{failure(name, err)}
	}

	// There is a line for each remedy.
	var remedies []rights.Right
	lacks := map[string][]string{}
	for i, right := range needed {
		if len(missing[i]) == 0 {
			continue
		}
		if lacks[right.Value] == nil {
			remedies = append(remedies, right)
		}
		lacks[right.Value] = append(lacks[right.Value], strings.Join(missing[i], " or ")+" "+right.Resource)
	}
	var checks []checkup.Check
	for _, right := range remedies {
		check := checkup.Fail(name, fmt.Sprintf("service account %s may not %s", account, some(lacks[right.Value])), right.Remedy())
		for _, o := range optional {
			if o.Value == right.Value {
				check.Result, check.Detail = checkup.Warning, check.Detail+", so "+o.loss
			}
		}
		checks = append(checks, check)
	}
	if checks == nil {
		return []checkup.Check{checkup.Pass(name, fmt.Sprintf("service account %s has all that these pools need", account))}
	}
	return checks
}

func (c Controller) neededRights(pools []core.PoolSetup) (needed []rights.Right, err error) {
	// wanted is by the chart's value.
	wanted := map[string]bool{"create": true, rights.Restarts.Value: true}
	for _, pool := range pools {
		wanted["karpenter"] = wanted["karpenter"] || pool.Spec.Provider == "karpenter"
		wanted[rights.Steering.Value] = wanted[rights.Steering.Value] || pool.Spec.Launch != nil
		wanted["gateJobs"] = wanted["gateJobs"] || slices.ContainsFunc(pool.Spec.Gates, func(gate v1alpha1.Gate) bool { return gate.CronJob != "" })
	}
	err = manifest.Walk([]string{"-"}, bytes.NewReader(deploy.RBAC), func(object manifest.Object) error {
		var role rbacv1.Role
		if object.Group() != rbacv1.GroupName || c.noLease && object.Name == "tenure-leader-election" {
			return nil
		}
		if err := json.Unmarshal(object.JSON, &role); err != nil {
			return err
		}
		for _, rule := range role.Rules {
			for _, resource := range rule.Resources {
				if right := c.rightOf(role.Name, rule, resource); wanted[right.Value] {
					needed = append(needed, right)
				}
			}
		}
		return nil
	})
	return needed, err
}

// rightOf takes a rule of deploy/rbac.yaml, each of which has one group and at most one name.
func (c Controller) rightOf(role string, rule rbacv1.PolicyRule, resource string) rights.Right {
	for _, o := range optional {
		if strings.EqualFold(o.Resource, resource) && slices.Equal(o.Verbs, rule.Verbs) {
			return o.Right
		}
	}
	right := rights.Right{Group: rule.APIGroups[0], Resource: resource, Verbs: rule.Verbs, Name: cmp.Or(rule.ResourceNames...), Value: "create"}
	switch {
	case right.Group == "karpenter.sh":
		right.Value = "karpenter"
	case role == "tenure-gate-jobs":
		right.Value, right.Namespace = "gateJobs", cmp.Or(c.jobNamespace, c.leaseNamespace, c.Account.Namespace)
	case role == "tenure-leader-election":
		right.Namespace = cmp.Or(c.leaseNamespace, c.Account.Namespace)
	}
	return right
}
