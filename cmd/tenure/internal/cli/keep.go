package cli

import (
	"github.com/tenure-project/tenure/core"
	"github.com/tenure-project/tenure/core/api/v1alpha1"
	"github.com/tenure-project/tenure/internal/duration"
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

func printKeeps(p *page, request core.Request, roll *core.Roll) {
	switch {
	case request.Keep == nil:
	case *request.Keep == 0:
		p.linef("No instance is to be kept, and any that is kept now is terminated.")
	default:
		p.linef("Each drained instance is to be kept for %s.", duration.Format(*request.Keep))
	}
	for _, why := range roll.NotKept {
		p.linef("But %s.", why)
	}
}
