package view

import (
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/providers"
)

// Condition is a condition of a node or of its instance.
type Condition struct {
	Type    string
	Status  corev1.ConditionStatus
	Reason  string
	Message string
	// Since is when the episode began, which may be before Reported.
	Since time.Time
	// Reported is the condition's own lastTransitionTime, and zero if it has none.
	Reported time.Time
}

// sameEpisode reports whether a condition can go from one status to the other without having cleared.
func sameEpisode(conditionType string, a, b corev1.ConditionStatus) bool {
	return a == b || conditionType == string(corev1.NodeReady) && a != corev1.ConditionTrue && b != corev1.ConditionTrue
}

// continueEpisodes gives each condition its Since. Some agents reset the time
// whenever the reason changes, and Ready swings between Unknown and False. A new
// time with nothing else new is a fault that cleared and came back unseen.
func continueEpisodes(before, after []Condition, now time.Time) []Condition {
	after = slices.Clone(after)
	for i := range after {
		next := &after[i]
		next.Since = next.Reported
		if next.Since.IsZero() {
			next.Since = now.UTC().Truncate(time.Second)
		}
		for _, old := range before {
			explained := old.Reported.Equal(next.Reported) || old.Status != next.Status || old.Reason != next.Reason || old.Message != next.Message
			if old.Type == next.Type && sameEpisode(old.Type, old.Status, next.Status) && explained && old.Since.Before(next.Since) {
				next.Since = old.Since
			}
		}
	}
	return after
}

// Conditions lists the conditions of the node and of its instance, each with
// the start of its episode, which the node's Tenure keeps across restarts.
func (c *Cluster) Conditions(node *Node) []Condition {
	conditions := slices.Concat(node.Conditions, c.instances[node.ProviderID].conditions)
	tenure := c.TenureOf(node)
	if tenure == nil {
		return conditions
	}
	for i := range conditions {
		condition := &conditions[i]
		for _, episode := range tenure.Status.Episodes {
			// A time that changed while nobody watched may be a new episode.
			reported := TimeOf(episode.Reported)
			unbroken := reported.Equal(condition.Reported) || !reported.Before(condition.Since)
			if episode.Type == condition.Type && sameEpisode(episode.Type, episode.Status, condition.Status) &&
				unbroken && episode.Since.Time.Before(condition.Since) {
				condition.Since = episode.Since.UTC()
			}
		}
	}
	return conditions
}

type instance struct {
	providers.Instance
	conditions []Condition
}

// SetInstance notes what a provider reported.
func (c *Cluster) SetInstance(report providers.Instance, now time.Time) {
	old, known := c.instances[report.ID]
	if known && reflect.DeepEqual(old.Instance, report) {
		return
	}
	var conditions []Condition
	for _, r := range report.Conditions {
		conditions = append(conditions, Condition{
			Type: r.Type, Status: r.Status, Reason: r.Reason, Message: r.Message, Reported: r.Since.UTC().Truncate(time.Second),
		})
	}
	c.instances[report.ID] = instance{report, continueEpisodes(old.conditions, conditions, now)}
	c.nodeChanged(report.ID)
}

// ForgetInstance drops a report that nothing needs, or that the provider no longer stands by.
func (c *Cluster) ForgetInstance(providerID string) {
	if _, known := c.instances[providerID]; known {
		delete(c.instances, providerID)
		c.nodeChanged(providerID)
	}
}

// Instance returns the latest report on an instance; one with no State if there is none.
func (c *Cluster) Instance(providerID string) providers.Instance {
	return c.instances[providerID].Instance
}

// CreatedAt is the instance's launch where that is known and earlier than the Node.
func (c *Cluster) CreatedAt(node *Node) time.Time {
	created := node.CreatedAt
	others := []time.Time{c.Instance(node.ProviderID).LaunchedAt.UTC().Truncate(time.Second)}
	if tenure := c.TenureOf(node); tenure != nil {
		others = append(others, TimeOf(tenure.Status.CreatedAt))
	}
	for _, other := range others {
		if !other.IsZero() && (created.IsZero() || other.Before(created)) {
			created = other
		}
	}
	return created
}
