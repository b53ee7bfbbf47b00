package autoscaling

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/tenure-project/tenure/internal/nodelabels"
	"github.com/tenure-project/tenure/providers"
	"github.com/tenure-project/tenure/providers/internal/awsapi"
)

// templateTag begins the tags by which cluster-autoscaler's users describe a group's nodes.
const templateTag = "k8s.io/cluster-autoscaler/node-template/"

// template is what AWS says of the nodes that a group would launch.
type template struct {
	instanceTypes []string
	spot          bool
	labels        map[string]string
	taints        []corev1.Taint
	resources     corev1.ResourceList
	// declared means that EKS or tags list the labels. Otherwise they are in user data, which may be any program.
	declared bool
	// tagged means that someone has described the nodes in tags.
	tagged bool
	// faults are what could not be read.
	faults []string
}

func (p *provider) templateOf(ctx context.Context, g group) (template, error) {
	if known, ok := p.templates.Get(g.name()); ok {
		return known, nil
	}
	managed, err := p.nodeGroup(ctx, g)
	if err != nil {
		return template{}, err
	}
	t := template{labels: map[string]string{}, resources: corev1.ResourceList{}}
	if managed != nil {
		t.readNodeGroup(managed)
	}
	t.readTags(g)
	launchTemplate := t.readPolicy(g)
	if len(t.instanceTypes) == 0 && launchTemplate != nil {
		if err := t.readLaunchTemplate(ctx, p.session, launchTemplate); err != nil {
			t.faults = append(t.faults, "has a launch template that cannot be read: "+err.Error())
		}
	}
	if named := t.labels[corev1.LabelInstanceTypeStable]; len(t.instanceTypes) == 0 && named != "" {
		t.instanceTypes = []string{named}
	}
	t.taints = providers.LastingTaints(t.taints)
	p.templates.Set(g.name(), t)
	return t, nil
}

var taintEffects = map[ekstypes.TaintEffect]corev1.TaintEffect{
	ekstypes.TaintEffectNoSchedule:       corev1.TaintEffectNoSchedule,
	ekstypes.TaintEffectNoExecute:        corev1.TaintEffectNoExecute,
	ekstypes.TaintEffectPreferNoSchedule: corev1.TaintEffectPreferNoSchedule,
}

func (t *template) readNodeGroup(managed *ekstypes.Nodegroup) {
	t.declared, t.instanceTypes, t.spot = true, managed.InstanceTypes, managed.CapacityType == ekstypes.CapacityTypesSpot
	maps.Copy(t.labels, managed.Labels)
	t.labels[nodelabels.EKSGroup] = aws.ToString(managed.NodegroupName)
	t.labels["eks.amazonaws.com/capacityType"] = string(cmp.Or(managed.CapacityType, ekstypes.CapacityTypesOnDemand))
	if strings.HasPrefix(string(managed.AmiType), "WINDOWS") {
		t.labels[corev1.LabelOSStable] = "windows"
	}
	for _, taint := range managed.Taints {
		t.taints = append(t.taints, corev1.Taint{Key: aws.ToString(taint.Key), Value: aws.ToString(taint.Value), Effect: taintEffects[taint.Effect]})
	}
}

func (t *template) readTags(g group) {
	for _, tag := range g.Tags {
		key, value := aws.ToString(tag.Key), aws.ToString(tag.Value)
		if key == nodelabels.EksctlGroup || key == "alpha.eksctl.io/cluster-name" {
			t.labels[key] = value
		}
		described, found := strings.CutPrefix(key, templateTag)
		if !found {
			continue
		}
		t.tagged = true
		switch kind, name, _ := strings.Cut(described, "/"); kind {
		case "label":
			t.labels[name], t.declared = value, true
		case "taint":
			taintValue, effect, _ := strings.Cut(value, ":")
			taint := corev1.Taint{Key: name, Value: taintValue, Effect: corev1.TaintEffect(effect)}
			if !slices.Contains(slices.Collect(maps.Values(taintEffects)), taint.Effect) {
				// The node surely has some such taint, and a pod that it keeps out must not raise the group.
				taint.Effect = corev1.TaintEffectNoSchedule
				t.faults = append(t.faults, "has no effect in its tag "+key+", so NoSchedule is assumed: give a value such as true:NoSchedule")
			}
			if !slices.Contains(t.taints, taint) {
				t.taints = append(t.taints, taint)
			}
		case "resources":
			if amount, err := resource.ParseQuantity(value); err == nil && amount.Sign() >= 0 {
				t.resources[corev1.ResourceName(name)] = amount
			} else {
				t.faults = append(t.faults, "has no quantity in its tag "+key+", which is passed over: give a value such as 2 or 100Gi")
			}
		}
	}
}

// readPolicy takes the types of a mixed instances policy. It returns the launch template that names the type if nothing else does.
func (t *template) readPolicy(g group) *types.LaunchTemplateSpecification {
	policy := g.MixedInstancesPolicy
	if policy == nil || policy.LaunchTemplate == nil {
		return g.LaunchTemplate
	}
	if mix := policy.InstancesDistribution; mix != nil && mix.OnDemandPercentageAboveBaseCapacity != nil {
		t.spot = *mix.OnDemandPercentageAboveBaseCapacity == 0 && aws.ToInt32(mix.OnDemandBaseCapacity) == 0
	}
	if len(policy.LaunchTemplate.Overrides) == 0 {
		return policy.LaunchTemplate.LaunchTemplateSpecification
	}
	t.instanceTypes = nil
	for _, override := range policy.LaunchTemplate.Overrides {
		// One that gives requirements names no type.
		if override.InstanceType != nil {
			t.instanceTypes = append(t.instanceTypes, *override.InstanceType)
		}
	}
	return nil
}

func (t *template) readLaunchTemplate(ctx context.Context, session *awsapi.Session, named *types.LaunchTemplateSpecification) error {
	clients, err := session.Clients(ctx)
	if err != nil {
		return err
	}
	input := &ec2.DescribeLaunchTemplateVersionsInput{LaunchTemplateId: named.LaunchTemplateId, Versions: []string{cmp.Or(aws.ToString(named.Version), "$Default")}}
	if named.LaunchTemplateId == nil {
		input.LaunchTemplateName = named.LaunchTemplateName
	}
	reply, err := clients.EC2.DescribeLaunchTemplateVersions(ctx, input)
	if err != nil {
		return awsapi.Explain(err)
	}
	for _, version := range reply.LaunchTemplateVersions {
		if data := version.LaunchTemplateData; data != nil && data.InstanceType != "" {
			t.instanceTypes = []string{string(data.InstanceType)}
			t.spot = t.spot || data.InstanceMarketOptions != nil && data.InstanceMarketOptions.MarketType == ec2types.MarketTypeSpot
		}
	}
	return nil
}

// namesNodes reports whether anything says that the group's instances are nodes. A cluster's tag may be on a bastion's group too.
func (t *template) namesNodes() bool { return len(t.labels) > 0 }
