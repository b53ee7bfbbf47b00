//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/e2e/internal/harness"
	"github.com/tenure-project/tenure/internal/ec2config"
	"github.com/tenure-project/tenure/internal/test/awsmock"
	"github.com/tenure-project/tenure/internal/test/sandbox/kubelet"
)

// TestAWS runs the controller on the real SDK, against moto and its proxy.
func TestAWS(t *testing.T) {
	t.Parallel()
	stage := harness.Start(t)
	aws := awsStage{Cloud: awsmock.Start(t).NewCloud(t)}
	aws.queue, aws.karpenter = aws.AddQueue(), startKarpenter(t, stage)
	aws.RunKubelets(stage.Kubelets)
	aws.SetShortages(spotQuota, awsmock.Shortage{InstanceType: "m5.xlarge", Zone: awsmock.ZoneA})
	foreign := []string{aws.AddForeign("killed-ec2").Name, aws.AddForeign("leak").Name}
	flags := []string{"--cluster-name", awsmock.Cluster, "--interruption-queue", aws.queue.Name}
	aws.controller = stage.Run(harness.Run{Env: aws.Env(), Args: flags})

	stage.Stories(map[string]func(*harness.Story){"doctor": aws.doctorFindsEachFault})
	stage.Stories(map[string]func(*harness.Story){
		"pending":       aws.pendingPodGetsAnInstance,
		"group":         aws.groupMemberIsReplaced,
		"grow":          aws.groupGrowsFromZeroAndBack,
		"spot-group":    aws.spotGroupKeepsItsSizeThroughAnInterruption,
		"warm":          aws.warmPoolMemberIsLeftAlone,
		"hook":          aws.memberHeldByAHookIsDrained,
		"moving-over":   aws.karpentersNodesMoveToAnEC2Pool,
		"gpu":           aws.gpuFaultIsRebooted,
		"impaired":      aws.policyActsOnAStatusCheck,
		"spot":          aws.spotWarningDrains,
		"maintenance":   aws.maintenanceKeepsToTheBudgetAndFollowsEC2,
		"shortage":      aws.shortageMovesTheLaunch,
		"spot-quota":    aws.spotQuotaLeavesOnDemand,
		"early-end":     aws.earlyEndShowsItsStateReason,
		"misconfigured": aws.misconfigurationShows,
		"catalog":       aws.catalogServesThePlanOfTheExamples,
	})
	require.False(t, t.Failed(), "the rest would only wait in vain")
	// One at a time, because they kill the controller.
	stage.Stories(map[string]func(*harness.Story){"killed-ec2": aws.killedAtEachCallToEC2})
	stage.Stories(map[string]func(*harness.Story){"killed-group": aws.killedAtEachCallToAGroup})

	// So short a wait would fail the launches of the other stories.
	aws.controller.Kill()
	aws.SetShifts(awsmock.Shift{ZoneID: awsmock.ZoneIDB})
	stage.Run(harness.Run{Env: aws.Env(), Args: append(flags, "--launch-timeout=1s")})
	stage.Stories(map[string]func(*harness.Story){"leak": aws.leakIsCollected, "shift": aws.zonalShiftShows})
	assert.Subset(t, instanceIDs(aws.Live()), foreign, "another cluster's instance was terminated")
}

type awsStage struct {
	*awsmock.Cloud
	queue      awsmock.Queue
	controller *harness.Controller
	karpenter  *karpenter
}

// ec2Pool launches one type, and starts a pod that waits for it.
func (a awsStage) ec2Pool(s *harness.Story, instanceType, capacityType string, edits ...func(*ec2config.Config)) {
	s.Pool(fmt.Sprintf(`
provider: ec2
providerConfig: %s
nodeSelector: null
consolidation: {when: Never}
launch:
  labels: {story: $ID}
  requirements:
  - {key: node.kubernetes.io/instance-type, operator: In, values: [%s]}
  - {key: tenure.sh/capacity-type, operator: In, values: [%s]}`, a.PoolConfig(edits...), instanceType, capacityType))
	s.Deployment(harness.Workload{Name: "web", Replicas: 1, NodeSelector: map[string]string{"story": s.ID, "karpenter.k8s.aws/instance-category": "m"}})
}

const groupSpec = `
provider: autoscaling
nodeSelector: {matchLabels: {sandbox.tenure.sh/group: null, ` + awsmock.LabelNodeGroup + `: $ID}}`

// groupPool adopts a new group of two, and returns the node that runs its one pod.
func (a awsStage) groupPool(s *harness.Story, instanceType string) string {
	busy, _ := a.groupOfTwo(s, awsmock.Group{Min: 1, InstanceType: instanceType}, "")
	return busy.Name
}

// everLaunched lists the IDs of the cluster's instances for the story's pool or group, dead or alive.
func (a awsStage) everLaunched(s *harness.Story) []string {
	return instanceIDs(slices.DeleteFunc(a.Instances(), func(instance types.Instance) bool {
		tags := map[string]string{}
		for _, tag := range instance.Tags {
			tags[*tag.Key] = *tag.Value
		}
		return tags[awsmock.ClusterTag] == "" || (tags["tenure.sh/pool"] != s.ID && tags["eks:nodegroup-name"] != s.ID)
	}))
}

func instanceIDs(instances []types.Instance) (ids []string) {
	for _, instance := range instances {
		ids = append(ids, *instance.InstanceId)
	}
	return ids
}

func (a awsStage) awaitGone(s *harness.Story, node string) {
	s.Await(node + " is deleted")
	assert.NotContains(s, instanceIDs(a.Live()), node, "the Node went before its instance")
	s.Await(node + " enters Retired")
}

func (a awsStage) pendingPodGetsAnInstance(s *harness.Story) {
	a.ec2Pool(s, "m5.large, m6g.large", "on-demand", func(c *ec2config.Config) { c.Image.Alias = "bottlerocket@latest" })
	node := s.AwaitRunning("web", 1)[0].Spec.NodeName
	s.Await(node + " enters Active")
	assert.Subset(s, s.Node(node).Labels, map[string]string{
		corev1.LabelInstanceTypeStable: "m6g.large", "tenure.sh/pool": s.ID, "tenure.sh/capacity-type": "on-demand",
	}, "the cheaper type")
	assert.Equal(s, []string{node}, a.everLaunched(s))
}

func (a awsStage) shortageMovesTheLaunch(s *harness.Story) {
	a.ec2Pool(s, "m5.xlarge", "on-demand")
	node := s.AwaitRunning("web", 1)[0].Spec.NodeName
	s.Await(node + " enters Active")
	assert.Equal(s, awsmock.ZoneB, s.Node(node).Labels[corev1.LabelTopologyZone])
	assert.Equal(s, []string{node}, a.everLaunched(s))
}

var longNotReady = kubelet.Fault{Condition: corev1.NodeReady, Status: corev1.ConditionFalse, Age: time.Hour}

func (a awsStage) groupMemberIsReplaced(s *harness.Story) {
	old := a.groupPool(s, "m5.large")
	s.Break(old, longNotReady)
	a.awaitReplaced(s, old)
}

func (a awsStage) awaitReplaced(s *harness.Story, old string) {
	a.awaitGone(s, old)
	s.AwaitRunning("web", 1, old)
	assert.Equal(s, 2, a.Size(s.ID))
	assert.Len(s, a.everLaunched(s), 3)
	members := a.Members(s.ID)
	require.Len(s, members, 2)
	for _, member := range members {
		s.Await(member.Name + " enters Active")
		s.Until("cluster-autoscaler may have "+member.Name+" again", func() bool {
			return s.Node(member.Name).Annotations["cluster-autoscaler.kubernetes.io/scale-down-disabled"] == ""
		})
	}
	s.InOrder(members[1].Name+" is Ready", old+" is deleted")
}

func (a awsStage) gpuFaultIsRebooted(s *harness.Story) {
	node := a.groupPool(s, "g5.xlarge")
	s.Break(node, kubelet.Fault{Condition: "AcceleratedHardwareReady", Reason: "NvidiaXID63Error", Age: time.Hour, RebootCures: true})
	s.InOrder(node+" is cordoned", node+" enters Rebooting", node+" is no longer cordoned")
	assert.Equal(s, 1, a.Reboots(node))
	assert.Len(s, a.everLaunched(s), 2)
}

func (a awsStage) policyActsOnAStatusCheck(s *harness.Story) {
	old := a.AddGroup(awsmock.Group{Name: s.ID, Size: 1, Max: 1})[0].Name
	a.Impair(old, "systemStatus", time.Now().Add(-time.Hour))
	s.Pool(groupSpec + `
replacement: PreferLaunchFirst
policies: {repair: [{settings: {rules: [{condition: EC2SystemReady, status: "False", after: 5m}]}}]}`)
	a.awaitGone(s, old)
	// The group is at its maximum, and makes up for the instance by itself.
	require.Equal(s, 1, a.Size(s.ID))
	s.Await(a.Members(s.ID)[0].Name + " enters Active")
	assert.Len(s, a.everLaunched(s), 2)
}

func (a awsStage) leakIsCollected(s *harness.Story) {
	leak := a.AddInstance(map[string]string{awsmock.ClusterTag: "owned", "tenure.sh/pool": s.ID, "tenure.sh/launch-token": "lost"}).Name
	byHand := a.AddInstance(map[string]string{awsmock.ClusterTag: "owned", "tenure.sh/pool": s.ID}).Name
	s.Pool(fmt.Sprintf("{provider: ec2, providerConfig: %s, nodeSelector: null, launch: {}}", a.PoolConfig()))
	s.Until("the leak is terminated", func() bool { return !slices.Contains(instanceIDs(a.Live()), leak) })
	s.Throughout(time.Second, "an instance without a token lives", func() bool { return slices.Contains(instanceIDs(a.Live()), byHand) })
	s.Never(`\S+ enters \w+ Drifted`)
}

func (a awsStage) spotWarningDrains(s *harness.Story) {
	// The second type costs a fifth more than the first.
	a.ec2Pool(s, "m6g.large, m5.large", "spot")
	old := s.AwaitRunning("web", 1)[0].Spec.NodeName
	s.Await(old + " enters Active")
	markets, labels := a.Markets(old), s.Node(old).Labels
	require.Len(s, markets, 4)
	// The budget holds the pod, so a second node can only be one that was launched beside the drain.
	s.Protect("web", 0)

	warned := time.Now()
	a.queue.Send("not an event")
	for range 2 {
		a.queue.Send(awsmock.Event("EC2 Spot Instance Interruption Warning", old, "", warned))
	}
	s.Await(old + " enters Draining Interrupted Forceful")
	assert.WithinDuration(s, warned.Add(2*time.Minute), s.Tenure(old).Deadline.Time, 2*time.Second)
	s.Until("a replacement is launched", func() bool { return len(a.everLaunched(s)) == 2 })
	s.Never(old + ` pod \S+ is leaving`)

	s.Protect("web", 1)
	fresh := s.AwaitRunning("web", 1, old)[0].Spec.NodeName
	lost := labels[corev1.LabelInstanceTypeStable] + " " + labels[corev1.LabelTopologyZone]
	assert.ElementsMatch(s, slices.DeleteFunc(markets, func(market string) bool { return market == lost }), a.Markets(fresh))
	a.awaitGone(s, old)
	assert.Len(s, a.everLaunched(s), 2)
}

func (a awsStage) maintenanceKeepsToTheBudgetAndFollowsEC2(s *harness.Story) {
	members := a.AddGroup(awsmock.Group{Name: s.ID, Min: 1, Size: 2, Max: 5})
	s.Deployment(harness.Workload{Name: "web", Replicas: 1, NodeSelector: map[string]string{awsmock.LabelNodeGroup: s.ID}})
	soon, later := s.AwaitRunning("web", 1)[0].Spec.NodeName, members[0].Name
	if later == soon {
		later = members[1].Name
	}
	s.Protect("web", 0)
	at := time.Now().Add(30 * time.Minute).Truncate(time.Second)
	a.Schedule(soon, "system-reboot", at)
	a.Schedule(later, "instance-retirement", at.Add(72*time.Hour))
	s.Pool(groupSpec + "\nbudgets: [{nodes: 1}]")
	s.Await(soon + " enters Draining Interrupted Forceful")
	assert.WithinDuration(s, at, s.Tenure(soon).Deadline.Time, 0)
	s.Await(later + " enters Candidate Scheduled")

	// The queue's word is out of date from now on.
	a.queue.Send(awsmock.HealthEvent(soon, at))
	a.Reschedule(soon, at.Add(10*time.Minute))
	s.Until("the deadline has moved", func() bool { return s.Tenure(soon).Deadline.Time.Equal(at.Add(10 * time.Minute)) })
	s.Never(later + " enters Replacing")

	a.CancelEvent(soon)
	s.Await(soon + " is no longer cordoned")
	s.Await(later + " enters Draining Scheduled Graceful")
	a.awaitGone(s, later)
	s.Never(soon + ` pod \S+ is leaving`)
	assert.Contains(s, instanceIDs(a.Live()), soon)
}

func (a awsStage) misconfigurationShows(s *harness.Story) {
	a.ec2Pool(s, "m5.large", "on-demand", func(c *ec2config.Config) { c.Subnets[0].Tags = map[string]string{"typo": "x"} })
	s.AwaitPoolFault("correct it, or tag the subnets")
	assert.Empty(s, a.everLaunched(s))
}

func (a awsStage) catalogServesThePlanOfTheExamples(s *harness.Story) {
	cmd := s.Command("catalog", "--instance-type", "m5.*,g5.*", "--zone", awsmock.ZoneB)
	cmd.Env = a.Env() // It needs no cluster.
	catalog, err := cmd.Output()
	require.NoError(s, err)

	dir := s.TempDir()
	write := func(name, text string) string {
		require.NoError(s, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
		return filepath.Join(dir, name)
	}
	const pod = `---
{apiVersion: v1, kind: Pod, metadata: {name: %s, namespace: shop}, status: {phase: Pending},
 spec: {tolerations: [%s], containers: [{name: main, resources: {requests: {%s}}}]}}
`
	pods := fmt.Sprintf(pod, "web", "", `cpu: "3"`) + fmt.Sprintf(pod, "train", "{key: nvidia.com/gpu, operator: Exists}", `nvidia.com/gpu: "1"`)
	args := []string{"plan", "-o", "json", "--catalog", write("catalog.json", string(catalog)), "-f", write("pods.yaml", pods)}
	examples, err := filepath.Glob("../examples/pools/aws/*.yaml")
	require.NoError(s, err)
	for _, example := range examples {
		args = append(args, "-f", example)
	}
	type launch struct {
		Pool, InstanceType, Zone string
		Price                    float64
	}
	var plan struct{ Launches []launch }
	require.NoError(s, json.Unmarshal([]byte(s.CLI(args...)), &plan))
	assert.ElementsMatch(s, []launch{
		{"launched", "m5.xlarge", awsmock.ZoneB, awsmock.Prices["m5.xlarge"] / 2},
		{"gpu", "g5.xlarge", awsmock.ZoneB, awsmock.Prices["g5.xlarge"]},
	}, plan.Launches)
}

// killAfter has the controller killed and started again just as the next call of
// each action has taken effect. It returns a check that this came to pass.
func (a awsStage) killAfter(s *harness.Story, actions ...string) (check func()) {
	var kills atomic.Int32
	for _, action := range actions {
		a.Inject(awsmock.Fault{Action: action, Times: 1, LoseReply: true, Then: func() {
			kills.Add(1)
			a.controller.Restart()
		}})
	}
	return func() { assert.EqualValues(s, len(actions), kills.Load(), "kills") }
}

func (a awsStage) killedAtEachCallToEC2(s *harness.Story) {
	// The first fleet is throttled, and the second launches unheard and unseen. The third repeats it.
	a.Lag(true)
	a.Inject(awsmock.Fault{Action: "CreateFleet", Code: "RequestLimitExceeded", Times: 3})
	a.Inject(awsmock.Fault{Action: "CreateFleet", LoseReply: true, Times: 1})
	wasKilled := a.killAfter(s, "CreateLaunchTemplate", "CreateFleet", "TerminateInstances")
	a.ec2Pool(s, "m5.large", "on-demand")
	node := s.AwaitRunning("web", 1)[0].Spec.NodeName
	s.Until("the launch has been matched with its node", func() bool { return s.Tenure(node).Launch != nil && s.Tenure(node).Phase == v1alpha1.Active })
	a.Lag(false)

	s.Scale("web", 0)
	s.Until("the pod has gone", func() bool { return len(s.Pods("web")) == 0 })
	s.Patch(s.Node(node), "metadata: {annotations: {tenure.sh/retire: Eventual}}")
	a.awaitGone(s, node)
	assert.Equal(s, []string{node}, a.everLaunched(s))
	wasKilled()
}

func (a awsStage) killedAtEachCallToAGroup(s *harness.Story) {
	old := a.groupPool(s, "m5.large")
	a.Inject(awsmock.Fault{Action: "SetDesiredCapacity", Code: "Throttling", Times: 1})
	wasKilled := a.killAfter(s, "SetDesiredCapacity", "CreateTags", "TerminateInstanceInAutoScalingGroup")
	s.Break(old, longNotReady)
	a.awaitReplaced(s, old)
	wasKilled()
}
