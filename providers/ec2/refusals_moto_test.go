//go:build e2e

package ec2

import (
	"path"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure-project/tenure/internal/test/awsmock"
	"github.com/tenure-project/tenure/providers"
)

var xlargeInA = providers.Choice{InstanceType: "m5.xlarge", Zone: awsmock.ZoneA, CapacityType: providers.OnDemand}

var refusalStories = []story{
	{"TemplateQuotaFreesIdleTemplatesAndNamesItsRemedy", func(t *testing.T, w *world) {
		w.SetTemplateQuota(1)
		w.launch(w.request(largeInA))
		assert.Equal(t, largeInA, w.launch(w.request(xlargeInA, largeInA)).Choice, "the type that has a template")

		_, err := w.provider.Launch(t.Context(), w.request(xlargeInA))
		require.ErrorIs(t, err, providers.ErrMisconfigured)
		assert.ErrorContains(t, err, "delete the launch templates")

		w.AgeTemplates(2 * time.Hour)
		w.restart()
		assert.Equal(t, xlargeInA, w.launch(w.request(xlargeInA)).Choice)
		assert.Equal(t, 1, w.Calls("DeleteLaunchTemplate"))
	}},
	{"ZoneOutageStopsNoLaunchElsewhere", func(t *testing.T, w *world) {
		stranded := providers.Node{Name: "a", ProviderID: w.launch(w.request(largeInA)).ID}
		w.SetZoneDown(awsmock.ZoneA)
		w.restart()
		description := w.describe(stranded)
		w.offering(description, largeInB)
		require.Len(t, description.Warnings, 1)
		assert.Contains(t, description.Warnings[0], path.Base(stranded.ProviderID))

		request := w.request(largeInB)
		node := providers.Node{Name: "b", ProviderID: w.launch(request).ID}
		found, err := w.provider.Find(t.Context(), request)
		require.NoError(t, err)
		assert.Equal(t, node.ProviderID, found.ID)
		assert.Equal(t, node.ProviderID, w.only(stranded, node).ID, "nothing is said of the instance that cannot be read")

		require.NoError(t, w.provider.Terminate(t.Context(), providers.TerminateRequest{Pool: w.pool, Node: node}))
		assert.Equal(t, providers.Gone, w.only(stranded, node).State)
	}},
	{"ZoneOutageDoublesAndLeaksNoInstance", func(t *testing.T, w *world) {
		w.SetZoneDown(awsmock.ZoneA)
		w.SetShortages(awsmock.Shortage{Zone: awsmock.ZoneA})
		request := w.request(spotInA, largeInB)
		request.RequestedAt = time.Now().Add(-time.Hour)
		w.Inject(awsmock.Fault{Action: "CreateFleet", Times: 1})
		w.loseReply(request)
		w.Lag(false)

		_, err := w.restart().Find(t.Context(), request)
		require.Error(t, err)
		assert.NotErrorIs(t, err, providers.ErrNotFound, "a listing that fails proves nothing")
		w.SetShortages()
		assert.Equal(t, awsmock.NodeOf(w.Live()[0]).ProviderID, w.launch(request).ID)
		w.ReleaseImages()
		w.restart()
		assert.Empty(t, w.launch(request).ID, "EC2 knows the token, though the request has changed")
		assert.Len(t, w.Live(), 1)

		w.SetZoneDown("")
		assert.Equal(t, request.Token, w.only().Token, "with no Node, it would now be collected")
	}},
	{"ZoneOutageDoesNotLeaveARefusalInDoubt", func(t *testing.T, w *world) {
		w.SetZoneDown(awsmock.ZoneA)
		w.SetShortages(awsmock.Shortage{Zone: awsmock.ZoneA})
		request := w.request(largeInA)
		_, err := w.provider.Launch(t.Context(), request)
		require.ErrorIs(t, err, providers.ErrNoCapacity)
		_, err = w.provider.Find(t.Context(), request)
		assert.ErrorIs(t, err, providers.ErrNotFound)
	}},
}
