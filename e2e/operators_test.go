//go:build e2e

package e2e

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	reviewv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/e2e/internal/harness"
	"github.com/tenure-project/tenure/internal/test/sandbox/kubelet"
)

// operator stands in for one that guards its pods against eviction. Its resource, pods, budgets and
// webhook are real. The story plays its controller, and so decides how long that takes to act.
type operator struct {
	*harness.Story
	// node is overdue, and has the pods of nodeWithWeb.
	node     string
	resource *unstructured.Unstructured
}

func newOperator(s *harness.Story, apiVersion, kind string) *operator {
	o := &operator{Story: s, node: nodeWithWeb(s), resource: &unstructured.Unstructured{}}
	served := schema.FromAPIVersionAndKind(apiVersion, kind)
	s.Apply(fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[1]ss.%[2]s}
spec:
  group: %[2]s
  scope: Namespaced
  names: {plural: %[1]ss, kind: %[3]s}
  versions: [{name: %[4]s, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]`,
		strings.ToLower(kind), served.Group, kind, served.Version))
	o.resource.SetGroupVersionKind(served)
	o.resource.SetNamespace(s.ID)
	o.resource.SetName(s.ID)
	s.Until("the cluster serves "+kind, func() bool { return s.Stage.Client.Create(s.Context(), o.resource) == nil })
	return o
}

// run creates a pod of the resource, and waits until it runs. Its labels are app=operated, and any that edit adds.
func (o *operator) run(name string, edit func(*corev1.Pod)) {
	o.Helper()
	template := o.Template(harness.Workload{Name: "operated", CPU: "250m"})
	pod := &corev1.Pod{ObjectMeta: o.Meta(name), Spec: template.Spec}
	pod.Labels, pod.OwnerReferences = template.Labels, []metav1.OwnerReference{*metav1.NewControllerRef(o.resource, o.resource.GroupVersionKind())}
	edit(pod)
	o.Create(pod)
	o.Until(name+" runs", func() bool { return o.pod(name).Status.Phase == corev1.PodRunning })
}

func (o *operator) pod(name string) *corev1.Pod { return fetch(o.Story, o.ID, name, &corev1.Pod{}) }

// interceptEvictions installs an admission webhook, which calls admit for each eviction of one pod. A status refuses it.
func (o *operator) interceptEvictions(pod string, admit func() *metav1.Status) {
	var reached atomic.Bool
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review reviewv1.AdmissionReview
		if json.NewDecoder(r.Body).Decode(&review) != nil {
			return
		}
		review.Response = &reviewv1.AdmissionResponse{UID: review.Request.UID}
		if reached.Store(true); review.Request.Name == pod && !*review.Request.DryRun {
			review.Response.Result = admit()
		}
		review.Response.Allowed = review.Response.Result == nil
		_ = json.NewEncoder(w).Encode(review) // The API server reports a broken answer.
	}))
	o.Cleanup(server.Close)
	authority, err := json.Marshal(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	require.NoError(o, err)
	o.Apply(fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: $ID}
webhooks:
- name: evictions.example.com
  clientConfig: {url: %q, caBundle: %s}
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $ID}}
  rules: [{apiGroups: [""], apiVersions: [v1], resources: [pods/eviction], operations: [CREATE]}]
  admissionReviewVersions: [v1]
  sideEffects: NoneOnDryRun`, server.URL, authority))
	o.Until("the webhook is in force", func() bool {
		// Admission comes before the pod is looked for.
		absent := &corev1.Pod{ObjectMeta: o.Meta("absent")}
		_ = o.Stage.Client.SubResource("eviction").Create(o.Context(), absent, &policyv1.Eviction{})
		return reached.Load()
	})
}

// mark is a webhook's patch. It runs off the test's goroutine, so it must not end the test.
func (o *operator) mark(object client.Object, patch string) {
	assert.NoError(o, o.Stage.Client.Patch(o.Context(), object, client.RawPatch(types.MergePatchType, []byte(patch))))
}

// dawdle is the time that an operator takes, in which nothing must leave the node.
func (o *operator) dawdle() {
	o.Helper()
	o.Quiet(3*time.Second, o.node+` (pod \S+ is leaving|is excluded|gets terminate)`)
}

// awaitHandedOver checks that the node's other pods left only after a line of the timeline, and that the node then went.
func (o *operator) awaitHandedOver(podEnded string) {
	o.Helper()
	o.InOrder(o.node+" is cordoned", o.node+" pod "+podEnded, webLeaving)
	awaitReplaced(o.Story, o.node, v1alpha1.Expired)
}

const postgresRole = "cnpg.io/instanceRole"

// newPostgres is a CloudNativePG cluster of three. It has one budget for the primary, and one that can spare a replica.
func newPostgres(s *harness.Story) *operator {
	o := newOperator(s, "postgresql.cnpg.io/v1", "Cluster")
	o.run("pg-1", func(pod *corev1.Pod) { pod.Labels[postgresRole] = "primary" })
	other := s.AddNodes(1)[0]
	for _, name := range []string{"pg-2", "pg-3"} {
		o.run(name, func(pod *corev1.Pod) { pod.Labels[postgresRole], pod.Spec.NodeName = "replica", other })
	}
	awaitBudget(s, "pg-primary", postgresRole+": primary", 1, 1)
	awaitBudget(s, "pg", postgresRole+": replica", 1, 2)
	return o
}

// On a cordon, CloudNativePG promotes a replica and relabels both pods. The old primary is then a replica, which can be evicted.
func postgresSwitchesOverOnACordon(s *harness.Story) {
	o := newPostgres(s)
	s.Pool(expire(v1alpha1.Graceful, "1h"))
	s.Await(o.node + " is cordoned")
	o.dawdle()
	// In the other order the primary's budget would for a moment cover two pods, and spare one.
	s.Patch(o.pod("pg-1"), "metadata: {labels: {"+postgresRole+": replica}}")
	s.Patch(o.pod("pg-2"), "metadata: {labels: {"+postgresRole+": primary}}")
	o.awaitHandedOver("pg-1 is deleted")
	s.Never(`\S+ pod pg-[23] is leaving`)
}

// That is how CloudNativePG looks when no replica can take over.
func operatorThatNeverActsCostsACordon(s *harness.Story) {
	o := newPostgres(s)
	s.Pool(expire(v1alpha1.Graceful, "1h"))
	s.InOrder(o.node+" is cordoned", o.node+" is no longer cordoned")
	s.Until("it backs off", func() bool { return s.Tenure(o.node).BackOff != nil })
	backOff := s.Tenure(o.node).BackOff
	assert.Contains(s, backOff.Why, "pod "+s.ID+"/pg-1 did not move")

	o.dawdle()
	assert.Zero(s, launches(s), "the primary has room, and the other pods need none until it has gone")
	for _, again := range s.Timeline().Matching(o.node + " enters Replacing")[1:] {
		assert.False(s, again.At.Before(backOff.Until.Time), "it is asked again before its back-off has ended")
	}
}

// newLonghorn is a node's instance manager. Its pod names the node and is never restarted, and has a budget of its own.
// Its API group is the domain of its CSI driver, which here is the sandbox's.
func newLonghorn(s *harness.Story) *operator {
	o := newOperator(s, "sandbox.tenure.sh/v1beta2", "InstanceManager")
	o.run("instance-manager", func(pod *corev1.Pod) { pod.Spec.NodeName, pod.Spec.RestartPolicy = o.node, corev1.RestartPolicyNever })
	awaitBudget(s, "instance-manager", "app: operated", 1, 1)
	return o
}

// Longhorn deletes the budget of a cordoned node on which no volume is attached.
func longhornLiftsItsBudget(s *harness.Story) {
	o := newLonghorn(s)
	s.Pool(expire(v1alpha1.Graceful, "1h"))
	s.Await(o.node + " is cordoned")
	o.dawdle()
	s.Delete(&policyv1.PodDisruptionBudget{ObjectMeta: s.Meta("instance-manager")})
	o.awaitHandedOver("instance-manager is deleted")
}

// While a volume is attached Longhorn keeps its budget, so the pods that use it must go first.
func longhornWaitsForItsVolumes(s *harness.Story) {
	o := newLonghorn(s)
	s.StatefulSet(harness.Workload{Name: "db", Replicas: 1})
	s.AwaitRunning("db", 1)
	s.Pool(expire(v1alpha1.Graceful, "1h"))
	s.InOrder(o.node+" is cordoned", o.node+" volume is detached")
	s.Never(o.node + " pod instance-manager is leaving")
	s.Delete(&policyv1.PodDisruptionBudget{ObjectMeta: s.Meta("instance-manager")})
	o.awaitHandedOver("instance-manager is deleted")
}

// KubeVirt's webhook marks the VM and refuses the eviction. A target pod is started, and the source ends once the VM has moved.
// Its newer releases keep no budget, and their webhook goes on refusing. The pod must then opt in, or it would be taken for a job.
func kubeVirtMigrates(s *harness.Story, budgeted bool) {
	o := newOperator(s, "kubevirt.io/v1", "VirtualMachineInstance")
	launcher := func(pod *corev1.Pod) {
		if pod.Spec.RestartPolicy = corev1.RestartPolicyNever; !budgeted {
			pod.Annotations = map[string]string{v1alpha1.AnnotationMove: string(v1alpha1.Ask)}
		}
	}
	o.run("source", launcher)
	var marked atomic.Bool
	o.interceptEvictions("source", func() *metav1.Status {
		if !marked.Swap(true) {
			o.mark(o.resource.DeepCopy(), `{"status": {"evacuationNodeName": "`+o.node+`"}}`)
		} else if budgeted {
			return nil
		}
		return &metav1.Status{Code: http.StatusTooManyRequests, Message: "the VM is being evacuated"}
	})
	if budgeted {
		awaitBudget(s, "vm", "app: operated", 1, 1)
	}
	s.Pool(expire(v1alpha1.Graceful, "1h"))
	s.Until("the VM is marked", func() bool { return fetch(s, s.ID, s.ID, o.resource.DeepCopy()).Object["status"] != nil })

	if budgeted {
		awaitBudget(s, "vm", "app: operated", 2, 1)
	}
	o.run("target", launcher)
	o.dawdle()
	s.Patch(o.pod("source"), "metadata: {annotations: {"+kubelet.AnnotationRunFor+": 0s}}")
	o.awaitHandedOver("source is Succeeded")
	s.Never(`\S+ pod (source is Failed|target is leaving)`)
}

// Strimzi's drain cleaner annotates the broker. The operator later deletes it, and makes a pod of the same name. In the
// cleaner's legacy mode, a budget that allows nothing refuses the eviction. Otherwise the cleaner does, and the eviction is an ordinary one.
func strimziRollsTheBroker(s *harness.Story, legacy bool) {
	const rollMe = "strimzi.io/manual-rolling-update"
	o := newOperator(s, "core.strimzi.io/v1beta2", "StrimziPodSet")
	o.run("kafka-0", func(*corev1.Pod) {})
	other := s.AddNodes(1)[0]
	for _, name := range []string{"kafka-1", "kafka-2"} {
		o.run(name, func(pod *corev1.Pod) { pod.Spec.NodeName = other })
	}
	minAvailable, refusal := int32(3), (*metav1.Status)(nil)
	if !legacy {
		minAvailable, refusal = 2, &metav1.Status{Code: http.StatusInternalServerError, Message: "the operator will roll the pod"}
	}
	var marked atomic.Bool
	o.interceptEvictions("kafka-0", func() *metav1.Status {
		if !marked.Swap(true) {
			o.mark(&corev1.Pod{ObjectMeta: s.Meta("kafka-0")}, `{"metadata": {"annotations": {"`+rollMe+`": "true"}}}`)
		}
		return refusal
	})
	awaitBudget(s, "kafka", "app: operated", minAvailable, 3)
	s.Pool(expire(v1alpha1.Graceful, "1h"))
	s.Until("the broker is annotated", func() bool { return o.pod("kafka-0").Annotations[rollMe] == "true" })

	if legacy {
		o.dawdle()
	}
	s.Never(o.node + " pod kafka-0 is leaving")
	s.Delete(o.pod("kafka-0"))
	s.Await(o.node + " pod kafka-0 is deleted")
	o.run("kafka-0", func(*corev1.Pod) {})
	if legacy {
		o.awaitHandedOver("kafka-0 is deleted")
	}
	s.Await(o.node + " gets terminate")
	assert.Equal(s, 1, s.Count(`\S+ pod kafka-\d is leaving`), "the broker is rolled once, and no other is")
}
