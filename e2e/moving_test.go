//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/tenure-project/tenure/core"
	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/e2e/internal/harness"
	"github.com/tenure-project/tenure/internal/test/sandbox/kubelet"
)

// stuckDrainTimeout is what the stories in which nothing gives way must sit through.
const stuckDrainTimeout = 25 * time.Second

// TestMoving covers the two ways to move a pod other than a plain eviction: a restart, and asking its operator.
func TestMoving(t *testing.T) {
	t.Parallel()
	stage := harness.Start(t)
	role := stage.Story(t, "role")
	rules := fetch(role, "", "tenure", &rbacv1.ClusterRole{}).Rules
	stage.Withheld = optionalResources
	setRules(role, withoutOptional(slices.DeleteFunc(slices.Clone(rules), coversDeployments)))

	// The operators' stories come before any kill: one in the middle of an eviction could leave a budget spent for two minutes.
	first := stage.Run(harness.Run{})
	stage.Stories(map[string]func(*harness.Story){
		"no-right":          withoutTheRightItEvicts,
		"postgres":          postgresSwitchesOverOnACordon,
		"longhorn":          longhornLiftsItsBudget,
		"longhorn-attached": longhornWaitsForItsVolumes,
		"vm":                func(s *harness.Story) { kubeVirtMigrates(s, true) },
		"vm-unbudgeted":     func(s *harness.Story) { kubeVirtMigrates(s, false) },
		"kafka":             func(s *harness.Story) { strimziRollsTheBroker(s, true) },
		"kafka-denying":     func(s *harness.Story) { strimziRollsTheBroker(s, false) },
	})
	assert.Equal(t, 1, strings.Count(first.Log(), "cannot restart Deployments"))
	assert.Equal(t, len(optionalResources), strings.Count(first.Log(), "cannot read a kind"), "one warning for each")
	assert.NotContains(t, first.Log(), "denied the request", "an operator's refusal is no failure")

	setRules(role, rules)
	role.Pool("")
	role.Until("the controller has noticed the right", func() bool { return strings.Contains(first.Log(), "may restart Deployments again") })
	role.Until("the controller has come back for the ResourceSlices", func() bool {
		return slices.ContainsFunc(role.Requests(), func(r harness.Request) bool {
			return r.Object.Resource == "resourceslices" && r.Response.Code == http.StatusOK
		})
	})
	role.Until("no pool warns any more", func() bool {
		var pools v1alpha1.TenurePoolList
		require.NoError(t, stage.Client.List(t.Context(), &pools))
		return !slices.ContainsFunc(pools.Items, func(pool v1alpha1.TenurePool) bool {
			return meta.IsStatusConditionTrue(pool.Status.Conditions, v1alpha1.ConditionWarning)
		})
	})
	first.Stop()

	controller := stage.Run(harness.Run{Args: []string{"--stuck-drain-timeout=" + stuckDrainTimeout.String()}})
	stories := map[string]func(*harness.Story){
		"policy":       onlyRestartsAreAdmitted,
		"never-starts": podThatNeverStartsLeavesTheOldOneServing,
		"deaf":         operatorThatNeverActsCostsACordon,
		"viewer":       planNeedsNoRightToDeployments,
	}
	for name, move := range map[string]soloMove{
		"expired":              {reason: v1alpha1.Expired},
		"expired-guarded":      {reason: v1alpha1.Expired, guarded: true},
		"consolidated":         {reason: v1alpha1.Underutilized},
		"consolidated-guarded": {reason: v1alpha1.Underutilized, guarded: true},
		"opted-out":            {reason: v1alpha1.Expired, evicts: true},
	} {
		stories[name] = func(s *harness.Story) { move.run(s, controller) }
	}
	stage.Stories(stories)
}

func coversDeployments(rule rbacv1.PolicyRule) bool {
	return slices.Contains(rule.Resources, "deployments")
}

// optionalResources are those that Tenure runs without, as it must under the role of an earlier release.
var optionalResources = []string{
	"replicasets", "statefulsets", "deviceclasses", "devicetaintrules", "resourceclaims", "resourceclaimtemplates", "resourceslices",
}

func withoutOptional(rules []rbacv1.PolicyRule) (kept []rbacv1.PolicyRule) {
	for _, rule := range rules {
		rule.Resources = slices.DeleteFunc(slices.Clone(rule.Resources), func(resource string) bool { return slices.Contains(optionalResources, resource) })
		if len(rule.Resources) > 0 {
			kept = append(kept, rule)
		}
	}
	return kept
}

// setRules replaces the rules of the controller's ClusterRole, and waits until they are in force.
func setRules(s *harness.Story, rules []rbacv1.PolicyRule) {
	role := fetch(s, "", "tenure", &rbacv1.ClusterRole{})
	role.Rules = rules
	require.NoError(s, s.Stage.Client.Update(s.Context(), role))
	s.Until("the role is in force", func() bool {
		return allowed(s, tenureUser, "patch", "apps", "deployments") == slices.ContainsFunc(rules, coversDeployments)
	})
}

func allowed(s *harness.Story, user, verb, group, resource string) bool {
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User: user, ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: verb, Group: group, Resource: resource},
	}}
	s.Create(review)
	return review.Status.Allowed
}

// awaitBudget applies a PodDisruptionBudget, and waits until Kubernetes counts so many healthy pods under it.
func awaitBudget(s *harness.Story, name, labels string, minAvailable, healthy int32) {
	s.Helper()
	s.Apply(fmt.Sprintf(`
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: %s}
spec: {minAvailable: %d, selector: {matchLabels: {%s}}}`, name, minAvailable, labels))
	s.Until("the budget "+name+" has counted its pods", func() bool {
		budget := fetch(s, s.ID, name, &policyv1.PodDisruptionBudget{})
		return budget.Status.ObservedGeneration == budget.Generation && budget.Status.CurrentHealthy == healthy
	})
}

// Patterns for the timeline of a story with nodeWithSolo.
const (
	soloLeaving   = `\S+ pod solo-\S+ is leaving`
	soloRestarted = `\S+/solo is restarted`
	soloDown      = `\S+/solo is no longer served`
)

// nodeWithSolo gives the story one node, an hour old, with the one pod of the Deployment "solo", behind a
// Service. Its pods are slow to start: each is Ready only once the story calls finishStarting.
func nodeWithSolo(s *harness.Story) string {
	node := s.AddOldNodes(1, time.Hour)[0]
	s.Deployment(harness.Workload{Name: "solo", Replicas: 1, Annotations: map[string]string{kubelet.AnnotationStartupTakes: "1h"}})
	s.Apply("{apiVersion: v1, kind: Service, metadata: {name: solo}, spec: {selector: {app: solo}, ports: [{port: 80}]}}")
	finishStarting(s, s.AwaitRunning("solo", 1)[0])
	s.Await(s.ID + "/solo is served")
	return node
}

func finishStarting(s *harness.Story, pod corev1.Pod) {
	s.Patch(&pod, "metadata: {annotations: {"+kubelet.AnnotationStartupTakes+": 0s}}")
}

// soloMove retires nodeWithSolo's node, and kills the controller as the drain begins and again while the new pod starts.
type soloMove struct {
	reason v1alpha1.Reason
	// guarded gives the app a budget of minAvailable: 1.
	guarded bool
	// evicts has the pool opt out, which shows that the story would notice downtime.
	evicts bool
}

func (m soloMove) run(s *harness.Story, controller *harness.Controller) {
	node, pool := nodeWithSolo(s), expire(v1alpha1.Graceful, "1h")
	if m.guarded {
		awaitBudget(s, "solo", "app: solo", 1, 1)
	}
	if m.reason == v1alpha1.Underutilized {
		// A pod that can run nowhere else leaves consolidation one choice.
		stays := s.AddNodes(1)[0]
		s.Deployment(harness.Workload{Name: "anchor", Replicas: 2, NodeSelector: map[string]string{corev1.LabelHostname: stays}})
		s.AwaitRunning("anchor", 2)
		pool = "policies: {candidate: [{settings: {minTTL: 0s}}]}\nconsolidation: {when: EmptyOrUnderutilized, stabilizationWindow: 0s}\n"
	}
	if m.evicts {
		pool += "drain: {singleReplica: Evict}"
	}
	s.Pool(pool)

	s.Await(node + " enters Draining " + string(m.reason))
	controller.Restart()
	successor := s.AwaitRunning("solo", 1, node)[0]
	controller.Kill()
	starts := strings.Count(controller.Log(), `"started"`)
	controller.Restart()
	s.Until("the controller is back", func() bool { return strings.Count(controller.Log(), `"started"`) > starts })
	if !m.evicts {
		s.Quiet(3*time.Second, soloLeaving+"|"+node+" (is excluded|gets terminate)")
	}
	finishStarting(s, successor)
	s.Await(node + " enters Retired " + string(m.reason))

	assert.Equal(s, 2, s.Count(`\S+ pod solo-\S+ is bound`), "the app has had two pods in all")
	if m.evicts {
		s.Await(soloDown)
		s.Never(soloRestarted)
		return
	}
	s.Never(soloDown)
	assert.Equal(s, 1, s.Count(soloRestarted))
	assert.Zero(s, evictions(s))
}

func podThatNeverStartsLeavesTheOldOneServing(s *harness.Story) {
	node := nodeWithSolo(s)
	s.Patch(&appsv1.Deployment{ObjectMeta: s.Meta("solo")}, "spec: {progressDeadlineSeconds: 10}")
	s.Pool(expire(v1alpha1.Graceful, "1h"))
	s.InOrder(node+" is cordoned", soloRestarted, node+" is no longer cordoned")

	var explained core.Explanation
	require.NoError(s, json.Unmarshal([]byte(s.CLI("explain", node, "-o", "json")), &explained))
	assert.True(s, slices.ContainsFunc(explained.BlockedBy, func(b core.Blocker) bool {
		return b.Kind == "Rollout" && strings.Contains(b.Why, "its new pod has not started")
	}), "%v", explained.BlockedBy)

	// The back-off would hide a loop, so it is ended early.
	s.Patch(explained.Tenure, "status: {backOff: null}")
	s.Until("the controller finds the node blocked all the same", func() bool {
		status := s.Tenure(node)
		return status.BackOff == nil && status.Decision == v1alpha1.Blocked
	})
	s.Throughout(5*time.Second, "the node is not tried again", func() bool { return s.Count(node+" enters Replacing") == 1 })
	s.Never(soloDown + "|" + soloLeaving + "|" + anyEnd)
	assert.Equal(s, 1, s.Count(soloRestarted))
}

func withoutTheRightItEvicts(s *harness.Story) {
	node := nodeWithSolo(s)
	s.Pool(expire(v1alpha1.Graceful, "1h") + "enforcement: Observe")
	const missing = "the controller may not list or watch or patch Deployments"
	assert.Equal(s, metav1.ConditionTrue, s.AwaitPoolCondition(v1alpha1.ConditionWarning, missing))
	assert.Contains(s, s.CLI("explain", node), missing, "though the admin who asks has every right")

	s.Pool(expire(v1alpha1.Graceful, "1h"))
	s.InOrder(launched+" is Ready", soloLeaving, node+" gets terminate")
	s.Await(soloDown)
	s.Never(soloRestarted)
	assert.Equal(s, 1, evictions(s))
}

func planNeedsNoRightToDeployments(s *harness.Story) {
	node := nodeWithSolo(s)
	s.Pool(expire(v1alpha1.Graceful, "1h") + "enforcement: Observe")
	const restart = "a new pod of Deployment solo is Ready before this one stops"
	assert.Contains(s, s.CLI("explain", node), restart)

	viewer := &rbacv1.ClusterRole{ObjectMeta: named(s.ID)}
	for _, rule := range slices.DeleteFunc(fetch(s, "", "tenure", &rbacv1.ClusterRole{}).Rules, coversDeployments) {
		rule.Verbs = []string{"get", "list"}
		viewer.Rules = append(viewer.Rules, rule)
	}
	s.Create(viewer)
	s.Apply(`
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: $ID}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: $ID}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: $ID}]`)
	s.Until("the viewer has its role", func() bool { return allowed(s, s.ID, "list", "", "nodes") })

	config, err := clientcmd.LoadFromFile(s.Stage.Admin.Kubeconfig)
	require.NoError(s, err)
	for _, user := range config.AuthInfos {
		user.Impersonate = s.ID
	}
	path := filepath.Join(s.TempDir(), "kubeconfig")
	require.NoError(s, clientcmd.WriteToFile(*config, path))
	output, err := s.Command("explain", node, "--kubeconfig", path).CombinedOutput()
	require.NoError(s, err, "%s", output)
	assert.Contains(s, string(output), "you may not list Deployments")
	assert.NotContains(s, string(output), restart)
}
