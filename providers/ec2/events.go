package ec2

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/tenure-project/tenure/providers"
)

const (
	// spotWarning is also that of an interruptible capacity reservation.
	spotWarning = 2 * time.Minute
	// rebalanceWarning is Tenure's own choice: a recommendation names no time.
	rebalanceWarning = 15 * time.Minute
)

// The detail-types of the events that only the queue brings.
const (
	spotWarningEvent = "EC2 Spot Instance Interruption Warning"
	rebalanceEvent   = "EC2 Instance Rebalance Recommendation"
)

// event is an EventBridge event of one of the kinds that the queue's rules pass on.
type event struct {
	Source     string    `json:"source"`
	DetailType string    `json:"detail-type"`
	Time       time.Time `json:"time"`
	Detail     struct {
		InstanceID string `json:"instance-id"`
		State      string `json:"state"`
		// AffectedEntities are those of an AWS Health event.
		AffectedEntities []struct {
			EntityValue string `json:"entityValue"`
		} `json:"affectedEntities"`
	} `json:"detail"`
}

var instanceIDPattern = regexp.MustCompile(`^i-[0-9a-f]{8,17}$`)

func parseEvent(body string) (event, error) {
	var parsed event
	if err := json.Unmarshal([]byte(body), &parsed); err != nil {
		return event{}, err
	}
	if parsed.Source == "" || parsed.Time.IsZero() {
		return event{}, errors.New("it is not an EventBridge event")
	}
	return parsed, nil
}

// isStop reports whether the event says that an instance stopped, which, unlike
// all the others, may have been undone since.
func (e event) isStop() bool { return e.Detail.State == "stopping" || e.Detail.State == "stopped" }

// instances are the IDs of those that the event is about.
func (e event) instances() []string {
	ids := []string{e.Detail.InstanceID}
	for _, entity := range e.Detail.AffectedEntities {
		ids = append(ids, entity.EntityValue)
	}
	return slices.DeleteFunc(ids, func(id string) bool { return !instanceIDPattern.MatchString(id) })
}

// notice is nil for an event that takes no instance away. It counts from the event's own time, so that a late one gives no extra grace.
//
// Scheduled maintenance gives none. It can be moved or cancelled, and messages come in any order, so only EC2's present word counts.
func (e event) notice(rebalance bool) (*providers.Notice, error) {
	notice := &providers.Notice{InstanceID: e.Detail.InstanceID, At: e.Time}
	switch e.Source + ": " + e.DetailType {
	case "aws.ec2: " + spotWarningEvent:
		notice.At, notice.Why = e.Time.Add(spotWarning), "EC2 is taking the spot instance back"
	case "aws.ec2: EC2 Capacity Reservation Instance Interruption Warning":
		notice.At, notice.Why = e.Time.Add(spotWarning), "the owner of its interruptible capacity reservation is taking it back"
	case "aws.ec2: " + rebalanceEvent:
		if !rebalance {
			return nil, nil
		}
		notice.At, notice.Why = e.Time.Add(rebalanceWarning), "EC2 expects to take the spot instance back soon"
	case "aws.ec2: EC2 Instance State-change Notification":
		if !e.isStop() && e.Detail.State != "shutting-down" && e.Detail.State != "terminated" {
			return nil, nil
		}
		notice.Why, notice.Stopped = "the instance is "+e.Detail.State, e.isStop()
	default:
		return nil, nil
	}
	if !instanceIDPattern.MatchString(notice.InstanceID) {
		return nil, fmt.Errorf("its instance-id is %.40q", notice.InstanceID)
	}
	return notice, nil
}
