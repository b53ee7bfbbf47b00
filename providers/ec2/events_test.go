package ec2

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEvents(t *testing.T) {
	const id = "i-0123456789abcdef0"
	sent := time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)
	body := func(source, detailType, detail string) string {
		return fmt.Sprintf(`{"source": %q, "detail-type": %q, "time": "2026-03-02T12:00:00Z", "detail": {%s}}`, source, detailType, detail)
	}
	instance := func(detailType, state string) string {
		return body("aws.ec2", detailType, fmt.Sprintf(`"instance-id": %q, "state": %q`, id, state))
	}
	health := func(code, status, start string) string {
		return body("aws.health", "AWS Health Event", fmt.Sprintf(`"service": "EC2", "eventTypeCategory": "scheduledChange", "eventTypeCode": %q,
			"statusCode": %q, "startTime": %q, "affectedEntities": [{"entityValue": "h-0123456789"}, {"entityValue": %q}]`, code, status, start, id))
	}
	const retirement, thursday = "AWS_EC2_PERSISTENT_INSTANCE_RETIREMENT_SCHEDULED", "Thu, 5 Mar 2026 12:00:00 GMT"
	for name, test := range map[string]struct {
		body      string
		rebalance bool
		// after is when the notice falls, or nil for none.
		after     *time.Duration
		malformed bool
	}{
		"spot":                  {body: instance("EC2 Spot Instance Interruption Warning", ""), after: new(2 * time.Minute)},
		"rebalance, off":        {body: instance("EC2 Instance Rebalance Recommendation", "")},
		"rebalance, on":         {body: instance("EC2 Instance Rebalance Recommendation", ""), rebalance: true, after: new(15 * time.Minute)},
		"terminated":            {body: instance("EC2 Instance State-change Notification", "terminated"), after: new(time.Duration(0))},
		"running":               {body: instance("EC2 Instance State-change Notification", "running")},
		"retirement":            {body: health(retirement, "upcoming", thursday), after: new(72 * time.Hour)},
		"reboot, padded day":    {body: health("AWS_EC2_INSTANCE_REBOOT_FLEXIBLE_MAINTENANCE_SCHEDULED", "upcoming", "Thu, 05 Mar 2026 12:00:00 GMT"), after: new(72 * time.Hour)},
		"retirement, expedited": {body: health("AWS_EC2_INSTANCE_RETIREMENT_EXPEDITED", "upcoming", thursday), after: new(72 * time.Hour)},
		"retirement, closed":    {body: health(retirement, "closed", thursday)},
		"change, no downtime":   {body: health("AWS_EC2_PLANNED_LIFECYCLE_EVENT", "upcoming", thursday)},
		"another source":        {body: body("my.app", "EC2 Spot Instance Interruption Warning", `"instance-id": "`+id+`"`)},
		"retirement, no time":   {body: health(retirement, "upcoming", "soon"), malformed: true},
		"spot, no instance":     {body: body("aws.ec2", "EC2 Spot Instance Interruption Warning", ""), malformed: true},
		"spot, wildcard":        {body: body("aws.ec2", "EC2 Spot Instance Interruption Warning", `"instance-id": "i-*"`), malformed: true},
		"no envelope":           {body: `{"Event": "autoscaling:TEST_NOTIFICATION"}`, malformed: true},
		"detail of wrong type":  {body: `{"source": "aws.ec2", "detail": []}`, malformed: true},
		"empty":                 {malformed: true},
	} {
		t.Run(name, func(t *testing.T) {
			event, parseErr := parseEvent(test.body)
			notices, err := event.notices(test.rebalance)
			assert.Equal(t, test.malformed, parseErr != nil || err != nil)
			if test.after == nil {
				assert.Empty(t, notices)
				return
			}
			require.Len(t, notices, 1)
			assert.Equal(t, id, notices[0].InstanceID)
			assert.Equal(t, sent.Add(*test.after), notices[0].At)
		})
	}
}
