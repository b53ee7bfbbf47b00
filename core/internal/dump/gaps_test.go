package dump

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure-project/tenure/core/internal/view"
)

func podIn(namespace string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {name: p, namespace: %s}, spec: {nodeName: a}}", namespace)
}

// clusterInfo has the lists of each namespace. One with no name has no pods.
func clusterInfo(namespaces ...string) []string {
	documents := []string{"{apiVersion: v1, kind: NodeList, items: [" + nodeA + "]}"}
	for _, namespace := range namespaces {
		pods := ""
		if namespace != "" {
			pods = podIn(namespace)
		}
		documents = append(documents, "{apiVersion: v1, kind: ReplicationControllerList, items: []}", "{apiVersion: v1, kind: PodList, items: ["+pods+"]}")
	}
	return documents
}

func TestSignsOfMissingPods(t *testing.T) {
	const (
		kubelet   = "{apiVersion: v1, kind: Node, metadata: {name: a}, status: {daemonEndpoints: {kubeletEndpoint: {Port: 10250}}}}"
		namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: default}}"
		running   = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: d, namespace: shop}, status: {readyReplicas: 2}}"
		stopped   = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: d, namespace: shop}}"
		shop      = "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}"
		replica   = "{apiVersion: v1, kind: Pod, metadata: {name: r, namespace: shop, labels: {pod-template-hash: '1'}, ownerReferences: [{kind: ReplicaSet, name: web-1, controller: true}]}}"
		cutShort  = "the dump was cut short before its last namespaces"
	)
	ready := func(kind, name string, pods int) string {
		return fmt.Sprintf("{apiVersion: apps/v1, kind: %s, metadata: {name: %s, namespace: shop}, status: {readyReplicas: %d}}", kind, name, pods)
	}
	logOf := func(namespace string) string {
		return fmt.Sprintf("==== START logs for container c of pod %s/p ====\n==== END logs for container c of pod %[1]s/p ====\n", namespace)
	}
	for name, test := range map[string]struct {
		dump []string
		want string
	}{
		"nodes alone":                      {[]string{nodeA}, NoPods},
		"no nodes":                         {[]string{namespace}, ""},
		"written by hand":                  {[]string{nodeA, podIn("shop")}, ""},
		"a Deployment without its pods":    {[]string{nodeA, podIn("db"), running}, "the dump lacks the pods of namespace shop"},
		"a Deployment that has none":       {[]string{nodeA, podIn("db"), stopped}, ""},
		"kubectl get without -A":           {[]string{kubelet, namespace, podIn("shop")}, "the dump has the pods of only shop"},
		"kubectl get -n kube-system":       {[]string{kubelet, podIn("kube-system")}, "the dump has the pods of only kube-system"},
		"a new cluster":                    {[]string{kubelet, namespace, podIn("kube-system")}, ""},
		"kubectl get -A":                   {[]string{kubelet, podIn("kube-system"), podIn("shop")}, ""},
		"OpenShift":                        {[]string{kubelet, podIn("openshift-dns"), podIn("shop")}, ""},
		"cluster-info":                     {clusterInfo("kube-system", "default"), "the dump has the pods of only default and kube-system"},
		"cluster-info, with default empty": {clusterInfo("kube-system", ""), "the dump has the pods of only kube-system"},
		"cluster-info of four namespaces":  {clusterInfo("a", "b", "c", "kube-system"), "the dump has the pods of only 4 namespaces"},
		"cluster-info -A":                  {clusterInfo("default", "", "", "kube-system"), ""},
		"cluster-info -A, cut short": {
			append(clusterInfo("default", "", "", "kube-system"), "==== START logs for container c of pod kube-system/p ====\nlistening"),
			cutShort,
		},
		"cluster-info -A, cut between logs":  {append(clusterInfo("default", "", "", "kube-system"), logOf("default")), cutShort},
		"cluster-info -A, cut between lists": {append(clusterInfo("default", "", "", "kube-system"), "{apiVersion: v1, kind: EventList, items: []}", "{apiVersion: v1, kind: ReplicationControllerList, items: []}"), cutShort},
		"cluster-info -A, with every log":    {append(clusterInfo("default", "", "", "kube-system"), logOf("default")+logOf("kube-system")), ""},
		"-n kube-system, with namespaces":    {[]string{kubelet, shop, podIn("kube-system")}, "the dump has the pods of only kube-system"},
		"-A, with every app scaled to zero":  {[]string{kubelet, shop, podIn("kube-system"), stopped}, ""},
		"a ReplicaSet short of pods":         {[]string{kubelet, podIn("kube-system"), replica, ready("ReplicaSet", "web-1", 6)}, "the dump has 1 of the 6 Ready pods of ReplicaSet shop/web-1"},
		"a Deployment short of pods":         {[]string{kubelet, podIn("kube-system"), replica, ready("Deployment", "web", 4)}, "the dump has 1 of the 4 Ready pods of Deployment shop/web"},
		"a count that is a little ahead":     {[]string{kubelet, podIn("kube-system"), replica, ready("ReplicaSet", "web-1", 3), ready("Deployment", "web", 3)}, ""},
		"a count written by hand":            {[]string{nodeA, replica, ready("ReplicaSet", "web-1", 6)}, ""},
		"cluster-info, and kubectl get pods": {append(clusterInfo("kube-system", ""), podIn("kube-system"), podIn("shop")), ""},
	} {
		_, summary, err := read(test.dump...)
		require.NoError(t, err, name)
		assert.Equal(t, test.want, summary.Gaps.Pods, name)
	}
}

func TestOnlyClusterInfoIsKnownToLackBudgets(t *testing.T) {
	const budget = "{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: b}}"
	for i, dump := range [][]string{clusterInfo("a"), append(clusterInfo("a"), budget), {nodeA, podIn("a")}} {
		_, summary, err := read(dump...)
		require.NoError(t, err)
		assert.Equal(t, i == 0, len(summary.Warnings) > 0, summary.Warnings)
	}
}

func TestMissingClaimsAndVolumes(t *testing.T) {
	pod := func(claim, node, phase string) string {
		return fmt.Sprintf("{kind: Pod, metadata: {name: %s}, spec: {nodeName: %q, volumes: [{persistentVolumeClaim: {claimName: %[1]s}}]}, status: {phase: %[3]s}}", claim, node, phase)
	}
	claim := func(name string) string {
		return fmt.Sprintf("{kind: PersistentVolumeClaim, metadata: {name: %s}, spec: {volumeName: %[1]s}}", name)
	}
	_, summary, err := read(nodeA,
		pod("no-claim", "a", "Running"), pod("no-volume", "a", "Running"), claim("no-volume"),
		pod("whole", "a", "Running"), claim("whole"), "{kind: PersistentVolume, metadata: {name: whole}}",
		pod("done", "a", "Succeeded"), pod("waiting", "", "Pending"))
	require.NoError(t, err)
	assert.Equal(t, map[view.Key]bool{{Namespace: "default", Name: "no-claim"}: true, {Namespace: "default", Name: "no-volume"}: true}, summary.Gaps.Claims)
}

func TestTheTimeOfADumpIsTheLatestInIt(t *testing.T) {
	documents := []string{
		"{kind: Namespace, metadata: {name: a, creationTimestamp: '2026-03-01T00:00:00Z'}}",
		"{kind: Node, metadata: {name: a}, status: {conditions: [{lastHeartbeatTime: '2026-03-02T00:00:00Z'}]}}",
		// A deletionTimestamp is the end of a grace period, and so lies ahead.
		"{kind: Pod, metadata: {name: a, deletionTimestamp: '2026-04-01T00:00:00Z'}, status: {conditions: [{lastTransitionTime: '2026-03-03T02:00:00+02:00'}]}}",
	}
	for i := range documents {
		latestFirst := slices.Clone(documents[:i+1])
		slices.Reverse(latestFirst)
		_, summary, err := read(latestFirst...)
		require.NoError(t, err)
		assert.Equal(t, time.Date(2026, 3, 1+i, 0, 0, 0, 0, time.UTC), summary.Time)
	}
}
