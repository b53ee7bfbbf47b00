package simulator_test

import (
	"runtime/debug"
	"testing"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) {
	// Little is live at any time, so at its usual pace the collector would take a third of the time.
	debug.SetGCPercent(800)
	goleak.VerifyTestMain(m)
}
