package ec2config

import (
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"
)

// Kubelet holds settings under their names in a KubeletConfiguration.
// A resource or a signal that is left out keeps the image's value.
type Kubelet struct {
	KubeReserved            corev1.ResourceList  `json:"kubeReserved,omitempty"`
	SystemReserved          corev1.ResourceList  `json:"systemReserved,omitempty"`
	EvictionHard            map[string]Threshold `json:"evictionHard,omitempty"`
	EvictionSoft            map[string]Threshold `json:"evictionSoft,omitempty"`
	EvictionSoftGracePeriod map[string]string    `json:"evictionSoftGracePeriod,omitempty"`
	// EvictionMaxPodGracePeriod is in seconds.
	EvictionMaxPodGracePeriod   *int32   `json:"evictionMaxPodGracePeriod,omitempty"`
	ImageGCHighThresholdPercent *int32   `json:"imageGCHighThresholdPercent,omitempty"`
	ImageGCLowThresholdPercent  *int32   `json:"imageGCLowThresholdPercent,omitempty"`
	CPUCFSQuota                 *bool    `json:"cpuCFSQuota,omitempty"`
	ClusterDNS                  []string `json:"clusterDNS,omitempty"`
	// PodsPerCore lowers the pod limit of small types. 0 is no limit.
	PodsPerCore int32 `json:"podsPerCore,omitempty"`
}

// The eviction signals whose hard thresholds come off a node's allocatable resources.
const (
	SignalMemory = "memory.available"
	SignalDisk   = "nodefs.available"
)

// Threshold is a quantity such as 500Mi, or a percentage such as 5%.
type Threshold string

var percentPattern = regexp.MustCompile(`^(100|\d{1,2}(\.\d+)?)%$`)

// Of gives the threshold for a capacity, or false if it is not valid.
func (t Threshold) Of(capacity int64) (int64, bool) {
	if match := percentPattern.FindStringSubmatch(string(t)); match != nil {
		percent, _ := strconv.ParseFloat(match[1], 64) // The pattern allows only numbers.
		if percent == 100 {
			return 0, true // To the kubelet, this switches the signal off.
		}
		return int64(float64(capacity) * percent / 100), true
	}
	amount, err := resource.ParseQuantity(string(t))
	return amount.Value(), err == nil && amount.Sign() > 0 && amount.CmpInt64(maxReserved) <= 0
}

// maxReserved is more than any instance has, and keeps sums from overflowing.
const maxReserved = 1 << 50

var (
	reservable = []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage, "pid"}
	signals    = []string{SignalMemory, SignalDisk, "nodefs.inodesFree", "imagefs.available", "imagefs.inodesFree", "pid.available"}
)

// kubelet names what would keep the kubelet from starting, which would otherwise show only as nodes that never join.
func (f *faults) kubelet(k Kubelet) {
	f.reserved("kubelet.kubeReserved", k.KubeReserved)
	f.reserved("kubelet.systemReserved", k.SystemReserved)
	f.thresholds("kubelet.evictionHard", k.EvictionHard)
	f.thresholds("kubelet.evictionSoft", k.EvictionSoft)
	if !slices.Equal(slices.Sorted(maps.Keys(k.EvictionSoft)), slices.Sorted(maps.Keys(k.EvictionSoftGracePeriod))) {
		f.add("kubelet.evictionSoftGracePeriod", "and evictionSoft have different signals: give each soft threshold a period, such as 1m30s")
	}
	for _, signal := range slices.Sorted(maps.Keys(k.EvictionSoftGracePeriod)) {
		if period, err := time.ParseDuration(k.EvictionSoftGracePeriod[signal]); err != nil || period < 0 {
			f.add("kubelet.evictionSoftGracePeriod", "gives %.40q the period %.40q: give one such as 1m30s", signal, k.EvictionSoftGracePeriod[signal])
		}
	}
	f.between("kubelet.evictionMaxPodGracePeriod", k.EvictionMaxPodGracePeriod, 0, 1<<31-1)
	f.between("kubelet.imageGCHighThresholdPercent", k.ImageGCHighThresholdPercent, 0, 100)
	f.between("kubelet.imageGCLowThresholdPercent", k.ImageGCLowThresholdPercent, 0, 100)
	if low, high := ptr.Deref(k.ImageGCLowThresholdPercent, 80), ptr.Deref(k.ImageGCHighThresholdPercent, 85); low >= high {
		f.add("kubelet.imageGCLowThresholdPercent", "is %d and imageGCHighThresholdPercent is %d (80 and 85 unless set): make the first lower", low, high)
	}
	f.between("kubelet.podsPerCore", &k.PodsPerCore, 0, maxPods)
	for i, server := range k.ClusterDNS {
		if _, err := netip.ParseAddr(server); err != nil {
			f.add(fmt.Sprintf("kubelet.clusterDNS[%d]", i), "is %.60q: give an IP address", server)
		}
	}
}

func (f *faults) reserved(field string, amounts corev1.ResourceList) {
	for _, name := range slices.Sorted(maps.Keys(amounts)) {
		if amount := amounts[name]; !slices.Contains(reservable, name) {
			f.add(field, "has %.40q: use cpu, memory, ephemeral-storage or pid", name)
		} else if amount.Sign() < 0 || amount.CmpInt64(maxReserved) > 0 {
			f.add(field+"."+string(name), "is %s: give 0 to 1Pi", amount.String())
		}
	}
}

func (f *faults) thresholds(field string, thresholds map[string]Threshold) {
	for _, signal := range slices.Sorted(maps.Keys(thresholds)) {
		if !slices.Contains(signals, signal) {
			f.add(field, "has %.40q: use one of %s", signal, strings.Join(signals, ", "))
		} else if _, ok := thresholds[signal].Of(0); !ok {
			f.add(field, "gives %s the threshold %.40q: give a quantity such as 500Mi, or a percentage such as 5%%", signal, thresholds[signal])
		}
	}
}
