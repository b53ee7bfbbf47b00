package userdata

import (
	"errors"
	"fmt"
	"maps"
	"strconv"

	"github.com/pelletier/go-toml/v2"
	corev1 "k8s.io/api/core/v1"

	"github.com/tenure-project/tenure/internal/ec2config"
)

// table is a TOML table. The pool's own settings may be anything that Bottlerocket knows.
type table = map[string]any

func bottlerocket(pool ec2config.Config, node Node) (string, error) {
	document := table{}
	if err := toml.Unmarshal([]byte(pool.UserData), &document); err != nil {
		if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ := syntax.Position()
			err = fmt.Errorf("line %d: %w", line, err)
		}
		return "", fmt.Errorf("is not TOML, which is all that Bottlerocket reads: %w", err)
	}
	kubernetes, err := descend(document, "settings", "kubernetes")
	if err != nil {
		return "", err
	}
	kubernetes["cluster-name"] = node.Cluster.Name
	kubernetes["api-server"] = node.Cluster.Endpoint
	kubernetes["cluster-certificate"] = node.Cluster.CertificateAuthority
	kubernetes["max-pods"] = node.MaxPods
	// Bottlerocket would ask EKS, and guess if it got no answer.
	if address, ok := node.Cluster.dnsAddress(); ok && kubernetes["cluster-dns-ip"] == nil {
		kubernetes["cluster-dns-ip"] = address
	}
	if err := errors.Join(setKubelet(kubernetes, pool.Kubelet), setLocalDisks(document, pool)); err != nil {
		return "", err
	}

	if err := merge(kubernetes, "node-labels", node.Labels); err != nil {
		return "", err
	}
	taints, err := descend(kubernetes, "node-taints")
	if err != nil {
		return "", err
	}
	effects := map[string][]string{}
	for _, taint := range node.Taints {
		effects[taint.Key] = append(effects[taint.Key], taint.Value+":"+string(taint.Effect))
		taints[taint.Key] = effects[taint.Key]
	}
	text, err := toml.Marshal(document)
	return string(text), err
}

// defaultEviction is the kubelet's. Bottlerocket drops all of it once one threshold is set.
var defaultEviction = table{ec2config.SignalMemory: "100Mi", ec2config.SignalDisk: "10%", "nodefs.inodesFree": "5%", "imagefs.available": "15%"}

func setKubelet(kubernetes table, kubelet ec2config.Kubelet) error {
	if len(kubelet.EvictionHard) > 0 && kubernetes["eviction-hard"] == nil {
		kubernetes["eviction-hard"] = maps.Clone(defaultEviction)
	}
	if seconds := kubelet.EvictionMaxPodGracePeriod; seconds != nil {
		kubernetes["eviction-max-pod-grace-period"] = *seconds
	}
	// Older releases take these two only as strings.
	if percent := kubelet.ImageGCHighThresholdPercent; percent != nil {
		kubernetes["image-gc-high-threshold-percent"] = strconv.Itoa(int(*percent))
	}
	if percent := kubelet.ImageGCLowThresholdPercent; percent != nil {
		kubernetes["image-gc-low-threshold-percent"] = strconv.Itoa(int(*percent))
	}
	if enforced := kubelet.CPUCFSQuota; enforced != nil {
		kubernetes["cpu-cfs-quota-enforced"] = *enforced
	}
	if len(kubelet.ClusterDNS) > 0 {
		kubernetes["cluster-dns-ip"] = kubelet.ClusterDNS
	}
	return errors.Join(
		merge(kubernetes, "kube-reserved", written(kubelet.KubeReserved)),
		merge(kubernetes, "system-reserved", written(kubelet.SystemReserved)),
		merge(kubernetes, "eviction-hard", kubelet.EvictionHard),
		merge(kubernetes, "eviction-soft", kubelet.EvictionSoft),
		merge(kubernetes, "eviction-soft-grace-period", kubelet.EvictionSoftGracePeriod))
}

func written(amounts corev1.ResourceList) map[string]string {
	texts := map[string]string{}
	for name, amount := range amounts {
		texts[string(name)] = amount.String()
	}
	return texts
}

func setLocalDisks(document table, pool ec2config.Config) error {
	if pool.InstanceStorePolicy != ec2config.RAID0 {
		return nil
	}
	commands, err := descend(document, "settings", "bootstrap-commands")
	if err != nil {
		return err
	}
	bind := []string{"apiclient", "ephemeral-storage", "bind"}
	// Only later releases know by themselves which directories to move.
	if pool.Image.Alias == "" || pool.Image.IsBottlerocketBefore("1.46.0") {
		bind = append(bind, "--dirs", "/var/lib/containerd", "/var/lib/kubelet", "/var/log/pods")
	}
	commands["000-mount-instance-storage"] = table{
		"commands": [][]string{{"apiclient", "ephemeral-storage", "init"}, bind}, "mode": "always", "essential": true,
	}
	return nil
}

// merge sets the values in a table, and keeps its other keys.
func merge[Value ~string](parent table, name string, values map[string]Value) error {
	if len(values) == 0 {
		return nil
	}
	into, err := descend(parent, name)
	if err != nil {
		return err
	}
	for key, value := range values {
		into[key] = string(value)
	}
	return nil
}

// descend gives the table at a path, and makes it if need be.
func descend(from table, path ...string) (table, error) {
	for _, key := range path {
		if from[key] == nil {
			from[key] = table{}
		}
		next, ok := from[key].(table)
		if !ok {
			return nil, fmt.Errorf("gives %s a value: it must be a table", key)
		}
		from = next
	}
	return from, nil
}
