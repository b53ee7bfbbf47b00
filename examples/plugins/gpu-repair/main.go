// Command gpu-repair is a GPU vendor's repair plugin, built with the Go SDK.
//
// It reads the XID from the reason of AcceleratedHardwareReady, reboots for the
// faults that a reset clears, and replaces for those of the hardware. A fault
// that is back soon after a reboot is one of the hardware too.
package main

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tenure-project/tenure/sdk"
	"github.com/tenure-project/tenure/sdk/guest"
)

const condition = "AcceleratedHardwareReady"

func init() {
	guest.Register(guest.Plugin[settings]{
		Version:    "1.0.0",
		Conditions: []string{condition},
		Repair:     repair,
		Validate:   validate,
	})
}

func main() {}

type settings struct {
	// After is how long a fault must last: 2m by default.
	After *guest.Duration `json:"after"`
	// RelapseWithin is how soon after a reboot a fault shows that it did not help: 6h by default.
	RelapseWithin *guest.Duration `json:"relapseWithin"`
	// Actions changes or adds to the vendor's table, by XID.
	Actions map[int]sdk.Action `json:"actions"`
}

type fault struct {
	meaning string
	action  sdk.Action
	// priority is higher where the node's jobs cannot go on.
	priority int
}

var faults = map[int]fault{
	13:  {"a fault in the application", sdk.Ignore, 0},
	31:  {"a page fault in the application", sdk.Ignore, 0},
	48:  {"a double-bit memory error", sdk.Reboot, 50},
	63:  {"a memory row to be remapped", sdk.Reboot, 10},
	64:  {"a memory row that could not be remapped", sdk.Replace, 50},
	74:  {"an NVLink error", sdk.Replace, 50},
	79:  {"a GPU fallen off the bus", sdk.Replace, 90},
	94:  {"a contained memory error", sdk.Ignore, 0},
	95:  {"an uncontained memory error", sdk.Reboot, 90},
	119: {"a firmware timeout", sdk.Reboot, 50},
}

func repair(in *sdk.Input, s settings) ([]sdk.RepairVerdict, error) {
	var verdicts []sdk.RepairVerdict
	for _, c := range in.Node.Conditions {
		var xid int
		if _, err := fmt.Sscanf(c.Reason, "NvidiaXID%dError", &xid); err != nil || c.Type != condition || c.Status != "False" {
			continue
		}
		known := faults[xid]
		verdict := sdk.RepairVerdict{
			Action:    cmp.Or(s.Actions[xid], known.action),
			Condition: condition,
			Why:       fmt.Sprintf("XID %d is %s", xid, cmp.Or(known.meaning, "in the pool's settings")),
		}
		if verdict.Action == "" {
			continue // The built-in's fallback takes what nobody knows.
		}
		if verdict.Action == sdk.Reboot && relapsed(in.Node, c, s) {
			verdict.Action = sdk.Replace
			verdict.Why += ", and a reboot has not cured it"
		}
		if verdict.Action != sdk.Ignore {
			verdict.At, verdict.Priority = orDefault(s.After, 2*60).After(c.Since), known.priority
		}
		verdicts = append(verdicts, verdict)
	}
	return verdicts, nil
}

// relapsed leaves out a reboot made for this very episode: Tenure is watching that one.
func relapsed(node sdk.Node, c sdk.Condition, s settings) bool {
	return slices.ContainsFunc(node.Reboots, func(reboot int64) bool {
		return reboot < c.Since && c.Since <= orDefault(s.RelapseWithin, 6*3600).After(reboot)
	})
}

func orDefault(setting *guest.Duration, seconds guest.Duration) guest.Duration {
	return *cmp.Or(setting, &seconds)
}

func validate(_ sdk.Hook, s settings) []string {
	var messages []string
	for xid, action := range s.Actions {
		if !slices.Contains([]sdk.Action{sdk.Reboot, sdk.Replace, sdk.Ignore}, action) {
			messages = append(messages, fmt.Sprintf("actions.%d: %q is not allowed: choose from Reboot, Replace, Ignore", xid, action))
		}
	}
	return messages
}
