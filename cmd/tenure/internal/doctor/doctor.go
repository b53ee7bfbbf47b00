// Package doctor checks that a cluster, its AWS account and its pools are set up for Tenure. It changes nothing.
package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/tenure-project/tenure/core"
	"github.com/tenure-project/tenure/internal/checkup"
	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/ec2"
)

// sideBySide is how many pools or rights are checked at once.
const sideBySide = 8

// Report is the result of `tenure doctor`.
type Report struct {
	Checks []checkup.Check `json:"checks"`
}

// Count is how many checks have the result.
func (r Report) Count(result checkup.Result) (count int) {
	for _, check := range r.Checks {
		if check.Result == result {
			count++
		}
	}
	return count
}

func (r *Report) add(subject string, checks []checkup.Check) {
	for _, check := range checks {
		check.Subject = subject
		r.Checks = append(r.Checks, check)
	}
}

// Options are what Run works with.
type Options struct {
	// Providers are by the names that pools give them, and include ec2.
	Providers map[string]providers.Provider
	// FromFiles means that the pools are not the cluster's, so the controller has said nothing of them.
	FromFiles bool
	// OnEKS means that the EKS cluster's name is known, so that karpenter pools use AWS too.
	OnEKS bool
}

// Run makes the checks that are left after Examine.
func Run(ctx context.Context, cluster *Cluster, setup *core.Setup, options Options) Report {
	pools := setup.Pools(options.Providers)
	d := &poolDoctor{Options: options, hasCluster: cluster.api != nil, aws: ec2.NewDoctor(options.Providers["ec2"], cluster.mapRoles())}

	// A server that hangs must not use up the time of the other checks.
	var rights, account, queue []checkup.Check
	var checking sync.WaitGroup
	checking.Go(func() { rights = cluster.checkRights(ctx, pools) })
	if slices.ContainsFunc(pools, d.usesAWS) {
		if account, d.hasAWS = d.aws.Account(ctx, cluster.server()); d.hasAWS {
			checking.Go(func() { queue = d.aws.Queue(ctx) })
		}
	}
	ofPools := make([][]checkup.Check, len(pools))
	var each errgroup.Group
	each.SetLimit(sideBySide)
	for i, pool := range pools {
		each.Go(func() error {
			ofPools[i] = d.check(ctx, pool)
			return nil
		})
	}
	_ = each.Wait() // None returns an error.
	checking.Wait()

	var report Report
	report.add("cluster", slices.Concat(cluster.checks, rights))
	if len(pools) == 0 && cluster.installed && report.Count(checkup.Failed) == 0 {
		report.add("cluster", []checkup.Check{checkup.Warn("pools", "there is none, so Tenure holds no node", "apply one; tenure init writes a first set")})
	}
	report.add("aws", slices.Concat(account, queue))
	for i, pool := range pools {
		report.add("pool/"+pool.Name, ofPools[i])
	}
	return report
}

// some names the first few of several things, and counts the rest.
func some(names []string) string {
	const most = 3
	if len(names) > most {
		return fmt.Sprintf("%s, and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
