package core

import (
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/tenure-project/tenure/core/internal/kube"
	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/internal/badinput"
	"github.com/tenure-project/tenure/internal/textfile"
)

// Selection picks the nodes that match all that it gives. One that gives nothing is an error, and never every node.
type Selection struct {
	Names []string
	Pool  string
	// Labels may be nil.
	Labels labels.Selector
}

// SelectedNode is a node that a Selection picked.
type SelectedNode struct {
	Name string    `json:"name"`
	UID  types.UID `json:"-"`
	// Pool is empty if none holds the node.
	Pool        string            `json:"pool,omitempty"`
	Annotations map[string]string `json:"-"`
}

// Select lists the selected nodes of a live cluster, by name. It reads no pods, so it is quick on a large one.
func Select(ctx context.Context, config *rest.Config, selection Selection) ([]SelectedNode, error) {
	client, err := kube.New(config)
	if err != nil {
		return nil, err
	}
	s := &Snapshot{view: view.New()}
	if err := client.Load(ctx, s.view, time.Now(), view.PoolKind, view.TenureKind, view.NodeKind); err != nil {
		return nil, err
	}
	return s.selected(selection)
}

func (s *Snapshot) selected(selection Selection) ([]SelectedNode, error) {
	if err := s.checkSelection(selection); err != nil {
		return nil, err
	}
	var nodes []SelectedNode
	for _, node := range s.view.Nodes() {
		picked := SelectedNode{Name: node.Name, UID: node.UID, Annotations: node.Annotations}
		if pool, _ := s.view.PoolOf(node); pool != nil {
			picked.Pool = pool.Name
		}
		if (len(selection.Names) == 0 || slices.Contains(selection.Names, node.Name)) && (selection.Pool == "" || selection.Pool == picked.Pool) &&
			(selection.Labels == nil || selection.Labels.Matches(labels.Set(node.Labels))) {
			nodes = append(nodes, picked)
		}
	}
	if len(nodes) == 0 {
		return nil, badinput.Errorf("no node is selected: tenure plan --all lists each pool's, and kubectl get nodes --show-labels their labels")
	}
	return nodes, nil
}

func (s *Snapshot) checkSelection(selection Selection) error {
	if len(selection.Names) == 0 && selection.Pool == "" && (selection.Labels == nil || selection.Labels.Empty()) {
		return badinput.Errorf("nothing is selected: give nodes, a pool or a label selector")
	}
	var faults []error
	for _, name := range selection.Names {
		if s.view.Node(name) == nil {
			faults = append(faults, s.noSuchNode(name))
		}
	}
	if selection.Pool != "" && s.view.Pool(selection.Pool) == nil {
		var known []string
		for _, pool := range s.view.Pools() {
			known = append(known, pool.Name)
		}
		faults = append(faults, badinput.Errorf("there is no pool %q: %s", selection.Pool, textfile.Suggest(selection.Pool, known)))
	}
	return errors.Join(faults...)
}
