// Package conformance checks that a provider keeps the contract of package
// providers. A provider's own test calls Run, which asks only for what the
// provider's Capabilities claim.
package conformance

import (
	"crypto/rand"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenure-project/tenure/providers"
)

// Subject is a provider, with the few handles on its cloud that the checks
// need. A check whose optional hook is missing is skipped.
type Subject struct {
	Provider providers.Provider
	// Pool is a valid pool.
	Pool providers.Pool
	// Adopt makes a running instance of this cluster without the provider's help,
	// and returns its node. A group that it joins has room for two more.
	Adopt func() providers.Node
	// Wait lets a little time pass, in which the cloud gets on with its work. The
	// checks call it between looks, and give up on a change after 200 calls.
	Wait func()

	// Foreign, optional, makes a running instance of another cluster.
	Foreign func() providers.Node
	// Live, optional, counts the cloud's instances, of any cluster, that have
	// not begun to terminate.
	Live func() int
	// Reboots, optional, counts the reboots of an instance.
	Reboots func(providers.Node) int
	// Restart, optional, returns a new provider on the same cloud, as a
	// controller that was killed would build.
	Restart func() providers.Provider
	// Now is the cloud's clock: time.Now if nil.
	Now func() time.Time
}

// Run runs each check as a subtest, one at a time, on a Subject of its own.
func Run(t *testing.T, setUp func(t *testing.T) Subject) {
	for _, check := range checks {
		t.Run(check.name, func(t *testing.T) {
			subject := setUp(t)
			if subject.Now == nil {
				subject.Now = time.Now
			}
			check.run(&trial{T: t, Subject: subject, can: subject.Provider.Capabilities()})
		})
	}
}

const maxWaits = 200

// trial is one check's view of a Subject.
type trial struct {
	*testing.T
	Subject
	can providers.Capabilities
}

func (t *trial) need(what string, have bool) {
	if !have {
		t.Skip("needs " + what)
	}
}

func (t *trial) until(what string, done func() bool) {
	t.Helper()
	for range maxWaits {
		if done() {
			return
		}
		t.Wait()
	}
	require.FailNow(t, "gave up waiting until "+what)
}

// restart forgets whatever the provider holds in memory, where the Subject allows.
func (t *trial) restart() {
	if t.Restart != nil {
		t.Provider = t.Restart()
	}
}

// adopt returns a running instance's node as the engine would hold it.
func (t *trial) adopt() providers.Node {
	node := t.Adopt()
	node.Group = t.await(node, providers.Running).Group
	return node
}

func (t *trial) instances(nodes ...providers.Node) map[string]providers.Instance {
	t.Helper()
	instances, err := t.Provider.Instances(t.Context(), t.Pool, nodes)
	require.NoError(t, err, "Instances")
	byID := map[string]providers.Instance{}
	for _, instance := range instances {
		require.NotEmpty(t, instance.ID, "Instances reported an instance with no ID")
		require.NotContains(t, byID, instance.ID, "Instances reported an instance twice")
		byID[instance.ID] = instance
	}
	return byID
}

func (t *trial) await(node providers.Node, state providers.State) providers.Instance {
	t.Helper()
	var instance providers.Instance
	t.until(node.ProviderID+" is "+string(state), func() bool {
		instance = t.instances(node)[node.ProviderID]
		return instance.State == state
	})
	return instance
}

func (t *trial) offerings() []providers.Offering {
	t.Helper()
	description, err := t.Provider.Describe(t.Context(), t.Pool, nil)
	require.NoError(t, err, "Describe")
	require.NotEmpty(t, description.Offerings, "a provider that launches must list offerings")
	return description.Offerings
}

func (t *trial) bareRequest() providers.LaunchRequest {
	return providers.LaunchRequest{
		Pool:        t.Pool,
		Token:       "conformance-" + strings.ToLower(rand.Text()),
		RequestedAt: t.Now(),
		Labels:      map[string]string{"tenure.sh/pool": t.Pool.Name},
		Annotations: t.can.Shield,
	}
}

func (t *trial) requestOffering() providers.LaunchRequest {
	request := t.bareRequest()
	for _, offering := range t.offerings() {
		if !offering.ByRequest {
			request.Choices = []providers.Choice{offering.Choice()}
			return request
		}
	}
	require.FailNow(t, "every offering is by request")
	return request
}

func (t *trial) requestLike(node providers.Node) providers.LaunchRequest {
	request := t.bareRequest()
	request.Like = &node
	return request
}

// request asks for an instance in whichever way the provider can launch one.
func (t *trial) request() providers.LaunchRequest {
	t.need("Launch or LaunchLike", t.can.Launch || t.can.LaunchLike)
	if t.can.Launch {
		return t.requestOffering()
	}
	return t.requestLike(t.adopt())
}

// launch makes the request, and returns the node of its instance once that is known.
func (t *trial) launch(request providers.LaunchRequest) providers.Node {
	t.Helper()
	instance, err := t.Provider.Launch(t.Context(), request)
	require.NoError(t, err, "Launch")
	found := t.find(request)
	if instance.ID != "" {
		require.Equal(t, instance.ID, found.ProviderID, "Find and Launch disagree")
	}
	return found
}

func (t *trial) find(request providers.LaunchRequest) providers.Node {
	t.Helper()
	var instance providers.Instance
	t.until("Find names the instance", func() bool {
		var err error
		instance, err = t.Provider.Find(t.Context(), request)
		require.NoError(t, err, "Find, after a launch that succeeded")
		return instance.ID != ""
	})
	return providers.Node{ProviderID: instance.ID, Group: instance.Group}
}

func (t *trial) terminate(node providers.Node, shrink bool) error {
	return t.Provider.Terminate(t.Context(), providers.TerminateRequest{Pool: t.Pool, Node: node, Shrink: shrink})
}

// expectLive returns a check that the cloud has come to hold delta more instances than now.
func (t *trial) expectLive(delta int) func() {
	if t.Live == nil {
		return func() {}
	}
	want := t.Live() + delta
	return func() {
		t.Helper()
		t.Wait()
		require.Equal(t, want, t.Live(), "live instances")
	}
}

// withField returns the pool with one more field in its providerConfig.
func (t *trial) withField(name string) providers.Pool {
	var fields map[string]json.RawMessage
	if len(t.Pool.Config) > 0 {
		require.NoError(t, json.Unmarshal(t.Pool.Config, &fields))
	}
	if fields == nil {
		fields = map[string]json.RawMessage{}
	}
	fields[name] = json.RawMessage("true")
	config, err := json.Marshal(fields)
	require.NoError(t, err)
	return providers.Pool{Name: t.Pool.Name, Config: config}
}
