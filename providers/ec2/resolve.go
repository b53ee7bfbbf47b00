package ec2

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/tenure-project/tenure/internal/ec2config"
	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/ec2/internal/userdata"
	"github.com/tenure-project/tenure/providers/internal/awsapi"
)

// resolvedMaxAge matters only if Describe, which always looks afresh, is not being called.
const resolvedMaxAge = 10 * time.Minute

// resolvedConfig is a pool's providerConfig with its selectors and its alias looked up.
type resolvedConfig struct {
	config  ec2config.Config
	cluster userdata.Cluster
	// version is that of Kubernetes, such as 1.35.
	version string
	scoring providers.Scoring
	// countedAt is when the subnets' free addresses were read.
	countedAt      time.Time
	zones          map[string]zone
	subnets        []string
	securityGroups []string
	images         map[platform]image
	// reservations are by ID. unmatched has a warning for each of their selectors that matches none.
	reservations map[string]reservation
	unmatched    []string
}

type zone struct {
	id      string
	subnets []subnet
}

// poolState is what is remembered of one providerConfig of one pool.
type poolState struct {
	resolved awsapi.Cached[*resolvedConfig]
	measured measurements
	dryRuns  dryRunLog
}

func (p *provider) stateOf(pool providers.Pool) *poolState {
	p.poolsMu.Lock()
	defer p.poolsMu.Unlock()
	key := pool.Name + "\n" + string(pool.Config)
	state, ok := p.pools.Get(key)
	if !ok {
		state = &poolState{}
	}
	p.pools.Set(key, state)
	return state
}

// resolve returns the pool's resolved config, no older than maxAge. With an error it also returns the last good one, if any.
func (p *provider) resolve(ctx context.Context, pool providers.Pool, maxAge time.Duration) (*resolvedConfig, error) {
	return p.stateOf(pool).resolved.Get(ctx, maxAge, 0, func(ctx context.Context) (*resolvedConfig, error) { return p.resolveNow(ctx, pool) })
}

func (p *provider) resolveNow(ctx context.Context, pool providers.Pool) (*resolvedConfig, error) {
	config, err := parseConfig(pool)
	if err != nil {
		return nil, awsapi.Misconfigured("%v", err)
	}
	clients, err := p.session.Clients(ctx)
	if err != nil {
		return nil, err
	}
	cluster, err := describeCluster(ctx, clients, p.session.Cluster)
	if err != nil {
		return nil, err
	}
	found := &resolvedConfig{config: config, cluster: cluster.Cluster, version: cluster.version, scoring: cluster.scoring}
	if err := found.findSubnets(ctx, clients, cluster.vpc); err != nil {
		return nil, err
	}
	if err := found.findSecurityGroups(ctx, clients, cluster.vpc); err != nil {
		return nil, err
	}
	if err := found.findReservations(ctx, clients); err != nil {
		return nil, err
	}
	if found.images, err = findImages(ctx, clients, config.Image, cluster.version); err != nil {
		return nil, err
	}
	return found, nil
}

type eksCluster struct {
	userdata.Cluster
	version, vpc string
	scoring      providers.Scoring
	// authentication says whether nodes are admitted by access entries, by aws-auth, or by either.
	authentication ekstypes.AuthenticationMode
}

func describeCluster(ctx context.Context, clients *awsapi.Clients, name string) (eksCluster, error) {
	reply, err := clients.EKS.DescribeCluster(ctx, &eks.DescribeClusterInput{Name: &name})
	if err = awsapi.Explain(err); awsapi.Code(err) == "ResourceNotFoundException" {
		return eksCluster{}, awsapi.Misconfigured("EKS has no cluster %q in %s: check --cluster-name and AWS_REGION", name, clients.Region)
	} else if err != nil {
		return eksCluster{}, err
	}
	cluster := reply.Cluster
	if cluster == nil || cluster.Endpoint == nil || cluster.CertificateAuthority == nil || cluster.KubernetesNetworkConfig == nil {
		return eksCluster{}, awsapi.Misconfigured("EKS cluster %q has no endpoint yet: wait until it is ACTIVE", name)
	}
	network := cluster.KubernetesNetworkConfig
	found := eksCluster{version: aws.ToString(cluster.Version), scoring: scoringOf(cluster.KubeSchedulerConfig), Cluster: userdata.Cluster{
		Name:                 name,
		Endpoint:             *cluster.Endpoint,
		CertificateAuthority: aws.ToString(cluster.CertificateAuthority.Data),
		ServiceCIDR:          cmp.Or(aws.ToString(network.ServiceIpv6Cidr), aws.ToString(network.ServiceIpv4Cidr)),
	}}
	if cluster.AccessConfig != nil {
		found.authentication = cluster.AccessConfig.AuthenticationMode
	}
	if cluster.ResourcesVpcConfig != nil {
		found.vpc = aws.ToString(cluster.ResourcesVpcConfig.VpcId)
	}
	return found, nil
}

func scoringOf(config *ekstypes.KubeSchedulerConfigResponse) providers.Scoring {
	if config != nil && config.NodeResourcesFit != nil && config.NodeResourcesFit.ScoringStrategy != nil &&
		config.NodeResourcesFit.ScoringStrategy.Type == ekstypes.ScoringStrategyTypeMostAllocated {
		return providers.MostAllocated
	}
	return providers.LeastAllocated
}

func (s *resolvedConfig) findSubnets(ctx context.Context, clients *awsapi.Clients, vpc string) error {
	subnets, err := selectAll("subnets", "subnet-id", s.config.Subnets, vpc, func(filters []types.Filter) ([]types.Subnet, error) {
		paginator := ec2.NewDescribeSubnetsPaginator(clients.EC2, &ec2.DescribeSubnetsInput{Filters: filters})
		return awsapi.Pages(ctx, paginator, func(page *ec2.DescribeSubnetsOutput) []types.Subnet { return page.Subnets })
	})
	s.setSubnets(subnets)
	return err
}

func (s *resolvedConfig) findSecurityGroups(ctx context.Context, clients *awsapi.Clients, vpc string) error {
	groups, err := selectAll("securityGroups", "group-id", s.config.SecurityGroups, vpc, func(filters []types.Filter) ([]types.SecurityGroup, error) {
		paginator := ec2.NewDescribeSecurityGroupsPaginator(clients.EC2, &ec2.DescribeSecurityGroupsInput{Filters: filters})
		return awsapi.Pages(ctx, paginator, func(page *ec2.DescribeSecurityGroupsOutput) []types.SecurityGroup { return page.SecurityGroups })
	})
	for _, group := range groups {
		s.securityGroups = append(s.securityGroups, aws.ToString(group.GroupId))
	}
	slices.Sort(s.securityGroups)
	s.securityGroups = slices.Compact(s.securityGroups)
	return err
}

// selectAll fails if any selector matches nothing. Going on with the others
// would turn a typing error into the drift of every node that it used to match.
func selectAll[T any](field, idFilter string, selectors []ec2config.Selector, vpc string, list func([]types.Filter) ([]T, error)) ([]T, error) {
	var all []T
	for i, selector := range selectors {
		found, err := list(selectorFilters(selector, idFilter, vpc))
		if err != nil {
			return nil, err
		}
		if len(found) == 0 {
			written, _ := json.Marshal(selector)
			return nil, awsapi.Misconfigured("%s.%s[%d] is %s, which matches nothing in the cluster's VPC: correct it, or tag the %s",
				ec2config.Path, field, i, written, field)
		}
		all = append(all, found...)
	}
	return all, nil
}

func selectorFilters(selector ec2config.Selector, idFilter, vpc string) []types.Filter {
	var filters []types.Filter
	if vpc != "" {
		filters = append(filters, awsapi.Filter("vpc-id", vpc))
	}
	if selector.ID != "" {
		filters = append(filters, awsapi.Filter(idFilter, selector.ID))
	}
	if selector.Name != "" {
		filters = append(filters, awsapi.Filter("group-name", selector.Name))
	}
	return append(filters, tagFilters(selector.Tags)...)
}

// tagFilters leaves the values as they are, so EC2 takes * and ? for wildcards.
func tagFilters(tags map[string]string) []types.Filter {
	var filters []types.Filter
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		filters = append(filters, awsapi.Filter("tag:"+key, tags[key]))
	}
	return filters
}
