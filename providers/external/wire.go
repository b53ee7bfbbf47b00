package external

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/tenure-project/tenure/providers"
	pb "github.com/tenure-project/tenure/providers/external/internal/providerv1"
)

// An error that wraps several of these travels as the first.
var errorKinds = []struct {
	kind pb.Error_Kind
	err  error
}{
	{pb.Error_KIND_UNSUPPORTED, providers.ErrUnsupported},
	{pb.Error_KIND_MISCONFIGURED, providers.ErrMisconfigured},
	{pb.Error_KIND_THROTTLED, providers.ErrThrottled},
	{pb.Error_KIND_NO_CAPACITY, providers.ErrNoCapacity},
	{pb.Error_KIND_NOT_FOUND, providers.ErrNotFound},
}

// remoteError keeps the other side's words, which already include the kind's.
type remoteError struct {
	message string
	kind    error
}

func (e remoteError) Error() string { return e.message }
func (e remoteError) Unwrap() error { return e.kind }

func encodeError(err error) *pb.Error {
	if err == nil {
		return nil
	}
	encoded := &pb.Error{Message: validText(err.Error())}
	for _, known := range errorKinds {
		if errors.Is(err, known.err) {
			encoded.Kind = known.kind
			break
		}
	}
	return encoded
}

func decodeError(encoded *pb.Error) error {
	if encoded == nil {
		return nil
	}
	err := remoteError{message: cmp.Or(encoded.GetMessage(), encoded.GetKind().String())}
	for _, known := range errorKinds {
		if known.kind == encoded.GetKind() {
			err.kind = known.err
		}
	}
	return err
}

// validText mends prose that may quote a tool's output: protobuf refuses a whole
// message for one string that is not UTF-8.
func validText(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

func convertAll[From, To any](items []From, convert func(From) To) []To {
	var converted []To
	for _, item := range items {
		converted = append(converted, convert(item))
	}
	return converted
}

func decodeAll[From, To any](items []From, decode func(From) (To, error)) ([]To, error) {
	var decoded []To
	for _, item := range items {
		one, err := decode(item)
		if err != nil {
			return nil, err
		}
		decoded = append(decoded, one)
	}
	return decoded, nil
}

func convertValues[From, To any](values map[string]From, convert func(From) To) map[string]To {
	if len(values) == 0 {
		return nil
	}
	converted := make(map[string]To, len(values))
	for key, value := range values {
		converted[key] = convert(value)
	}
	return converted
}

func encodeTime(t time.Time) *timestamppb.Timestamp {
	if t.IsZero() {
		return nil
	}
	return timestamppb.New(t)
}

// decodeTime keeps "unknown" from becoming 1970, which would expire the node at once.
func decodeTime(t *timestamppb.Timestamp) time.Time {
	if t.GetSeconds() == 0 && t.GetNanos() == 0 {
		return time.Time{}
	}
	return t.AsTime()
}

func encodeResources(resources corev1.ResourceList) map[string]string {
	encoded := make(map[string]string, len(resources))
	for name, quantity := range resources {
		encoded[string(name)] = quantity.String()
	}
	return encoded
}

func decodeResources(encoded map[string]string) (corev1.ResourceList, error) {
	if len(encoded) == 0 {
		return nil, nil
	}
	resources := make(corev1.ResourceList, len(encoded))
	for name, text := range encoded {
		quantity, err := resource.ParseQuantity(text)
		if err != nil || quantity.Sign() < 0 {
			return nil, fmt.Errorf("allocatable %s is %q: want a quantity such as 2 or 8Gi", name, text)
		}
		resources[corev1.ResourceName(name)] = quantity
	}
	return resources, nil
}

func encodeCapabilities(c providers.Capabilities) *pb.GetCapabilitiesResponse {
	return &pb.GetCapabilitiesResponse{
		Launch: c.Launch, LaunchLike: c.LaunchLike, RepeatableLaunch: c.RepeatableLaunch,
		Reboot: c.Reboot, Keep: c.Keep, Refills: c.Refills, Grows: c.Grows, Shield: c.Shield,
	}
}

func decodeCapabilities(c *pb.GetCapabilitiesResponse) providers.Capabilities {
	return providers.Capabilities{
		Launch: c.GetLaunch(), LaunchLike: c.GetLaunchLike(), RepeatableLaunch: c.GetRepeatableLaunch(),
		Reboot: c.GetReboot(), Keep: c.GetKeep(), Refills: c.GetRefills(), Grows: c.GetGrows(), Shield: c.GetShield(),
	}
}

func encodePool(p providers.Pool) *pb.Pool {
	return &pb.Pool{Name: p.Name, Config: p.Config, Expires: p.Expires, Drifts: p.Drifts, Consolidates: p.Consolidates, MayLaunch: p.MayLaunch, GrowSelector: p.GrowSelector}
}

func decodePool(p *pb.Pool) providers.Pool {
	return providers.Pool{
		Name: p.GetName(), Config: p.GetConfig(),
		Expires: p.GetExpires(), Drifts: p.GetDrifts(), Consolidates: p.GetConsolidates(), MayLaunch: p.GetMayLaunch(), GrowSelector: p.GetGrowSelector(),
	}
}

func encodeTaint(t corev1.Taint) *pb.Taint {
	return &pb.Taint{Key: t.Key, Value: t.Value, Effect: string(t.Effect)}
}

func decodeTaint(t *pb.Taint) corev1.Taint {
	return corev1.Taint{Key: t.GetKey(), Value: t.GetValue(), Effect: corev1.TaintEffect(t.GetEffect())}
}

func encodeNode(n providers.Node) *pb.Node {
	return &pb.Node{
		Name: n.Name, ProviderId: n.ProviderID, Labels: n.Labels, Group: n.Group,
		Taints: convertAll(n.Taints, encodeTaint), Allocatable: encodeResources(n.Allocatable),
	}
}

func decodeNode(n *pb.Node) (providers.Node, error) {
	allocatable, err := decodeResources(n.GetAllocatable())
	return providers.Node{
		Name: n.GetName(), ProviderID: n.GetProviderId(), Labels: n.GetLabels(), Group: n.GetGroup(),
		Taints: convertAll(n.GetTaints(), decodeTaint), Allocatable: allocatable,
	}, err
}

func encodeChoice(c providers.Choice) *pb.Choice {
	return &pb.Choice{InstanceType: c.InstanceType, Zone: c.Zone, CapacityType: c.CapacityType, Reservation: c.Reservation, Group: c.Group}
}

func decodeChoice(c *pb.Choice) providers.Choice {
	return providers.Choice{InstanceType: c.GetInstanceType(), Zone: c.GetZone(), CapacityType: c.GetCapacityType(), Reservation: c.GetReservation(), Group: c.GetGroup()}
}

func encodeRefusal(r providers.Refusal) *pb.Refusal {
	return &pb.Refusal{InstanceTypes: r.InstanceTypes, Zone: r.Zone, CapacityType: r.CapacityType, Reservation: r.Reservation, Group: r.Group, Warning: validText(r.Warning)}
}

func decodeRefusal(r *pb.Refusal) providers.Refusal {
	return providers.Refusal{InstanceTypes: r.GetInstanceTypes(), Zone: r.GetZone(), CapacityType: r.GetCapacityType(), Reservation: r.GetReservation(), Group: r.GetGroup(), Warning: r.GetWarning()}
}

func encodeOffering(o providers.Offering) *pb.Offering {
	return &pb.Offering{
		Choice:      encodeChoice(o.Choice()),
		Allocatable: encodeResources(o.Allocatable), Price: o.Price, Labels: o.Labels, ByRequest: o.ByRequest, LastResort: o.LastResort,
		VolumeLimits: convertValues(o.VolumeLimits, func(n int) int64 { return int64(n) }),
		Count:        int64(o.Count), Until: encodeTime(o.Until),
		Taints: convertAll(o.Taints, encodeTaint), Devices: convertAll(o.Devices, encodeDevices),
		Varies: convertValues(o.Varies, func(values []string) *pb.LabelValues { return &pb.LabelValues{Values: values} }),
	}
}

func decodeOffering(o *pb.Offering) (providers.Offering, error) {
	choice := decodeChoice(o.GetChoice())
	allocatable, err := decodeResources(o.GetAllocatable())
	devices, devicesErr := decodeAll(o.GetDevices(), decodeDevices)
	err = cmp.Or(err, devicesErr)
	if price := o.GetPrice(); price < 0 || math.IsNaN(price) || math.IsInf(price, 0) {
		err = fmt.Errorf("the price is %v: want a number, 0 or more", price)
	}
	if err != nil {
		return providers.Offering{}, fmt.Errorf("offering %s in %s: %w", choice.InstanceType, choice.Zone, err)
	}
	return providers.Offering{
		InstanceType: choice.InstanceType, Zone: choice.Zone, CapacityType: choice.CapacityType,
		Allocatable: allocatable, Price: o.GetPrice(), Labels: o.GetLabels(), ByRequest: o.GetByRequest(), LastResort: o.GetLastResort(),
		VolumeLimits: convertValues(o.GetVolumeLimits(), func(n int64) int { return int(n) }),
		Reservation:  choice.Reservation, Count: int(o.GetCount()), Until: decodeTime(o.GetUntil()), Devices: devices,
		Group: choice.Group, Taints: convertAll(o.GetTaints(), decodeTaint), Varies: convertValues(o.GetVaries(), (*pb.LabelValues).GetValues),
	}, nil
}

func encodeDevices(d providers.Devices) *pb.Devices {
	return &pb.Devices{Driver: d.Driver, Count: int64(d.Count), Attributes: d.Attributes, Capacity: encodeResources(d.Capacity), Resource: string(d.Resource)}
}

func decodeDevices(d *pb.Devices) (providers.Devices, error) {
	capacity, err := decodeResources(d.GetCapacity())
	return providers.Devices{Driver: d.GetDriver(), Count: int(d.GetCount()), Attributes: d.GetAttributes(), Capacity: capacity, Resource: corev1.ResourceName(d.GetResource())}, err
}

func encodeLaunch(r providers.LaunchRequest) *pb.LaunchRequest {
	encoded := &pb.LaunchRequest{
		Pool: encodePool(r.Pool), Token: r.Token, RequestedAt: encodeTime(r.RequestedAt),
		Choices: convertAll(r.Choices, encodeChoice), Refill: r.Refill,
		Labels: r.Labels, Taints: convertAll(r.Taints, encodeTaint), Annotations: r.Annotations,
	}
	if r.Like != nil {
		encoded.Like = encodeNode(*r.Like)
	}
	return encoded
}

func decodeLaunch(r *pb.LaunchRequest) (providers.LaunchRequest, error) {
	request := providers.LaunchRequest{
		Pool: decodePool(r.GetPool()), Token: r.GetToken(), RequestedAt: decodeTime(r.GetRequestedAt()),
		Choices: convertAll(r.GetChoices(), decodeChoice), Refill: r.GetRefill(),
		Labels: r.GetLabels(), Taints: convertAll(r.GetTaints(), decodeTaint), Annotations: r.GetAnnotations(),
	}
	if r.GetLike() == nil {
		return request, nil
	}
	like, err := decodeNode(r.GetLike())
	request.Like = &like
	return request, err
}

var states = map[pb.Instance_State]providers.State{
	pb.Instance_STATE_PENDING:     providers.Pending,
	pb.Instance_STATE_RUNNING:     providers.Running,
	pb.Instance_STATE_STOPPED:     providers.Stopped,
	pb.Instance_STATE_TERMINATING: providers.Terminating,
	pb.Instance_STATE_GONE:        providers.Gone,
	pb.Instance_STATE_LEAVING:     providers.Leaving,
	pb.Instance_STATE_WARM:        providers.Warm,
}

func encodeInstance(i providers.Instance) *pb.Instance {
	encoded := &pb.Instance{
		Id: i.ID, Choice: encodeChoice(i.Choice), LaunchedAt: encodeTime(i.LaunchedAt), Token: i.Token,
		Group: i.Group, Image: i.Image, Drift: validText(i.Drift), Conditions: convertAll(i.Conditions, encodeCondition),
		StateReason: validText(i.StateReason), Refusals: convertAll(i.Refusals, encodeRefusal),
		GroupMinimum: int64(i.GroupMinimum), GroupBusy: validText(i.GroupBusy), GroupReplaces: i.GroupReplaces,
	}
	for code, state := range states {
		if state == i.State {
			encoded.State = code
		}
	}
	if i.Notice != nil {
		encoded.Notice = encodeNotice(*i.Notice)
	}
	if encoded.MaintenanceUnknown = i.MaintenanceUnknown; i.Maintenance != nil {
		encoded.Maintenance = &pb.Maintenance{At: encodeTime(i.Maintenance.At), Why: validText(i.Maintenance.Why), Reboot: i.Maintenance.Reboot, NotBefore: encodeTime(i.Maintenance.NotBefore)}
	}
	return encoded
}

func decodeInstance(i *pb.Instance) providers.Instance {
	instance := providers.Instance{
		ID: i.GetId(), State: states[i.GetState()], Choice: decodeChoice(i.GetChoice()),
		LaunchedAt: decodeTime(i.GetLaunchedAt()), Token: i.GetToken(), Group: i.GetGroup(), Image: i.GetImage(), Drift: i.GetDrift(),
		Conditions: convertAll(i.GetConditions(), decodeCondition), StateReason: i.GetStateReason(), Refusals: convertAll(i.GetRefusals(), decodeRefusal),
		GroupMinimum: int(i.GetGroupMinimum()), GroupBusy: i.GetGroupBusy(), GroupReplaces: i.GetGroupReplaces(),
	}
	if i.GetNotice() != nil {
		instance.Notice = new(decodeNotice(i.GetNotice()))
	}
	instance.MaintenanceUnknown = i.GetMaintenanceUnknown()
	if event := i.GetMaintenance(); event != nil {
		instance.Maintenance = &providers.Maintenance{At: decodeTime(event.GetAt()), Why: event.GetWhy(), Reboot: event.GetReboot(), NotBefore: decodeTime(event.GetNotBefore())}
	}
	return instance
}

func encodeCondition(c providers.Condition) *pb.Condition {
	return &pb.Condition{
		Type: c.Type, Status: string(c.Status), Reason: validText(c.Reason), Message: validText(c.Message), Since: encodeTime(c.Since),
	}
}

func decodeCondition(c *pb.Condition) providers.Condition {
	return providers.Condition{
		Type: c.GetType(), Status: corev1.ConditionStatus(c.GetStatus()), Reason: c.GetReason(),
		Message: c.GetMessage(), Since: decodeTime(c.GetSince()),
	}
}

func encodeNotice(n providers.Notice) *pb.Notice {
	return &pb.Notice{InstanceId: n.InstanceID, At: encodeTime(n.At), Why: validText(n.Why), Stopped: n.Stopped}
}

func decodeNotice(n *pb.Notice) providers.Notice {
	return providers.Notice{InstanceID: n.GetInstanceId(), At: decodeTime(n.GetAt()), Why: n.GetWhy(), Stopped: n.GetStopped()}
}
