package awsapi

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/providers"
)

// The conditions that an impaired status check makes False. A check that passes makes none.
const (
	conditionSystem   = "EC2SystemReady"
	conditionInstance = "EC2InstanceReady"
	conditionEBS      = "EC2StorageReady"
)

const (
	// EC2 runs its checks once a minute, and Instances may be asked every few seconds.
	statusMaxAge = 30 * time.Second
	maxStatusIDs = 100
)

// survivable are the events that an instance comes back from.
var survivable = []types.EventCode{types.EventCodeInstanceReboot, types.EventCodeSystemReboot, types.EventCodeSystemMaintenance}

// health adds EC2's status checks and scheduled events to reports.
type health struct {
	session *Session
	// known is kept longer than asked, so that a failed call is not mistaken for a recovery.
	known Memo[types.InstanceStatus]
	asked Memo[bool]
	fault atomic.Pointer[string]
}

func newHealth(session *Session) *health {
	return &health{session: session, known: NewMemo[types.InstanceStatus](time.Hour), asked: NewMemo[bool](statusMaxAge)}
}

// add never fails: an instance's state matters more than its checks.
func (h *health) add(ctx context.Context, clients *Clients, entries []Entry) {
	var stale []string
	for _, entry := range entries {
		id := entry.EC2.ID()
		// A node is drained for its event, so that is never answered from memory while EC2 can be asked.
		if known, _ := h.known.Get(id); entry.State == providers.Running && (!h.asked.Has(id) || nextEvent(known.Events) != nil) {
			h.asked.Set(id, true)
			stale = append(stale, id)
		}
	}
	for ids := range slices.Chunk(stale, maxStatusIDs) {
		h.refresh(ctx, clients, ids)
	}
	for i, entry := range entries {
		if status, ok := h.known.Get(entry.EC2.ID()); entry.State == providers.Running {
			entries[i].Conditions = impairments(status)
			entries[i].Maintenance, entries[i].MaintenanceUnknown = nextEvent(status.Events), !ok
		}
	}
}

func (h *health) refresh(ctx context.Context, clients *Clients, ids []string) {
	paginator := ec2.NewDescribeInstanceStatusPaginator(clients.EC2, &ec2.DescribeInstanceStatusInput{InstanceIds: ids})
	statuses, err := Pages(ctx, paginator, func(page *ec2.DescribeInstanceStatusOutput) []types.InstanceStatus { return page.InstanceStatuses })
	if err != nil {
		h.session.Log.WarnContext(ctx, "cannot read EC2's status checks", "error", err)
		if errors.Is(err, providers.ErrMisconfigured) {
			h.fault.Store(aws.String(err.Error()))
		}
		return
	}
	h.fault.Store(nil)
	for _, status := range statuses {
		h.known.Set(aws.ToString(status.InstanceId), status)
	}
}

func impairments(status types.InstanceStatus) []providers.Condition {
	var conditions []providers.Condition
	add := func(condition, check string, since *time.Time) {
		conditions = append(conditions, providers.Condition{
			Type: condition, Status: corev1.ConditionFalse, Reason: "Impaired",
			Message: fmt.Sprintf("EC2's %s status check is failing", check), Since: aws.ToTime(since),
		})
	}
	if check := status.SystemStatus; check != nil && check.Status == types.SummaryStatusImpaired {
		add(conditionSystem, "system", first(check.Details).ImpairedSince)
	}
	if check := status.InstanceStatus; check != nil && check.Status == types.SummaryStatusImpaired {
		add(conditionInstance, "instance", first(check.Details).ImpairedSince)
	}
	if check := status.AttachedEbsStatus; check != nil && check.Status == types.SummaryStatusImpaired {
		add(conditionEBS, "attached EBS", first(check.Details).ImpairedSince)
	}
	return conditions
}

// first suits a check's details, of which there is one: reachability.
func first[T any](items []T) (item T) {
	if len(items) > 0 {
		item = items[0]
	}
	return item
}

func nextEvent(events []types.InstanceStatusEvent) *providers.Maintenance {
	var next *providers.Maintenance
	for _, event := range events {
		// An event stays listed for a week after its end, told apart only by these words.
		description := aws.ToString(event.Description)
		if event.NotBefore == nil || strings.HasPrefix(description, "[Completed]") || strings.HasPrefix(description, "[Canceled]") {
			continue
		}
		if next == nil || event.NotBefore.Before(next.At) {
			next = &providers.Maintenance{At: *event.NotBefore, Why: fmt.Sprintf("EC2 has scheduled %s", event.Code), Reboot: slices.Contains(survivable, event.Code)}
		}
	}
	return next
}
