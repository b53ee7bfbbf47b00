// Package harness drives the built tenure binary against a sandbox.
//
// A test is a Stage: one sandbox, on which stories run side by side, each with
// a pool, nodes and a namespace of its own. The stage records all that happens,
// and fails the test if any of Tenure's promises was broken at any point.
package harness

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenure-project/tenure/internal/test/sandbox"
	"github.com/tenure-project/tenure/internal/test/sandbox/controlplane"
	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/sim"
)

// nodeGracePeriod is how long a silent node takes to turn Unknown.
const nodeGracePeriod = 20 * time.Second

// Stage is a sandbox under watch.
type Stage struct {
	*sandbox.Sandbox
	// Withheld are resources that the test takes out of the controller's role, so that a refusal is no fault of the shipped one.
	// Set it before any story runs.
	Withheld []string

	t            *testing.T
	cache        cache.Cache
	stopWatching context.CancelFunc
	recorder     *recorder
	// artifacts is asked for first, so that it is removed last.
	artifacts string
	// serverDown and serverBack bound the API server's outage, if it has had one.
	serverDown, serverBack time.Time

	mu          sync.Mutex
	stories     map[string]bool
	controllers []*Controller
	afterCall   func(call string, pool string)
}

// Start starts a stage with no nodes and no controller. It ends with the test.
func Start(t *testing.T) *Stage {
	Binary(t) // A build would starve the control plane.
	s := &Stage{t: t, artifacts: t.ArtifactDir(), stories: map[string]bool{}, recorder: &recorder{latest: map[types.UID]client.Object{}}}
	var err error
	s.Sandbox, err = sandbox.Start(t.Context(), sandbox.Options{
		ControlPlane: controlplane.Options{Audit: true, NodeMonitorGracePeriod: nodeGracePeriod},
		Cloud:        sim.Options{BootDelay: 3 * time.Second, RebootDelay: 2 * time.Second, TerminationDelay: 2 * time.Second},
		Intercept:    func(cloud providers.Provider) providers.Provider { return watchedCloud{Provider: cloud, stage: s} },
	})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, s.Stop()) })

	s.watch()
	t.Cleanup(func() { s.stopWatching() })
	t.Cleanup(s.finish)
	return s
}

func (s *Stage) watch() {
	// The test's own context ends before its clean-up, which still needs the watches.
	ctx, cancel := context.WithCancel(context.WithoutCancel(s.t.Context()))
	s.stopWatching = cancel
	objects, err := cache.New(s.Admin.Config, cache.Options{Scheme: s.Client.Scheme(), DefaultTransform: cache.TransformStripManagedFields()})
	require.NoError(s.t, err)
	require.NoError(s.t, s.recorder.watch(ctx, objects))
	go func() { _ = objects.Start(ctx) }() // It fails only if started twice.
	require.True(s.t, objects.WaitForCacheSync(ctx))
	s.cache = objects
}

// WatchAnew is for when the CRDs are back after a deletion: the old watches would back off, and see changes late.
// No story may be running beside the call.
func (s *Stage) WatchAnew() {
	s.stopWatching()
	s.watch()
}

// RestartAPIServer kills the API server for a while, once in a test. No story may be running beside the call.
func (s *Stage) RestartAPIServer(outage time.Duration) {
	// The old watches would back off, and miss what happens meanwhile.
	s.stopWatching()
	s.KillAPIServer()
	s.serverDown = time.Now()
	time.Sleep(outage)
	require.NoError(s.t, s.StartAPIServer(s.t.Context()))
	s.serverBack = time.Now()
	s.recorder.noteOutage()
	s.watch()
}

// Stories runs the stories side by side, as subtests, and returns when all have
// ended. A story's name is also that of its pool, its group of nodes and its namespace.
func (s *Stage) Stories(stories map[string]func(*Story)) {
	// t.Parallel would run only as many as there are cores, though stories mostly wait.
	var running sync.WaitGroup
	for _, name := range slices.Sorted(maps.Keys(stories)) {
		running.Go(func() {
			s.t.Run(name, func(t *testing.T) { stories[name](s.Story(t, name)) })
		})
	}
	running.Wait()
}

// AfterCloudCall has hook called when a launch, reboot or terminate has taken
// effect in the simulated cloud, before the controller hears the answer.
func (s *Stage) AfterCloudCall(hook func(call, pool string)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.afterCall = hook
}

func (s *Stage) finish() {
	t := s.t
	if !t.Failed() && slices.ContainsFunc(s.controllers, (*Controller).Running) {
		assert.EventuallyWithT(t, func(t *assert.CollectT) {
			assert.Empty(t, s.record(t).leftovers(), "promises still broken at the end")
		}, patience, 5*glance)
	}
	for _, controller := range s.controllers {
		controller.finish()
	}
	record := s.record(t)
	for _, broken := range record.brokenPromises() {
		t.Error(broken)
	}
	timeline := timelineOf(record.events).String()
	assert.NoError(t, os.WriteFile(filepath.Join(s.artifacts, "timeline.txt"), []byte(timeline), 0o600))
	if t.Failed() {
		t.Log("To keep the timeline and the controller's log, run go test with -artifacts.")
	}
}

func (s *Stage) record(t require.TestingT) record {
	requests, err := readAudit(s.AuditLog)
	require.NoError(t, err)
	// An API server that is starting has yet to read the roles, and refuses everything.
	requests = slices.DeleteFunc(requests, func(r Request) bool {
		return !r.succeeded() && r.At.After(s.serverDown) && r.At.Before(s.serverBack)
	})
	return record{events: s.recorder.sorted(), outages: s.recorder.downtime(), requests: requests, machines: s.Cloud.Machines(), end: time.Now(), withheld: s.Withheld}
}
