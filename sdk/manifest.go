package sdk

// ABI is the version of the contract between Tenure and its plugins that this
// package implements.
const ABI = 1

// Hook names a question that Tenure asks of a plugin.
type Hook string

// The hooks. A pool lists plugins under the first three; [HookValidate] checks
// the settings that it gives them.
const (
	HookRepair     Hook = "repair"
	HookExpiration Hook = "expiration"
	HookCandidate  Hook = "candidate"
	HookValidate   Hook = "validate"
)

// Need names a part of the [Input] that a plugin gets only by asking for it,
// because that part changes often and each change costs a call.
type Need string

// The needs.
const (
	// NeedClock asks for [Input.Now], and so for a call every minute.
	NeedClock Need = "clock"
	// NeedPods asks for [Input.Pods].
	NeedPods Need = "pods"
)

// Manifest is what a plugin says about itself.
type Manifest struct {
	ABI int `json:"abi"`
	// Version is the plugin's own, such as "1.4.0".
	Version string `json:"version,omitempty"`
	// Hooks are those that the plugin serves.
	Hooks []Hook `json:"hooks,omitempty"`
	Needs []Need `json:"needs,omitempty"`
	// Conditions, if given, are the only ones that the plugin's repair
	// verdicts may name, and the only ones whose fallbacks its failure drops.
	Conditions []string `json:"conditions,omitempty"`
}
