package chaos

// feature is something that a seed's scenario has, and that no change of phase, call or event would show.
type feature string

const (
	largePool         feature = "a pool of over 20 nodes"
	maxAgeTogether    feature = "nodes reach maxAge together"
	maxAgeWithWindow  feature = "nodes reach maxAge together, with a budget window"
	zoneSpread        feature = "a zone spread"
	podAffinity       feature = "a pod affinity"
	slowStarter       feature = "a slow starter"
	longGrace         feature = "a long grace period"
	unbudgeted        feature = "replicas with no budget"
	oneReplica        feature = "a Deployment of one replica"
	failedRestart     feature = "a restart that goes wrong"
	operator          feature = "an operator"
	twoBudgets        feature = "pods under two budgets"
	job               feature = "a Job"
	cronJob           feature = "a CronJob"
	localVolume       feature = "a local volume"
	scratchVolume     feature = "a scratch volume"
	standingQueue     feature = "a standing queue"
	lastingBadImage   feature = "a lasting bad image"
	deadZone          feature = "a zone where nodes never join"
	alwaysDue         feature = "a policy that is always due"
	sickTogether      feature = "nodes fall sick together"
	readyBlip         feature = "a blip of Ready in a drain"
	oddMark           feature = "a mark with an odd value"
	olderMark         feature = "the mark do-not-evict"
	roll              feature = "a roll"
	datedRoll         feature = "a roll by a date"
	plannedReboots    feature = "planned reboots"
	maintenance       feature = "kured at work"
	karpenterReboot   feature = "a reboot of Karpenter's"
	scheduledEvent    feature = "scheduled maintenance"
	scheduledReboot   feature = "maintenance that only reboots"
	postponedEvent    feature = "maintenance that is postponed"
	withdrawnEvent    feature = "maintenance that is withdrawn"
	movedEvent        feature = "maintenance that is moved during a retirement"
	burst             feature = "a burst of unlike pods"
	refusedToleration feature = "a webhook that refuses tolerations"
	keptByRule        feature = "a repair rule that keeps"
	keptByRequest     feature = "a request to keep"
	widerHold         feature = "a hold on repairs or requests"
	stoppedDrain      feature = "a hold that stops drains"
	grantedHold       feature = "a plugin that may hold NotReady nodes"
	ungrantedIgnore   feature = "a plugin that would leave NotReady nodes, and may not"
	unreportedFault   feature = "a repair for a fault that is not reported"
	rebalancingGroup  feature = "a group that replaces a machine with a notice"
	growingGroup      feature = "a group that is raised for pending pods"
	groupRefresh      feature = "an instance refresh"
	otherScheduler    feature = "pods of another scheduler"
	gang              feature = "a gang"
	refusedPods       feature = "pods that the scheduler refuses"
	shadows           feature = "plugins in shadow"
)

var features = []feature{
	roll, datedRoll, plannedReboots, scheduledEvent, scheduledReboot, postponedEvent, withdrawnEvent, movedEvent,
	minimumSize, spareRoom,
	timedPause, clusterWidePause, poolMadeInPause, secondPause, stopInPause,
	deviceClaims, namedClaim, missingDriver,
	otherScheduler, gang, refusedPods, refusedWrites,
	gainedLabel, gainedResource, unlistedTaint, handLabel,
	spotPool, reservedPool, endingReservation, capacityBlock, extendedBlock, discount,
	perDomain, oneDomain, pausedBetween, onlyInWindow, landingPods, longProtection,
	largePool, maxAgeTogether, maxAgeWithWindow, zoneSpread, podAffinity, slowStarter, longGrace, unbudgeted, twoBudgets, job, cronJob,
	oneReplica, failedRestart, operator,
	localVolume, scratchVolume, standingQueue, lastingBadImage, deadZone, alwaysDue, sickTogether, readyBlip, oddMark, olderMark, maintenance, karpenterReboot,
	keptByRule, keptByRequest, burst, refusedToleration,
	widerHold, stoppedDrain, grantedHold, ungrantedIgnore, unreportedFault, shadows,
	rebalancingGroup, groupRefresh, growingGroup,
}

func (g generator) has(f feature) { g.features[f] = true }

// sometimesHas gives the scenario a feature by chance, and reports whether it did.
func (g generator) sometimesHas(f feature, percent int) bool {
	given := g.chance(percent)
	if given {
		g.has(f)
	}
	return given
}
