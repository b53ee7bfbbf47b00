// Package reads turns what plugins are granted into the view's items, whether it
// comes from an API server, from Prometheus or from files.
package reads

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tenure-project/tenure/core/internal/view"
	"github.com/tenure-project/tenure/plugins"
	"github.com/tenure-project/tenure/sdk"
)

// Grant is one read of one plugin.
type Grant struct {
	plugins.Read
	Plugin string
	ID     view.ReadID

	selector labels.Selector
}

// Of lists a plugin's grants.
func Of(info plugins.Info) []*Grant {
	var grants []*Grant
	for _, read := range info.Reads {
		definition, _ := json.Marshal(read) // It holds only text and a duration.
		g := &Grant{Read: read, Plugin: info.Name, ID: view.ReadID(info.Name + string(definition)), selector: labels.Everything()}
		// Loading has checked a selector from tenure.yaml. The API server refuses any other that is broken.
		if read.Objects != nil {
			if selector, err := labels.Parse(read.Objects.Selector); err == nil {
				g.selector = selector
			}
		}
		grants = append(grants, g)
	}
	return grants
}

// Granted lists the grants of all these plugins, each once.
func Granted(loaded []plugins.Plugin) []*Grant {
	var grants []*Grant
	for _, plugin := range loaded {
		for _, g := range Of(plugin.Info()) {
			if !slices.ContainsFunc(grants, func(other *Grant) bool { return other.ID == g.ID }) {
				grants = append(grants, g)
			}
		}
	}
	return grants
}

// IsOf reports whether the grant is for objects of this kind.
func (g *Grant) IsOf(apiVersion, kind string) bool {
	return g.Objects != nil && g.Objects.APIVersion == apiVersion && g.Objects.Kind == kind
}

// GroupOf is the group of items that a node is given.
func (g *Grant) GroupOf(node *view.Node) string {
	switch {
	case g.Join == nil:
		return ""
	case g.Join.NodeLabel == "":
		return node.Name
	default:
		return node.Labels[g.Join.NodeLabel]
	}
}

// Given returns what a node's input has of each grant, and why any is missing.
func Given(c *view.Cluster, grants []*Grant, node *view.Node) (map[string][]json.RawMessage, error) {
	if len(grants) == 0 {
		return nil, nil
	}
	given := make(map[string][]json.RawMessage, len(grants))
	for _, g := range grants {
		group := g.GroupOf(node)
		items, err := c.Items(g.ID, group)
		if g.Join != nil && group == "" {
			err = fmt.Errorf("the node lacks the label %s, which its join names", g.Join.NodeLabel)
		}
		// An object may outlast its node, but a series does not.
		if err == nil && len(items) == 0 && g.Query != nil && !c.AnyGroup(g.ID, func(group string) bool { return g.joinsANode(c, group) }) {
			err = fmt.Errorf("the label %s of its series matches no node: correct the join, or the query with label_replace", g.Join.Label)
		}
		if err != nil {
			return nil, fmt.Errorf("plugin %s is not asked, since its read %s is missing: %w", g.Plugin, g.Name, err)
		}
		given[g.Name] = items
	}
	return given, nil
}

func (g *Grant) joinsANode(c *view.Cluster, group string) bool {
	if g.Join.NodeLabel == "" {
		return c.Node(group) != nil
	}
	return slices.ContainsFunc(c.Nodes(), func(node *view.Node) bool { return g.GroupOf(node) == group })
}

// KeyOf is an object's key among the items.
func KeyOf(object *unstructured.Unstructured) string {
	return object.GetNamespace() + "/" + object.GetName()
}

// Selects reports whether an object of the grant's kind is among those granted. One with no namespace is in any.
func (g *Grant) Selects(object *unstructured.Unstructured) bool {
	wanted, has := g.Objects.Namespace, object.GetNamespace()
	return (wanted == "" || has == "" || wanted == has) && g.selector.Matches(labels.Set(object.GetLabels()))
}

// Item cuts an object down to the fields that are granted. It may change the object's metadata.
func (g *Grant) Item(object *unstructured.Unstructured) view.Item {
	item := view.Item{Key: KeyOf(object)}
	switch {
	case g.Join == nil:
	case g.Join.Label != "":
		item.Group = object.GetLabels()[g.Join.Label]
	default:
		item.Group, _, _ = unstructured.NestedString(object.Object, strings.Split(g.Join.Field, ".")...)
	}
	object.SetAPIVersion(g.Objects.APIVersion)
	object.SetKind(g.Objects.Kind)
	// The first two change with every write, and the annotation repeats the fields that were not granted.
	object.SetManagedFields(nil)
	object.SetResourceVersion("")
	unstructured.RemoveNestedField(object.Object, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
	var kept any = object.Object
	if len(g.Objects.Fields) > 0 {
		kept = cut(kept, slices.Concat(g.Objects.Fields, plugins.IdentityFields))
	}
	item.JSON, _ = json.Marshal(kept) // It was JSON before.
	return item
}

// cut keeps these paths of a JSON value. A path goes through a list into each of its members.
func cut(value any, paths []string) any {
	switch v := value.(type) {
	case map[string]any:
		kept := map[string]any{}
		for name, member := range v {
			var below []string
			for _, path := range paths {
				if rest, found := strings.CutPrefix(path, name+"."); found {
					below = append(below, rest)
				}
			}
			if slices.Contains(paths, name) {
				kept[name] = member
			} else if below != nil {
				kept[name] = cut(member, below)
			}
		}
		return kept
	case []any:
		kept := make([]any, len(v))
		for i, member := range v {
			kept[i] = cut(member, paths)
		}
		return kept
	default:
		return nil
	}
}

// Items checks a query's result. No series at all is a failure, since that is how a metric that nobody exports looks.
func (g *Grant) Items(samples []sdk.Sample) ([]view.Item, error) {
	if len(samples) == 0 {
		return nil, errors.New("the query gives no series: check that the metric is scraped, or end the query with `or vector(0)` if none means that all is well")
	}
	var items []view.Item
	for _, sample := range samples {
		item := view.Item{Key: labels.Set(sample.Labels).String()}
		if math.IsNaN(sample.Value) || math.IsInf(sample.Value, 0) {
			return nil, fmt.Errorf("the query gives %v for the series {%.200s}: make it give a number", sample.Value, item.Key)
		}
		if g.Join != nil {
			if len(sample.Labels) == 0 {
				continue // It is that of `or vector(0)`.
			}
			item.Group = sample.Labels[g.Join.Label]
		}
		shown := sdk.Sample{Labels: map[string]string{}, Value: sample.Value}
		maps.Copy(shown.Labels, sample.Labels)
		item.JSON, _ = json.Marshal(shown) // Its number is finite.
		items = append(items, item)
	}
	return items, nil
}

// Store puts all of a read into the view, or its failure.
func (g *Grant) Store(c *view.Cluster, items []view.Item, err error) {
	if err != nil {
		c.FailRead(g.ID, err)
	} else {
		c.SetRead(g.ID, items)
	}
}
