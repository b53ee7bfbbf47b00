//go:build e2e

package awsmock

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"maps"
	"mime"
	"mime/multipart"
	"net/mail"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/pelletier/go-toml/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"github.com/tenure-project/tenure/internal/test/sandbox/kubelet"
)

// RunKubelets gives each instance whose user data joins the cluster a kubelet,
// until the test ends. Its node is named by the instance's ID.
func (c *Cloud) RunKubelets(fleet *kubelet.Fleet) {
	done := make(chan struct{})
	c.t.Cleanup(func() { <-done })
	c.account.touch()
	go func() {
		defer close(done)
		nodes := map[string]*corev1.Node{}
		for ctx := c.t.Context(); ; {
			select {
			case <-ctx.Done():
				return
			case <-c.account.changed:
			}
			if err := c.syncKubelets(ctx, fleet, nodes); err != nil && ctx.Err() == nil {
				c.t.Errorf("running the instances' kubelets: %v", err)
			}
		}
	}()
}

func (c *Cloud) syncKubelets(ctx context.Context, fleet *kubelet.Fleet, nodes map[string]*corev1.Node) error {
	instances, err := c.describe(ctx)
	if err != nil {
		return err
	}
	for _, instance := range instances {
		id := *instance.InstanceId
		if _, seen := nodes[id]; !seen {
			if nodes[id], err = c.Boot(ctx, instance); err != nil {
				return fmt.Errorf("booting %s: %w", id, err)
			}
		}
		switch {
		case nodes[id] == nil:
		case instance.State.Name == types.InstanceStateNameTerminated:
			fleet.Remove(id)
		default:
			fleet.Set(kubelet.Machine{Node: nodes[id], Up: instance.State.Name == types.InstanceStateNameRunning, BootID: fmt.Sprint(id, "-", c.Reboots(id))})
		}
	}
	return nil
}

// Boot gives the Node that an instance would register, going by its real user
// data, or nil if it would not join the cluster.
func (c *Cloud) Boot(ctx context.Context, instance types.Instance) (*corev1.Node, error) {
	attribute, err := c.EC2.DescribeInstanceAttribute(ctx, &ec2.DescribeInstanceAttributeInput{InstanceId: instance.InstanceId, Attribute: types.InstanceAttributeNameUserData})
	if err != nil || attribute.UserData == nil || neverBoots(instance) {
		return nil, err
	}
	userData, err := base64.StdEncoding.DecodeString(aws.ToString(attribute.UserData.Value))
	if err != nil {
		return nil, err
	}
	read := readBottlerocket
	if bytes.HasPrefix(userData, []byte("MIME-Version:")) {
		read = readAL2023
	}
	join, err := read(userData)
	if err != nil || join.cluster != Cluster {
		return nil, err
	}
	described, err := c.EC2.DescribeInstanceTypes(ctx, &ec2.DescribeInstanceTypesInput{InstanceTypes: []types.InstanceType{instance.InstanceType}})
	if err != nil {
		return nil, err
	}
	info := described.InstanceTypes[0]
	resources := corev1.ResourceList{
		corev1.ResourceCPU:              *resource.NewMilliQuantity(int64(*info.VCpuInfo.DefaultVCpus)*1000-70, resource.DecimalSI),
		corev1.ResourceMemory:           *resource.NewQuantity(*info.MemoryInfo.SizeInMiB*7/8<<20, resource.BinarySI),
		corev1.ResourceEphemeralStorage: resource.MustParse("17Gi"),
		corev1.ResourcePods:             *resource.NewQuantity(join.maxPods, resource.DecimalSI),
	}
	if info.GpuInfo != nil {
		resources["nvidia.com/gpu"] = *resource.NewQuantity(int64(*info.GpuInfo.Gpus[0].Count), resource.DecimalSI)
	}
	// These are the kubelet's and the cloud controller's.
	nodeLabels := map[string]string{
		corev1.LabelHostname:           *instance.InstanceId,
		corev1.LabelOSStable:           "linux",
		corev1.LabelArchStable:         strings.Replace(string(info.ProcessorInfo.SupportedArchitectures[0]), "x86_64", "amd64", 1),
		corev1.LabelInstanceTypeStable: string(instance.InstanceType),
		corev1.LabelTopologyRegion:     Region,
		corev1.LabelTopologyZone:       *instance.Placement.AvailabilityZone,
	}
	maps.Copy(nodeLabels, join.labels)
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: *instance.InstanceId, Labels: nodeLabels},
		Spec:       corev1.NodeSpec{ProviderID: NodeOf(instance).ProviderID, Taints: join.taints},
		Status:     corev1.NodeStatus{Capacity: resources, Allocatable: resources},
	}, nil
}

// joining is what user data tells a kubelet.
type joining struct {
	cluster string
	labels  map[string]string
	taints  []corev1.Taint
	maxPods int64
}

// readAL2023 merges the NodeConfigs as nodeadm does: later values win, and flags add up.
func readAL2023(userData []byte) (joining, error) {
	message, err := mail.ReadMessage(bytes.NewReader(userData))
	if err != nil {
		return joining{}, err
	}
	_, params, err := mime.ParseMediaType(message.Header.Get("Content-Type"))
	if err != nil {
		return joining{}, err
	}
	var config struct {
		Spec struct {
			Cluster struct{ Name string }
			Kubelet struct {
				Flags  []string
				Config struct {
					MaxPods            int64
					RegisterWithTaints []corev1.Taint
				}
			}
		}
	}
	nodeLabels := map[string]string{}
	for parts := multipart.NewReader(message.Body, params["boundary"]); ; {
		part, err := parts.NextPart()
		if errors.Is(err, io.EOF) {
			kubelet := config.Spec.Kubelet.Config
			return joining{config.Spec.Cluster.Name, nodeLabels, kubelet.RegisterWithTaints, kubelet.MaxPods}, nil
		} else if err != nil {
			return joining{}, err
		}
		if part.Header.Get("Content-Type") != "application/node.eks.aws" {
			continue
		}
		body, err := io.ReadAll(part)
		if err := errors.Join(err, yaml.Unmarshal(body, &config)); err != nil {
			return joining{}, err
		}
		for _, flag := range config.Spec.Kubelet.Flags {
			if list, ok := strings.CutPrefix(flag, "--node-labels="); ok {
				more, err := labels.ConvertSelectorToLabelsMap(list)
				if err != nil {
					return joining{}, err
				}
				maps.Copy(nodeLabels, more)
			}
		}
	}
}

func readBottlerocket(userData []byte) (joining, error) {
	var document struct {
		Settings struct {
			Kubernetes struct {
				Cluster string              `toml:"cluster-name"`
				MaxPods int64               `toml:"max-pods"`
				Labels  map[string]string   `toml:"node-labels"`
				Taints  map[string][]string `toml:"node-taints"`
			}
		}
	}
	if err := toml.Unmarshal(userData, &document); err != nil {
		return joining{}, err
	}
	settings := document.Settings.Kubernetes
	join := joining{cluster: settings.Cluster, labels: settings.Labels, maxPods: settings.MaxPods}
	for key, effects := range settings.Taints {
		for _, written := range effects {
			value, effect, _ := strings.Cut(written, ":")
			join.taints = append(join.taints, corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffect(effect)})
		}
	}
	return join, nil
}
