package ec2

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/tenure-project/tenure/providers"
)

const (
	spotWarning = 2 * time.Minute
	// rebalanceWarning is Tenure's own choice: a recommendation names no time.
	rebalanceWarning = 15 * time.Minute
)

// event is an EventBridge event of one of the kinds that the queue's rules pass on.
type event struct {
	Source     string    `json:"source"`
	DetailType string    `json:"detail-type"`
	Time       time.Time `json:"time"`
	Detail     struct {
		InstanceID string `json:"instance-id"`
		State      string `json:"state"`

		Service           string `json:"service"`
		EventTypeCategory string `json:"eventTypeCategory"`
		EventTypeCode     string `json:"eventTypeCode"`
		StatusCode        string `json:"statusCode"`
		StartTime         string `json:"startTime"`
		AffectedEntities  []struct {
			EntityValue string `json:"entityValue"`
			Status      string `json:"status"`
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

// notices counts from the event's own time, so that a late one gives no extra grace.
func (e event) notices(rebalance bool) ([]providers.Notice, error) {
	notice := providers.Notice{InstanceID: e.Detail.InstanceID, At: e.Time}
	switch e.Source + ": " + e.DetailType {
	case "aws.health: AWS Health Event":
		return e.maintenance()
	case "aws.ec2: EC2 Spot Instance Interruption Warning":
		notice.At, notice.Why = e.Time.Add(spotWarning), "EC2 is taking the spot instance back"
	case "aws.ec2: EC2 Instance Rebalance Recommendation":
		if !rebalance {
			return nil, nil
		}
		notice.At, notice.Why = e.Time.Add(rebalanceWarning), "EC2 expects to take the spot instance back soon"
	case "aws.ec2: EC2 Instance State-change Notification":
		if !e.isStop() && e.Detail.State != "shutting-down" && e.Detail.State != "terminated" {
			return nil, nil
		}
		notice.Why = "the instance is " + e.Detail.State
	default:
		return nil, nil
	}
	if !instanceIDPattern.MatchString(notice.InstanceID) {
		return nil, fmt.Errorf("its instance-id is %.40q", notice.InstanceID)
	}
	return []providers.Notice{notice}, nil
}

// disruptiveChange leaves out scheduled changes that name instances and stop none,
// such as the end of support for a driver.
var disruptiveChange = regexp.MustCompile(`^AWS_EC2_[A-Z_]*(RETIREMENT|STOP|TERMINATION|REBOOT|MAINTENANCE)[A-Z_]*_(SCHEDULED|EXPEDITED)$`)

func (e event) maintenance() ([]providers.Notice, error) {
	detail := e.Detail
	if detail.Service != "EC2" || detail.EventTypeCategory != "scheduledChange" || detail.StatusCode == "closed" || !disruptiveChange.MatchString(detail.EventTypeCode) {
		return nil, nil
	}
	// AWS writes the day with or without a leading zero.
	start, err := time.Parse("Mon, 2 Jan 2006 15:04:05 GMT", detail.StartTime)
	if err != nil {
		return nil, fmt.Errorf("its startTime is %.40q", detail.StartTime)
	}
	var notices []providers.Notice
	for _, entity := range detail.AffectedEntities {
		if instanceIDPattern.MatchString(entity.EntityValue) && entity.Status != "RESOLVED" {
			notices = append(notices, providers.Notice{InstanceID: entity.EntityValue, At: start, Why: "AWS Health reports " + detail.EventTypeCode})
		}
	}
	return notices, nil
}
