package awsapi

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tenure-project/tenure/providers"
)

// Inventory reports on the instances behind nodes, and decides when one that
// EC2 does not know is gone.
type Inventory struct {
	session *Session
	health  *health
	// missingSince is, by instance ID, since when EC2 has not known the ID that a call named.
	missingSince Memo[time.Time]
	// abandoned are the instances with no Node that the engine asked to end and EC2 did not show.
	abandoned Memo[bool]
	// sawCluster proves that the credentials are for the cluster's account: EC2 has
	// shown the instance of a Node. A tag proves nothing, since names recur across accounts.
	sawCluster atomic.Bool
}

// NewInventory makes an Inventory that has seen nothing yet.
func NewInventory(session *Session) *Inventory {
	return &Inventory{
		session:      session,
		health:       newHealth(session),
		missingSince: NewMemo[time.Time](time.Hour),
		abandoned:    NewMemo[bool](24 * time.Hour),
	}
}

// Entry is a report, and the description that it was made from. That is zero
// for an instance that EC2 has forgotten.
type Entry struct {
	providers.Instance
	EC2 Instance
}

// Report reports on the instances behind nodes, and on others that the caller has
// described already. It is sorted by providerID.
func (v *Inventory) Report(ctx context.Context, nodes []providers.Node, described []Instance) ([]Entry, error) {
	clients, err := v.session.Clients(ctx)
	if err != nil {
		return nil, err
	}
	providerIDs, joined, ids := map[string]string{}, map[string]bool{}, idsByZone{}
	for _, node := range nodes {
		// An instance of another region would never show, and so pass for gone.
		if zone, id, err := ParseProviderID(node.ProviderID); err == nil && (zone == "" || strings.HasPrefix(zone, clients.Region)) {
			providerIDs[id], joined[id] = node.ProviderID, node.Name != ""
			ids[zone] = append(ids[zone], id)
		}
	}
	for zone := range ids {
		ids[zone] = notAmong(ids[zone], described)
	}
	seen, err := v.session.lookUp(ctx, ids)
	if err != nil {
		return nil, err
	}
	if described = slices.Concat(described, seen.found); len(described) == 0 && seen.outage != nil {
		return nil, seen.outage
	}

	var entries []Entry
	for _, instance := range described {
		entry := Entry{Instance: instance.Report(), EC2: instance}
		if providerID, ok := providerIDs[instance.ID()]; ok {
			entry.ID = providerID
		}
		if joined[instance.ID()] && v.session.Owns(instance) {
			v.sawCluster.Store(true)
		}
		v.missingSince.Delete(instance.ID())
		entries = append(entries, entry)
	}
	v.health.add(ctx, clients, entries)
	for _, id := range seen.unknown {
		if v.nodeIsGone(providerIDs[id]) {
			entries = append(entries, Entry{Instance: providers.Instance{ID: providerIDs[id], State: providers.Gone}})
		}
	}
	slices.SortFunc(entries, func(a, b Entry) int { return strings.Compare(a.ID, b.ID) })
	return entries, nil
}

// goneForGood judges an instance whose ID EC2 does not know. EC2 forgets one about an
// hour after its end; but a new one is missing too, and so are all of them to
// credentials for the wrong account.
func (v *Inventory) goneForGood(id string) bool {
	since, ok := v.missingSince.Get(id)
	if !ok {
		since = time.Now()
	}
	v.missingSince.Set(id, since)
	return time.Since(since) >= ConsistencyDelay && (v.sawCluster.Load() || v.abandoned.Has(id))
}

// nodeIsGone also allows for the instances of a zone in trouble being left out.
func (v *Inventory) nodeIsGone(providerID string) bool {
	zone, id, _ := ParseProviderID(providerID)
	return v.goneForGood(id) && !v.session.shiftedAwayFrom(zone)
}

// ErrNotShown is for a Node's instance that EC2 does not know, and that does not count as gone yet.
var ErrNotShown = errors.New("EC2 does not know the instance, which may be too new to show: " +
	"if this lasts, check that Tenure's credentials and AWS_REGION are for the cluster's account and region")

// ToTerminate gives the instance behind a node, checked for termination. live is false
// when there is nothing left to terminate. It gives ErrNotShown while that is in doubt.
func (v *Inventory) ToTerminate(ctx context.Context, node providers.Node) (instance Instance, live bool, err error) {
	instance, err = v.session.Behind(ctx, node)
	switch {
	case errors.Is(err, providers.ErrNotFound):
		_, id, _ := ParseProviderID(node.ProviderID)
		// No labels means that the instance has no Node. Reporting a Node's instance as gone would get its pods force-deleted.
		if len(node.Labels) == 0 {
			v.abandoned.Set(id, true)
		} else if !v.nodeIsGone(node.ProviderID) {
			return instance, false, fmt.Errorf("terminating %s: %w", id, ErrNotShown)
		}
		return instance, false, nil
	case err != nil:
		return instance, false, err
	}
	v.missingSince.Delete(instance.ID())
	switch {
	case instance.Ended():
		return instance, false, nil
	case !v.session.Owns(instance):
		return instance, false, v.session.NotOurs("instance " + instance.ID())
	}
	return instance, true, nil
}

// Warnings name what keeps Tenure from managing the nodes, and gives the live
// instances that it can manage.
func (v *Inventory) Warnings(ctx context.Context, nodes []providers.Node) (warnings []string, ours []Instance, err error) {
	var alien, foreign []string
	ids := idsByZone{}
	for _, node := range nodes {
		if zone, id, err := ParseProviderID(node.ProviderID); err == nil {
			ids[zone] = append(ids[zone], id)
		} else {
			alien = append(alien, node.Name)
		}
	}
	seen, err := v.session.lookUp(ctx, ids)
	if err != nil {
		return nil, nil, err
	}
	for _, instance := range seen.found {
		switch {
		case instance.Ended():
		case v.session.Owns(instance):
			ours = append(ours, instance)
		default:
			foreign = append(foreign, instance.ID())
		}
	}
	if len(alien) > 0 {
		warnings = append(warnings, fmt.Sprintf("no EC2 instance stands behind %s: narrow the pool's nodeSelector", Some(alien)))
	}
	if len(foreign) > 0 {
		warnings = append(warnings, fmt.Sprintf("the tag %s=%s is missing from %s, so Tenure will not reboot or terminate there: check --cluster-name, or add the tag",
			v.session.ClusterTag(), Owned, Some(foreign)))
	}
	if seen.outage != nil {
		warnings = append(warnings, "EC2 does not answer for some instances, as when their zone is down: "+seen.outage.Error())
	} else if len(ids) > 0 && len(seen.found) == 0 {
		warnings = append(warnings, "EC2 shows none of the pool's instances: check that Tenure's credentials and AWS_REGION are for the cluster's account and region")
	}
	if fault := v.health.fault.Load(); fault != nil {
		warnings = append(warnings, "EC2's status checks and scheduled events are not being read: "+*fault)
	}
	return warnings, ours, nil
}

// Some names the first of several things, and counts the rest.
func Some(names []string) string {
	if len(names) == 1 {
		return names[0]
	}
	return fmt.Sprintf("%s and %d more", slices.Min(names), len(names)-1)
}
