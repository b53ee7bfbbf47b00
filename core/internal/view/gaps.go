package view

// Gaps is what a dump has left out. A live cluster has none.
type Gaps struct {
	// Pods says why the dump is taken to lack some or all of the cluster's pods. It is empty if nothing shows that.
	Pods string
	// Claims are those that a running pod mounts, and that are missing or whose volume is.
	Claims map[Key]bool
}
