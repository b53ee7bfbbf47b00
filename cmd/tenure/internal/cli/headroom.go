package cli

import "runtime"

// withHeadroom makes garbage collection rarer while work runs. A simulation holds little and allocates much, so
// the collector would take a third of its time. A higher GOGC would also multiply the memory of a large one.
func withHeadroom(work func()) {
	// The collector counts this as live. It is never written, so it takes no physical memory itself.
	ballast := make([]byte, 256<<20)
	work()
	runtime.KeepAlive(ballast)
}
