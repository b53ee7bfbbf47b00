package workloads

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/view"
)

func TestUnmovable(t *testing.T) {
	const (
		replica = `metadata: {ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web, controller: true}]}`
		job     = `{metadata: {ownerReferences: [{apiVersion: batch/v1, kind: Job, name: etl, controller: true}]}, spec: {restartPolicy: Never}}`
	)
	now := &clock.Clock{}
	now.Set(midnight)
	for name, test := range map[string]struct {
		pod, annotations string
		want             bool
	}{
		"a replica":                   {replica, ``, false},
		"a protected replica":         {replica, `tenure.sh/do-not-disrupt: "true"`, true},
		"a mark that runs out":        {replica, `tenure.sh/do-not-disrupt: 20m`, false},
		"a job":                       {job, ``, true},
		"a job that is safe to evict": {job, safeToEvict + `: "true"`, false},
		"a bare pod":                  {`{}`, ``, true},
	} {
		pod := layered[corev1.Pod](t, test.pod, `{metadata: {annotations: {`+test.annotations+`}}, status: {phase: Pending}}`)
		assert.Equal(t, test.want, New(view.New(), now).Unmovable(view.NewPod(pod)), name)
	}
}
