package decision

// Released is what a release did.
type Released struct {
	// Cleaned names the nodes that had something of Tenure's taken off.
	Cleaned []string `json:"cleaned,omitempty"`
	// Terminated are the replacements that were no longer needed.
	Terminated []Instance `json:"terminated,omitempty"`
	// Unmanaged are the instances that Tenure launched, or was ending, and that nothing manages now.
	Unmanaged []Instance `json:"unmanaged,omitempty"`
}

// Instance is a machine, and its node if it has one.
type Instance struct {
	ProviderID string `json:"providerID,omitempty"`
	Node       string `json:"node,omitempty"`
	Pool       string `json:"pool,omitempty"`
}

// Unreleased is what a release has yet to finish. Stuck means that running it again will not help by itself.
type Unreleased struct {
	Instance
	Why   string
	Stuck bool
}
