package schedule

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/utils/ptr"

	"github.com/tenure-project/tenure/core/internal/schedule/devices"
	"github.com/tenure-project/tenure/core/internal/view"
)

// This file reads what a pod's resource claims ask of its next node, as the scheduler's DynamicResources plugin does.

// claims is the devices that a pod has yet to get.
type claims struct {
	*deviceBook
	id     string
	wanted []wantedClaim
	served []servedResource
	// freed are the devices that the pod's end makes free for its successor.
	freed []devices.Held
	// tooHard is set once the allocator has given up on them, and refusal once it has found fault with them.
	tooHard bool
	refusal error
	places  map[sameDevices]places
}

type wantedClaim struct {
	*devices.Claim
	// shared is set if other pods use the same claim.
	shared *sharedClaim
}

// sharedClaim is allocated for the first of its pods, and the others must follow.
type sharedClaim struct {
	key view.Key
	// need sums the requests of all its pods.
	need view.Resources
	// users counts those that have been placed. The rest is set while there are any.
	users      int
	room       *room
	allocation devices.Allocation
}

// servedResource is an extended resource that is a claim on each node which does not list it.
type servedResource struct {
	amount
	claim *devices.Claim
}

const aboutDevices = "where its devices are"

// mayClaim is quick, and false for nearly every pod.
func (b *deviceBook) mayClaim(pod *view.Pod, next *view.Shape) bool {
	return len(next.Spec.ResourceClaims) > 0 || len(next.Fresh.Others) > 0 && (len(b.cluster.Devices.Classes) > 0 || len(pod.MadeClaims) > 0)
}

// claimsOf adds to s what the pod's allocated claims ask of a node. It returns the others, or nil if there are none.
func (b *deviceBook) claimsOf(pod *view.Pod, next *view.Shape, s *storage) *claims {
	c := &claims{deviceBook: b}
	for _, ref := range next.Spec.ResourceClaims {
		if ref.ResourceClaimName != nil {
			c.addNamed(pod, *ref.ResourceClaimName, s)
		} else if ref.ResourceClaimTemplateName != nil {
			c.addTemplated(pod, ref, s)
		}
	}
	c.addServed(pod, s)
	if pod.Node != "" && len(pod.MadeClaims) > 0 && len(b.cluster.Devices.Claims) == 0 {
		// Every device would seem to be free.
		s.missing("ResourceClaim", ptr.Deref(pod.MadeClaims[0].ResourceClaimName, ""), false)
	}
	if len(c.wanted)+len(c.served) == 0 {
		return nil
	}
	var id []byte
	for _, w := range c.wanted {
		if id = w.AppendTo(id); w.shared != nil {
			id = append(id, w.shared.key.String()...)
		}
	}
	for _, served := range c.served {
		id = append(served.claim.AppendTo(id), served.name...)
	}
	if !b.asScheduler {
		c.freed = b.cluster.Devices.Remote(pod)
	}
	for _, h := range c.freed {
		id = fmt.Append(id, h.Driver, "/", h.Pool, "/", h.Device, ptr.Deref(h.ShareID, ""))
	}
	if c.id = string(id); b.byID[c.id] == nil {
		c.places, b.byID[c.id] = map[sameDevices]places{}, c
	}
	return b.byID[c.id]
}

func (s *storage) refuseClaim(cause Cause, kind, name, why string) {
	if s.unschedulable == nil {
		s.unschedulable = &unschedulable{cause, fmt.Sprintf("its %s %q %s", kind, name, why)}
	}
}

// missing refuses a pod for an object that the view lacks. If it has none of that kind, Tenure may not have been shown them.
func (s *storage) missing(kind, name string, othersKnown bool) {
	if othersKnown {
		s.refuseClaim(NoFit, kind, name, "does not exist")
	} else {
		s.refuseClaim(Unmodelled, kind, name, "is not known: if it exists, add the kinds of resource.k8s.io to the dump, or to Tenure's role")
	}
}

func (c *claims) want(s *storage, kind, name string, spec *resourcev1.ResourceClaimSpec, shared *sharedClaim) {
	known := c.parsed[spec]
	if known.claim == nil && known.err == nil {
		known.claim, known.err = devices.NewClaim(spec.Devices, c.cluster.Devices.Classes)
		c.parsed[spec] = known
	}
	switch {
	case known.err != nil && len(c.cluster.Devices.Classes) == 0:
		s.refuseClaim(Unmodelled, kind, name, "needs a DeviceClass, and none is known: if there are any, add them to the dump, or to Tenure's role")
	case known.err != nil:
		s.refuseClaim(NoFit, kind, name, known.err.Error())
	case len(spec.Devices.Requests) > 0:
		c.wanted = append(c.wanted, wantedClaim{known.claim, shared})
	}
}

// waiting reports whether the pod is itself the one to be placed, and does not stand for its successor.
func (b *deviceBook) waiting(pod *view.Pod) bool {
	return pod.Node == "" && b.cluster.Pod(pod.Key) == pod
}

// addTemplated handles a claim that ends with its pod, so that a successor gets a new one from the template.
func (c *claims) addTemplated(pod *view.Pod, ref corev1.PodResourceClaim, s *storage) {
	d, name := &c.cluster.Devices, *ref.ResourceClaimTemplateName
	made, template := d.ClaimMadeFor(pod, ref.Name), d.Templates[view.Key{Namespace: pod.Namespace, Name: name}]
	switch {
	case made != nil && c.waiting(pod):
		c.addOwn(made, s)
	case template != nil:
		c.want(s, "ResourceClaimTemplate", name, &template.Spec.Spec, nil)
	case made != nil && len(d.Templates) == 0:
		c.want(s, "ResourceClaim", made.Name, &made.Spec, nil)
	default:
		s.missing("ResourceClaimTemplate", name, len(d.Templates) > 0)
	}
}

func (c *claims) addOwn(claim *resourcev1.ResourceClaim, s *storage) {
	switch {
	case claim.DeletionTimestamp != nil:
		s.refuseClaim(NoFit, "ResourceClaim", claim.Name, "is being deleted")
	case claim.Status.Allocation != nil:
		s.require(c.predicates.forSelector(aboutDevices, nil, claim.Status.Allocation.NodeSelector))
	default:
		c.want(s, "ResourceClaim", claim.Name, &claim.Spec, nil)
	}
}

// addNamed handles a claim that outlasts its pods. It keeps its devices until the last of them has gone.
func (c *claims) addNamed(pod *view.Pod, name string, s *storage) {
	key := view.Key{Namespace: pod.Namespace, Name: name}
	claim := c.cluster.Devices.Claims[key]
	switch {
	case claim == nil:
		s.missing("ResourceClaim", name, len(c.cluster.Devices.Claims) > 0)
	case claim.DeletionTimestamp != nil || claim.Status.Allocation != nil && !c.willBeReleased(claim, pod):
		if c.addOwn(claim, s); c.waiting(pod) && len(claim.Status.ReservedFor) >= resourcev1.ResourceClaimReservedForMaxSize {
			s.refuseClaim(NoFit, "ResourceClaim", name, "is reserved for as many pods as it can be")
		}
	default:
		c.want(s, "ResourceClaim", name, &claim.Spec, c.sharing(key, claim))
	}
}

// willBeReleased reports whether the claim holds devices of one node, and all the pods that have it reserved are leaving.
func (b *deviceBook) willBeReleased(claim *resourcev1.ResourceClaim, pod *view.Pod) bool {
	if b.asScheduler || !view.TiedToNode(claim) {
		return false
	}
	return pod.Node != "" || len(claim.Status.ReservedFor) > 0 && !slices.ContainsFunc(claim.Status.ReservedFor, func(user resourcev1.ResourceClaimConsumerReference) bool {
		other := b.cluster.Pod(view.Key{Namespace: pod.Namespace, Name: user.Name})
		leaving := other != nil && (other.Terminating() || other.Finished() || other.UID != user.UID)
		return !leaving && (user.UID != pod.UID || b.waiting(pod))
	})
}

// sharing returns nil for a claim that only one pod wants.
func (b *deviceBook) sharing(key view.Key, claim *resourcev1.ResourceClaim) *sharedClaim {
	if b.shared == nil {
		b.shared, b.pendingFor = map[view.Key]*sharedClaim{}, map[view.Key][]*view.Pod{}
		for _, pod := range b.cluster.UnboundPods() {
			for _, ref := range pod.Shape.Spec.ResourceClaims {
				if ref.ResourceClaimName != nil && pod.Pending() {
					wanted := view.Key{Namespace: pod.Namespace, Name: *ref.ResourceClaimName}
					b.pendingFor[wanted] = append(b.pendingFor[wanted], pod)
				}
			}
		}
	}
	shared, known := b.shared[key]
	if users := slices.Concat(b.cluster.UsersOf(claim), b.pendingFor[key]); !known && len(users) > 1 {
		shared = &sharedClaim{key: key}
		for _, pod := range users {
			shared.need = shared.need.Plus(b.cluster.SuccessorShape(pod).Fresh)
		}
	}
	b.shared[key] = shared
	return shared
}

func (c *claims) addServed(pod *view.Pod, s *storage) {
	d, requests := &c.cluster.Devices, c.cluster.SuccessorShape(pod).Fresh.Others
	for _, name := range slices.Sorted(maps.Keys(requests)) {
		if class := d.ClassServing(name); class != nil && requests[name] > 0 {
			c.served = append(c.served, servedResource{amount{name, requests[name]}, c.ofClass(class, requests[name])})
		} else if className, implicit := strings.CutPrefix(string(name), resourcev1.ResourceDeviceClassPrefix); implicit && class == nil {
			s.missing("DeviceClass", className, len(d.Classes) > 0)
		}
	}
}

func (b *deviceBook) ofClass(class *resourcev1.DeviceClass, count int64) *devices.Claim {
	key := classCount{class, count}
	if b.extended[key] == nil {
		b.extended[key] = devices.OfClass(class, count)
	}
	return b.extended[key]
}

// serves reports whether the resource is left to these claims, which may be nil.
func (c *claims) serves(name corev1.ResourceName) bool {
	return c != nil && slices.ContainsFunc(c.served, func(served servedResource) bool { return served.name == name })
}

// isShared reports whether the pod must go where others of its claims do.
func (c *claims) isShared() bool {
	return c != nil && slices.ContainsFunc(c.wanted, func(w wantedClaim) bool { return w.shared != nil })
}

// lessFreed returns a copy of what claims hold, without what this pod's end makes free.
func (c *claims) lessFreed(held []devices.Held) []devices.Held {
	return slices.DeleteFunc(slices.Clone(held), func(h devices.Held) bool {
		return slices.ContainsFunc(c.freed, func(own devices.Held) bool {
			return own.Driver == h.Driver && own.Pool == h.Pool && own.Device == h.Device && ptr.Equal(own.ShareID, h.ShareID)
		})
	})
}
