package rego

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"sync"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/tenure-project/tenure/sdk"
)

// inputObject is in's JSON less its settings. Going through JSON itself would
// cost more than most policies do; a test holds the two equal.
func inputObject(in *sdk.Input) ast.Object {
	object := ast.NewObject(member("node", nodeTerm(in.Node)), member("pool", poolTerm(in.Pool)))
	if in.Usage != nil {
		object.Insert(ast.InternedTerm("usage"), ast.ObjectTerm(
			member("requested", mapTerm(in.Usage.Requested, floatTerm)),
			member("allocatable", mapTerm(in.Usage.Allocatable, floatTerm)),
			integer("pods", int64(in.Usage.Pods)),
			integer("lastPodChangeAt", in.Usage.LastPodChangeAt),
		))
	}
	if in.Pods != nil {
		object.Insert(ast.InternedTerm("pods"), listTerm(in.Pods, podTerm))
	}
	if in.Now != 0 {
		object.Insert(ast.InternedTerm("now"), integerTerm(in.Now))
	}
	return object
}

func nodeTerm(node sdk.Node) *ast.Term {
	return ast.ObjectTerm(
		text("name", node.Name), texts("labels", node.Labels), texts("annotations", node.Annotations),
		member("taints", listTerm(node.Taints, func(taint sdk.Taint) *ast.Term {
			return ast.ObjectTerm(text("key", taint.Key), text("value", taint.Value), text("effect", taint.Effect))
		})),
		integer("createdAt", node.CreatedAt),
		text("instanceType", node.InstanceType), text("zone", node.Zone), text("capacityType", node.CapacityType),
		text("kubeletVersion", node.KubeletVersion), text("osImage", node.OSImage), text("kernelVersion", node.KernelVersion),
		member("conditions", listTerm(node.Conditions, func(c sdk.Condition) *ast.Term {
			return ast.ObjectTerm(
				text("type", c.Type), text("status", c.Status), text("reason", c.Reason), text("message", c.Message),
				integer("since", c.Since),
			)
		})),
		member("reboots", listTerm(node.Reboots, integerTerm)),
	)
}

func poolTerm(pool sdk.Pool) *ast.Term {
	members := [][2]*ast.Term{
		text("name", pool.Name), text("provider", pool.Provider), texts("labels", pool.Labels), texts("annotations", pool.Annotations),
	}
	if pool.GracePeriodSeconds != nil {
		members = append(members, integer("gracePeriodSeconds", *pool.GracePeriodSeconds))
	}
	return ast.ObjectTerm(members...)
}

func podTerm(pod sdk.Pod) *ast.Term {
	members := [][2]*ast.Term{
		text("namespace", pod.Namespace), text("name", pod.Name), texts("labels", pod.Labels), texts("annotations", pod.Annotations),
		text("ownerKind", pod.OwnerKind), text("phase", pod.Phase), integer("priority", int64(pod.Priority)),
	}
	if pod.StartedAt != 0 {
		members = append(members, integer("startedAt", pod.StartedAt))
	}
	return ast.ObjectTerm(members...)
}

func member(name string, value *ast.Term) [2]*ast.Term {
	return ast.Item(ast.InternedTerm(name), value)
}

func text(name, value string) [2]*ast.Term { return member(name, ast.StringTerm(value)) }

func integer(name string, value int64) [2]*ast.Term { return member(name, integerTerm(value)) }

func texts(name string, values map[string]string) [2]*ast.Term {
	return member(name, mapTerm(values, ast.StringTerm))
}

func integerTerm(value int64) *ast.Term { return ast.NewTerm(ast.Number(strconv.FormatInt(value, 10))) }

func floatTerm(value float64) *ast.Term {
	return ast.NewTerm(ast.Number(strconv.FormatFloat(value, 'f', -1, 64)))
}

func mapTerm[V any](values map[string]V, term func(V) *ast.Term) *ast.Term {
	members := make([][2]*ast.Term, 0, len(values))
	for name, value := range values {
		members = append(members, ast.Item(ast.StringTerm(name), term(value)))
	}
	return ast.ObjectTerm(members...)
}

func listTerm[V any](values []V, term func(V) *ast.Term) *ast.Term {
	terms := make([]*ast.Term, len(values))
	for i, value := range values {
		terms[i] = term(value)
	}
	return ast.ArrayTerm(terms...)
}

// settingsCache spares parsing a pool's settings for each of its nodes.
type settingsCache struct {
	mu     sync.Mutex
	parsed map[string]*ast.Term
}

func (c *settingsCache) parse(settings json.RawMessage) (*ast.Term, error) {
	const most = 256
	c.mu.Lock()
	defer c.mu.Unlock()
	if term, ok := c.parsed[string(settings)]; ok {
		return term, nil
	}
	value, err := ast.ValueFromReader(bytes.NewReader(settings))
	if err != nil {
		return nil, fmt.Errorf("its settings are not JSON: %w", err)
	}
	if c.parsed == nil || len(c.parsed) >= most {
		c.parsed = map[string]*ast.Term{}
	}
	term := ast.NewTerm(value)
	c.parsed[string(settings)] = term
	return term, nil
}
