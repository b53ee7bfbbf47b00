package ec2config

import (
	"fmt"
	"regexp"
)

// ReservationSelector picks capacity reservations and Capacity Blocks by ID, or by all of Tags and OwnerID.
type ReservationSelector struct {
	ID   string            `json:"id,omitempty"`
	Tags map[string]string `json:"tags,omitempty"`
	// OwnerID is the account that bought them.
	OwnerID string `json:"ownerID,omitempty"`
}

// The labels of a node in a capacity reservation, without a prefix.
const (
	LabelReservationID            = "capacity-reservation-id"
	LabelReservationType          = "capacity-reservation-type"
	LabelReservationInterruptible = "capacity-reservation-interruptible"
)

var accountPattern = regexp.MustCompile(`^\d{12}$`)

func (f *faults) reservations(selectors []ReservationSelector) {
	if len(selectors) > maxSelectors {
		f.add("capacityReservations", "has %d selectors: give at most %d", len(selectors), maxSelectors)
		return
	}
	for i, selector := range selectors {
		field := fmt.Sprintf("capacityReservations[%d]", i)
		switch {
		case !exactlyOne(selector.ID != "", len(selector.Tags) > 0 || selector.OwnerID != ""):
			f.add(field, "must have either id, or one or both of tags and ownerID")
		case selector.OwnerID != "" && !accountPattern.MatchString(selector.OwnerID):
			f.add(field+".ownerID", "is %.40q: give an account ID of 12 digits, in quotes", selector.OwnerID)
		default:
			f.selector(field, "cr", Selector{ID: selector.ID, Tags: selector.Tags})
		}
	}
}
