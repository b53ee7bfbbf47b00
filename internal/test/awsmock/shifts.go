//go:build e2e

package awsmock

import (
	"bytes"
	"time"
)

// The IDs that moto gives ZoneA and ZoneB.
const (
	ZoneIDA = "use1-az6"
	ZoneIDB = "use1-az1"
)

// Shift is a zonal shift, or with no Until an autoshift. moto has neither.
type Shift struct {
	ZoneID     string
	Until      time.Time
	NotApplied bool
}

type shiftState struct {
	shiftable bool
	shifts    []Shift
}

// SetShifts switches zonal shift on for the cluster, and replaces its shifts.
func (c *Cloud) SetShifts(shifts ...Shift) {
	c.locked(func() { c.shiftable, c.shifts = true, shifts })
}

func (c *Cloud) withShiftConfig(describe func(call) reply) func(call) reply {
	return func(k call) reply {
		answer := describe(k)
		if c.shiftable {
			answer.body = bytes.Replace(answer.body, []byte(`"arn":`), []byte(`"zonalShiftConfig": {"enabled": true}, "arn":`), 1)
		}
		return answer
	}
}

func (c *Cloud) getManagedResource(call) reply {
	type entry struct {
		AwayFrom      string `json:"awayFrom"`
		AppliedStatus string `json:"appliedStatus"`
		ExpiryTime    int64  `json:"expiryTime,omitempty"`
	}
	lists := map[string][]entry{}
	for _, shift := range c.shifts {
		list, next := "autoshifts", entry{AwayFrom: shift.ZoneID, AppliedStatus: "APPLIED"}
		if shift.NotApplied {
			next.AppliedStatus = "NOT_APPLIED"
		}
		if !shift.Until.IsZero() {
			list, next.ExpiryTime = "zonalShifts", shift.Until.Unix()
		}
		lists[list] = append(lists[list], next)
	}
	return jsonReply(lists)
}
