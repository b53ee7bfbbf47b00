package ec2

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/tenure-project/tenure/internal/checkup"
	"github.com/tenure-project/tenure/internal/ec2config"
	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/internal/awsapi"
)

// globalWait is for STS and IAM, which a private network may not reach while it does reach EC2.
const globalWait = 15 * time.Second

// Doctor makes the checks of `tenure doctor` on AWS, with the caller's credentials. It changes nothing.
type Doctor struct {
	provider *provider
	// mapRoles reads that key of the ConfigMap aws-auth.
	mapRoles func(context.Context) (string, error)
}

// NewDoctor calls nothing. ec2 must come from New. mapRoles reads that key of the ConfigMap aws-auth, and is nil if there is no cluster to ask.
func NewDoctor(ec2 providers.Provider, mapRoles func(context.Context) (string, error)) *Doctor {
	return &Doctor{provider: ec2.(*provider), mapRoles: mapRoles}
}

// Failure explains an error from AWS. A denial is of the caller's credentials, so the controller's role is not at fault.
func (*Doctor) Failure(name string, err error) checkup.Check {
	check := checkup.FromError(name, err, "check that AWS can be reached from here, and try again")
	if awsapi.Denied(err) {
		check.Remedy = "use credentials that may make this call, such as those with the stack's ObservePolicyArn and DoctorPolicyArn"
	}
	return check
}

// Account says whose credentials these are, and checks that they find the cluster at the kubeconfig's server.
// usable is false if no other check on AWS could work.
func (d *Doctor) Account(ctx context.Context, server string) (checks []checkup.Check, usable bool) {
	clients, err := d.provider.session.Clients(ctx)
	if err != nil {
		return []checkup.Check{d.Failure("credentials", err)}, false
	}
	asking, cancel := context.WithTimeout(ctx, globalWait)
	defer cancel()
	caller, err := clients.STS.GetCallerIdentity(asking, &sts.GetCallerIdentityInput{})
	if err = awsapi.Explain(err); err != nil {
		checks = append(checks, d.Failure("credentials", err))
		if errors.Is(err, providers.ErrMisconfigured) || strings.HasPrefix(awsapi.Code(err), "ExpiredToken") {
			checks[0].Remedy = "log in to the cluster's account, or set AWS_PROFILE"
			return checks, false
		}
	} else {
		checks = append(checks, checkup.Pass("credentials",
			fmt.Sprintf("AWS is checked as %s in %s. The controller's own rights show only in what it reports", aws.ToString(caller.Arn), clients.Region)))
	}
	cluster, err := describeCluster(ctx, clients, d.provider.session.Cluster)
	if err != nil {
		return append(checks, d.Failure("EKS", err)), true
	}
	// Any other address may be a proxy's.
	if strings.HasSuffix(server, ".eks.amazonaws.com") && !strings.EqualFold(server, cluster.Endpoint) {
		return append(checks, checkup.Fail("EKS", fmt.Sprintf("cluster %s is not the kubeconfig's: it is at %s", cluster.Name, cluster.Endpoint),
			"check --cluster-name, AWS_REGION, AWS_PROFILE and --context")), true
	}
	return append(checks, checkup.Pass("EKS", fmt.Sprintf("cluster %s runs Kubernetes %s", cluster.Name, cluster.version))), true
}

// Pool checks each part of a valid ec2 pool's providerConfig, whatever is wrong with the others.
// architectures are those that its requirements name, and launchable the offerings that meet them.
func (d *Doctor) Pool(ctx context.Context, pool providers.Pool, architectures []string, launchable []providers.Offering) []checkup.Check {
	config, err := parseConfig(pool)
	if err != nil {
		return []checkup.Check{d.Failure("providerConfig", err)}
	}
	clients, err := d.provider.session.Clients(ctx)
	if err != nil {
		return []checkup.Check{d.Failure("providerConfig", err)}
	}
	// Account reports the error. Without the cluster, selectors are not kept to its VPC.
	cluster, _ := describeCluster(ctx, clients, d.provider.session.Cluster)
	found := &resolvedConfig{config: config}
	return slices.Concat(
		[]checkup.Check{d.subnets(ctx, clients, found, cluster.vpc), d.securityGroups(ctx, clients, found, cluster.vpc)},
		d.images(ctx, clients, config.Image, cluster.version, architectures),
		d.nodeRole(ctx, clients, config, cluster),
		d.spotRole(ctx, clients, launchable),
		d.dryRuns(ctx, pool, launchable))
}

// fewAddresses is about what one node of middling size takes for its pods.
const fewAddresses = 64

func (d *Doctor) subnets(ctx context.Context, clients *awsapi.Clients, found *resolvedConfig, vpc string) checkup.Check {
	const name = "subnets"
	if err := found.findSubnets(ctx, clients, vpc); err != nil {
		return d.Failure(name, err)
	}
	var zones, short []string
	for _, zone := range slices.Sorted(maps.Keys(found.zones)) {
		free, counted := 0, true
		for _, subnet := range found.zones[zone].subnets {
			free, counted = free+subnet.free, counted && !subnet.ipv6Only
		}
		if !counted {
			zones = append(zones, "IPv6 only in "+zone)
			continue
		}
		if zones = append(zones, fmt.Sprintf("%d in %s", free, zone)); free < fewAddresses {
			short = append(short, zone)
		}
	}
	check := checkup.Pass(name, fmt.Sprintf("%d found; free addresses: %s", len(found.subnets), strings.Join(zones, ", ")))
	if len(short) > 0 {
		check.Result, check.Remedy = checkup.Warning, fmt.Sprintf("add a subnet in %s to %s.subnets", strings.Join(short, " and "), ec2config.Path)
	}
	if len(found.fullZones()) == len(found.zones) {
		check.Result = checkup.Failed
	}
	return check
}

func (d *Doctor) securityGroups(ctx context.Context, clients *awsapi.Clients, found *resolvedConfig, vpc string) checkup.Check {
	const name = "security groups"
	if err := found.findSecurityGroups(ctx, clients, vpc); err != nil {
		return d.Failure(name, err)
	}
	return checkup.Pass(name, strings.Join(found.securityGroups, ", "))
}

func (d *Doctor) images(ctx context.Context, clients *awsapi.Clients, wanted ec2config.Image, version string, architectures []string) []checkup.Check {
	const name = "images"
	if wanted.Alias != "" && version == "" {
		return []checkup.Check{checkup.Skip(name, "an alias needs the version of the EKS cluster"), pinOf(wanted)}
	}
	images, err := findImages(ctx, clients, wanted, version)
	if err != nil {
		return []checkup.Check{d.Failure(name, err), pinOf(wanted)}
	}
	var has, lacks []string
	for _, arch := range [][2]string{{"amd64", archAMD64}, {"arm64", archARM64}} {
		if image, ok := images[platform{arch[1], variantStandard}]; ok {
			has = append(has, image.id+" for "+arch[0])
		} else if slices.Contains(architectures, arch[0]) {
			lacks = append(lacks, arch[0])
		}
	}
	check := checkup.Pass(name, strings.Join(has, ", "))
	if len(lacks) > 0 {
		check = checkup.Fail(name, fmt.Sprintf("none is for %s, which spec.launch.requirements name", strings.Join(lacks, " or ")),
			fmt.Sprintf("add such an image to %s.image, or take that architecture out of the requirements", ec2config.Path))
	}
	return []checkup.Check{check, pinOf(wanted)}
}

func pinOf(image ec2config.Image) checkup.Check {
	const name = "image pin"
	if _, release := image.Release(); release == ec2config.Latest {
		return checkup.Warn(name, image.Alias+" is not pinned, so each image that AWS releases replaces every node",
			"name a release in place of latest; docs/eks.md says how to find it")
	}
	for i, selector := range image.Selectors {
		if selector.ID == "" && (selector.Name == "" || strings.ContainsAny(selector.Name, "*?")) {
			return checkup.Warn(name, fmt.Sprintf("image.selectors[%d] is not pinned, so each new image that it finds replaces every node", i),
				"give an id or a whole name, unless images are tested before they can match")
		}
	}
	return checkup.Pass(name, "pinned")
}

func (d *Doctor) dryRuns(ctx context.Context, pool providers.Pool, launchable []providers.Offering) (checks []checkup.Check) {
	const name = "dry run"
	choice, ok := sampleOf(launchable, nil)
	if !ok {
		return []checkup.Check{checkup.Skip(name, "no offering is known that the pool could launch on demand or as spot")}
	}
	resolved, err := d.provider.resolve(ctx, pool, time.Hour)
	if err != nil {
		return []checkup.Check{d.Failure(name, err)}
	}
	runs, err := d.provider.dryRun(ctx, pool, resolved, choice)
	if err != nil {
		return []checkup.Check{d.Failure(name, err)}
	}
	for _, run := range runs {
		check := checkup.Pass(name, fmt.Sprintf("%s is allowed for %s %s in %s", run.action, choice.CapacityType, choice.InstanceType, choice.Zone))
		if run.err != nil {
			check = d.Failure(name, run.err)
		}
		switch {
		case run.err == nil:
		case !run.refused:
			check.Result, check.Remedy = checkup.Warning, "try again, or launch a node: this answer says nothing of a real launch"
		case awsapi.Denied(run.err):
			// Whoever runs the doctor need not be allowed to launch.
			check.Result, check.Remedy = checkup.Warning, "if these credentials are meant to launch, give them the stack's LaunchPolicyArn, and look for a service control policy that denies it"
		}
		checks = append(checks, check)
	}
	return checks
}
