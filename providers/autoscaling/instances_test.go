package autoscaling

import (
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheLastQuarterOfALifetimeIsNotice(t *testing.T) {
	daily := group{types.AutoScalingGroup{MaxInstanceLifetime: aws.Int32(24 * 60 * 60)}}
	launchedAt := time.Now().Add(-19 * time.Hour)
	end := lifetimeEnd(daily, launchedAt)
	require.NotNil(t, end)
	assert.Equal(t, launchedAt.Add(24*time.Hour), end.At)

	assert.Nil(t, lifetimeEnd(daily, time.Now().Add(-17*time.Hour)), "it has long to go")
	assert.Nil(t, lifetimeEnd(daily, time.Now().Add(-25*time.Hour)), "every such node would be forced at once")
	assert.Nil(t, lifetimeEnd(group{}, launchedAt))
}
