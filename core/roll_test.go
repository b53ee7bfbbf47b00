package core

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/internal/badinput"
	"github.com/tenure-project/tenure/providers"
)

type unable struct{ providers.Provider }

func (unable) Capabilities() providers.Capabilities { return providers.Capabilities{} }

func TestPlanRollRefuses(t *testing.T) {
	node := `{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "a", "labels": {"group": "general"}}}`
	snapshot, err := ReadFiles([]string{"-"}, strings.NewReader(generalPool+node), noon, nil)
	require.NoError(t, err)
	options := PlanOptions{Providers: map[string]providers.Provider{"sim": unable{}}}
	for want, selection := range map[string]Selection{
		"pool general: provider sim cannot reboot": {Pool: "general"},
		"nothing is selected":                      {Labels: labels.Everything()},
	} {
		_, err := PlanRoll(t.Context(), snapshot, selection, Request{Mode: v1alpha1.Graceful, Reboot: true}, options)
		assert.ErrorContains(t, err, want)
		assert.True(t, badinput.Is(err))
	}
}
