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
	for name, test := range map[string]struct {
		body      string
		rebalance bool
		// after is when the notice falls, or nil for none.
		after     *time.Duration
		malformed bool
	}{
		"spot":                 {body: instance("EC2 Spot Instance Interruption Warning", ""), after: new(2 * time.Minute)},
		"reservation":          {body: instance("EC2 Capacity Reservation Instance Interruption Warning", ""), after: new(2 * time.Minute)},
		"rebalance, off":       {body: instance("EC2 Instance Rebalance Recommendation", "")},
		"rebalance, on":        {body: instance("EC2 Instance Rebalance Recommendation", ""), rebalance: true, after: new(15 * time.Minute)},
		"terminated":           {body: instance("EC2 Instance State-change Notification", "terminated"), after: new(time.Duration(0))},
		"running":              {body: instance("EC2 Instance State-change Notification", "running")},
		"maintenance":          {body: body("aws.health", "AWS Health Event", `"affectedEntities": [{"entityValue": "`+id+`"}]`)},
		"another source":       {body: body("my.app", "EC2 Spot Instance Interruption Warning", `"instance-id": "`+id+`"`)},
		"spot, no instance":    {body: body("aws.ec2", "EC2 Spot Instance Interruption Warning", ""), malformed: true},
		"spot, wildcard":       {body: body("aws.ec2", "EC2 Spot Instance Interruption Warning", `"instance-id": "i-*"`), malformed: true},
		"no envelope":          {body: `{"Event": "autoscaling:TEST_NOTIFICATION"}`, malformed: true},
		"detail of wrong type": {body: `{"source": "aws.ec2", "detail": []}`, malformed: true},
		"empty":                {malformed: true},
	} {
		t.Run(name, func(t *testing.T) {
			event, parseErr := parseEvent(test.body)
			notice, err := event.notice(test.rebalance)
			assert.Equal(t, test.malformed, parseErr != nil || err != nil)
			if test.after == nil {
				assert.Nil(t, notice)
				return
			}
			require.NotNil(t, notice)
			assert.Equal(t, id, notice.InstanceID)
			assert.Equal(t, sent.Add(*test.after), notice.At)
		})
	}
}

func TestAMessageThatIsLeftComesBackSoonAndThenRarely(t *testing.T) {
	deliveries := func(within time.Duration) (count int) {
		for age := time.Duration(0); age < within; age += hiddenFor(age) {
			count++
		}
		return count
	}
	assert.Equal(t, 7, deliveries(15*time.Second), "the other reader gets many chances at a spot warning")
	assert.Equal(t, 15, deliveries(5*time.Minute))
	assert.Equal(t, 25, deliveries(abandonedAfter))
	assert.Equal(t, time.Second, hiddenFor(-time.Hour), "the clock is behind")
}
