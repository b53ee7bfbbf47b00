package pools

import (
	"fmt"

	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/core/internal/decision"
)

// keepCount counts the nodes whose instances are asked to be kept, and among them those that are going and that a person has asked for.
type keepCount struct{ asked, requested int }

// CountKeep counts a node, if its instance is asked to be kept.
func (c *Census) CountKeep(d *decision.Node) {
	if d.Keeping == nil {
		return
	}
	c.keeps.asked++
	if d.RequestsKeep() {
		c.keeps.requested++
	}
}

// WhyNoKeep says why the pool can keep no instance, if that is so.
func (p *Pool) WhyNoKeep() string {
	if p.Capabilities.Keep {
		return ""
	}
	return fmt.Sprintf("provider %s cannot keep an instance", p.Provider)
}

func (p *Pool) keepWarnings() []problem {
	switch keeps := p.census.keeps; {
	case keeps.asked > 0 && !p.Capabilities.Keep:
		return []problem{{"CannotKeep", fmt.Sprintf("%s, so the nodes that are asked to be kept are terminated as usual: to look at one, drain it and annotate it %s=true instead",
			p.WhyNoKeep(), v1alpha1.AnnotationDoNotRepair)}}
	case keeps.requested > v1alpha1.MaxKept:
		return []problem{{"TooManyToKeep", fmt.Sprintf("%d of its nodes are asked to be kept, and it keeps %d at once, so the rest are terminated as usual: cancel some with tenure retire --cancel",
			keeps.requested, v1alpha1.MaxKept)}}
	default:
		return nil
	}
}
