package scenario

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
)

func TestOnlyJobsRunToCompletion(t *testing.T) {
	for kind, policy := range map[Kind]corev1.RestartPolicy{Job: "Never", CronJob: "Never", Deployment: "", StatefulSet: "", Pod: ""} {
		assert.Equal(t, policy, new(Scenario).Template(&Workload{Name: "w", Kind: kind}).Spec.RestartPolicy, kind)
	}
}

func TestDumpKeepsWhatProtectsWorkAndData(t *testing.T) {
	const dump = `
apiVersion: v1
kind: Pod
metadata: {name: once, namespace: default, annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: "true"}}
spec:
  restartPolicy: OnFailure
  volumes: [{name: tmp, ephemeral: {volumeClaimTemplate: {spec: {}}}}]
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: disk, annotations: {tenure.sh/scratch: "true"}}
spec: {local: {path: /mnt/disk}, claimRef: {namespace: default, name: data}}
status: {phase: Bound}
`
	var s Scenario
	_, err := s.AddDump([]string{"-"}, strings.NewReader(dump), nil)
	require.NoError(t, err)
	require.Len(t, s.Dump, 2)

	pod, disk := s.Dump[0].(*corev1.Pod), s.Dump[1].(*corev1.PersistentVolume)
	assert.Equal(t, corev1.RestartPolicyOnFailure, pod.Spec.RestartPolicy)
	assert.Len(t, pod.Annotations, 1)
	assert.Len(t, pod.Spec.Volumes, 1)
	assert.Equal(t, "data", disk.Spec.ClaimRef.Name)
	assert.Equal(t, corev1.VolumeBound, disk.Status.Phase)
	assert.NotNil(t, disk.Spec.Local)
	assert.Len(t, disk.Annotations, 1)
}
