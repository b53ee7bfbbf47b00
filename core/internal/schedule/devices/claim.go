package devices

import (
	"cmp"
	"crypto/sha256"
	"fmt"

	resourcev1 "k8s.io/api/resource/v1"
)

// Claim is what a ResourceClaim asks for, with the classes that it names.
type Claim struct {
	object  *resourcev1.ResourceClaim
	classes []*resourcev1.DeviceClass
	digest  [sha256.Size]byte
}

// NewClaim fails if a class is missing, as the scheduler does even where another alternative would serve.
func NewClaim(spec resourcev1.DeviceClaim, classes map[string]*resourcev1.DeviceClass) (*Claim, error) {
	c := &Claim{object: &resourcev1.ResourceClaim{}}
	// A driver's settings do not decide where a pod fits.
	spec.Config = nil
	c.object.Spec.Devices = *spec.DeepCopy()
	var names []string
	for i := range spec.Requests {
		request := &c.object.Spec.Devices.Requests[i]
		if exact := request.Exactly; exact != nil {
			names = append(names, exact.DeviceClassName)
			setDefaults(&exact.AllocationMode, &exact.Count, exact.Tolerations)
		} else if len(request.FirstAvailable) == 0 {
			return nil, fmt.Errorf("has a request, %q, with neither exactly nor firstAvailable", request.Name)
		}
		for j := range request.FirstAvailable {
			alternative := &request.FirstAvailable[j]
			names = append(names, alternative.DeviceClassName)
			setDefaults(&alternative.AllocationMode, &alternative.Count, alternative.Tolerations)
		}
	}
	encoded := appendMessage(nil, &c.object.Spec)
	for _, name := range names {
		class := classes[name]
		if class == nil {
			return nil, fmt.Errorf("asks for the DeviceClass %q, which does not exist", name)
		}
		c.classes, encoded = append(c.classes, class), appendMessage(encoded, &class.Spec)
	}
	c.digest = sha256.Sum256(encoded)
	return c, nil
}

// setDefaults does for a file that was written by hand what the API server would have done.
func setDefaults(mode *resourcev1.DeviceAllocationMode, count *int64, tolerations []resourcev1.DeviceToleration) {
	if *mode = cmp.Or(*mode, resourcev1.DeviceAllocationModeExactCount); *mode == resourcev1.DeviceAllocationModeExactCount {
		*count = cmp.Or(*count, 1)
	}
	for i := range tolerations {
		tolerations[i].Operator = cmp.Or(tolerations[i].Operator, resourcev1.DeviceTolerationOpEqual)
	}
}

// OfClass is the claim that the scheduler makes for so much of an extended resource that the class serves.
func OfClass(class *resourcev1.DeviceClass, count int64) *Claim {
	request := resourcev1.DeviceRequest{Name: "extended", Exactly: &resourcev1.ExactDeviceRequest{DeviceClassName: class.Name, Count: count}}
	// It fails only for want of the class.
	claim, _ := NewClaim(resourcev1.DeviceClaim{Requests: []resourcev1.DeviceRequest{request}}, map[string]*resourcev1.DeviceClass{class.Name: class})
	return claim
}

// AppendTo appends bytes that are the same for claims that ask for the same, and only for those.
func (c *Claim) AppendTo(encoded []byte) []byte { return append(encoded, c.digest[:]...) }
