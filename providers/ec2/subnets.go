package ec2

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/tenure-project/tenure/providers"
)

const (
	// fillTime is how long after its launch a node's pods may still be taking their addresses, and a full subnet is passed over.
	fillTime = 3 * time.Minute
	// claimLasts outlasts the counts that a claim corrects, and the repeats of its launch.
	claimLasts = resolvedMaxAge + 2*fillTime
)

type subnet struct {
	id string
	// free is EC2's count of its free addresses.
	free     int
	ipv6Only bool
}

func (s *resolvedConfig) setSubnets(found []types.Subnet) {
	slices.SortFunc(found, func(a, b types.Subnet) int { return cmp.Compare(aws.ToString(a.SubnetId), aws.ToString(b.SubnetId)) })
	s.zones, s.countedAt = map[string]zone{}, time.Now()
	// Two selectors may match one subnet.
	for _, each := range slices.CompactFunc(found, func(a, b types.Subnet) bool { return aws.ToString(a.SubnetId) == aws.ToString(b.SubnetId) }) {
		id, name := aws.ToString(each.SubnetId), aws.ToString(each.AvailabilityZone)
		free := int(aws.ToInt32(each.AvailableIpAddressCount))
		if aws.ToBool(each.Ipv6Native) {
			// EC2 counts only IPv4 addresses, and its instances need none.
			free = 1
		}
		s.subnets = append(s.subnets, id)
		s.zones[name] = zone{id: aws.ToString(each.AvailabilityZoneId), subnets: append(s.zones[name].subnets, subnet{id: id, free: free, ipv6Only: aws.ToBool(each.Ipv6Native)})}
	}
}

// fullZones refuses the zones in which none of the pool's subnets has an address left.
func (s *resolvedConfig) fullZones() (refusals []providers.Refusal) {
	for _, name := range slices.Sorted(maps.Keys(s.zones)) {
		if subnets := s.zones[name].subnets; !slices.ContainsFunc(subnets, func(each subnet) bool { return each.free > 0 }) {
			refusals = append(refusals, providers.Refusal{Zone: name, Warning: fmt.Sprintf(
				"nothing is launched in %s, since %s has no free address: add a subnet in that zone to the pool's providerConfig.subnets", name, subnets[0].id)})
		}
	}
	return refusals
}

// addressBook is what launches have learnt of subnets since EC2 counted their addresses. Pools share it, as they share subnets.
type addressBook struct {
	mu sync.Mutex
	// claims are by token.
	claims map[string]*claim
	fullAt map[string]time.Time
}

// claim is one launch's use of subnets.
type claim struct {
	at time.Time
	// order has each zone's subnets, best first. It is kept because EC2 replays a fleet only to the same request.
	order map[string][]string
	// addresses are counted against each of debited: one subnet in every zone, until the launch's own is known.
	addresses int
	debited   []string
}

// claim returns the subnets to try in each zone of the choices, best first. Each zone has one
// even if all are full: the last address may have gone to an earlier call of this very launch.
func (b *addressBook) claim(token string, resolved *resolvedConfig, choices []providers.Choice, addresses int) map[string][]string {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.claims == nil {
		b.claims = map[string]*claim{}
	}
	maps.DeleteFunc(b.claims, func(_ string, c *claim) bool { return time.Since(c.at) > claimLasts })
	taken := map[string]int{}
	for _, c := range b.claims {
		if c.at.Add(fillTime).After(resolved.countedAt) {
			for _, id := range c.debited {
				taken[id] += c.addresses
			}
		}
	}
	var earlier map[string][]string
	if c := b.claims[token]; c != nil {
		earlier = c.order
	}
	c := &claim{at: time.Now(), order: map[string][]string{}, addresses: addresses}
	for _, choice := range choices {
		if c.order[choice.Zone] != nil {
			continue
		}
		order := earlier[choice.Zone]
		if len(order) == 0 || slices.ContainsFunc(order, func(id string) bool { return !slices.Contains(resolved.subnets, id) }) {
			order = b.rank(resolved.zones[choice.Zone].subnets, taken)
		}
		c.order[choice.Zone], c.debited = order, append(c.debited, order[0])
	}
	b.claims[token] = c
	return maps.Clone(c.order)
}

// rank leaves out the full subnets, unless all are.
func (b *addressBook) rank(subnets []subnet, taken map[string]int) (ids []string) {
	subnets = slices.SortedStableFunc(slices.Values(subnets), func(x, y subnet) int { return cmp.Compare(y.free-taken[y.id], x.free-taken[x.id]) })
	for _, each := range subnets {
		if each.free > 0 && time.Since(b.fullAt[each.id]) > fillTime {
			ids = append(ids, each.id)
		}
	}
	if len(ids) == 0 {
		return []string{subnets[0].id}
	}
	return ids
}

// settle gives back what a launch claimed, but for the subnet that it used, if any.
func (b *addressBook) settle(token string, used ...string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if c := b.claims[token]; c != nil {
		c.debited = used
	}
}

func (b *addressBook) markFull(id string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.fullAt == nil {
		b.fullAt = map[string]time.Time{}
	}
	b.fullAt[id] = time.Now()
}
