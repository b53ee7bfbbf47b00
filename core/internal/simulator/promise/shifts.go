package promise

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/providers"
)

// zonalShift is a time in which a zone gets no traffic.
type zonalShift struct {
	zone       string
	from, upTo time.Time
}

// Shifted says that traffic is shifted away from a zone for this long.
func (c *Checker) Shifted(zone string, length time.Duration) {
	c.shifts = append(c.shifts, zonalShift{zone, c.now(), c.now().Add(length)})
	c.CloudChanged(length + heardWithin)
}

// knownToBeShifted reports whether every controller must have known since then that the zone is shifted away from.
func (c *observer) knownToBeShifted(zone string, since time.Time) bool {
	since = since.Add(-heardWithin)
	return c.informed(since) && c.unhindered(since) &&
		slices.ContainsFunc(c.shifts, func(s zonalShift) bool { return s.zone == zone && s.from.Before(since) && s.upTo.After(c.now()) })
}

// mayBeShifted reports whether a controller may have taken the zone for shifted at any time since then. "" stands for any zone.
func (c *observer) mayBeShifted(zone string, since time.Time) bool {
	return slices.ContainsFunc(c.shifts, func(s zonalShift) bool {
		return (zone == "" || s.zone == zone) && s.upTo.Add(heardWithin+c.skew).After(since)
	})
}

func (c *Checker) checkLaunchZone(request providers.LaunchRequest) {
	zones := make([]string, 0, len(request.Choices)+1)
	for _, choice := range request.Choices {
		zones = append(zones, choice.Zone)
	}
	if request.Like != nil {
		zones = append(zones, request.Like.Labels[corev1.LabelTopologyZone])
	}
	for _, zone := range zones {
		if c.knownToBeShifted(zone, request.RequestedAt) {
			c.violated(HandsOff, request.Pool.Name, "an instance was asked for in %s, though traffic is shifted away from there", zone)
		}
	}
}
