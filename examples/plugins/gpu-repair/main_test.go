package main

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenure-project/tenure/sdk"
)

func TestAFaultThatComesBackAfterARebootIsReplaced(t *testing.T) {
	const since, hour = 1772452800, 3600
	for name, c := range map[string]struct {
		reboots []int64
		want    sdk.Action
	}{
		"never rebooted":            {nil, sdk.Reboot},
		"rebooted an hour before":   {[]int64{since - hour}, sdk.Replace},
		"rebooted long before":      {[]int64{since - 7*hour}, sdk.Reboot},
		"rebooted for this episode": {[]int64{since + hour}, sdk.Reboot},
	} {
		verdicts, err := repair(&sdk.Input{Node: sdk.Node{
			Reboots:    c.reboots,
			Conditions: []sdk.Condition{{Type: condition, Status: "False", Reason: "NvidiaXID48Error", Since: since}},
		}}, settings{})
		require.NoError(t, err, name)
		require.Len(t, verdicts, 1, name)
		require.Equal(t, c.want, verdicts[0].Action, name)
	}
}
