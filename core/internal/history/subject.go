package history

import (
	"slices"
	"strings"
)

// Subject is a node, a pool, a pod or a workload, as a person names it. The zero value is the whole cluster.
type Subject struct {
	// Name is NAME, KIND/NAME, NAMESPACE/NAME or NAMESPACE/KIND/NAME.
	Name string
	// Namespace, unless empty, leaves out the pods and workloads of all others. By itself it stands for all that are in it.
	Namespace string
}

// The kinds that are not those of workloads.
const (
	nodeKind = "Node"
	podKind  = "Pod"
	poolKind = "TenurePool"
)

// shortNames are kubectl's.
var shortNames = map[string]string{
	"no": nodeKind, "po": podKind, "tp": poolKind, "pool": poolKind, "pools": poolKind, "deploy": "Deployment", "sts": "StatefulSet", "rs": "ReplicaSet",
}

// BaseName is the name without its kind and namespace.
func (s Subject) BaseName() string { return s.Name[strings.LastIndex(s.Name, "/")+1:] }

func (s Subject) is(namespace, kind, name string) bool {
	isKind := func(word string) bool {
		word, _, _ = strings.Cut(word, ".")
		return strings.EqualFold(word, kind) || strings.EqualFold(word, kind+"s") || shortNames[word] == kind
	}
	switch parts := strings.Split(s.Name, "/"); {
	case s.Name == "":
		return namespace != "" && namespace == s.Namespace
	case s.BaseName() != name, namespace != "" && s.Namespace != "" && s.Namespace != namespace:
		return false
	case len(parts) == 2:
		return isKind(parts[0]) || parts[0] == namespace
	case len(parts) == 3:
		return parts[0] == namespace && isKind(parts[1])
	default:
		return len(parts) == 1
	}
}

func (s Subject) isNode(m *Machine) bool { return s.is("", nodeKind, m.Node) }

// isPod takes namespace/name.
func (s Subject) isPod(pod string) bool {
	namespace, name, _ := strings.Cut(pod, "/")
	return s.is(namespace, podKind, name)
}

// isSuccessor reports whether the subject is the pod that took a moved one's place.
func (s Subject) isSuccessor(move Entry) bool {
	namespace, _, _ := strings.Cut(move.Pod, "/")
	return move.Successor != nil && s.is(namespace, podKind, move.Successor.Name)
}

// isWorkload takes namespace/kind/name.
func (s Subject) isWorkload(workload string) bool {
	parts := strings.Split(workload, "/")
	return len(parts) == 3 && s.is(parts[0], parts[1], parts[2])
}

// workloadByName returns the one of these workloads whose pods have names like the subject's, or "".
// It finds a pod that has neither been moved nor still exists, such as one that followed a moved pod until the next deploy.
func (s Subject) workloadByName(workloads []string) string {
	workloads = slices.DeleteFunc(slices.Clone(workloads), func(workload string) bool {
		parts := strings.Split(workload, "/")
		return len(parts) != 3 || !strings.HasPrefix(s.BaseName(), parts[2]+"-") || !s.is(parts[0], podKind, s.BaseName())
	})
	if len(workloads) == 0 {
		return ""
	}
	return slices.MaxFunc(workloads, func(a, b string) int { return len(a) - len(b) })
}
