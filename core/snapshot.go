// Package core is Tenure's engine, behind the few calls that a program needs:
// Run is the controller, Plan is one of its steps with nothing done, and
// Simulate is many in virtual time. The caller brings the plugins and the providers.
package core

import (
	"context"
	"encoding/json"
	"io"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"github.com/tenure-project/tenure/core/internal/dump"
	"github.com/tenure-project/tenure/core/internal/kube"
	"github.com/tenure-project/tenure/core/internal/policy"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/sdk"
)

// Snapshot is a cluster at one moment. It may be used many times, by one goroutine at a time.
type Snapshot struct {
	view *view.Cluster
	now  time.Time
	// live means that providers may be asked about its instances.
	live  bool
	files dump.Summary
	// warnings say what is doubtful or missing in what was read.
	warnings []string
}

// ReadFiles reads a cluster from files, folders or "-" for stdin: the output of
// kubectl get, and pools. now is the time at which to see it.
// progress, unless nil, is called now and then with the share of the files that has been read.
func ReadFiles(paths []string, stdin io.Reader, now time.Time, progress func(done float64)) (*Snapshot, error) {
	s := &Snapshot{view: view.New(), now: now.UTC()}
	var err error
	s.files, err = dump.Read(paths, stdin, progress, func(object runtime.Object) error {
		// A node written by hand would otherwise be two thousand years old.
		if node, ok := object.(*corev1.Node); ok && node.CreationTimestamp.IsZero() {
			node.CreationTimestamp = metav1.NewTime(now)
		}
		s.view.Set(object, now)
		return nil
	})
	if err != nil {
		return nil, err
	}
	s.warnings = s.files.Warnings
	s.view.AdoptReportedDenials()
	return s, nil
}

// ReadCluster reads a live cluster, and writes nothing. now is the time at which to see it.
func ReadCluster(ctx context.Context, config *rest.Config, now time.Time) (*Snapshot, error) {
	client, err := kube.New(config)
	if err != nil {
		return nil, err
	}
	s := &Snapshot{view: view.New(), now: now.UTC(), live: true}
	if err := client.Load(ctx, s.view, now, view.RequiredKinds...); err != nil {
		return nil, err
	}
	if s.view.AdoptReportedDenials(); s.view.Deployments.Denied() != "" {
		return s, nil
	}
	switch err := client.Load(ctx, s.view, now, view.DeploymentKind); {
	case apierrors.IsForbidden(err):
		s.warnings = []string{"you may not list Deployments, so a pod that the controller would move by a restart is taken to need an eviction: ask for that right"}
	case err != nil:
		return nil, err
	}
	return s, nil
}

// PolicyInput is what plugins would be told of one node.
type PolicyInput struct {
	// Input has every part that any hook or need gets, but for the settings.
	Input sdk.Input
	// Settings are those that the node's pool gives, by hook and plugin.
	Settings map[sdk.Hook]map[string]json.RawMessage
}

// PolicyInputs returns the input of every node that a pool holds, by name.
func (s *Snapshot) PolicyInputs() []PolicyInput {
	var inputs []PolicyInput
	for _, node := range s.view.Nodes() {
		pool, _ := s.view.PoolOf(node)
		if pool == nil {
			continue
		}
		settings := map[sdk.Hook]map[string]json.RawMessage{}
		for _, entry := range policy.Entries(pool.TenurePool) {
			if settings[entry.Hook] == nil {
				settings[entry.Hook] = map[string]json.RawMessage{}
			}
			settings[entry.Hook][entry.Plugin] = entry.Settings
		}
		inputs = append(inputs, PolicyInput{Input: policy.Input(s.view, pool, node, s.now), Settings: settings})
	}
	return inputs
}
