package nodelabels

import "strings"

// NamesAutoscaler reports whether a Deployment or a pod of that name is cluster-autoscaler, as its chart and its manifests name it.
func NamesAutoscaler(name string) bool { return strings.Contains(name, "cluster-autoscaler") }
