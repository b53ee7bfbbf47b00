package autoscaling

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/ec2"
	"github.com/tenure-project/tenure/providers/internal/awsapi"
)

const (
	// catalogMaxAge is long, since a price only decides which of a pool's groups is raised.
	catalogMaxAge = 6 * time.Hour
	// sampleSize is how many of a group's newest nodes show what the next will be like.
	sampleSize = 10
	// sampleMaxAge is how long a node that has gone still does. Otherwise a group would be raised again for
	// a pod that its last new node did not suit, as soon as consolidation had removed that node.
	sampleMaxAge = time.Hour
)

// standing is what the last description of a pool found out about one of the groups that it raises.
type standing struct {
	// joins means that the group has had a node in the pool.
	joins bool
	// fromZero means that the group would be known for what it is with no node, and so may lose its last.
	fromZero bool
}

// sample is a node as its group's next might be.
type sample struct {
	providers.Offering
	launchedAt, seenAt time.Time
}

// offer describes the cluster's groups whose next node would be the pool's, and returns those groups. instances are those behind the nodes.
func (p *provider) offer(ctx context.Context, pool providers.Pool, nodes []providers.Node, instances []awsapi.Instance) (d providers.Description, offered []group, err error) {
	selector, err := labels.Parse(pool.GrowSelector)
	if err != nil {
		return d, nil, awsapi.Misconfigured("spec.nodeSelector: %v", err)
	}
	region, err := p.catalog.Get(ctx, catalogMaxAge, time.Minute, p.fetchCatalog)
	if region == nil {
		return d, nil, err
	}
	groups, err := p.clusterGroups(ctx)
	if err != nil {
		return d, nil, err
	}
	samples, standings, priced := samplesOf(nodes, instances), map[string]standing{}, map[providers.Choice]bool{}
	for _, g := range groups {
		t, err := p.templateOf(ctx, g)
		if err != nil {
			return d, nil, err
		}
		live, seen := p.remember(pool, g, t, samples[g.name()])
		if len(seen) == 0 && !t.namesNodes() {
			continue
		}
		members := correct(region.guess(g, t, seen), seen)
		warn := func(text string) { d.Warnings = append(d.Warnings, fmt.Sprintf("group %s %s", g.name(), text)) }
		if len(members) == 0 {
			if len(seen) > 0 || selector.Matches(labels.Set(t.labels)) {
				warn(fmt.Sprintf("keeps its size, since its instance type is not known: give it the tag %slabel/%s", templateTag, corev1.LabelInstanceTypeStable))
				for _, fault := range t.faults {
					warn(fault)
				}
			}
			continue
		}
		offering := providers.GroupOffering(g.name(), members)
		offering.Count = int(aws.ToInt32(g.MaxSize))
		if offering.Taints = taintsOf(t, live); !selects(selector, offering) {
			if len(live) > 0 {
				warn("keeps its size, since its next node might not match the pool's nodeSelector: select a label that the group gives every node")
			}
			continue
		}
		guesses := region.guess(g, t, nil)
		fromZero, lacking := knownFromZero(selector, t, guesses, offering), undeclared(t, guesses, offering)
		if fromZero && len(lacking) > 0 {
			if fromZero = false; g.minimum() == 0 {
				warn(fmt.Sprintf("keeps its last node, since only its nodes show %s: give it tags under %s for the labels and resources that pods need", awsapi.Some(lacking), templateTag))
			}
		} else if !fromZero && g.minimum() == 0 {
			warn(fmt.Sprintf("keeps its last node, since AWS does not say what its nodes are like: give it tags under %s for their labels and taints", templateTag))
		}
		for _, fault := range t.faults {
			warn(fault)
		}
		if g.checkRaisable() != nil || offering.Count == 0 {
			d.Refusals = append(d.Refusals, providers.Refusal{Group: g.name()})
		} else {
			standings[g.name()] = standing{joins: len(seen) > 0, fromZero: fromZero}
		}
		offered, d.Offerings = append(offered, g), append(d.Offerings, offering)
		for _, member := range members {
			if listed, known := region[member.Choice()]; known && !priced[member.Choice()] {
				priced[member.Choice()], d.Offerings = true, append(d.Offerings, listed)
			}
		}
	}
	p.standings.Set(pool.Name, standings)
	return d, offered, nil
}

func (p *provider) fetchCatalog(ctx context.Context) (catalog, error) {
	described, err := ec2.Catalog(ctx, p.forCatalog)
	if err != nil {
		return nil, err
	}
	region := make(catalog, len(described.Offerings))
	for _, offering := range described.Offerings {
		region[offering.Choice()] = offering
	}
	return region, nil
}

// samplesOf sorts the nodes that are in working order by group, and then by providerID.
func samplesOf(nodes []providers.Node, instances []awsapi.Instance) map[string]map[string]sample {
	behind := make(map[string]providers.Instance, len(instances))
	for _, instance := range instances {
		behind[instance.Report().ID] = instance.Report()
	}
	samples := map[string]map[string]sample{}
	for _, node := range nodes {
		instance, found := behind[node.ProviderID]
		if member, settled := node.AsMember(); found && settled {
			if samples[instance.Group] == nil {
				samples[instance.Group] = map[string]sample{}
			}
			member.InstanceType, member.Zone = instance.Choice.InstanceType, instance.Choice.Zone
			samples[instance.Group][node.ProviderID] = sample{member, instance.LaunchedAt, time.Now()}
		}
	}
	return samples
}

// remember returns the group's newest nodes: those that are live, and those that it has lately had with this template.
func (p *provider) remember(pool providers.Pool, g group, t template, present map[string]sample) (live, seen []providers.Offering) {
	key := fmt.Sprint(pool.Name, " ", g.name(), t.instanceTypes, t.labels, t.taints)
	before, _ := p.samples.Get(key)
	all := map[string]sample{}
	maps.Copy(all, before)
	maps.DeleteFunc(all, func(_ string, s sample) bool { return time.Since(s.seenAt) > sampleMaxAge })
	maps.Copy(all, present)
	p.samples.Set(key, all)
	newest := func(of map[string]sample) (members []providers.Offering) {
		ids := slices.Sorted(maps.Keys(of))
		slices.SortStableFunc(ids, func(a, b string) int { return of[b].launchedAt.Compare(of[a].launchedAt) })
		for _, id := range ids[:min(len(ids), sampleSize)] {
			members = append(members, of[id].Offering)
		}
		return members
	}
	return newest(present), newest(all)
}

// selects reports whether the selector matches the offering's node, whatever its group picks.
func selects(selector labels.Selector, o providers.Offering) bool {
	requirements, _ := selector.Requirements()
	return !slices.ContainsFunc(requirements, func(r labels.Requirement) bool {
		if values := o.Varies[r.Key()]; values != nil {
			return slices.ContainsFunc(values, func(value string) bool { return !r.Matches(labels.Set{r.Key(): value}) })
		}
		return !r.Matches(labels.Set(o.Labels))
	})
}

// knownFromZero reports whether the guesses alone would find the group, and keep out the pods that its nodes keep out.
func knownFromZero(selector labels.Selector, t template, guesses []providers.Offering, actual providers.Offering) bool {
	return t.declared && len(guesses) > 0 && selects(selector, providers.GroupOffering("", guesses)) &&
		!slices.ContainsFunc(actual.Taints, func(taint corev1.Taint) bool { return !slices.Contains(t.taints, taint) })
}

// leastSize is how far consolidation may take a group of a pool that launches: no further than the pool could grow it back.
func leastSize(g group, standings map[string]standing) int {
	switch stands, raised := standings[g.name()]; {
	case !raised:
		return len(g.serving())
	case !stands.fromZero:
		return 1
	default:
		return 0
	}
}

// unclaimed is the Token of a member that its group launched unasked.
const unclaimed = "unclaimed"

// joining reports on the members of a pool's groups that are behind none of its nodes. Those that never
// join are Tenure's to collect, but only if the group is known to make nodes, and would not launch them again.
func (p *provider) joining(ctx context.Context, groups []group, standings map[string]standing, listed []awsapi.Entry) ([]providers.Instance, error) {
	reported := make(map[string]bool, len(listed))
	for _, entry := range listed {
		reported[entry.EC2.ID()] = true
	}
	var instances []providers.Instance
	for _, g := range groups {
		stands, raised := standings[g.name()]
		ids := slices.DeleteFunc(g.serving(), func(id string) bool { return reported[id] })
		if !raised || len(ids) == 0 {
			continue
		}
		described, err := p.session.ByID(ctx, ids...)
		if err != nil {
			return nil, err
		}
		for _, instance := range described {
			report := instance.Report()
			if member, _ := g.member(instance.ID()); stands.joins && g.desired() > aws.ToInt32(g.MinSize) && isSettled(member) && p.lastBusy(ctx, g) == "" {
				report.Token = unclaimed
			}
			instances = append(instances, report)
		}
	}
	return instances, nil
}
