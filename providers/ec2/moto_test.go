//go:build e2e

package ec2

import (
	"crypto/rand"
	"path"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenure-project/tenure/internal/ec2config"
	"github.com/tenure-project/tenure/internal/test/awsmock"
	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/conformance"
	"github.com/tenure-project/tenure/providers/internal/awsapi"
)

// TestOnMoto shares one moto server, which is slow to start. Each test has an account of its own.
func TestOnMoto(t *testing.T) {
	moto := awsmock.Start(t)
	t.Run("Conformance", func(t *testing.T) {
		conformance.Run(t, func(t *testing.T) conformance.Subject {
			w := newWorld(t, moto)
			return conformance.Subject{
				Provider: w.provider,
				Pool:     w.pool,
				Adopt:    func() providers.Node { return w.AddInstance(map[string]string{awsmock.ClusterTag: "owned"}) },
				Foreign:  func() providers.Node { return w.AddForeign(w.pool.Name) },
				Wait:     func() { time.Sleep(10 * time.Millisecond) },
				Live:     func() int { return len(w.Live()) },
				Reboots:  func(node providers.Node) int { return w.Reboots(path.Base(node.ProviderID)) },
				Restart:  func() providers.Provider { return w.restart() },
				// Find is sure that nothing is to come only once EC2 has had time to show it.
				Now: func() time.Time { return time.Now().Add(-awsapi.ConsistencyDelay) },
			}
		})
	})
	for _, stories := range [][]story{launchStories, refusalStories, describeStories, settingsStories, queueStories, dryRunStories, doctorStories, shiftStories, reservationStories} {
		for _, story := range stories {
			t.Run(story.name, func(t *testing.T) { story.run(t, newWorld(t, moto)) })
		}
	}
}

type story struct {
	name string
	run  func(*testing.T, *world)
}

type world struct {
	*awsmock.Cloud
	t        *testing.T
	provider *provider
	pool     providers.Pool
}

func newWorld(t *testing.T, moto *awsmock.Moto) *world {
	w := &world{Cloud: moto.NewCloud(t), t: t}
	w.configure()
	w.restart()
	return w
}

// restart forgets all that the provider holds in memory, as kill -9 would.
func (w *world) restart() *provider {
	w.provider = New(Options{ClusterName: awsmock.Cluster, AWS: w.Config()}).(*provider)
	return w.provider
}

func (w *world) configure(edits ...func(*ec2config.Config)) {
	w.pool = providers.Pool{Name: "general", Config: w.PoolConfig(edits...)}
}

var (
	largeInA = providers.Choice{InstanceType: "m5.large", Zone: awsmock.ZoneA, CapacityType: providers.OnDemand}
	largeInB = providers.Choice{InstanceType: "m5.large", Zone: awsmock.ZoneB, CapacityType: providers.OnDemand}
	spotInA  = providers.Choice{InstanceType: "m5.large", Zone: awsmock.ZoneA, CapacityType: providers.Spot}
)

// request has a token of the greatest length that the contract allows.
func (w *world) request(choices ...providers.Choice) providers.LaunchRequest {
	return providers.LaunchRequest{
		Pool: w.pool, Token: (rand.Text() + rand.Text() + rand.Text())[:63], RequestedAt: time.Now(), Choices: choices,
		Labels: map[string]string{"tenure.sh/pool": w.pool.Name},
	}
}

func (w *world) launch(request providers.LaunchRequest) providers.Instance {
	w.t.Helper()
	instance, err := w.provider.Launch(w.t.Context(), request)
	require.NoError(w.t, err)
	return instance
}

func (w *world) describe(nodes ...providers.Node) providers.Description {
	w.t.Helper()
	description, err := w.provider.Describe(w.t.Context(), w.pool, nodes)
	require.NoError(w.t, err)
	return description
}

// only gives the one instance that the provider reports.
func (w *world) only(nodes ...providers.Node) providers.Instance {
	w.t.Helper()
	instances, err := w.provider.Instances(w.t.Context(), w.pool, nodes)
	require.NoError(w.t, err)
	require.Len(w.t, instances, 1)
	return instances[0]
}

func (w *world) offering(description providers.Description, choice providers.Choice) providers.Offering {
	w.t.Helper()
	for _, offering := range description.Offerings {
		if offering.Choice() == choice {
			return offering
		}
	}
	require.FailNow(w.t, "not offered", "%v", choice)
	return providers.Offering{}
}
