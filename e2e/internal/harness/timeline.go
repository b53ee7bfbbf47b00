package harness

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/internal/test/sandbox"
)

const timeFormat = "15:04:05.000"

// Line is one thing that happened to a node or an application. Its text is one of:
//
//	NODE is [no longer] Ready | cordoned | tainted KEY:EFFECT | excluded | deleted
//	NODE enters PHASE [REASON] [MODE]
//	NODE pod NAME is [no longer] bound | Running | Succeeded | Failed | leaving | deleted
//	NODE volume is attached | detached
//	NODE devices are published | withdrawn
//	NODE gets launch | reboot | terminate
//	NAMESPACE/DEPLOYMENT is restarted
//	NAMESPACE/SERVICE is [no longer] served
//
// A Tenure that has no node yet goes by its own name.
type Line struct {
	At   time.Time
	Text string
}

// Timeline is what happened, in order.
type Timeline []Line

func (t Timeline) String() string {
	var text strings.Builder
	for _, line := range t {
		fmt.Fprintln(&text, line.At.Format(timeFormat), line.Text)
	}
	return text.String()
}

// matcher matches the lines that start with a regular expression, up to a word's end.
func matcher(pattern string) func(Line) bool {
	expression := regexp.MustCompile(`^(?:` + pattern + `)(?: |$)`)
	return func(line Line) bool { return expression.MatchString(line.Text) }
}

// Matching returns the lines that start with a regular expression.
func (t Timeline) Matching(pattern string) Timeline {
	matches := matcher(pattern)
	return slices.DeleteFunc(slices.Clone(t), func(line Line) bool { return !matches(line) })
}

func timelineOf(events []event) Timeline {
	var timeline Timeline
	for _, e := range events {
		for _, text := range e.describe() {
			timeline = append(timeline, Line{At: e.seen, Text: text})
		}
	}
	return timeline
}

func (e event) describe() []string {
	switch object := cmp.Or(e.new, e.old).(type) {
	case nil:
		return []string{e.machine.Node.Name + " gets " + e.call}
	case *corev1.Node:
		return changes(e, object.Name, nodeFacts)
	case *corev1.Pod:
		if object.Spec.NodeName != "" {
			return changes(e, object.Spec.NodeName+" pod "+object.Name, podFacts)
		}
	case *storagev1.VolumeAttachment:
		if e.old == nil {
			return []string{object.Spec.NodeName + " volume is attached"}
		} else if e.new == nil {
			return []string{object.Spec.NodeName + " volume is detached"}
		}
	case *resourcev1.ResourceSlice:
		if node := object.Spec.NodeName; node != nil && e.old == nil {
			return []string{*node + " devices are published"}
		} else if node != nil && e.new == nil {
			return []string{*node + " devices are withdrawn"}
		}
	case *appsv1.Deployment:
		if e.restarts() {
			return []string{object.Namespace + "/" + object.Name + " is restarted"}
		}
	case *discoveryv1.EndpointSlice:
		// A story's Service is small, and so has one slice.
		service := object.Namespace + "/" + object.Labels[discoveryv1.LabelServiceName]
		if was, is := serves(e.old), serves(e.new); is && !was {
			return []string{service + " is served"}
		} else if was && !is {
			return []string{service + " is no longer served"}
		}
	case *v1alpha1.Tenure:
		if old, _ := e.old.(*v1alpha1.Tenure); old == nil || phaseText(old) != phaseText(object) {
			return []string{cmp.Or(object.Status.NodeName, object.Name) + " enters " + phaseText(object)}
		}
	}
	return nil
}

// serves reports whether the object is an EndpointSlice with a ready endpoint.
func serves(object client.Object) bool {
	slice, ok := object.(*discoveryv1.EndpointSlice)
	return ok && slices.ContainsFunc(slice.Endpoints, func(e discoveryv1.Endpoint) bool { return e.Conditions.Ready != nil && *e.Conditions.Ready })
}

func phaseText(tenure *v1alpha1.Tenure) string {
	if status := tenure.Status; status.Phase != v1alpha1.Active {
		return strings.Join(strings.Fields(fmt.Sprint(status.Phase, " ", status.Reason, " ", status.Mode)), " ")
	}
	return string(v1alpha1.Active)
}

// changes says which facts about an object began or ceased to hold.
func changes[T client.Object](e event, subject string, facts func(T) []string) []string {
	if e.new == nil {
		return []string{subject + " is deleted"}
	}
	var before, lines []string
	if e.old != nil {
		before = facts(e.old.(T))
	}
	after := facts(e.new.(T))
	for _, fact := range before {
		if !slices.Contains(after, fact) {
			lines = append(lines, subject+" is no longer "+fact)
		}
	}
	for _, fact := range after {
		if !slices.Contains(before, fact) {
			lines = append(lines, subject+" is "+fact)
		}
	}
	return lines
}

func nodeFacts(node *corev1.Node) []string {
	if sandbox.Ready(node) {
		return append(Marks(node), "Ready")
	}
	return Marks(node)
}

// Marks lists the node's cordon, and the taints and labels that Tenure sets.
func Marks(node *corev1.Node) []string {
	var marks []string
	for _, taint := range node.Spec.Taints {
		if strings.HasPrefix(taint.Key, "tenure.sh/") {
			marks = append(marks, "tainted "+taint.Key+":"+string(taint.Effect))
		}
	}
	if node.Spec.Unschedulable {
		marks = append(marks, "cordoned")
	}
	if _, excluded := node.Labels[corev1.LabelNodeExcludeBalancers]; excluded {
		marks = append(marks, "excluded")
	}
	return marks
}

func podFacts(pod *corev1.Pod) []string {
	var facts []string
	if pod.Spec.NodeName != "" {
		facts = append(facts, "bound")
	}
	if pod.Status.Phase != corev1.PodPending {
		facts = append(facts, string(pod.Status.Phase))
	}
	if pod.DeletionTimestamp != nil {
		facts = append(facts, "leaving")
	}
	return facts
}
