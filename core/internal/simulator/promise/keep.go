package promise

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/simulator/apiserver"
	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/sdk"
)

const (
	longestKeep = 7 * day
	mostKept    = 3
	// keptSettles is how long a kept machine may be in the way before that is Tenure's fault, and how often it is looked at.
	keptSettles = 2 * time.Minute
)

func kept(tenure *v1alpha1.Tenure) bool { return in(tenure, v1alpha1.Kept) }

// endingKeep reports whether the Tenure says that the pods that landed on the kept node are being stopped.
func endingKeep(tenure *v1alpha1.Tenure) bool {
	return kept(tenure) && tenure.Status.PhaseSince.Before(tenure.Status.Retirement.LastWaveAt)
}

// checkKeep is for each of Tenure's writes. That a kept machine is terminated on time is promise 4, since the end of a keep is a deadline.
func (c *Checker) checkKeep(before, after *v1alpha1.Tenure, by *apiserver.Caller) {
	switch {
	case kept(after):
		if end := deadlineOf(after); end.IsZero() || end.Sub(after.Status.PhaseSince.Time) > longestKeep {
			c.violated(Outlasts, subject(after), "it is kept with no end, or for over a week")
		}
		if !kept(before) {
			c.checkKeepBegins(after, by)
		}
	case kept(before) && in(after, v1alpha1.Terminating) && !c.leaving(after, by.Horizon):
		c.checkHandsOff(before, by, "its keep was ended")
		if !c.nodeOf(after).ever(by.Horizon, keepEndedBy(before.Status.PhaseSince.Time, c.now().Add(c.leeway()))) &&
			c.now().Add(c.leeway()).Before(deadlineOf(before)) && !saysWhyNotKept(after) {
			c.violated(Data, subject(after), "it was to be kept until %s, and is terminated without a word", deadlineOf(before).Format(time.RFC3339))
		}
	case disrupting(before) && in(after, v1alpha1.Terminating) && !c.leaving(after, by.Horizon):
		if c.nodeOf(after).always(by.Horizon, asksToKeep) && !saysWhyNotKept(after) {
			c.violated(Data, subject(after), "someone asked that it be kept, and it is terminated without a word")
		}
	}
}

func saysWhyNotKept(tenure *v1alpha1.Tenure) bool {
	keep := tenure.Status.Retirement.Keep
	return keep != nil && keep.WhyNot != ""
}

func asksToKeep(object *corev1.Node) bool {
	if object == nil {
		return false
	}
	value, asked := object.Annotations[v1alpha1.AnnotationKeep]
	return asked && v1alpha1.Duration(value).Or(day) > 0
}

// keepEndedBy tells whether a node asks for a keep that is over at a time.
func keepEndedBy(began, at time.Time) func(*corev1.Node) bool {
	return func(object *corev1.Node) bool {
		return object != nil && !began.Add(v1alpha1.Duration(object.Annotations[v1alpha1.AnnotationKeep]).Or(longestKeep)).After(at)
	}
}

func (c *Checker) checkKeepBegins(tenure *v1alpha1.Tenure, by *apiserver.Caller) {
	n := c.nodeOf(tenure)
	if n.keepAdvisedAt.IsZero() && !n.ever(by.Horizon, asksToKeep) {
		c.violated(Instances, n.name, "it is kept, though no person and no policy asked for that")
	}
	var look func()
	look = func() {
		if current := c.tenureRecords[tenure.UID].latest(); kept(current) && current.Status.PhaseSince.Equal(tenure.Status.PhaseSince) {
			c.checkKept(current, n)
			c.checkBy(c.now().Add(keptSettles), look)
		}
	}
	c.checkBy(c.now().Add(keptSettles), look)
}

// noteKeepAdvice must be told of each repair answer.
func (n *node) noteKeepAdvice(said Answer, now time.Time) {
	if slices.ContainsFunc(said.Repair, func(v sdk.RepairVerdict) bool { return v.KeepSeconds > 0 }) {
		n.keepAdvisedAt = now
	}
}

// checkKept checks that a kept machine is out of service and in nobody's way.
func (c *Checker) checkKept(tenure *v1alpha1.Tenure, n *node) {
	since, pool := c.now().Add(-keptSettles), tenure.Spec.Pool
	if n.latest() == nil || !c.holds(pool, n, since) || !c.undisturbed(c.poolRecord(pool), since) {
		return
	}
	if n.always(since, func(object *corev1.Node) bool { return object != nil && !object.Spec.Unschedulable }) {
		c.violated(Applications, n.name, "it is kept, but not cordoned")
	}
	for _, pod := range c.api.PodsOn(n.name) {
		stuck := pod.DeletionTimestamp != nil && pod.DeletionTimestamp.Time.Before(since) && !apiserver.PartOfNode(pod)
		claims := slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil })
		if stuck && (claims || apiserver.OwnerKind(pod) == "StatefulSet") {
			c.violated(Applications, n.name, "it is kept, though %s can be replaced only once it has gone", apiserver.KeyOf(pod))
		}
	}
	for _, a := range c.pods.on(n.name).attachments {
		if volume := a.object.Spec.Source.PersistentVolumeName; volume != nil && a.since.Before(tenure.Status.PhaseSince.Time) && !c.storage.staysInUse(*volume, n.name) {
			c.violated(Applications, n.name, "it is kept, though volume %s is attached to it", *volume)
		}
	}
	if life, found := lifetimeOf(c.verdicts.known(c.leader, n, sdk.HookExpiration, since).Expiration, c.pools[pool].latest(), n); found && life.forcedAt.Add(life.grace).Before(since) {
		c.violated(Deadline, n.name, "it is kept beyond its Forceful expiry")
	}
	together := slices.DeleteFunc(slices.Clone(c.api.Tenures.List()), func(other *v1alpha1.Tenure) bool {
		return other.Spec.Pool != pool || !c.tenureRecords[other.UID].always(since, kept)
	})
	if len(together) > mostKept {
		c.violated(Instances, "pool "+pool, "it keeps %d machines at once", len(together))
	}
}

// mayStayKept reports whether a keep has a true reason not to be over: it has time left, or no pool may end it.
func (c *observer) mayStayKept(tenure *v1alpha1.Tenure) bool {
	pool := tenure.Spec.Pool
	return kept(tenure) && (deadlineOf(tenure).After(c.now()) || !enforcing(c.pools[pool].latest()) || !c.holds(pool, c.nodeOf(tenure), c.now()))
}

// handedOver reports whether a release has found the node kept. Its cordon then stays, as the user's own.
func (n *node) handedOver() bool {
	return n.latest().Spec.Unschedulable && n.latest().Annotations[providers.AnnotationBorrowed] == "" && slices.ContainsFunc(n.machine.tenures, func(p *tenureRecord) bool {
		return p.latest() == nil && len(p.versions) > 1 && kept(p.versions[len(p.versions)-2].object)
	})
}
