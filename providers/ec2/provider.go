// Package ec2 launches an EKS cluster's nodes on EC2, and hears of their
// interruptions through SQS.
package ec2

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/tenure-project/tenure/internal/badinput"
	"github.com/tenure-project/tenure/internal/ec2config"
	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/ec2/internal/prices"
	"github.com/tenure-project/tenure/providers/ec2/internal/userdata"
	"github.com/tenure-project/tenure/providers/internal/awsapi"
)

// The tags of what Tenure launches, beside the cluster's own.
const (
	poolTag   = "tenure.sh/pool"
	tokenTag  = "tenure.sh/launch-token"
	configTag = "tenure.sh/config-hash"
	groupsTag = "tenure.sh/security-groups-hash"
	uidTag    = "tenure.sh/cluster-uid"
	// reservationTag is on those that were launched into a capacity reservation.
	reservationTag = providers.LabelReservation
)

// Options configure the provider.
type Options struct {
	// ClusterName is the EKS cluster's. Only instances that carry its tag are touched.
	ClusterName string
	// ClusterUID gives what tells the Kubernetes cluster from every other, such as the
	// UID of its kube-system namespace. Instances are tagged with it. Without it, the
	// ClusterName of another cluster would make all that cluster's nodes look like leaks.
	ClusterUID func(context.Context) (string, error)
	// InterruptionQueue is the name or URL of an SQS queue for EC2's events.
	// Without one, Listen hears nothing.
	InterruptionQueue string
	// Rebalance makes an interruption of a spot rebalance recommendation.
	Rebalance bool
	// DryRuns has Describe try the launches of each pool that may launch, and warn of a refusal. It is for the
	// controller: under anyone else's credentials a refusal would say nothing of the pool.
	DryRuns bool
	// AWS replaces the SDK's default configuration and credential chain.
	AWS    *aws.Config
	Logger *slog.Logger
	// Fence, if set, is asked before each request to AWS, retries included, and stops it with an error.
	Fence func() error
}

// provider is the ec2 provider. Its notices are for every instance of the
// cluster, whichever provider its pool has.
type provider struct {
	session   *awsapi.Session
	inventory *awsapi.Inventory
	templates *templates
	poolsMu   sync.Mutex
	pools     awsapi.Memo[*poolState]
	types     awsapi.Cached[map[string]instanceType]
	prices    prices.Book
	addresses addressBook
	readUID   func(context.Context) (string, error)
	uid       awsapi.Cached[string]
	dryRuns   bool

	// These three are by token, and cover the time that EC2 takes to show a launch.
	launched  awsapi.Memo[providers.Instance]
	uncertain awsapi.Memo[bool]
	refused   awsapi.Memo[bool]
	// fresh holds the providerIDs of the instances in launched.
	fresh awsapi.Memo[bool]
	// templatesFreed is the last clean-up at the quota of launch templates.
	templatesFreed awsapi.Cached[bool]

	queue      string
	rebalance  bool
	queueFault atomic.Pointer[string]
}

var _ providers.Notifier = (*provider)(nil)

// New makes the provider, which is also a providers.Notifier. It calls nothing, and reads no credentials.
func New(options Options) providers.Provider {
	session := awsapi.NewSession(options.ClusterName, options.AWS, options.Logger)
	session.Fence = options.Fence
	return &provider{
		session:   session,
		inventory: awsapi.NewInventory(session),
		templates: newTemplates(session),
		pools:     awsapi.NewMemo[*poolState](time.Hour),
		launched:  awsapi.NewMemo[providers.Instance](awsapi.ConsistencyDelay),
		uncertain: awsapi.NewMemo[bool](awsapi.ConsistencyDelay),
		refused:   awsapi.NewMemo[bool](awsapi.ConsistencyDelay),
		fresh:     awsapi.NewMemo[bool](awsapi.ConsistencyDelay),
		readUID:   options.ClusterUID,
		dryRuns:   options.DryRuns,
		queue:     options.InterruptionQueue,
		rebalance: options.Rebalance,
	}
}

// Capabilities implements providers.Provider.
func (*provider) Capabilities() providers.Capabilities {
	return providers.Capabilities{Launch: true, RepeatableLaunch: true, Reboot: true, Keep: true}
}

// Validate implements providers.Provider.
func (*provider) Validate(pool providers.Pool) error {
	_, err := parseConfig(pool)
	return err
}

func parseConfig(pool providers.Pool) (ec2config.Config, error) {
	config, err := ec2config.Parse(pool.Config)
	if err != nil {
		return config, err
	}
	_, err = userdata.Render(config, userdata.Node{})
	return config, badinput.Mark(err)
}

// Describe implements providers.Provider.
func (p *provider) Describe(ctx context.Context, pool providers.Pool, nodes []providers.Node) (providers.Description, error) {
	state := p.stateOf(pool)
	resolved, err := p.resolve(ctx, pool, 0)
	if err != nil {
		return providers.Description{}, err
	}
	description, err := p.offer(ctx, resolved)
	if err != nil {
		return providers.Description{}, err
	}
	warnings, instances, err := p.inventory.Warnings(ctx, nodes)
	if err != nil {
		return providers.Description{}, err
	}
	description.Scoring, description.Refusals = resolved.scoring, resolved.fullZones()
	known, _ := p.instanceTypes(ctx) // offer has just had them.
	state.measured.learn(resolved, nodes, instances)
	state.measured.correct(description.Offerings, func(name string) string { return resolved.images[known[name].platform].id })

	warnings = append(warnings, p.dryRunWarnings(ctx, pool, resolved, description.Offerings, instances)...)
	var grouped []string
	for _, instance := range instances {
		if instance.Group() != "" {
			grouped = append(grouped, instance.ID())
		}
	}
	if len(grouped) > 0 {
		warnings = append(warnings, fmt.Sprintf("an Auto Scaling group would make up for %s if Tenure terminated there: give those nodes a pool with provider autoscaling", awsapi.Some(grouped)))
	}
	if fault := p.queueFault.Load(); fault != nil {
		warnings = append(warnings, "interruptions are not being heard: "+*fault)
	}
	description.Warnings = append(description.Warnings, warnings...)
	return description, nil
}

// Instances implements providers.Provider.
func (p *provider) Instances(ctx context.Context, pool providers.Pool, nodes []providers.Node) ([]providers.Instance, error) {
	launched, err := p.session.Tagged(ctx, poolTag, pool.Name, awsapi.Filter("instance-state-name", "pending", "running", "stopping", "stopped", "shutting-down"))
	// While a zone is down the listing fails. Leaks can wait for it, but the nodes cannot.
	if err != nil && (!awsapi.Unanswered(err) || len(nodes) == 0) {
		return nil, err
	}
	// An instance behind one of the nodes is looked up again, whatever its tag.
	launched = slices.DeleteFunc(launched, func(instance awsapi.Instance) bool { return !p.launchedHere(ctx, instance) })
	entries, err := p.inventory.Report(ctx, nodes, launched)
	if err != nil {
		return nil, err
	}
	p.noteBlockEnds(ctx, entries)
	var driftOf func(awsapi.Instance) string
	instances := make([]providers.Instance, len(entries))
	for i, entry := range entries {
		instances[i] = withReservation(entry.Instance, entry.EC2)
		instances[i].Token = p.tokenOf(entry.EC2)
		if instances[i].Token == "" || entry.EC2.Ended() {
			continue
		}
		if driftOf == nil {
			driftOf = p.driftChecker(ctx, pool)
		}
		instances[i].Drift = driftOf(entry.EC2)
	}
	return instances, nil
}

// clusterUID is empty if the provider was given no way to read it.
func (p *provider) clusterUID(ctx context.Context) (string, error) {
	if p.readUID == nil {
		return "", nil
	}
	uid, err := p.uid.Get(ctx, 24*time.Hour, time.Second, p.readUID)
	if uid == "" && err != nil {
		return "", fmt.Errorf("reading the cluster's UID: %w", err)
	}
	return uid, nil
}

// launchedHere is false for what another Kubernetes cluster launched under the
// same name, or may have.
func (p *provider) launchedHere(ctx context.Context, instance awsapi.Instance) bool {
	if instance.Tag(uidTag) == "" {
		return true
	}
	uid, err := p.clusterUID(ctx)
	return err == nil && uid == instance.Tag(uidTag)
}

// tokenOf is empty unless the instance's tags prove that this cluster's Tenure
// launched it, and it has not been handed to a group since.
func (p *provider) tokenOf(instance awsapi.Instance) string {
	if !p.session.Owns(instance) || instance.Tag(poolTag) == "" || instance.Group() != "" {
		return ""
	}
	return instance.Tag(tokenTag)
}

// Reboot implements providers.Provider. It serves any instance of the cluster,
// whoever launched it, and does not look at the pool.
func (p *provider) Reboot(ctx context.Context, _ providers.Pool, node providers.Node) error {
	return p.session.Reboot(ctx, node)
}

// Terminate implements providers.Provider.
func (p *provider) Terminate(ctx context.Context, request providers.TerminateRequest) error {
	instance, live, err := p.inventory.ToTerminate(ctx, request.Node)
	if err != nil && !errors.Is(err, awsapi.ErrNotShown) {
		return err
	}
	notShownYet := instance.ID() == "" && p.fresh.Has(request.Node.ProviderID)
	if !live && !notShownYet {
		return err
	}
	_, id, err := awsapi.ParseProviderID(request.Node.ProviderID)
	if err != nil {
		return err
	}
	if err := p.session.Terminate(ctx, id); err != nil {
		return err
	}
	p.templates.collect(ctx)
	return nil
}

// Unshield implements providers.Provider. No other autoscaler manages these instances.
func (*provider) Unshield(context.Context, providers.Pool, providers.Node) error {
	return providers.ErrUnsupported
}
