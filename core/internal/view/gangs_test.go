package view

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

func TestGangsAreKnownByTheirMarks(t *testing.T) {
	const owned = "ownerReferences: [{kind: ReplicaSet, name: web, uid: u1, controller: true}]"
	for text, want := range map[string]string{
		"spec: {schedulingGroup: {podGroupName: g}}":                                                                  "g",
		"metadata: {annotations: {scheduling.k8s.io/group-name: g}}":                                                  "g",
		"metadata: {labels: {scheduling.x-k8s.io/pod-group: g}}":                                                      "g",
		"metadata: {labels: {kueue.x-k8s.io/pod-group-name: g}}":                                                      "g",
		"metadata: {annotations: {pod-group-name: g}}":                                                                "g",
		"metadata: {annotations: {yunikorn.apache.org/task-group-name: t}, labels: {applicationId: g}}":               "g",
		"metadata: {annotations: {scheduling.k8s.io/group-name: podgroup-u2}, " + owned + "}":                         "podgroup-u2",
		"metadata: {annotations: {scheduling.k8s.io/group-name: podgroup-u1}, " + owned + "}":                         "",
		"metadata: {labels: {applicationId: g, kueue.x-k8s.io/queue-name: q}}":                                        "",
		"metadata: {annotations: {scheduling.k8s.io/group-name: g, scheduling.volcano.sh/group-min-member: several}}": "g",
	} {
		var pod corev1.Pod
		assert.NoError(t, yaml.UnmarshalStrict([]byte(text), &pod))
		var got string
		if gang := NewPod(&pod).Gang; gang != nil {
			got = gang.Name
		}
		assert.Equal(t, want, got, text)
	}
}
