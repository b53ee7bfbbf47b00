package sim

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/tenure-project/tenure/internal/badinput"
	"github.com/tenure-project/tenure/internal/duration"
	"github.com/tenure-project/tenure/internal/textfile"
	"github.com/tenure-project/tenure/providers"
)

// Offerings lists what a pool with that providerConfig can launch: its
// instanceTypes, or the built-in catalogue if it names none. The offerings'
// maps are shared: do not edit them.
func Offerings(providerConfig json.RawMessage) ([]providers.Offering, error) {
	config, err := parseConfig(providerConfig)
	return slices.Clone(config.offerings), err
}

// configFile is a providerConfig as users write it.
type configFile struct {
	InstanceTypes []instanceType  `json:"instanceTypes"`
	Image         string          `json:"image"`
	BootDelay     *duration.Value `json:"bootDelay"`
	Reservations  []reservation   `json:"capacityReservations"`
}

type instanceType struct {
	Name         string              `json:"name"`
	Allocatable  corev1.ResourceList `json:"allocatable"`
	Price        *float64            `json:"price"`
	SpotPrice    *float64            `json:"spotPrice"`
	Zones        []string            `json:"zones"`
	Labels       map[string]string   `json:"labels"`
	VolumeLimits map[string]int      `json:"volumeLimits"`
	Devices      []providers.Devices `json:"devices"`
	LastResort   bool                `json:"lastResort"`
}

type config struct {
	catalogue
	image        string
	bootDelay    *time.Duration
	reservations []reservation
}

type catalogue struct {
	offerings []providers.Offering
	byChoice  map[providers.Choice]providers.Offering
}

const (
	configPath = "spec.providerConfig"
	// maxOfferings is several times what the largest real region has.
	maxOfferings = 50_000
)

var (
	defaultZones     = []string{"a", "b", "c"}
	builtInCatalogue = sync.OnceValue(func() catalogue { return newCatalogue(builtInTypes()) })
)

func parseConfig(raw json.RawMessage) (config, error) {
	var file configFile
	if err := textfile.DecodeStrictAt(configPath, raw, &file); err != nil {
		return config{}, err
	}
	if err := validateTypes(file.InstanceTypes); err != nil {
		return config{}, badinput.Mark(err)
	}
	parsed := config{image: file.Image, bootDelay: (*time.Duration)(file.BootDelay), reservations: file.Reservations}
	if len(file.InstanceTypes) == 0 {
		parsed.catalogue = builtInCatalogue()
	} else {
		parsed.catalogue = newCatalogue(file.InstanceTypes)
	}
	var err error
	parsed.catalogue, err = parsed.with(file.Reservations)
	return parsed, badinput.Mark(err)
}

func newCatalogue(types []instanceType) catalogue {
	c := catalogue{byChoice: map[providers.Choice]providers.Offering{}}
	for _, t := range types {
		for _, zone := range t.zones() {
			c.offerings = append(c.offerings, t.offering(zone, providers.OnDemand, *t.Price))
			if t.SpotPrice != nil {
				c.offerings = append(c.offerings, t.offering(zone, providers.Spot, *t.SpotPrice))
			}
		}
	}
	for _, offering := range c.offerings {
		c.byChoice[offering.Choice()] = offering
	}
	return c
}

func (t instanceType) zones() []string {
	if len(t.Zones) == 0 {
		return defaultZones
	}
	return t.Zones
}

func (t instanceType) offering(zone, capacityType string, price float64) providers.Offering {
	labels := map[string]string{
		corev1.LabelArchStable:         "amd64",
		corev1.LabelOSStable:           "linux",
		corev1.LabelInstanceTypeStable: t.Name,
		corev1.LabelTopologyZone:       zone,
		providers.LabelCapacityType:    capacityType,
	}
	maps.Copy(labels, t.Labels)
	return providers.Offering{
		InstanceType: t.Name,
		Zone:         zone,
		CapacityType: capacityType,
		Allocatable:  t.Allocatable,
		Price:        price,
		Labels:       labels,
		VolumeLimits: t.VolumeLimits,
		Devices:      t.Devices,
		ByRequest:    capacityType == providers.Spot,
		LastResort:   t.LastResort,
	}
}

// derivedLabels says where each label that sim sets by itself comes from.
var derivedLabels = map[string]string{
	corev1.LabelInstanceTypeStable: "name",
	corev1.LabelTopologyZone:       "zones",
	corev1.LabelHostname:           "the node's name",
	providers.LabelCapacityType:    "price and spotPrice",
	providers.LabelReservation:     "capacityReservations",
	labelPool:                      "the pool's name",
}

func validateTypes(types []instanceType) error {
	count := 0
	for _, t := range types {
		count += len(t.zones())
	}
	if count > maxOfferings {
		return fmt.Errorf("%s.instanceTypes: %d pairs of type and zone are too many: the limit is %d", configPath, count, maxOfferings)
	}
	var faults []error
	listed := map[[2]string]bool{}
	for i, t := range types {
		fault := func(field, format string, args ...any) {
			faults = append(faults, fmt.Errorf("%s.instanceTypes[%d].%s: %s", configPath, i, field, fmt.Sprintf(format, args...)))
		}
		t.validate(fault)
		for _, zone := range t.zones() {
			if listed[[2]string{t.Name, zone}] {
				fault("name", "%q is listed twice for zone %q: remove one", t.Name, zone)
				break
			}
			listed[[2]string{t.Name, zone}] = true
		}
	}
	return errors.Join(faults...)
}

func (t instanceType) validate(fault func(field, format string, args ...any)) {
	checkName := func(field, name string) {
		if name == "" || len(validation.IsValidLabelValue(name)) > 0 {
			fault(field, "%q is not a name: give 1 to 63 letters, digits, dashes, dots or underscores", name)
		}
	}
	checkName("name", t.Name)
	for _, zone := range t.Zones {
		checkName("zones", zone)
	}
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourcePods} {
		if amount := t.Allocatable[name]; amount.IsZero() {
			fault("allocatable."+string(name), "is missing or 0, so no pod would fit: give a positive amount")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(t.Allocatable)) {
		if amount := t.Allocatable[name]; amount.Sign() < 0 {
			fault("allocatable", "%q is %s: give an amount that is not negative", name, amount.String())
		}
	}
	if t.Price == nil {
		fault("price", "is missing: give the price of an hour, such as 0.10")
	} else if *t.Price < 0 {
		fault("price", "%v is negative: give the price of an hour", *t.Price)
	}
	if t.SpotPrice != nil && *t.SpotPrice < 0 {
		fault("spotPrice", "%v is negative: give the price of an hour", *t.SpotPrice)
	}
	for _, key := range slices.Sorted(maps.Keys(t.Labels)) {
		if source, derived := derivedLabels[key]; derived {
			fault("labels", "%q comes from %s: remove it here", key, source)
		} else if why := append(validation.IsQualifiedName(key), validation.IsValidLabelValue(t.Labels[key])...); len(why) > 0 {
			fault("labels", "%q: %q is not a label: %s", key, t.Labels[key], strings.Join(why, "; "))
		}
	}
	for i, d := range t.Devices {
		if len(validation.IsDNS1123Subdomain(d.Driver)) > 0 {
			fault(fmt.Sprintf("devices[%d].driver", i), "%q is not a driver's name: give one such as gpu.example.com", d.Driver)
		}
		if d.Count < 1 || d.Count > providers.MaxDevices {
			fault(fmt.Sprintf("devices[%d].count", i), "is %d: give a count from 1 to %d", d.Count, providers.MaxDevices)
		}
	}
	for _, driver := range slices.Sorted(maps.Keys(t.VolumeLimits)) {
		if t.VolumeLimits[driver] < 0 {
			fault("volumeLimits", "%q is %d: give a count that is not negative", driver, t.VolumeLimits[driver])
		}
	}
}
