//go:build unix

// Package measure gives benchmarks the figures that the clock cannot on a machine with other work.
package measure

import (
	"runtime/debug"
	"runtime/metrics"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Loop is b.Loop around run. It also reports the CPU time of the whole process, the collector's
// included, and the most memory that Go held meanwhile, what was live beforehand included.
func Loop(b *testing.B, run func()) {
	debug.FreeOSMemory()
	peak := watchMemory(b)
	before := cpuTime(b)
	for b.Loop() {
		run()
	}
	b.ReportMetric((cpuTime(b)-before).Seconds()/float64(b.N), "cpu-s/op")
	b.ReportMetric(float64(peak())/(1<<20), "peak-MiB")
}

// Calls is b.Loop around a short step that must succeed. It also reports the CPU time of the whole process.
func Calls(b *testing.B, step func() error) {
	b.Helper()
	before := cpuTime(b)
	for b.Loop() {
		if err := step(); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(cpuTime(b)-before)/float64(b.N)/1000, "cpu-µs/op")
}

func cpuTime(b *testing.B) time.Duration {
	var used syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &used))
	return time.Duration(used.Utime.Nano() + used.Stime.Nano())
}

// watchMemory samples, because the kernel's own peak would be that of every benchmark so far.
// Go gives memory back so slowly that sampling misses nothing.
func watchMemory(b *testing.B) (stop func() (peak uint64)) {
	result := make(chan uint64)
	go func() {
		samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
		for peak := uint64(0); ; {
			metrics.Read(samples)
			peak = max(peak, samples[0].Value.Uint64()-samples[1].Value.Uint64())
			select {
			case <-time.After(20 * time.Millisecond):
			case result <- peak:
				return
			case <-b.Context().Done():
				return
			}
		}
	}()
	return func() uint64 { return <-result }
}
