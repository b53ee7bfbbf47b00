// Package autoscaling adds, repairs and retires the nodes of EC2 Auto Scaling groups
// and of EKS managed node groups.
package autoscaling

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/ec2"
	"github.com/tenure-project/tenure/providers/internal/awsapi"
)

// Options configure the provider.
type Options struct {
	// ClusterName is the EKS cluster's. Only groups that carry its tag are touched.
	ClusterName string
	// AWS replaces the SDK's default configuration and credential chain.
	AWS    *aws.Config
	Logger *slog.Logger
	// Fence, if set, is asked before each request to AWS, retries included, and stops it with an error.
	Fence func() error
}

// provider is the autoscaling provider. It finds each node's group by itself.
type provider struct {
	session   *awsapi.Session
	inventory *awsapi.Inventory
	// locks holds a *sync.Mutex for each group's name. A group's size can only be
	// set outright, so reading it and changing it must not be split.
	locks sync.Map

	// firstSeen is, by instance ID, when a member first showed in its group.
	firstSeen awsapi.Memo[time.Time]
	// lastServing is, by group, the members that it had when it was last read.
	lastServing awsapi.Memo[[]string]
	// wholeAt is, by group, when it was last read with all the members that its size asks for.
	wholeAt awsapi.Memo[time.Time]

	// These are for the pools that launch.
	forCatalog ec2.Options
	catalog    awsapi.Cached[catalog]
	templates  awsapi.Memo[template]            // by group
	samples    awsapi.Memo[map[string]sample]   // by pool, group and template, and then by providerID
	standings  awsapi.Memo[map[string]standing] // by pool, and then by group

	// These save calls, since Instances may be asked every few seconds.
	busy     sync.Map                           // a *awsapi.Cached[string], by group
	hooks    awsapi.Memo[[]types.LifecycleHook] // by group
	released awsapi.Memo[time.Time]             // by instance ID

	// The rest covers the time that AWS takes to show a change.
	raises       awsapi.Memo[raise]       // by token
	claims       awsapi.Memo[string]      // instance IDs, by token
	owners       awsapi.Memo[string]      // tokens, by instance ID
	terminations awsapi.Memo[termination] // by instance ID
	// raisedTo is, by group, the size that Tenure has just set.
	raisedTo awsapi.Memo[int32]
}

// New makes the provider. It calls nothing, and reads no credentials.
func New(options Options) providers.Provider {
	session := awsapi.NewSession(options.ClusterName, options.AWS, options.Logger)
	session.Fence = options.Fence
	return &provider{
		session:      session,
		inventory:    awsapi.NewInventory(session),
		firstSeen:    awsapi.NewMemo[time.Time](time.Hour),
		lastServing:  awsapi.NewMemo[[]string](time.Hour),
		wholeAt:      awsapi.NewMemo[time.Time](time.Hour),
		forCatalog:   ec2.Options{AWS: options.AWS, Logger: options.Logger, Fence: options.Fence},
		templates:    awsapi.NewMemo[template](time.Minute),
		samples:      awsapi.NewMemo[map[string]sample](sampleMaxAge),
		standings:    awsapi.NewMemo[map[string]standing](time.Hour),
		hooks:        awsapi.NewMemo[[]types.LifecycleHook](time.Minute),
		released:     awsapi.NewMemo[time.Time](longestHook),
		raises:       awsapi.NewMemo[raise](time.Hour),
		claims:       awsapi.NewMemo[string](time.Hour),
		owners:       awsapi.NewMemo[string](time.Hour),
		terminations: awsapi.NewMemo[termination](time.Hour),
		raisedTo:     awsapi.NewMemo[int32](groupConsistencyDelay),
	}
}

func (p *provider) lock(group string) (unlock func()) {
	entry, _ := p.locks.LoadOrStore(group, &sync.Mutex{})
	mutex := entry.(*sync.Mutex)
	mutex.Lock()
	return mutex.Unlock
}

// Capabilities implements providers.Provider.
func (*provider) Capabilities() providers.Capabilities {
	return providers.Capabilities{
		LaunchLike: true, Grows: true, Reboot: true, Refills: true,
		Shield: map[string]string{"cluster-autoscaler.kubernetes.io/scale-down-disabled": "true"},
	}
}

// Reboot implements providers.Provider.
func (p *provider) Reboot(ctx context.Context, _ providers.Pool, node providers.Node) error {
	return p.session.Reboot(ctx, node)
}

// Unshield implements providers.Provider. The shield is on the Node alone.
func (*provider) Unshield(context.Context, providers.Pool, providers.Node) error { return nil }
