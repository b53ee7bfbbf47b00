package workloads

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/clock"
	"github.com/tenure-project/tenure/core/internal/view"
)

const (
	onlyPod = `{metadata: {name: web-abc-1, labels: {pod-template-hash: abc}, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-abc, controller: true}]},
 spec: {nodeName: a}, status: {phase: Running, conditions: [{type: Ready, status: "True"}]}}`
	atRest    = `{metadata: {name: web, generation: 3}, status: {observedGeneration: 3, replicas: 1, updatedReplicas: 1}}`
	tight     = `{metadata: {name: web}, spec: {selector: {}}, status: {currentHealthy: 1, desiredHealthy: 1, expectedPods: 1}}`
	operated  = `metadata: {ownerReferences: [{apiVersion: postgresql.cnpg.io/v1, kind: Cluster, name: web, controller: true}]}`
	withClaim = `spec: {volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]}`
)

func layered[T any](t *testing.T, layers ...string) *T {
	object := new(T)
	for _, layer := range layers {
		require.NoError(t, yaml.Unmarshal([]byte(layer), object))
	}
	return object
}

func TestMoveOf(t *testing.T) {
	now := time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)
	for name, test := range map[string]struct {
		// Each is laid over the plain object. A budget and a claim exist only if given.
		pod, deployment, budget, claim string
		// restartedAgo is the age of a record of generation 1.
		restartedAgo time.Duration
		want, why    string
	}{
		"the default strategy":       {want: "Restart"},
		"a hand-written Deployment":  {deployment: "status: {observedGeneration: 0, replicas: 0, updatedReplicas: 0}", want: "Restart"},
		"a share that rounds to 0":   {deployment: "spec: {strategy: {rollingUpdate: {maxUnavailable: 99%, maxSurge: 1%}}}", want: "Restart"},
		"an unavailable replica":     {deployment: "spec: {strategy: {rollingUpdate: {maxUnavailable: 1}}}", want: "Evict", why: "stops the old pod first"},
		"no surge":                   {deployment: "spec: {strategy: {rollingUpdate: {maxSurge: 0}}}", want: "Evict", why: "stops the old pod first"},
		"Recreate":                   {deployment: "spec: {strategy: {type: Recreate}}", want: "Evict", why: "Recreate"},
		"paused":                     {deployment: "spec: {paused: true}", want: "Evict", why: "paused"},
		"two replicas":               {deployment: "spec: {replicas: 2}", want: "Evict"},
		"another's Deployment":       {deployment: "metadata: {name: other}", want: "Evict", why: "not known"},
		"an unready pod":             {pod: `status: {conditions: [{type: Ready, status: "False"}]}`, want: "Evict"},
		"an inline disk":             {deployment: "spec: {template: {spec: {volumes: [{name: d, iscsi: {}}]}}}", want: "Evict", why: "volume d"},
		"a claim for one node":       {pod: withClaim, claim: "spec: {accessModes: [ReadWriteOnce, ReadOnlyMany]}", want: "Evict", why: "claim data"},
		"a claim that is not known":  {pod: withClaim, want: "Evict", why: "claim data"},
		"a claim for many":           {pod: withClaim, claim: "spec: {accessModes: [ReadWriteMany]}", want: "Restart"},
		"a claim of the pod's own":   {pod: "spec: {volumes: [{name: tmp, ephemeral: {}}]}", claim: "metadata: {name: web-abc-1-tmp, ownerReferences: [{kind: Pod, name: web-abc-1}]}", want: "Restart"},
		"a slip in the opt-out":      {pod: "metadata: {annotations: {tenure.sh/move: never}}", want: "Evict", why: "never"},
		"a template not yet seen":    {deployment: "metadata: {generation: 4}", want: "Restart Rollout", why: "under way"},
		"a pod of an older template": {deployment: "spec: {template: {metadata: {annotations: {tenure.sh/moved-from: a 2026-03-02T11:00:00Z}}}}", want: "Restart Rollout", why: "under way"},
		"a full quota": {
			deployment: `status: {updatedReplicas: 0, conditions: [{type: ReplicaFailure, status: "True", message: exceeded quota}]}`, want: "Restart Rollout", why: "exceeded quota",
		},
		"a restart that was undone": {restartedAgo: time.Hour, want: "Restart Rollout", why: "undone"},
		"a week later":              {restartedAgo: 7 * 24 * time.Hour, want: "Restart"},
		"undone by its owner":       {restartedAgo: time.Hour, deployment: "metadata: {ownerReferences: [{kind: App, controller: true}]}", want: "Evict", why: "undid"},
		"a pod that came back": {
			pod: "{metadata: {annotations: {tenure.sh/moved-from: a 2026-03-02T11:00:00Z}}, spec: {tolerations: [{operator: Exists}]}}", want: "Evict", why: "came back",
		},
		"one that came back uncordoned": {
			pod: "metadata: {annotations: {tenure.sh/moved-from: a 2026-03-02T11:00:00Z}}", want: "Restart Rollout", why: "came back",
			deployment: "spec: {template: {metadata: {annotations: {tenure.sh/moved-from: a 2026-03-02T11:00:00Z}}}}",
		},
		"a hostPath that a second pod may share": {
			pod: "spec: {tolerations: [{operator: Exists}]}", deployment: "spec: {template: {spec: {volumes: [{hostPath: {path: /data}}]}}}", want: "Evict", why: "hostPath",
		},
		"a virtual machine that opts in": {pod: "{metadata: {annotations: {tenure.sh/move: Ask}}, spec: {restartPolicy: Never}}", want: "Ask"},
		"Ask with nobody to ask":         {pod: "metadata: {annotations: {tenure.sh/move: Ask}}", want: "Restart"},
		"minAvailable 1":                 {budget: "spec: {minAvailable: 1}", want: "Restart"},
		"minAvailable 2":                 {budget: "status: {desiredHealthy: 2}", want: "Restart PodDisruptionBudget"},
		"minAvailable 100%":              {budget: "spec: {minAvailable: 100%}", want: "Restart PodDisruptionBudget"},
		"maxUnavailable 0%":              {budget: "spec: {maxUnavailable: 0%}", want: "Restart PodDisruptionBudget"},
		"an operator's budget":           {pod: operated, budget: "spec: {minAvailable: 1}", want: "Ask"},
		"that has an unhealthy pod":      {pod: operated, budget: "status: {expectedPods: 2}", want: "Evict"},
		"that lacks a pod":               {pod: operated, budget: "status: {desiredHealthy: 2}", want: "Evict"},
		"that allows one":                {pod: operated, budget: "status: {disruptionsAllowed: 1}", want: "Evict"},
		"a pod that opts in":             {pod: "metadata: {annotations: {tenure.sh/move: ask}}", budget: "spec: {maxUnavailable: 0}", want: "Ask"},
	} {
		t.Run(name, func(t *testing.T) {
			cluster, c := view.New(), &clock.Clock{}
			c.Set(now)
			objects := []runtime.Object{layered[corev1.Pod](t, onlyPod, test.pod), layered[appsv1.Deployment](t, atRest, test.deployment)}
			if test.budget != "" {
				objects = append(objects, layered[policyv1.PodDisruptionBudget](t, tight, test.budget))
			}
			if test.claim != "" {
				objects = append(objects, layered[corev1.PersistentVolumeClaim](t, "metadata: {name: data}", test.claim))
			}
			for _, object := range objects {
				cluster.Set(object, now)
			}
			from := Source{Node: &view.Node{Name: "a"}, Status: &v1alpha1.TenureStatus{}, SingleReplica: v1alpha1.Restart}
			if test.restartedAgo > 0 {
				from.Status.Restarts = []v1alpha1.RestartRecord{{Namespace: "default", Name: "web-abc-1", Generation: 1, At: metav1.NewTime(now.Add(-test.restartedAgo))}}
			}
			move := New(cluster, c).MoveOf(from, cluster.PodsOn("a")[0])
			got, why := string(move.How), move.Downtime
			if move.Wait != nil {
				got, why = got+" "+string(move.Wait.Kind), move.Wait.Why
			}
			assert.Equal(t, test.want, got)
			assert.Contains(t, why, test.why)
		})
	}
}

func TestPodsThatAnOperatorWaitsForGoWithItsOwn(t *testing.T) {
	cluster := view.New()
	for _, object := range []runtime.Object{
		layered[corev1.Pod](t, onlyPod, "metadata: {name: manager, labels: {guarded: x}, ownerReferences: [{apiVersion: longhorn.io/v1beta2, kind: InstanceManager}]}"),
		layered[policyv1.PodDisruptionBudget](t, tight, "spec: {selector: {matchLabels: {guarded: x}}}"),
		layered[corev1.Pod](t, onlyPod, "metadata: {name: sibling, ownerReferences: [{apiVersion: longhorn.io/v1beta2, kind: InstanceManager}]}"),
		layered[corev1.Pod](t, onlyPod, "metadata: {name: db}", withClaim),
		layered[corev1.PersistentVolumeClaim](t, "{metadata: {name: data}, spec: {volumeName: disk}}"),
		layered[corev1.PersistentVolume](t, "{metadata: {name: disk}, spec: {csi: {driver: driver.longhorn.io}}}"),
		layered[corev1.Pod](t, onlyPod, "{metadata: {name: queue}, spec: {volumes: [{persistentVolumeClaim: {claimName: ebs}}]}}"),
		layered[corev1.PersistentVolumeClaim](t, "{metadata: {name: ebs}, spec: {volumeName: ebs}}"),
		layered[corev1.PersistentVolume](t, "{metadata: {name: ebs}, spec: {csi: {driver: ebs.csi.aws.com}}}"),
	} {
		cluster.Set(object, time.Time{})
	}
	var first []string
	for _, pod := range New(cluster, &clock.Clock{}).AwaitingOperators(Source{Node: &view.Node{Name: "a"}, Status: &v1alpha1.TenureStatus{}}) {
		first = append(first, pod.Name)
	}
	assert.Equal(t, []string{"manager", "db", "sibling"}, first)
}
