// Bench drives a workload in a sandbox and measures the node controller that
// serves it, from the API server's side and from the process. It needs Linux.
//
//	bench [flags] SUBJECT.yaml...   measure each in turn, then print the summary
//	bench [-out FOLDER]             print the summary of the runs in that folder
//
// docs/performance.md describes the workloads and the subject file.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"maps"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	runtimelog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/tenure-project/tenure/internal/textfile"
)

type options struct {
	workload string
	scale    float64
	runs     int
	out      string
	idle     time.Duration
	rest     time.Duration
	shrink   time.Duration
	period   time.Duration
	limit    time.Duration
}

var workloads = map[string]func(*trial, context.Context) error{
	"scale":  (*trial).scaleUpAndDown,
	"wave":   (*trial).riseAndFall,
	"expiry": (*trial).expireTogether,
	"large":  (*trial).startOnLargeCluster,
}

func main() {
	var o options
	flag.StringVar(&o.workload, "workload", "scale", "scale, wave, expiry or large")
	flag.Float64Var(&o.scale, "scale", 1, "multiplies the workload's size")
	flag.IntVar(&o.runs, "runs", 1, "how often each subject is measured")
	flag.StringVar(&o.out, "out", "bin/bench", "the `folder` for each run's figures and log")
	flag.DurationVar(&o.idle, "idle", time.Minute, "how long the idle stage lasts")
	flag.DurationVar(&o.rest, "rest", time.Minute, "how long a controller writes nothing to count as at rest")
	flag.DurationVar(&o.shrink, "shrink", 7*time.Minute, "the longest that the scale-down lasts, for a controller that does not come to rest")
	flag.DurationVar(&o.period, "period", 100*time.Second, "how long each rise and fall of the wave takes")
	flag.DurationVar(&o.limit, "limit", 12*time.Minute, "how long to wait for what must happen, before the run fails")
	flag.Parse()
	klog.SetLogger(logr.Discard())
	runtimelog.SetLogger(logr.Discard())
	log.SetFlags(log.Ltime)

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, o, flag.Args())
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, o options, files []string) error {
	if workloads[o.workload] == nil {
		return fmt.Errorf("-workload is %q: %s", o.workload, textfile.Suggest(o.workload, slices.Sorted(maps.Keys(workloads))))
	}
	if !(o.scale > 0) || min(o.idle, o.rest, o.shrink, o.period, o.limit) <= 0 {
		return fmt.Errorf("-scale, -idle, -rest, -shrink, -period and -limit must all be above 0")
	}
	subjects := make([]*subject, len(files))
	for i, file := range files {
		var err error
		if subjects[i], err = loadSubject(file); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(o.out, 0o755); err != nil {
		return err
	}
	// Subjects take turns, so that a change in the machine's load falls on all alike.
	for range o.runs {
		for _, s := range subjects {
			if err := measure(ctx, s, o); err != nil {
				return fmt.Errorf("measuring %s: %w", s.Name, err)
			}
		}
	}
	results, err := readResults(o.out)
	if err != nil {
		return err
	}
	return summarize(os.Stdout, results)
}
