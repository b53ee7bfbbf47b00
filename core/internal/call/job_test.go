package call

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
)

func TestJobGetsTheNodeAsLiteralText(t *testing.T) {
	var cronJob batchv1.CronJob
	require.NoError(t, yaml.UnmarshalStrict([]byte(`
spec:
  suspend: true
  jobTemplate:
    spec:
      template:
        spec:
          initContainers: [{name: first}]
          containers: [{name: main, env: [{name: URL, value: "https://$(TENURE_NODE)"}, {name: TENURE_NODE, value: for-trying-by-hand}]}]`), &cronJob))
	untouched := cronJob.DeepCopy()
	request := &JobRequest{Gate: v1alpha1.Gate{Name: "g"}, Node: "a", ProviderID: "x://$(SECRET)", Pool: "p", Reason: v1alpha1.Expired, Action: v1alpha1.Replace}
	job, err := request.From(&cronJob)
	require.NoError(t, err)

	ours := []corev1.EnvVar{
		{Name: "TENURE_NODE", Value: "a"}, {Name: "TENURE_REASON", Value: "Expired"}, {Name: "TENURE_ACTION", Value: "Replace"},
		{Name: "TENURE_GATE", Value: "g"}, {Name: "TENURE_POOL", Value: "p"}, {Name: "TENURE_PROVIDER_ID", Value: "x://$$(SECRET)"},
	}
	pod := job.Spec.Template.Spec
	assert.Equal(t, ours, pod.InitContainers[0].Env)
	assert.Equal(t, append(ours, corev1.EnvVar{Name: "URL", Value: "https://$(TENURE_NODE)"}), pod.Containers[0].Env)
	assert.Empty(t, pod.NodeName)
	assert.Equal(t, untouched, &cronJob)
}

func TestJobStaysLongEnoughToBeRead(t *testing.T) {
	for own, want := range map[*int32]int32{nil: 86400, new(int32(0)): 3600, new(int32(7200)): 7200} {
		cronJob := &batchv1.CronJob{Spec: batchv1.CronJobSpec{Suspend: new(true)}}
		cronJob.Spec.JobTemplate.Spec.TTLSecondsAfterFinished = own
		job, err := new(JobRequest).From(cronJob)
		require.NoError(t, err)
		assert.Equal(t, want, *job.Spec.TTLSecondsAfterFinished)
	}
}

func TestJobOf(t *testing.T) {
	for text, want := range map[string]JobState{
		`{metadata: {generation: 1}, spec: {suspend: true}}`:                     JobCreated,
		`{metadata: {generation: 2}, spec: {suspend: false}}`:                    JobRunning,
		`{metadata: {generation: 3}, spec: {suspend: true}}`:                     JobRunning,
		`{status: {conditions: [{type: Complete, status: "False"}]}}`:            JobRunning,
		`{status: {conditions: [{type: Complete, status: "True"}]}}`:             JobSucceeded,
		`{status: {conditions: [{type: FailureTarget, status: "True"}]}}`:        JobFailed,
		`{status: {failed: 1, conditions: [{type: Suspended, status: "True"}]}}`: JobRunning,
	} {
		var job batchv1.Job
		require.NoError(t, yaml.UnmarshalStrict([]byte(text), &job))
		assert.Equal(t, want, JobOf(&job).State, text)
	}
}
