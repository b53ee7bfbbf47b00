package autoscaling

import (
	"maps"
	"slices"
	"strings"

	"github.com/tenure-project/tenure/providers"
)

// platformDomains end the prefixes of the labels that Kubernetes and AWS put on every node.
var platformDomains = []string{"kubernetes.io", "k8s.io", "k8s.aws", "amazonaws.com", "aws.com", "eksctl.io", "tenure.sh"}

// undeclared lists the labels and resources that the group's nodes have, and that Tenure would not know of with no node.
// A pod that needs one would then never raise the group. Whoever has tagged a group has said which of them matter.
func undeclared(t template, guesses []providers.Offering, actual providers.Offering) (names []string) {
	if t.tagged || len(guesses) == 0 {
		return nil
	}
	for _, key := range slices.Sorted(maps.Keys(actual.Labels)) {
		domain, _, _ := strings.Cut(key, "/")
		_, guessed := guesses[0].Labels[key]
		platforms := slices.ContainsFunc(platformDomains, func(suffix string) bool { return strings.HasSuffix("."+domain, "."+suffix) })
		if !guessed && (!platforms || domain == "feature.node.kubernetes.io") {
			names = append(names, key)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(actual.Allocatable)) {
		if has, guessed := actual.Allocatable[name], guesses[0].Allocatable[name]; has.Sign() > 0 && guessed.IsZero() && !strings.HasPrefix(string(name), "attachable-volumes-") {
			names = append(names, string(name))
		}
	}
	return names
}
