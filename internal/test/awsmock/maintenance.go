//go:build e2e

package awsmock

import (
	"fmt"
	"regexp"
	"strings"
	"time"
)

var eventTime = regexp.MustCompile(`<notBefore>[^<]*</notBefore>`)

// Reschedule moves an instance's scheduled event, as ModifyInstanceEventStartTime does.
func (c *Cloud) Reschedule(instanceID string, at time.Time) {
	c.locked(func() {
		c.statuses[instanceID] = eventTime.ReplaceAllString(c.statuses[instanceID], "<notBefore>"+at.UTC().Format(time.RFC3339)+"</notBefore>")
	})
}

// CancelEvent cancels an instance's scheduled event. EC2 goes on listing it, and says so only in its description.
func (c *Cloud) CancelEvent(instanceID string) {
	c.locked(func() {
		c.statuses[instanceID] = strings.ReplaceAll(c.statuses[instanceID], "</code>", "</code><description>[Canceled] The instance is running on degraded hardware</description>")
	})
}

// HealthEvent is the body that EventBridge sends when AWS Health announces an instance's retirement.
func HealthEvent(instanceID string, at time.Time) string {
	return fmt.Sprintf(`{"version": "0", "source": "aws.health", "detail-type": "AWS Health Event", "time": %q, "detail": {"service": "EC2", `+
		`"eventTypeCategory": "scheduledChange", "eventTypeCode": "AWS_EC2_PERSISTENT_INSTANCE_RETIREMENT_SCHEDULED", "statusCode": "upcoming", `+
		`"startTime": %q, "affectedEntities": [{"entityValue": %q}]}}`,
		time.Now().UTC().Format(time.RFC3339), at.UTC().Format("Mon, 2 Jan 2006 15:04:05 GMT"), instanceID)
}
