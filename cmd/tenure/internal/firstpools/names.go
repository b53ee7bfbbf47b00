package firstpools

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/tenure-project/tenure/cmd/tenure/internal/karpenterimport"
	"github.com/tenure-project/tenure/core/api/v1alpha1"
)

var notInAName = regexp.MustCompile(`[^a-z0-9]+`)

// name gives each group's pool a valid name of its own. It avoids those of existing pools, which
// kubectl apply would overwrite, and those in nodes' labels, whose nodes the new pool would get.
func (in *Input) name(groups []*group) {
	taken := map[string]bool{}
	for _, pool := range in.existing {
		taken[pool.name] = true
	}
	for _, n := range in.nodes {
		taken[n.labels[v1alpha1.LabelPool]] = true
	}
	// A name that will do as it is comes first, so that a group's mended name cannot take it.
	for _, g := range groups {
		if name := g.wantedName(); len(validation.IsDNS1123Subdomain(name)) == 0 && !taken[name] {
			g.name, taken[name] = name, true
		}
	}
	for _, g := range groups {
		stem := cmp.Or(strings.Trim(notInAName.ReplaceAllString(strings.ToLower(g.wantedName()), "-"), "-"), "nodes")
		for n, name := 2, stem; g.name == ""; n++ {
			if !taken[name] {
				g.name, taken[name] = name, true
			}
			suffix := fmt.Sprintf("-%d", n)
			name = stem[:min(len(stem), validation.LabelValueMaxLength-len(suffix))] + suffix
		}
	}
}

func (g *group) wantedName() string {
	if g.isKarpenter() {
		return karpenterimport.Adopting(g.value).Name
	}
	return g.value
}
