package firstpools

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/tenure-project/tenure/cmd/tenure/internal/karpenterimport"
	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/internal/badinput"
	"github.com/tenure-project/tenure/internal/karpenterapi"
	"github.com/tenure-project/tenure/internal/nodelabels"
)

// grouping is a label whose values are groups of nodes, and what such a group is called.
type grouping struct {
	label, noun string
	alwaysOnAWS bool
	// platform is set if Tenure has no provider for such groups.
	platform string
	// guessed means that neither a platform nor the user has said that the label names groups.
	guessed bool
}

// groupingsWith lists the known groupings, and then the user's.
func groupingsWith(groupLabels []string) ([]grouping, error) {
	groupings := slices.Clone(knownGroupings)
	for _, label := range groupLabels {
		if len(validation.IsQualifiedName(label)) > 0 {
			return nil, badinput.Errorf("--group-label: %.80q is not the key of a label: give one such as example.com/group, with no value", label)
		}
		if !slices.ContainsFunc(groupings, func(known grouping) bool { return known.label == label }) {
			groupings = append(groupings, grouping{label: label, noun: "Group"})
		}
	}
	return groupings, nil
}

// groupID is a value of the label of the grouping at that rank.
type groupID struct {
	rank  int
	value string
}

// group is the nodes of one pool to be.
type group struct {
	grouping
	value string
	nodes []node
	// name and selector are the pool's.
	name     string
	selector metav1.LabelSelector
}

func (g *group) String() string {
	if g.guessed {
		return g.guessedTitle()
	}
	return fmt.Sprintf("%s %q", g.noun, g.value)
}

func (g *group) isKarpenter() bool { return g.label == karpenterapi.LabelNodePool }

// onAWS reports whether the provider autoscaling serves the group.
func (g *group) onAWS() bool { return g.unserved() == "" && g.label != nodelabels.SandboxGroup }

// place is where a node belongs: in a group, or left out for a reason.
type place struct {
	group   groupID
	leftOut string
	// apart keeps other groups' selectors off the node. It is empty if no label can.
	apart metav1.LabelSelectorRequirement
	// holder is the existing pool whose selector has the node.
	holder string
}

func lacks(key string) metav1.LabelSelectorRequirement {
	return metav1.LabelSelectorRequirement{Key: key, Operator: metav1.LabelSelectorOpDoesNotExist}
}

func otherThan(key, value string) metav1.LabelSelectorRequirement {
	return metav1.LabelSelectorRequirement{Key: key, Operator: metav1.LabelSelectorOpNotIn, Values: []string{value}}
}

// byHostname keeps a selector off one node. It is empty if the node has no hostname that a selector could hold.
func byHostname(n node) metav1.LabelSelectorRequirement {
	if hostname := n.labels[corev1.LabelHostname]; hostname != "" && len(validation.IsValidLabelValue(hostname)) == 0 {
		return otherThan(corev1.LabelHostname, hostname)
	}
	return metav1.LabelSelectorRequirement{}
}

const (
	virtual      = "virtual nodes have no machine to retire"
	neverTouched = "Tenure never touches control-plane, etcd and Fargate nodes"
	unlabelled   = "they run the control plane: label them node-role.kubernetes.io/control-plane, so that no pool can ever hold them"
	autoMode     = "EKS Auto Mode manages their lives"
	hybrid       = "hybrid nodes need an external provider: see docs/writing-a-provider.md"
	alreadyHeld  = "a pool already holds them"
	ungrouped    = "no label of theirs names a node group or NodePool: if one of your own does, give its key with --group-label"
)

func (in *Input) placeOf(n node) place {
	computeType := n.labels[nodelabels.ComputeType]
	otherType := otherThan(nodelabels.ComputeType, computeType)
	holder, held := in.holder(n)
	switch offLimits := nodelabels.OffLimits(n.labels); {
	case computeType == nodelabels.AutoMode:
		return place{leftOut: autoMode, apart: otherType}
	case offLimits == nodelabels.ComputeType, offLimits == nodelabels.Role:
		return place{leftOut: neverTouched, apart: otherThan(offLimits, n.labels[offLimits])}
	case offLimits != "":
		return place{leftOut: neverTouched, apart: lacks(offLimits)}
	case in.runsControlPlane(n):
		return place{leftOut: unlabelled, apart: byHostname(n)}
	case n.labels["type"] == "virtual-kubelet":
		return place{leftOut: virtual, apart: otherThan("type", "virtual-kubelet")}
	case n.labels.Has(rolePrefix + "virtual-node"):
		return place{leftOut: virtual, apart: lacks(rolePrefix + "virtual-node")}
	case n.labels.Has(v1alpha1.LabelPool) && !in.exists(holder):
		return place{leftOut: fmt.Sprintf("their label %s names pool %.63q, which was not read: "+
			"add tenurepools to the dump, or else create the pool or remove the label", v1alpha1.LabelPool, holder), apart: lacks(v1alpha1.LabelPool)}
	case n.labels.Has(v1alpha1.LabelPool):
		return place{leftOut: alreadyHeld, apart: lacks(v1alpha1.LabelPool)}
	case held:
		return place{leftOut: alreadyHeld, holder: holder}
	case computeType == "hybrid":
		return place{leftOut: hybrid, apart: otherType}
	}
	for rank, by := range in.groupings {
		if value, found := n.labels[by.label]; found && len(validation.IsValidLabelValue(value)) > 0 {
			return place{leftOut: fmt.Sprintf("no selector can match their label %s=%.80q: dump the nodes again", by.label, value), apart: lacks(by.label)}
		} else if found {
			return place{group: groupID{rank, value}, apart: lacks(by.label)}
		}
	}
	return place{leftOut: ungrouped}
}

func (in *Input) exists(pool string) bool {
	return slices.ContainsFunc(in.existing, func(p existingPool) bool { return p.name == pool })
}

// sort deals the nodes out to groups whose selectors match no other node. leftOut has the rest by reason.
func (in *Input) sort() (groups []*group, leftOut map[string][]string) {
	byID, leftOut := map[groupID]*group{}, map[string][]string{}
	ensure := func(id groupID) *group {
		if by := in.groupings[id.rank]; byID[id] == nil {
			byID[id] = &group{grouping: by, value: id.value, selector: metav1.LabelSelector{MatchLabels: labels.Set{by.label: id.value}}}
		}
		return byID[id]
	}
	// A NodePool with no nodes now may have some tomorrow.
	for name := range in.nodePools {
		if _, held := in.holder(node{labels: labels.Set{karpenterapi.LabelNodePool: name}}); !held && len(validation.IsValidLabelValue(name)) == 0 {
			ensure(groupID{value: name})
		}
	}
	names, places := slices.Sorted(maps.Keys(in.nodes)), map[string]place{}
	for _, name := range names {
		p := in.placeOf(in.nodes[name])
		if places[name] = p; p.leftOut != "" {
			leftOut[p.leftOut] = append(leftOut[p.leftOut], name)
		} else {
			g := ensure(p.group)
			g.nodes = append(g.nodes, in.nodes[name])
		}
	}
	for _, name := range names {
		p := places[name]
		for rank, by := range in.groupings {
			value, found := in.nodes[name].labels[by.label]
			id := groupID{rank, value}
			switch g := byID[id]; {
			case !found || g == nil || p.leftOut == "" && p.group == id:
			case p.apart.Key != "":
				g.exclude(p.apart)
			default:
				delete(byID, id)
				why := fmt.Sprintf("pool %.63q holds other nodes of %s: widen its nodeSelector", p.holder, g)
				if p.holder == "" {
					why = fmt.Sprintf("no label tells them from %.253s, which must be in no pool: label that node", name)
				}
				for _, n := range g.nodes {
					leftOut[why] = append(leftOut[why], n.name)
				}
			}
		}
	}
	for _, id := range slices.SortedFunc(maps.Keys(byID), compareIDs) {
		groups = append(groups, byID[id])
	}
	return groups, leftOut
}

func compareIDs(a, b groupID) int {
	return cmp.Or(strings.Compare(a.value, b.value), cmp.Compare(a.rank, b.rank))
}

func (g *group) exclude(r metav1.LabelSelectorRequirement) {
	same := func(other metav1.LabelSelectorRequirement) bool {
		return other.Key == r.Key && slices.Equal(other.Values, r.Values)
	}
	if !slices.ContainsFunc(g.selector.MatchExpressions, same) {
		g.selector.MatchExpressions = append(g.selector.MatchExpressions, r)
	}
}

var notInAName = regexp.MustCompile(`[^a-z0-9]+`)

// name gives each group's pool a valid name of its own. It avoids those of existing pools, which
// kubectl apply would overwrite, and those in nodes' labels, whose nodes the new pool would get.
func (in *Input) name(groups []*group) {
	taken := map[string]bool{}
	for _, pool := range in.existing {
		taken[pool.name] = true
	}
	for _, n := range in.nodes {
		taken[n.labels[v1alpha1.LabelPool]] = true
	}
	// A name that will do as it is comes first, so that a group's mended name cannot take it.
	for _, g := range groups {
		if name := g.wantedName(); len(validation.IsDNS1123Subdomain(name)) == 0 && !taken[name] {
			g.name, taken[name] = name, true
		}
	}
	for _, g := range groups {
		stem := cmp.Or(strings.Trim(notInAName.ReplaceAllString(strings.ToLower(g.wantedName()), "-"), "-"), "nodes")
		for n, name := 2, stem; g.name == ""; n++ {
			if !taken[name] {
				g.name, taken[name] = name, true
			}
			suffix := fmt.Sprintf("-%d", n)
			name = stem[:min(len(stem), validation.LabelValueMaxLength-len(suffix))] + suffix
		}
	}
}

func (g *group) wantedName() string {
	if g.isKarpenter() {
		return karpenterimport.Adopting(g.value).Name
	}
	if g.guessed {
		return g.guessedName()
	}
	return g.value
}
