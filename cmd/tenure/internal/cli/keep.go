package cli

import (
	"github.com/tenure-project/tenure/core"
	"github.com/tenure-project/tenure/core/api/v1alpha1"
)

// keepText says what will come of a request to keep the node's instance. Of a node that is kept already, Next says all.
func keepText(node core.NodeDecision) string {
	switch keep := node.Keep; {
	case keep == nil:
		return ""
	case keep.WhyNot != "":
		return keep.Refusal()
	case keep.Since != nil || node.Phase == v1alpha1.Kept:
		return ""
	default:
		return "once it is drained, its instance is kept for " + secondsText(&keep.Seconds)
	}
}
