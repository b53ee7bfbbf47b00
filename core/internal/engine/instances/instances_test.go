package instances_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/call"
	et "github.com/tenure-project/tenure/core/internal/engine/enginetest"
	"github.com/tenure-project/tenure/providers"
)

func TestAListingThatCallsAnInstanceGone(t *testing.T) {
	for name, test := range map[string]struct {
		node                    et.Node
		terminated, reconnected bool
		want                    providers.State
	}{
		"its kubelet reports":               {want: providers.Running},
		"its kubelet reports Ready=False":   {node: et.Node{Ready: corev1.ConditionFalse}, want: providers.Running},
		"its kubelet is silent":             {node: et.Node{Ready: corev1.ConditionUnknown}, want: providers.Gone},
		"the API server has just come back": {node: et.Node{Ready: corev1.ConditionUnknown}, reconnected: true, want: providers.Running},
		"it was seen to stop":               {node: et.Node{Instance: providers.Instance{State: providers.Stopped}}, want: providers.Gone},
		"it is yet to be told to terminate": {node: et.Retiring("a", v1alpha1.Terminating, v1alpha1.Graceful), want: providers.Running},
		"it was told to terminate":          {node: et.Retiring("a", v1alpha1.Terminating, v1alpha1.Graceful), terminated: true, want: providers.Gone},
	} {
		t.Run(name, func(t *testing.T) {
			test.node.Name = "a"
			w := et.New(t, et.Cluster{Nodes: []et.Node{test.node}})
			w.Step(0)
			if test.reconnected {
				w.Excuse(et.At(0))
			}
			if test.terminated {
				w.Instances.Terminate(w.Node("a"))
			}
			w.Answer(call.Result{})
			w.Instances.Poll()
			w.Answer(call.Result{Instances: []providers.Instance{{ID: "a", State: providers.Gone}}})
			assert.Equal(t, test.want, w.View.Instance("a").State)
		})
	}
}

func TestANoticeOfAStopIsAStateAndNoInterruption(t *testing.T) {
	w := et.New(t, et.Cluster{Nodes: []et.Node{{Name: "a"}}})
	w.Step(0)
	assert.Empty(t, w.Instances.Notice(providers.Notice{InstanceID: "a", At: et.At(0), Stopped: true}, et.At(0)))
	assert.Equal(t, providers.Stopped, w.View.Instance("a").State)
	assert.Nil(t, w.Instances.Heard("a"), "it would outlast a start, and no pause would hold it")
	assert.True(t, w.Instances.StillStopped(w.Node("a")))
	w.Step(time.Minute)
	assert.False(t, w.Instances.StillStopped(w.Node("a")), "the provider must be asked again")
}

func TestLeaks(t *testing.T) {
	ours := providers.Instance{ID: "a", State: providers.Running, Token: "launch-1"}
	for name, test := range map[string]struct {
		in     et.Cluster
		listed providers.Instance
		// terminated is 0 if it is left alone for an hour.
		terminated time.Duration
	}{
		"no Node or Tenure for 15 minutes": {listed: ours, terminated: 15 * time.Minute},
		"it has a Node":                    {in: et.Cluster{Nodes: []et.Node{{Name: "a"}}}, listed: ours},
		"its Node spells its ID otherwise": {in: et.Cluster{Nodes: []et.Node{{Name: "a"}}}, listed: providers.Instance{ID: "aws:///zone/a", State: providers.Running, Token: "launch-1"}},
		"Tenure did not launch it":         {listed: providers.Instance{ID: "a", State: providers.Running}},
		"it is ending already":             {listed: providers.Instance{ID: "a", State: providers.Terminating, Token: "launch-1"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := et.New(t, test.in)
			for at := time.Duration(0); at < time.Hour; at += time.Minute {
				w.Step(at)
				w.Instances.Poll()
				if strings.Contains(w.Answer(call.Result{Instances: []providers.Instance{test.listed}}), "Terminate ") {
					assert.NotZero(t, test.terminated, "it is no leak")
					assert.Equal(t, test.terminated, at)
					return
				}
			}
			assert.Zero(t, test.terminated, "it was never terminated")
		})
	}
}

func TestAnInstanceThatAListingOmitsHasNotEnded(t *testing.T) {
	w := et.New(t, et.Cluster{Nodes: []et.Node{{Name: "a"}}})
	w.Step(0)
	w.Instances.Poll()
	assert.Equal(t, "Instances general", w.Answer(call.Result{}))
	assert.False(t, w.InstanceEnded("a"))
}
