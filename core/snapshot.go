// Package core is Tenure's engine, behind the few calls that a program needs:
// Run is the controller, Plan is one of its steps with nothing done, and
// Simulate is many in virtual time. The caller brings the plugins and the providers.
package core

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"github.com/tenure-project/tenure/core/internal/dump"
	"github.com/tenure-project/tenure/core/internal/kube"
	"github.com/tenure-project/tenure/core/internal/policy"
	"github.com/tenure-project/tenure/core/internal/reads"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/plugins"
	"github.com/tenure-project/tenure/sdk"
)

// Snapshot is a cluster at one moment. It may be used many times, by one goroutine at a time.
type Snapshot struct {
	view *view.Cluster
	now  time.Time
	// fromDump means that now is the latest time in the files.
	fromDump bool
	// live means that providers may be asked about its instances.
	live   bool
	files  dump.Summary
	grants []*reads.Grant
	// controller is known only of a live cluster.
	controller Controller
	// warnings say what is doubtful or missing in what was read.
	warnings []string
}

// ReadFiles reads a cluster from files, folders or "-" for stdin: the output of
// kubectl get, and pools. now is the time at which to see it. If it is zero, that is the
// latest time in the files, or the present if they have none.
// progress, unless nil, is called now and then with the share of the files that has been read.
// The snapshot has the reads that readers are granted, and no other plugin's.
func ReadFiles(paths []string, stdin io.Reader, now time.Time, progress func(done float64), readers ...plugins.Plugin) (*Snapshot, error) {
	s := &Snapshot{view: view.New(), now: now.UTC(), grants: reads.Granted(readers)}
	wanted := func(apiVersion, kind string) bool {
		return slices.ContainsFunc(s.grants, func(g *reads.Grant) bool { return g.IsOf(apiVersion, kind) })
	}
	var waiting []runtime.Object
	var err error
	s.files, err = dump.Read(paths, stdin, progress, wanted, func(object runtime.Object) error {
		if needsTime(object) {
			waiting = append(waiting, object)
		} else {
			s.view.Set(object, now)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if s.fromDump = now.IsZero() && !s.files.Time.IsZero(); now.IsZero() {
		s.now = cmp.Or(s.files.Time, time.Now()).UTC().Truncate(time.Second)
	}
	for _, object := range waiting {
		// A node written by hand would otherwise be two thousand years old.
		if node, ok := object.(*corev1.Node); ok && node.CreationTimestamp.IsZero() {
			node.CreationTimestamp = metav1.NewTime(s.now)
		}
		s.view.Set(object, s.now)
	}
	for _, g := range s.grants {
		s.files.Reads.Show(s.view, g)
	}
	s.view.Gaps = s.files.Gaps
	s.warnings, s.files.Reads = slices.Concat(s.files.Warnings, dump.Warnings(s.files.Gaps), dump.StrayWarning("plan", s.files.Strays)), reads.Written{}
	s.view.AdoptReportedDenials()
	return s, nil
}

// needsTime reports whether the view may date something of the object by the present. The dump's time is known only once all has been read.
func needsTime(object runtime.Object) bool {
	switch o := object.(type) {
	case *corev1.Node:
		return true
	case *corev1.Pod:
		return o.CreationTimestamp.IsZero()
	default:
		return false
	}
}

// Time is when the snapshot is seen, and whether that is the time that its files show.
func (s *Snapshot) Time() (now time.Time, fromDump bool) { return s.now, s.fromDump }

// ReadCluster reads a live cluster, and writes nothing. now is the time at which to see it.
// The snapshot has the reads that readers are granted, and no other plugin's.
func ReadCluster(ctx context.Context, config *rest.Config, now time.Time, readers ...plugins.Plugin) (*Snapshot, error) {
	client, err := kube.New(config)
	if err != nil {
		return nil, err
	}
	s := &Snapshot{view: view.New(), now: now.UTC(), live: true, grants: reads.Granted(readers)}
	if err := client.Load(ctx, s.view, now, view.RequiredKinds...); err != nil {
		return nil, err
	}
	for _, kind := range view.OptionalKinds {
		switch err := client.Load(ctx, s.view, now, kind); {
		case apierrors.IsForbidden(err):
			s.warnings = append(s.warnings, "you may not list "+kind.Kind+" objects, so the plan may differ from the controller's in where pods fit: ask for that right")
		case err != nil && !apierrors.IsNotFound(err):
			return nil, err
		}
	}
	s.readGranted(ctx, client)
	s.controller = readController(ctx, client)
	if s.view.AdoptReportedDenials(); s.view.Deployments.Denied() != "" {
		return s, nil
	}
	switch err := client.Load(ctx, s.view, now, view.DeploymentKind); {
	case apierrors.IsForbidden(err):
		s.warnings = append(s.warnings, "you may not list Deployments, so a pod that the controller would move by a restart is taken to need an eviction: ask for that right")
	case err != nil:
		return nil, err
	}
	return s, nil
}

// readGranted makes the reads side by side, so that servers that cannot be reached cost one timeout.
func (s *Snapshot) readGranted(ctx context.Context, client *kube.Client) {
	items, faults := make([][]view.Item, len(s.grants)), make([]error, len(s.grants))
	var reading sync.WaitGroup
	for i, g := range s.grants {
		reading.Go(func() { items[i], faults[i] = client.Read(ctx, g) })
	}
	reading.Wait()
	for i, g := range s.grants {
		g.Store(s.view, items[i], faults[i])
	}
}

// Reads returns what a plugin that the snapshot was read for is given of its grants on one node, or why one is missing.
func (s *Snapshot) Reads(plugin plugins.Plugin, node string) (map[string][]json.RawMessage, error) {
	found := s.view.Node(node)
	if found == nil {
		return nil, fmt.Errorf("there is no node %q", node)
	}
	return reads.Given(s.view, reads.Of(plugin.Info()), found)
}

// PolicyInput is what plugins would be told of one node.
type PolicyInput struct {
	// Input has every part that any hook or need gets, but for the settings and the reads.
	Input sdk.Input
	// Settings are those that the node's pool gives, by hook and plugin.
	Settings map[sdk.Hook]map[string]json.RawMessage
}

// PolicyInputs returns the input of every node that a pool holds, by name.
func (s *Snapshot) PolicyInputs() []PolicyInput {
	var inputs []PolicyInput
	for _, input := range policy.Inputs(s.view, s.now) {
		pool := s.view.Pool(input.Pool.Name)
		settings := map[sdk.Hook]map[string]json.RawMessage{}
		for _, entry := range policy.Entries(pool.TenurePool) {
			if settings[entry.Hook] == nil {
				settings[entry.Hook] = map[string]json.RawMessage{}
			}
			settings[entry.Hook][entry.Plugin] = entry.Settings
		}
		inputs = append(inputs, PolicyInput{Input: input, Settings: settings})
	}
	return inputs
}
