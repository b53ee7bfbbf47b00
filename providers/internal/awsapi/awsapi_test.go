package awsapi

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure-project/tenure/providers"
)

func TestUnshownInstanceIsGoneOnlyInTimeAndInTheRightAccount(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		inventory := NewInventory(NewSession("demo", nil, nil))
		inventory.abandoned.Set("i-2", true)
		assert.False(t, inventory.goneForGood("i-1"))
		assert.False(t, inventory.goneForGood("i-2"), "it may be too new to show")
		time.Sleep(ConsistencyDelay)
		assert.True(t, inventory.goneForGood("i-2"))
		assert.False(t, inventory.goneForGood("i-1"), "the credentials may be for another account")
		inventory.sawCluster.Store(true)
		assert.True(t, inventory.goneForGood("i-1"))
		assert.False(t, inventory.goneForGood("i-3"))
	})
}

func TestCachedKeepsTheLastGoodValue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var cached Cached[int]
		var calls int
		get := func(err error) (int, error) {
			return cached.Get(t.Context(), time.Hour, time.Minute, func(context.Context) (int, error) { calls++; return calls, err })
		}
		for _, step := range []struct {
			wait         time.Duration
			fault        error
			value, calls int
		}{{0, nil, 1, 1}, {time.Minute, nil, 1, 1}, {time.Hour, errors.ErrUnsupported, 1, 2}, {time.Second, errors.ErrUnsupported, 1, 2}, {time.Minute, nil, 3, 3}} {
			time.Sleep(step.wait)
			value, err := get(step.fault)
			assert.Equal(t, step.fault, err)
			assert.Equal(t, []int{step.value, step.calls}, []int{value, calls})
		}
	})
}

func TestProviderIDs(t *testing.T) {
	for providerID, wantZone := range map[string]string{"aws:///eu-west-1a/i-0abc": "eu-west-1a", "aws:////i-0abc": "", "aws:///i-0abc": ""} {
		zone, id, err := ParseProviderID(providerID)
		require.NoError(t, err)
		assert.Equal(t, []string{wantZone, "i-0abc"}, []string{zone, id})
	}
	for _, providerID := range []string{"", "i-0abc", "aws:///eu-west-1a/i-*", "aws:///eu-west-1a/0a1b/fargate-ip-10-0-0-1", "gce://p/z/i-0abc"} {
		_, _, err := ParseProviderID(providerID)
		assert.ErrorIs(t, err, providers.ErrMisconfigured, providerID)
	}
}

func TestOnlyEventsStillToComeAreMaintenance(t *testing.T) {
	event := func(day int, description string) types.InstanceStatusEvent {
		return types.InstanceStatusEvent{Code: "system-reboot", Description: &description, NotBefore: new(time.Date(2026, 3, day, 0, 0, 0, 0, time.UTC))}
	}
	over := []types.InstanceStatusEvent{event(1, "[Completed] Scheduled reboot"), event(2, "[Canceled] Scheduled reboot")}
	assert.Nil(t, nextEvent(over))
	assert.Equal(t, 5, nextEvent(append(over, event(9, "Scheduled reboot"), event(5, "Scheduled reboot"))).At.Day())
}

func TestDenialReadsTheSameEachTime(t *testing.T) {
	denial := func(encoded string) string {
		return (&Refusal{Action: "ec2:CreateFleet", Code: "UnauthorizedOperation", Message: "Not allowed. Encoded authorization failure message: " + encoded}).Error()
	}
	assert.Equal(t, denial("abc"), denial("xyz"))
}

func TestMissingCredentialsAreAMisconfiguration(t *testing.T) {
	none := aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) { return aws.Credentials{}, errors.New("none found") })
	session := NewSession("demo", &aws.Config{Region: "us-east-1", Credentials: none, BaseEndpoint: aws.String("http://127.0.0.1:1")}, nil)
	_, err := session.ByID(t.Context(), "i-0abc")
	assert.ErrorIs(t, err, providers.ErrMisconfigured)
	assert.ErrorContains(t, err, "Pod Identity")
}
