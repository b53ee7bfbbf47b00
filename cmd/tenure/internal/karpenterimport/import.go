// Package karpenterimport turns Karpenter's NodePools and EC2NodeClasses into
// TenurePools, and names whatever it cannot carry over.
package karpenterimport

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	strictjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/internal/badinput"
	api "github.com/tenure-project/tenure/internal/karpenterapi"
	"github.com/tenure-project/tenure/internal/manifest"
	"github.com/tenure-project/tenure/internal/textfile"
)

// Input gathers the objects to import. The zero value is empty.
type Input struct {
	nodePools, nodeClasses []manifest.Object
	notes                  []string
	// kubelets holds, by name, the settings of v1beta1 NodePools that v1 has in the EC2NodeClass.
	kubelets map[string]json.RawMessage
}

// Add passes over, in silence, any object that has nothing to do with Karpenter.
func (in *Input) Add(object manifest.Object) error {
	var list *[]manifest.Object
	switch object.Group() + "/" + object.Kind {
	case "karpenter.sh/NodePool", "karpenter.sh/Provisioner":
		list = &in.nodePools
	case "karpenter.k8s.aws/EC2NodeClass", "karpenter.k8s.aws/AWSNodeTemplate":
		list = &in.nodeClasses
	case "karpenter.sh/NodeClaim":
		return nil
	default:
		// It may be a NodeOverlay, another cloud's node class, or a slip of the pen.
		if name := strings.ToLower(object.APIVersion + object.Kind); strings.Contains(name, "karpenter") || strings.HasSuffix(name, "nodepool") {
			in.notes = append(in.notes, fmt.Sprintf("%s: left out: its apiVersion and kind are not those of Karpenter's NodePool or EC2NodeClass", object))
		}
		return nil
	}
	if !strings.HasSuffix(object.APIVersion, "/v1") {
		return badinput.Errorf("%s: apiVersion: is %q, and only v1 is read: upgrade to Karpenter 1.0 or later first", object, object.APIVersion)
	}
	*list = append(*list, object)
	return nil
}

// Pool is one imported pool.
type Pool struct {
	v1alpha1.TenurePool
	// Changes are what to do to the NodePool when this pool is set to Enforce, line by line.
	Changes []string
	// Notes each name a field that was left out, or that now means something else.
	Notes []string
}

func observing(name string) Pool {
	return Pool{TenurePool: v1alpha1.TenurePool{
		TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: "TenurePool"},
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       v1alpha1.PoolSpec{Enforcement: v1alpha1.Observe},
	}}
}

// Result holds a pool for each NodePool that has an equivalent, by name.
type Result struct {
	Pools []Pool
	// Notes are about no one pool.
	Notes []string
	// Differences are how all of the pools behave otherwise than Karpenter did.
	Differences []string
}

// Beside makes pools that adopt each NodePool's nodes, and leave provisioning
// and consolidation to Karpenter. With an error, it still returns the other pools.
func (in *Input) Beside() (Result, error) { return in.convert(besideDifferences, (*conversion).beside) }

// Standalone makes ec2 pools that take over from Karpenter. With an error, it
// still returns the other pools.
func (in *Input) Standalone() (Result, error) {
	used := map[string]bool{}
	result, err := in.convert(standaloneDifferences, func(c *conversion) {
		used[c.nodePool.Template.Spec.NodeClassRef.Name] = true
		c.standalone(in.nodeClasses, in.kubelets[c.Name])
	})
	for _, class := range in.nodeClasses {
		if !used[class.Name] {
			result.Notes = append(result.Notes, fmt.Sprintf("%s: left out, since no imported NodePool's spec.template.spec.nodeClassRef names it", class))
		}
	}
	return result, err
}

func (in *Input) convert(differences []string, fill func(*conversion)) (Result, error) {
	result := Result{Notes: slices.Clone(in.notes)}
	if len(in.nodePools) == 0 {
		return result, badinput.Errorf("found no NodePool of %s: give the files that hold them with -f, or a cluster that has some", api.APIVersion)
	}
	var faults []error
	objects := slices.SortedStableFunc(slices.Values(in.nodePools), func(a, b manifest.Object) int { return cmp.Compare(a.Name, b.Name) })
	for _, object := range slices.CompactFunc(objects, func(a, b manifest.Object) bool { return a.Name == b.Name }) {
		c := &conversion{Pool: observing(object.Name)}
		c.from = origin{object, c}
		if decodeOnly(c.from, in.nodePools, &c.nodePool) && c.isKarpenters() {
			c.unscheduleEndlessFreezes()
			fill(c)
		}
		if len(c.faults) == 0 {
			c.faults = append(c.faults, badinput.In(object.String()+", as a TenurePool", c.Validate()))
		}
		if err := errors.Join(c.faults...); err != nil {
			faults = append(faults, err)
		} else {
			result.Pools, result.Differences = append(result.Pools, c.Pool), differences
		}
	}
	return result, badinput.Mark(errors.Join(faults...))
}

// conversion is one NodePool on its way to being a Pool.
type conversion struct {
	Pool
	from     origin
	nodePool api.NodePoolSpec
	faults   []error
}

func (c *conversion) isKarpenters() bool {
	autoMode := c.nodePool.Template.Spec.NodeClassRef.Group == api.AutoModeGroup
	if autoMode {
		c.from.fail("spec.template.spec.nodeClassRef.group", "is %s, so EKS Auto Mode launches and retires these nodes, and no pool can hold them: leave this NodePool out", api.AutoModeGroup)
	}
	return !autoMode
}

// origin is an object that a conversion reads, and has things to say about.
type origin struct {
	manifest.Object
	into *conversion
}

func (o origin) note(field, format string, args ...any) {
	o.into.Notes = append(o.into.Notes, textfile.Safe(fmt.Sprintf("%s %s: %s: %s", o.Kind, o.Name, field, fmt.Sprintf(format, args...))))
}

func (o origin) fail(field, format string, args ...any) {
	o.into.faults = append(o.into.faults, fmt.Errorf("%s: %s: %s", o.Object, field, fmt.Sprintf(format, args...)))
}

// decodeOnly reads an object's spec. It fails if another object of that name says something else.
func decodeOnly[Spec any](from origin, all []manifest.Object, spec *Spec) bool {
	raw := rawSpec(from.Object)
	for _, other := range all {
		if other.Name == from.Name && !bytes.Equal(rawSpec(other), raw) {
			from.fail("metadata.name", "%s has a different %s of this name: import them one at a time", textfile.Safe(other.Source), other.Kind)
			return false
		}
	}
	if len(raw) == 0 {
		from.fail("spec", "is missing")
		return false
	}
	return decode(from, "spec", raw, spec)
}

// decode reads the part of an object at path, noting each field that it has no place for.
func decode[Part any](from origin, path string, raw []byte, into *Part) bool {
	unknown, err := strictjson.UnmarshalStrict(raw, into, strictjson.DisallowUnknownFields)
	if err != nil {
		// This decoder says where, which the other does not always.
		err = cmp.Or(textfile.DecodeStrictAt(path, raw, new(Part)), err)
		from.into.faults = append(from.into.faults, badinput.In(from.String(), err))
		return false
	}
	for _, fault := range unknown {
		if field, ok := errors.AsType[strictjson.FieldError](fault); ok {
			from.note(path+"."+field.FieldPath(), "has no equivalent, and is left out")
		}
	}
	return true
}

// rawSpec is the object's spec with its keys in order, so that equal specs have equal text.
func rawSpec(object manifest.Object) []byte {
	var parts struct {
		Spec any `json:"spec"`
	}
	if json.Unmarshal(object.JSON, &parts) != nil || parts.Spec == nil {
		return nil
	}
	text, _ := json.Marshal(parts.Spec) // It has just been read.
	return text
}

// YAML writes the pools for kubectl apply, each under its notes and changes.
func (r Result) YAML() ([]byte, error) {
	var out bytes.Buffer
	for _, line := range r.Differences {
		fmt.Fprintf(&out, "# %s\n", line)
	}
	for _, pool := range r.Pools {
		text, err := yaml.Marshal(&pool.TenurePool)
		if err != nil {
			return nil, err
		}
		out.WriteString("---\n")
		for _, line := range slices.Concat(pool.Notes, pool.Changes) {
			fmt.Fprintf(&out, "# %s\n", line)
		}
		out.Write(text)
	}
	return out.Bytes(), nil
}
