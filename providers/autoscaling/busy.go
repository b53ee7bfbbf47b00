package autoscaling

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/internal/awsapi"
)

// whyBusy says what is replacing the group's members just now, if anything is.
func (p *provider) whyBusy(ctx context.Context, g group) (string, error) {
	managed, err := p.nodeGroup(ctx, g)
	if err != nil {
		return "", err
	}
	if managed != nil && (managed.Status == ekstypes.NodegroupStatusUpdating || managed.Status == ekstypes.NodegroupStatusDeleting) {
		return fmt.Sprintf("EKS has node group %s in state %s, and sets its size meanwhile", aws.ToString(managed.NodegroupName), managed.Status), nil
	}
	refreshing, err := p.refreshing(ctx, g)
	switch {
	case refreshing:
		return "an instance refresh is replacing the members of group " + g.name(), nil
	case errors.Is(err, providers.ErrMisconfigured):
		// A role that lacks this one right must not stop all repairs. Describe warns of it.
		return "", nil
	}
	return "", err
}

// lastBusy is whyBusy for a report, which must not fail for it. A group that cannot be asked is as it last was.
func (p *provider) lastBusy(ctx context.Context, g group) string {
	entry, _ := p.busy.LoadOrStore(g.name(), &awsapi.Cached[string]{})
	why, _ := entry.(*awsapi.Cached[string]).Get(ctx, groupConsistencyDelay, groupConsistencyDelay, func(ctx context.Context) (string, error) { return p.whyBusy(ctx, g) })
	return why
}

var refreshUnderWay = []types.InstanceRefreshStatus{
	types.InstanceRefreshStatusPending, types.InstanceRefreshStatusInProgress, types.InstanceRefreshStatusBaking,
	types.InstanceRefreshStatusCancelling, types.InstanceRefreshStatusRollbackInProgress,
}

func (p *provider) refreshing(ctx context.Context, g group) (bool, error) {
	clients, err := p.session.Clients(ctx)
	if err != nil {
		return false, err
	}
	// The newest comes first, and a group runs one at a time.
	reply, err := clients.AutoScaling.DescribeInstanceRefreshes(ctx,
		&autoscaling.DescribeInstanceRefreshesInput{AutoScalingGroupName: g.AutoScalingGroupName, MaxRecords: aws.Int32(1)})
	if err != nil {
		return false, awsapi.Explain(err)
	}
	return len(reply.InstanceRefreshes) > 0 && slices.Contains(refreshUnderWay, reply.InstanceRefreshes[0].Status), nil
}
